from typing import Annotated

import typer

from leafwatch.cli.options import UPDATES, Mqtt, MqttCaFile, MqttPasswordFile, MqttProtocol
from leafwatch.cli.releases import Everyone, SigningKeyFile, Timeout, To, roll_out

PANEL = UPDATES


def release(
    source: Annotated[str, typer.Argument(metavar="MODEL", help="A model file, or starter:NAME.")],
    key: SigningKeyFile,
    mqtt: Mqtt,
    to: To = None,
    everyone: Everyone = False,
    trial: Annotated[bool, typer.Option("--trial", help="Only report how it does on recent photos.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Even if it is for another crop, or answers little.")] = False,
    canary: Annotated[
        int, typer.Option(min=0, metavar="N", help="Go on to the rest only when N stations have passed probation.")
    ] = 0,
    timeout: Timeout = 600,
    mqtt_password_file: MqttPasswordFile = None,
    mqtt_ca_file: MqttCaFile = None,
    mqtt_protocol: MqttProtocol = "5",
) -> None:
    """Sign a model and deliver it to stations. Running it again is safe."""
    from leafwatch.inference.model_file import read_model
    from leafwatch.protocol.broker import BrokerSettings
    from leafwatch.protocol.release import ModelFile
    from leafwatch.releasing.planning import Order

    broker = BrokerSettings.from_options(mqtt, mqtt_password_file, mqtt_ca_file, mqtt_protocol)
    model, packed = read_model(source)
    roll_out(Order(model.id, ModelFile.of(packed), force, trial), packed, broker, key, to, everyone, timeout, canary)
