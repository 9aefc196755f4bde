"""The `[trigger]` table."""

import re
from datetime import time
from typing import Self

from pydantic import Field, field_validator, model_validator

from leafwatch.core.settings import Section
from leafwatch.station.cameras.settings import Pin

_SPAN = re.compile(r"\s*(\d\d?):(\d\d)\s*[-–]\s*(\d\d?):(\d\d)\s*")


class TriggerSettings(Section):
    on_change: bool = Field(default=True, description="Take a photo when another leaf comes into view and settles")
    settle_seconds: float = Field(default=2, ge=0, le=600, description="How long it must lie still")
    every_minutes: float = Field(default=60, ge=0, le=100_000, description="Time between regular photos; 0 for none")
    hours: str = Field(default="daylight", description="For those: `daylight`, `always`, or such as `07:00-17:30`")
    latitude: float | None = Field(default=None, ge=-90, le=90, description="Unset, daylight is judged from the view")
    longitude: float | None = Field(default=None, ge=-180, le=180, description="East is positive")
    button_pin: Pin | None = Field(default=None, description="GPIO (BCM) number of a button to ground")
    burst: int = Field(default=3, ge=1, le=5, description="Frames taken, of which the sharpest is kept")
    retries: int = Field(default=2, ge=0, le=10, description="Further tries before a frame is recorded as unusable")
    retry_seconds: float = Field(default=5, ge=0, le=600, description="Time between them")

    @field_validator("hours")
    @classmethod
    def _is_a_span(cls, hours: str) -> str:
        if hours not in ("daylight", "always"):
            parse_span(hours)
        return hours

    @model_validator(mode="after")
    def _is_a_place(self) -> Self:
        if (self.latitude is None) != (self.longitude is None):
            raise ValueError("give both latitude and longitude, or neither")
        return self


def parse_span(hours: str) -> tuple[time, time]:
    if match := _SPAN.fullmatch(hours):
        minutes = [(int(hour), int(minute)) for hour, minute in (match.group(1, 2), match.group(3, 4))]
        if all(minute < 60 and (hour, minute) <= (24, 0) for hour, minute in minutes):
            start, end = (time(hour % 24, minute) for hour, minute in minutes)
            if start != end:
                return start, end
    raise ValueError('write "daylight", "always", or two different times on the 24-hour clock, such as "07:00-17:30"')
