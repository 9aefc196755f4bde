"""From a photo to its leaf, with the lesions marked."""

import cv2
import numpy as np

from leafwatch.core.arrays import Image
from leafwatch.core.stopwatch import stage
from leafwatch.gauge.finding import crop_leaf
from leafwatch.gauge.lesions import LesionFinder
from leafwatch.imaging.leaf import Leaf
from leafwatch.imaging.quality import passed_gate

LEAF_AREA = 40_000  # pixels


def measure_leaf(bgr: Image, lesions: LesionFinder | None) -> Leaf:
    """Raises `UnusablePhoto`."""
    with stage("quality gate"):
        passed_gate(bgr)
    with stage("leaf mask"):
        leaf = crop_leaf(bgr, LEAF_AREA)
    if lesions:
        with stage("lesion mask"):
            leaf.lesions = lesions.find(leaf)
    return leaf


def measure_severity(leaf: Leaf) -> tuple[float | None, int | None]:
    """The lesions' share of the leaf in percent, and their number."""
    if leaf.lesions is None or not leaf.outlined:
        return None, None
    count = cv2.connectedComponents(leaf.lesions.view(np.uint8))[0] - 1
    return round(100 * np.count_nonzero(leaf.lesions) / np.count_nonzero(leaf.mask), 2), count
