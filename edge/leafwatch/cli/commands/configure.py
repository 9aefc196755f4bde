import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from leafwatch.cli.options import UPDATES, Mqtt, MqttCaFile, MqttPasswordFile, MqttProtocol
from leafwatch.cli.releases import Everyone, SigningKeyFile, Timeout, To, check_targets, choose_stations, sum_up, tell
from leafwatch.core.errors import LeafwatchError

if TYPE_CHECKING:
    from leafwatch.protocol.configuration import Edits

PANEL = UPDATES

_PAIR = "SECTION.KEY=VALUE"


def configure(
    key: SigningKeyFile,
    mqtt: Mqtt,
    more: Annotated[list[str] | None, typer.Argument(metavar=f"[{_PAIR}]...", hidden=True)] = None,
    pairs: Annotated[
        list[str] | None,
        typer.Option("--set", metavar=_PAIR, help="VALUE is as in TOML; with none, the default. Give one or more."),
    ] = None,
    reset: Annotated[
        list[str] | None, typer.Option(metavar="SECTION.KEY", help="Go back to what the station's own file says.")
    ] = None,
    add_key: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="Trust this signing.pub too.")] = None,
    revoke_key: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Trust this signing.pub, or the key of this id, no more.")
    ] = None,
    withdraw: Annotated[bool, typer.Option("--withdraw", help="First take back changes that are waiting.")] = False,
    to: To = None,
    everyone: Everyone = False,
    unseen: Annotated[bool, typer.Option("--unseen", help="Even to a station that has never connected.")] = False,
    timeout: Timeout = 600,
    mqtt_password_file: MqttPasswordFile = None,
    mqtt_ca_file: MqttCaFile = None,
    mqtt_protocol: MqttProtocol = "5",
) -> None:
    """Sign a change of settings or keys, and deliver it to stations. Running it again is safe."""
    from leafwatch.core.clock import HostClock
    from leafwatch.protocol.broker import BrokerSettings
    from leafwatch.protocol.client import connector
    from leafwatch.protocol.keys import read_private_key
    from leafwatch.releasing.configuring import Configuration, SettingsFleet

    edits = _read_edits([*(pairs or ()), *(more or ())], reset or [], add_key or [], revoke_key or [])
    if not (str(edits) or withdraw):
        raise LeafwatchError(f"give something to change, such as --set {_PAIR}")
    check_targets(to, everyone)
    broker = BrokerSettings.from_options(mqtt, mqtt_password_file, mqtt_ca_file, mqtt_protocol)
    private_key = read_private_key(key)
    with SettingsFleet(HostClock(), connector(broker)) as fleet:
        stations = choose_stations(fleet, to, unseen)
        configuration = Configuration(fleet, tell)
        if withdraw:
            configuration.withdraw(stations)
        if str(edits):
            configuration.send(edits, stations, private_key)
        outcomes = configuration.follow(timeout)
    sum_up(outcomes)


def _read_edits(pairs: list[str], reset: list[str], added: list[Path], revoked: list[str]) -> "Edits":
    """What can be told without the station is refused here, since one that is asleep would say so hours later."""
    from pydantic import ValidationError

    from leafwatch.protocol.configuration import Edits, read_value
    from leafwatch.protocol.keys import key_id, read_public_key
    from leafwatch.station.configuring.rules import check_edits, check_names

    values = {}
    for pair in pairs:
        name, equals, typed = (part.strip() for part in pair.partition("="))
        if not equals:
            raise LeafwatchError(f"write each setting as {_PAIR}, such as trigger.every_minutes=30, with no spaces")
        if name in values or name in reset:
            raise LeafwatchError(f"{name} is given twice")
        values[name] = read_value(typed)
    check_names([*values, *reset])
    ids = (one if re.fullmatch("[0-9a-f]{16}", one) else key_id(read_public_key(Path(one))) for one in revoked)
    keys = tuple(map(read_public_key, added))
    try:
        edits = Edits(values=values, reset=tuple(reset), add_keys=keys, revoke_keys=tuple(ids))
    except ValidationError as error:
        raise LeafwatchError(f"{error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}") from None
    check_edits(edits)
    return edits
