"""The view of a leaf that features are measured on."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import cv2
import numpy as np

from leafwatch.core.arrays import Array, Image, Mask

Derived = TypeVar("Derived")

SIDE_STEP = 16  # a cut-out leaf's sides are multiples of this, so that they halve evenly four times

_BRIDGE = np.ones((5, 5), np.uint8)


@dataclass(eq=False)
class Leaf:
    """A part of a photo, cut and scaled for one method."""

    bgr: Image
    mask: Mask  # the pixels to measure
    to_photo: Array  # 2×3 affine map from these pixels to the photo's, in OpenCV's convention
    lesions: Mask | None = None  # within `mask`; None where they were not looked for
    photo: Image | None = None  # the whole of it, if it is a photo of this leaf
    apart: bool = False  # no other foliage touches it, as on a card or a tray
    leaflike: bool = True  # false for a stretch of green that may as well be a lawn or a wood
    doubt: str | None = None  # why the lesions' share of the mask would mislead
    symptom_odds: float = 0  # log odds, from the lesions alone
    _derived: dict[Callable[..., Any], Any] = field(default_factory=dict, repr=False)

    @property
    def area(self) -> float:
        """In the photo's pixels."""
        return float(np.count_nonzero(self.mask) * self.to_photo[0, 0] * self.to_photo[1, 1])

    @cached_property
    def outline(self) -> Array:
        """N×2 points of the photo, around all the pieces of the mask."""
        pixels = self.mask.view(np.uint8)
        for reach in (2, 4, 8, 16, 32, 64):
            outlines, _ = cv2.findContours(pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
            if len(outlines) == 1:
                break
            pixels = cv2.morphologyEx(pixels, cv2.MORPH_CLOSE, _BRIDGE, iterations=reach)
        points = cv2.approxPolyDP(max(outlines, key=cv2.contourArea), 1, True)[:, 0]
        return points @ self.to_photo[:, :2].T + self.to_photo[:, 2]

    def in_photo(self, mask: Mask, shape: tuple[int, ...], zoom: Array | float = 1) -> tuple[tuple[slice, ...], Mask]:
        """A mask of this view, in a picture of that shape which is `zoom` times the photo: its window, and itself."""
        scale = np.diag(self.to_photo) * zoom
        corner = (self.to_photo[:, 2] + 0.5) * zoom - scale / 2
        start = np.clip(corner, 0, np.subtract(shape[1::-1], 1)).astype(int)
        end = np.clip(np.ceil(corner + scale * mask.shape[::-1]), start + 1, shape[1::-1]).astype(int)
        move = np.column_stack([np.diag(scale), corner - start + (scale - 1) / 2])
        pixels = mask.view(np.uint8) * np.uint8(255)
        moved = cv2.warpAffine(pixels, move, (end - start).tolist(), borderMode=cv2.BORDER_REPLICATE)
        return np.s_[start[1] : end[1], start[0] : end[0]], moved > 127

    def shared(self, derive: Callable[["Leaf"], Derived]) -> Derived:
        """`derive(self)`, computed once, so that blocks share planes and pyramids."""
        if derive not in self._derived:
            self._derived[derive] = derive(self)
        return self._derived[derive]

    def forget(self) -> None:
        """Drop what was shared: megabytes, for each of a tray's leaves."""
        self._derived.clear()
