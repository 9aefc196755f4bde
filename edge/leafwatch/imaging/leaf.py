"""The view of a photo that features are measured on."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from leafwatch.core.arrays import Array, Image, Mask

Derived = TypeVar("Derived")


@dataclass
class Leaf:
    """A photo cut and scaled for one method."""

    bgr: Image
    mask: Mask  # the pixels to measure
    to_photo: Array  # 2×3 affine map from these pixels to the photo's, in OpenCV's convention
    outlined: bool = False  # the mask is the whole leaf and nothing else, so a share of it means something
    lesions: Mask | None = None  # within `mask`; None where they were not looked for
    _derived: dict[Callable[..., Any], Any] = field(default_factory=dict, repr=False)

    def shared(self, derive: Callable[["Leaf"], Derived]) -> Derived:
        """`derive(self)`, computed once, so that blocks share planes and pyramids."""
        if derive not in self._derived:
            self._derived[derive] = derive(self)
        return self._derived[derive]
