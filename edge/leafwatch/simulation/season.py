"""What a camera would see over a season: drawn leaves under changing light, in wind and fog."""

import math
from functools import lru_cache

import cv2
import numpy as np
from pydantic import Field, field_validator

from leafwatch.core.arrays import Array, Image
from leafwatch.core.settings import Section
from leafwatch.imaging.scaling import fit_side
from leafwatch.simulation.leaves import CONDITIONS, SIZE, draw_leaf, lay_out

FIRST_HOUR = 9.0
SUNRISE, SUNSET = 6.0, 18.0
FOG_LIFTS = 8.5
FOGGY_EVERY = 4  # days

_MAX_SEVERITY = 60.0
_NOON_LUX = 40_000.0
_DIM_LUX = 100.0  # below this, the camera's exposure can no longer make up for the dark


class Season(Section):
    """The `[camera.simulation]` table. Times count in seconds from the season's start, at 09:00 on its first day."""

    seed: int = Field(default=0, ge=0, lt=2**31, description="Another seed draws other leaves")
    conditions: tuple[str, ...] = Field(default=CONDITIONS, min_length=1, description="One for each leaf, in turn")
    leaves: int = Field(default=1, ge=1, le=36, description="In view at once, on a tray")
    severity: float | None = Field(default=None, ge=0, le=100, description="Percent on a new leaf; unset, it varies")
    growth_per_day: float = Field(default=1, ge=0, le=100, description="Of lesions, in percentage points")
    seconds_per_leaf: float = Field(default=6, gt=0, description="Time until the next leaf or tray is laid down")
    seconds_per_day: float | None = Field(default=None, gt=0, description="Unset, it is always a calm noon")

    @field_validator("conditions")
    @classmethod
    def _can_be_drawn(cls, conditions: tuple[str, ...]) -> tuple[str, ...]:
        if unknown := [condition for condition in conditions if condition not in CONDITIONS]:
            raise ValueError(f"there is no drawing of {unknown[0]!r}; choose from {', '.join(CONDITIONS)}")
        return conditions

    def leaf_number(self, seconds: float) -> int:
        return int(seconds // self.seconds_per_leaf)

    @property
    def width(self) -> int:
        """Of a photo, in pixels."""
        return SIZE[0] if self.leaves == 1 else 2 * SIZE[0]

    def condition(self, seconds: float, place: int = 0) -> str:
        """`place` counts along a tray's rows, from 0."""
        return self.conditions[(self.leaf_number(seconds) * self.leaves + place) % len(self.conditions)]

    def lesion_percent(self, seconds: float, place: int = 0) -> float:
        if self.condition(seconds, place) == "healthy":
            return 0.0
        first = 6 + self._leaf_seed(seconds, place) * 7 % 15 if self.severity is None else self.severity
        grown = self.growth_per_day * self._days(seconds % self.seconds_per_leaf)
        # In steps, since each is drawn anew.
        return min(first + math.floor(4 * grown) / 4, max(first, _MAX_SEVERITY))

    def hour(self, seconds: float) -> float:
        return (FIRST_HOUR + 24 * self._days(seconds)) % 24 if self.seconds_per_day else 12.0

    def lux(self, seconds: float) -> float:
        sun = math.sin(math.pi * (self.hour(seconds) - SUNRISE) / (SUNSET - SUNRISE))
        return _NOON_LUX * max(sun, 0) ** 2

    def fog(self, seconds: float) -> float:
        """From 0 for clear air to 1 for a white-out."""
        day = int(FIRST_HOUR / 24 + self._days(seconds))
        if day % FOGGY_EVERY != 1:
            return 0.0
        return float(np.interp(self.hour(seconds), (0, 4, FOG_LIFTS - 0.5, FOG_LIFTS), (0, 0.95, 0.95, 0)))

    def view(self, seconds: float, width: int | None = None) -> Image:
        leaves = tuple(
            (self._leaf_seed(seconds, place), self.condition(seconds, place), self.lesion_percent(seconds, place))
            for place in range(self.leaves)
        )
        picture = self._sway(_scaled(leaves, width or self.width), seconds)
        if self.seconds_per_day:
            picture = self._light(picture, seconds)
        return cv2.add(
            picture, _sensor_noise(picture.shape)[int(seconds * 1000) % 61 :][: len(picture)], dtype=cv2.CV_8U
        )

    def _days(self, seconds: float) -> float:
        return seconds / self.seconds_per_day if self.seconds_per_day else 0.0

    def _leaf_seed(self, seconds: float, place: int) -> int:
        # The high bit keeps these leaves out of every drawn training set.
        return (self.seed << 32) + (1 << 31) + self.leaf_number(seconds) * self.leaves + place

    def _sway(self, leaf: Image, seconds: float) -> Image:
        since_laid = seconds % self.seconds_per_leaf
        strength = max(0.0, 1 - 2 * since_laid)
        if self.seconds_per_day:
            strength += max(0.0, math.sin(23 * self._days(seconds) + self.seed)) * 0.8
        if not strength:
            return leaf
        height, width = leaf.shape[:2]
        swing = min(strength, 1) * (math.sin(4.1 * seconds) + 0.5 * math.sin(1.3 * seconds))
        move = cv2.getRotationMatrix2D((0.2 * width, 0.5 * height), 3 * swing, 1)
        move[0, 2] += 0.01 * width * swing
        return cv2.warpAffine(leaf, move, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)

    def _light(self, picture: Image, seconds: float) -> Image:
        lux = self.lux(seconds)
        exposure = min(1.0, lux / _DIM_LUX)
        warmth = 0.06 * (1 - min(1.0, lux / 10_000))
        tint = np.array([1 - warmth, 1, 1 + warmth], np.float32)
        across = np.linspace(0, 2, picture.shape[1], dtype=np.float32)
        cloud = 1 - 0.22 * np.clip(2 * np.sin(across + seconds / 7) * math.sin(seconds / 97 + self.seed), 0, 1)
        fog = self.fog(seconds)
        lit = picture * (cloud[:, None] * tint * (exposure * (1 - fog))) + 205 * fog * exposure
        return cv2.convertScaleAbs(lit)


@lru_cache(maxsize=4)
def _scaled(leaves: tuple[tuple[int, str, float], ...], width: int) -> Image:
    return fit_side(_drawing(leaves), width)


@lru_cache(maxsize=4)
def _drawing(leaves: tuple[tuple[int, str, float], ...]) -> Image:
    """Each leaf is a seed, a condition and a severity."""
    return lay_out([draw_leaf(*leaf).bgr for leaf in leaves])


@lru_cache(maxsize=2)
def _sensor_noise(shape: tuple[int, ...]) -> Array:
    """Taller than the picture, so that each frame can take another part of it."""
    return np.random.default_rng(0).integers(-2, 3, (shape[0] + 61, *shape[1:]), dtype=np.int8)
