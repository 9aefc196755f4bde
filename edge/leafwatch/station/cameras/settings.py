"""The `[camera]` table."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from leafwatch.core.settings import LocalPath, Section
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


class CameraSettings(Section):
    source: Annotated[Source, BeforeValidator(lambda name: str(name).lower())] = Field(
        description="`folder`, `picamera2`, `usb` or `simulated`"
    )
    path: LocalPath | None = Field(default=None, description="The folder to watch, with its sub-folders")
    device: Annotated[int, Field(ge=0)] | str = Field(default=0, description="The camera's number, or a USB one's path")
    size: tuple[Side, Side] | None = Field(default=None, description="Width and height of a photo")
    sensor_size: tuple[Side, Side] | None = Field(
        default=None, description="Pi camera's sensor mode. Unset: the whole view at half its size"
    )
    rotation: Literal[0, 90, 180, 270] = Field(default=0, description="Degrees clockwise")
    region: tuple[Percent, Percent, Percent, Percent] = Field(
        default=(0, 0, 100, 100), description="Left, top, right and bottom of the part to keep, in percent"
    )
    focus_cm: float | None = Field(default=None, ge=2, description="Locks a Pi camera's focus at this distance")
    focus_step: int | None = Field(default=None, ge=0, description="Locks a USB camera's focus")
    exposure_ms: float | None = Field(default=None, ge=0.01, le=1000, description="Locks the exposure time")
    gain: float | None = Field(default=None, ge=1, le=64, description="Locks a Pi camera's gain")
    colour_gains: tuple[Gain, Gain] | None = Field(
        default=None, description="Locks a Pi camera's white balance: red and blue"
    )
    colour_kelvin: int | None = Field(
        default=None, ge=2000, le=10_000, description="Locks a USB camera's white balance"
    )
    lamp_pin: Pin | None = Field(default=None, description="GPIO (BCM) number of a lamp that is lit for each photo")
    lamp_stays_on: bool = Field(default=False, description="Keep it lit, so that a leaf is noticed in a dark box")
    timeout_seconds: float = Field(default=10, gt=0, le=20, description="A camera that takes longer is restarted")
    simulation: Season = Field(default_factory=Season)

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
