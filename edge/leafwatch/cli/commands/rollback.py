from leafwatch.cli.options import UPDATES, Mqtt, MqttCaFile, MqttPasswordFile, MqttProtocol
from leafwatch.cli.releases import Everyone, SigningKeyFile, Timeout, To, roll_out

PANEL = UPDATES


def rollback(
    key: SigningKeyFile,
    mqtt: Mqtt,
    to: To = None,
    everyone: Everyone = False,
    timeout: Timeout = 600,
    mqtt_password_file: MqttPasswordFile = None,
    mqtt_ca_file: MqttCaFile = None,
    mqtt_protocol: MqttProtocol = "5",
) -> None:
    """Return stations to the model that they had before the last release."""
    from leafwatch.protocol.broker import BrokerSettings
    from leafwatch.releasing.planning import Order

    broker = BrokerSettings.from_options(mqtt, mqtt_password_file, mqtt_ca_file, mqtt_protocol)
    roll_out(Order(), b"", broker, key, to, everyone, timeout)
