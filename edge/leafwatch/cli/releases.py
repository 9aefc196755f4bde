"""What `release` and `rollback` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from leafwatch.core.errors import LeafwatchError

if TYPE_CHECKING:
    from leafwatch.protocol.broker import BrokerSettings
    from leafwatch.releasing.planning import Order

SigningKeyFile = Annotated[Path, typer.Option(metavar="FILE", help="The signing.key from `leafwatch keygen`.")]
To = Annotated[list[str] | None, typer.Option(metavar="STATION", help="A station's id. Repeat it for more.")]
Everyone = Annotated[bool, typer.Option("--all", help="Every station that the broker knows.")]
Timeout = Annotated[float, typer.Option(min=0, metavar="SECONDS", help="How long to follow the stations.")]


def roll_out(
    order: "Order",
    packed: bytes,
    broker: "BrokerSettings",
    key: Path,
    to: list[str] | None,
    everyone: bool,
    timeout: float,
    canaries: int = 0,
) -> None:
    from leafwatch.cli.terminal import say
    from leafwatch.core.clock import HostClock
    from leafwatch.protocol.client import connector
    from leafwatch.protocol.keys import read_private_key
    from leafwatch.protocol.topics import STATION_RULE, is_station_id
    from leafwatch.releasing.fleet import Fleet
    from leafwatch.releasing.rollout import Outcome, Rollout

    if bool(to) == everyone:
        raise LeafwatchError("give either --to STATION or --all")
    if wrong := [station for station in to or () if not is_station_id(station)]:
        raise LeafwatchError(f"{wrong[0]!r}: {STATION_RULE}")
    private_key = read_private_key(key)
    with Fleet(HostClock(), connector(broker)) as fleet:
        stations = list(dict.fromkeys(to or sorted(fleet.statuses)))
        if not stations:
            raise LeafwatchError("the broker knows no station; name one with --to")
        rollout = Rollout(fleet, private_key, order, packed, lambda station, words: say(f"{station}: {words}"), timeout)
        outcomes = list(rollout.run(stations, canaries).values())
    words = {"done": "done", "failed": "failed", "away": "offline", "busy": "not finished", "held": "held back"}
    say(", ".join(f"{outcomes.count(kind)} {words[kind.value]}" for kind in Outcome if kind in outcomes) + ".")
    if Outcome.HELD in outcomes:
        say("Those held back were sent nothing. Run the same command again when the canaries have passed.")
    elif Outcome.BUSY in outcomes:
        say("The stations go on by themselves. Run the same command again to follow them.")
    if {Outcome.FAILED, Outcome.HELD, Outcome.BUSY} & set(outcomes):
        raise typer.Exit(1)
