"""From a leaf to its features, alike in training and on the station."""

from abc import abstractmethod
from typing import ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from leafwatch.core.arrays import Array, Floats, Image
from leafwatch.core.parts import Part, require
from leafwatch.core.stopwatch import stage
from leafwatch.imaging.leaf import Leaf


class Framing(Part):
    """A method's preprocessing and leaf mask."""

    @abstractmethod
    def frame(self, bgr: Image, leaf: Leaf) -> Leaf:
        """The method's view of a leaf that the gauge found in this picture. Raises `UnusablePhoto` if it sees none."""


class FeatureBlock(Part):
    needs: ClassVar[type] = Framing  # the framing whose leaves it can measure

    @property
    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def measure(self, leaf: Leaf) -> Array:
        """`size` finite numbers."""


class Extractor(Part):
    kind: ClassVar[str] = "extractor"

    framing: Framing
    blocks: tuple[FeatureBlock, ...] = Field(min_length=1, max_length=64)

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(all(isinstance(self.framing, block.needs) for block in self.blocks), "a block does not fit the framing")
        return self

    @property
    def size(self) -> int:
        return sum(block.size for block in self.blocks)

    def measure(self, leaf: Leaf) -> Floats:
        with stage(f"framing: {self.framing.kind}"):
            view = self.framing.frame(leaf.bgr if leaf.photo is None else leaf.photo, leaf)
        measured = []
        for block in self.blocks:
            with stage(f"features: {block.kind}"):
                measured.append(block.measure(view).ravel())
        return np.concatenate(measured, dtype=np.float32)
