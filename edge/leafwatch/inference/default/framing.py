"""The default method's view of a photo."""

from typing import ClassVar

from pydantic import Field

from leafwatch.core.arrays import Image
from leafwatch.imaging.cropping import crop_leaf
from leafwatch.imaging.leaf import Leaf
from leafwatch.inference.default.lesions import LesionFinder
from leafwatch.inference.extractor import FeatureBlock, Framing


class LeafCrop(Framing):
    kind: ClassVar[str] = "leaf-crop"

    area: int = Field(default=40_000, ge=4000, le=400_000)  # pixels of leaf
    lesions: LesionFinder | None = None

    def frame(self, bgr: Image) -> Leaf:
        leaf = crop_leaf(bgr, self.area)
        if self.lesions:
            leaf.lesions = self.lesions.find(leaf)
        return leaf


class TissueBlock(FeatureBlock):
    needs: ClassVar[type] = LeafCrop  # whose sides halve evenly
