"""The `[trigger]` table."""

import re
from datetime import time
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from leafwatch.station.cameras.settings import Pin

_SPAN = re.compile(r"\s*(\d\d?):(\d\d)\s*[-–]\s*(\d\d?):(\d\d)\s*")


class TriggerSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    on_change: bool = True
    settle_seconds: float = Field(2.0, ge=0)
    every_minutes: float = Field(60.0, ge=0)  # 0 for never
    hours: str = "daylight"  # or "always", or local times such as "07:00-17:30"
    latitude: float | None = Field(None, ge=-90, le=90)
    longitude: float | None = Field(None, ge=-180, le=180)
    button_pin: Pin | None = None
    burst: int = Field(3, ge=1, le=5)
    retries: int = Field(2, ge=0, le=10)
    retry_seconds: float = Field(5.0, ge=0, le=600)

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
