import re
from pathlib import Path
from typing import Annotated

import typer

from leafwatch.cli.options import UPDATES, Mqtt, MqttCaFile, MqttPasswordFile, MqttProtocol
from leafwatch.cli.releases import Everyone, SigningKeyFile, Timeout, To, open_fleet, sum_up, tell
from leafwatch.core.errors import LeafwatchError

PANEL = UPDATES


def rollback(
    key: SigningKeyFile,
    mqtt: Mqtt,
    source: Annotated[
        str | None,
        typer.Argument(metavar="[MODEL]", help="Its file or its id. Without it, the model that was released last."),
    ] = None,
    to: To = None,
    everyone: Everyone = False,
    timeout: Timeout = 600,
    mqtt_password_file: MqttPasswordFile = None,
    mqtt_ca_file: MqttCaFile = None,
    mqtt_protocol: MqttProtocol = "5",
) -> None:
    """Undo the release of one model, on the stations that took it. Running it again is safe."""
    from leafwatch.cli.terminal import say
    from leafwatch.protocol.broker import BrokerSettings
    from leafwatch.protocol.keys import read_private_key
    from leafwatch.releasing.choosing import find_model, require_seen
    from leafwatch.releasing.planning import Rollback, last_released
    from leafwatch.releasing.rollout import Rollout

    broker = BrokerSettings.from_options(mqtt, mqtt_password_file, mqtt_ca_file, mqtt_protocol)
    named, private_key = source and _id_of(source), read_private_key(key)
    with open_fleet(broker, to, everyone) as fleet:
        if not (stations := list(dict.fromkeys(to or sorted(fleet.stations)))):
            raise LeafwatchError("the broker knows no station")
        require_seen(fleet, stations)
        if named:
            model: str | None = find_model(fleet, named)
        else:
            model = last_released(private_key, fleet.now_ms, map(fleet.known_of, stations))
        if model:
            say(f"Undoing the release of model {model}.")
        outcomes = Rollout(fleet, private_key, Rollback(model), b"", tell, timeout).run(stations, everyone=everyone)
    sum_up(outcomes)


def _id_of(source: str) -> str:
    """The dashboard shows only the start of an id, so that will do."""
    if re.fullmatch("[0-9a-fA-F]{4,16}", source) and not Path(source).exists():
        return source.lower()
    from leafwatch.inference import load_model

    return load_model(source).id
