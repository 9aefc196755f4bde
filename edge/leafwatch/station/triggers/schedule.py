"""Regular photos. Intervals count on uptime; the calendar is asked only while it can be trusted."""

from astral import Observer, sun

from leafwatch.core.clock import Clock
from leafwatch.station.cameras.base import Frame
from leafwatch.station.triggers.settings import TriggerSettings, parse_span

_LOWEST_SUN_DEGREES = 3
_DAYLIGHT_LUX = 150
_DAYLIGHT_LEVEL = 30  # of 255, where the camera estimates no lux
_LONGEST_NIGHT_SECONDS = 20 * 3600  # after that, a photo shows that the lens is covered


class Schedule:
    def __init__(self, settings: TriggerSettings, clock: Clock) -> None:
        self._settings, self._clock = settings, clock
        self._last_photo = clock.uptime()
        self._next = clock.uptime() + min(2 * settings.settle_seconds + 1, 60 * settings.every_minutes)

    def is_due(self, view: Frame) -> bool:
        now = self._clock.uptime()
        if not self._settings.every_minutes or now < self._next:
            return False
        return self._within_hours(view) or (
            not self._knows_the_hour() and now > self._last_photo + _LONGEST_NIGHT_SECONDS
        )

    def note_photo(self) -> None:
        self._last_photo = self._clock.uptime()
        self._next = self._last_photo + 60 * self._settings.every_minutes

    def _knows_the_hour(self) -> bool:
        return self._clock.trusted() and (self._settings.hours != "daylight" or self._settings.latitude is not None)

    def _within_hours(self, view: Frame) -> bool:
        settings = self._settings
        if settings.hours == "always":
            return True
        if not self._knows_the_hour():
            lux = view.metadata.get("lux")
            return bool(view.bgr[::4, ::4].mean() >= _DAYLIGHT_LEVEL) if lux is None else lux >= _DAYLIGHT_LUX
        if settings.hours == "daylight":
            place = Observer(settings.latitude or 0, settings.longitude or 0)
            return sun.elevation(place, self._clock.now()) >= _LOWEST_SUN_DEGREES
        start, end = parse_span(settings.hours)
        now = self._clock.now().astimezone().time()
        return start <= now < end if start < end else not end <= now < start
