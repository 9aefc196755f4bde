"""The view of a photo that features are measured on."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import cv2
import numpy as np

from leafwatch.core.arrays import Array, Image, Mask

Derived = TypeVar("Derived")

SIDE_STEP = 16  # a cut-out leaf's sides are multiples of this, so that they halve evenly four times


@dataclass
class Leaf:
    """A photo cut and scaled for one method."""

    bgr: Image
    mask: Mask  # the pixels to measure
    to_photo: Array  # 2×3 affine map from these pixels to the photo's, in OpenCV's convention
    outlined: bool = False  # the mask is the whole leaf and nothing else, so a share of it means something
    lesions: Mask | None = None  # within `mask`; None where they were not looked for
    _derived: dict[Callable[..., Any], Any] = field(default_factory=dict, repr=False)

    def in_photo(self, mask: Mask, shape: tuple[int, ...]) -> Mask:
        """A mask of this view, where it lies in a photo of that shape."""
        return cv2.warpAffine(mask.view(np.uint8) * np.uint8(255), self.to_photo, shape[1::-1]) > 127

    def shared(self, derive: Callable[["Leaf"], Derived]) -> Derived:
        """`derive(self)`, computed once, so that blocks share planes and pyramids."""
        if derive not in self._derived:
            self._derived[derive] = derive(self)
        return self._derived[derive]
