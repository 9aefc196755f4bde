"""Times are seconds since 1970. Days are ordinals of the calendar where the hub stands."""

import hashlib
from datetime import UTC, date, datetime

from leafwatch.hub.errors import FieldError
from leafwatch.hub.text import counted

HOUR = 3600
DAY = 24 * HOUR
WEEK_DAYS = 7
EARLIEST = 946_684_800  # the year 2000


def day_of(time: float) -> int:
    return date.fromtimestamp(time).toordinal()


def week_to(last_day: int) -> range:
    return range(last_day - WEEK_DAYS + 1, last_day + 1)


def on_day(time: float, day: int) -> float:
    """The same time of day, on another."""
    return datetime.combine(date.fromordinal(day), datetime.fromtimestamp(time).time()).timestamp()


def end_of_day(day: int) -> float:
    return datetime.combine(date.fromordinal(day), datetime.max.time()).timestamp()


def zone_fingerprint() -> str:
    """Changes when the computer's time zone does, or that zone's rules for summer time."""
    times = range(EARLIEST, EARLIEST + 50 * 365 * DAY, WEEK_DAYS * DAY)
    return hashlib.sha256(repr([datetime.fromtimestamp(time).timetuple()[:5] for time in times]).encode()).hexdigest()


def typed_time(typed: str, field: str, now: float, *, ahead: bool = False) -> float:
    """A local date, or date and time, as a browser sends them. It must not lie `ahead`, unless that is allowed."""
    try:
        time = datetime.fromisoformat(typed.strip()).timestamp()
    except (ValueError, OverflowError, OSError):
        raise FieldError(field, f"Give a date, such as {iso_day(day_of(now))}.") from None
    if time <= EARLIEST or (time > now and not ahead):
        raise FieldError(field, "That is still to come." if time > now else "That is before the year 2000.")
    return time


def local_minute(time: float) -> str:
    """As `typed_time` reads it."""
    return datetime.fromtimestamp(time).isoformat(timespec="minutes")


def iso_day(day: int) -> str:
    return date.fromordinal(day).isoformat()


def iso_time(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat()[:19] + "Z"


def short_day(day: int) -> str:
    when = date.fromordinal(day)
    return f"{when.day} {when:%b}"


def short_time(time: float) -> str:
    return f"{short_day(day_of(time))}, {datetime.fromtimestamp(time):%H:%M}"


def duration(seconds: float) -> str:
    if seconds < 2 * HOUR:
        return counted(max(1, round(seconds / 60)), "minute")
    return counted(round(seconds / HOUR), "hour") if seconds < 2 * DAY else counted(round(seconds / DAY), "day")
