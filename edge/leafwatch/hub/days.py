"""Times are seconds since 1970. Days are ordinals of the calendar where the hub stands."""

from datetime import UTC, date, datetime

from leafwatch.hub.text import counted

HOUR = 3600
DAY = 24 * HOUR
WEEK_DAYS = 7


def day_of(time: float) -> int:
    return date.fromtimestamp(time).toordinal()


def iso_day(day: int) -> str:
    return date.fromordinal(day).isoformat()


def iso_time(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def short_day(day: int) -> str:
    when = date.fromordinal(day)
    return f"{when.day} {when:%b}"


def short_time(time: float) -> str:
    return f"{short_day(day_of(time))}, {datetime.fromtimestamp(time):%H:%M}"


def duration(seconds: float) -> str:
    if seconds < 2 * HOUR:
        return counted(max(1, round(seconds / 60)), "minute")
    return counted(round(seconds / HOUR), "hour") if seconds < 2 * DAY else counted(round(seconds / DAY), "day")
