"""From what a user typed to the stations and the model that are meant."""

from collections.abc import Sequence
from difflib import get_close_matches

from leafwatch.core.errors import LeafwatchError
from leafwatch.protocol.release import read_unverified
from leafwatch.releasing.fleet import Fleet

_IDS_SHOWN = 10


class UnknownStation(LeafwatchError):
    """The broker has no word of a station. The message suggests the likely one."""


def require_seen(fleet: Fleet, stations: Sequence[str]) -> None:
    fleet.wait_for(lambda: fleet.stations.issuperset(stations))
    known = sorted(fleet.stations)
    faults = []
    for station in (station for station in stations if station not in known):
        by_fold = {name.casefold(): name for name in known}
        likely = [by_fold[name] for name in get_close_matches(station.casefold(), by_fold, n=1)]
        faults.append(
            f"the broker has not seen a station {station}" + (f"; did you mean {likely[0]}?" if likely else ".")
        )
    if faults:
        shown = ", ".join(known[:_IDS_SHOWN]) + ", …" * (len(known) > _IDS_SHOWN)
        raise UnknownStation(f"{' Also, '.join(faults)} It knows {shown or 'none'}. Nothing was sent.")


def find_model(fleet: Fleet, start: str) -> str:
    """The id that begins so, of those that the stations use or have been sent."""
    known = {release.model for release in map(read_unverified, fleet.releases.values()) if release}
    for report in fleet.reports.values():
        undone = report.last_release.model if report.last_release else None
        known.update(filter(None, (report.model, report.candidate, undone)))
    if len(found := [model for model in known if model.startswith(start)]) != 1:
        raise LeafwatchError(
            f"{start} names {'more than one' if found else 'none'} of the stations' models: "
            f"{', '.join(sorted(known)) or 'they report none'}"
        )
    return found[0]
