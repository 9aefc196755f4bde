"""Which observation stands for the present. An old photo from a folder does not, however lately it was read."""

from contextlib import suppress
from datetime import datetime

from leafwatch.protocol.message import MessageError
from leafwatch.protocol.observation import Observation
from leafwatch.station.journal import Journal, JournalError

_ROWS_RECALLED = 2000


def supersedes(observation: Observation, latest: datetime | None, now: datetime) -> bool:
    """A time in the future came from a wrong clock, and holds nothing back."""
    return observation.time_source == "clock" or not latest or not observation.time < latest <= now


def latest_in(journal: Journal, now: datetime) -> Observation | None:
    """Among the last rows that were recorded under the station's present id."""
    latest = None
    with suppress(JournalError, MessageError):
        for entry in journal.after(journal.last_place - _ROWS_RECALLED, _ROWS_RECALLED):
            one = Observation.decode(entry.payload)
            if one.station == journal.station and supersedes(one, latest.time if latest else None, now):
                latest = one
    return latest
