"""The `[camera]` table."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from leafwatch.simulation.season import Season

Source = Literal["folder", "picamera2", "usb", "simulated"]
Pin = Annotated[int, Field(ge=0, le=27, strict=True)]  # a GPIO (BCM) number, not a place on the header
Side = Annotated[int, Field(ge=64, le=10_000, multiple_of=2)]
Percent = Annotated[float, Field(ge=0, le=100)]
Gain = Annotated[float, Field(gt=0, le=32)]

_MIN_REGION_PERCENT = 5
# Locks that only one kind of camera has. On the other kind they would leave it automatic, and nobody would know.
_ONLY_FOR = {
    "picamera2": ("sensor_size", "focus_cm", "gain", "colour_gains"),
    "usb": ("focus_step", "colour_kelvin"),
}


class CameraSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    source: Source
    path: Path | None = None
    device: Annotated[int, Field(ge=0)] | str = 0
    size: tuple[Side, Side] | None = None
    sensor_size: tuple[Side, Side] | None = None
    rotation: Literal[0, 90, 180, 270] = 0  # clockwise
    region: tuple[Percent, Percent, Percent, Percent] = (0, 0, 100, 100)  # left, top, right, bottom, after rotation
    focus_cm: float | None = Field(None, ge=2)
    focus_step: int | None = Field(None, ge=0)
    exposure_ms: float | None = Field(None, ge=0.01, le=1000)
    gain: float | None = Field(None, ge=1, le=64)
    colour_gains: tuple[Gain, Gain] | None = None  # red, blue
    colour_kelvin: int | None = Field(None, ge=2000, le=10_000)
    lamp_pin: Pin | None = None
    lamp_stays_on: bool = False
    timeout_seconds: float = Field(10.0, gt=0, le=20)
    simulation: Season = Season()

    @field_validator("path")
    @classmethod
    def _beside_the_file(cls, path: Path | None, info: ValidationInfo) -> Path | None:
        return path and (info.context or {}).get("folder", Path()) / path.expanduser()

    @field_validator("region")
    @classmethod
    def _has_an_area(cls, region: tuple[float, float, float, float]) -> tuple[float, float, float, float]:
        left, top, right, bottom = region
        if min(right - left, bottom - top) < _MIN_REGION_PERCENT:
            raise ValueError(
                f"give [left, top, right, bottom] in percent, at least {_MIN_REGION_PERCENT} apart, "
                "such as [20, 10, 80, 90]"
            )
        return region

    @model_validator(mode="after")
    def _suits_the_source(self) -> Self:
        if self.source == "folder" and self.path is None:
            raise ValueError('source = "folder" needs a path, the folder to watch')
        if self.source == "picamera2" and isinstance(self.device, str):
            raise ValueError("device is the camera's number, 0 or 1, without quotes")
        for source, keys in _ONLY_FOR.items():
            for key in keys:
                if self.source in _ONLY_FOR and self.source != source and getattr(self, key) is not None:
                    raise ValueError(f'{key} is only for source = "{source}"')
        return self
