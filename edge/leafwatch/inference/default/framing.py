"""The default method's view of a photo."""

from typing import ClassVar

from leafwatch.core.arrays import Image
from leafwatch.imaging.leaf import Leaf
from leafwatch.inference.extractor import FeatureBlock, Framing


class LeafCrop(Framing):
    """The leaf just as the gauge cut it out."""

    kind: ClassVar[str] = "leaf-crop"

    def frame(self, bgr: Image, leaf: Leaf) -> Leaf:
        return leaf


class TissueBlock(FeatureBlock):
    needs: ClassVar[type] = LeafCrop  # whose sides halve evenly
