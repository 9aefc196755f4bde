"""The cotton paper's leaf mask: Otsu's threshold on one colour plane."""

import cv2
import numpy as np

from leafwatch.core.arrays import Floats, Mask
from leafwatch.imaging.regions import edge_share, largest_region

_DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))


def otsu_mask(plane: Floats) -> Mask:
    """Of the two sides of the threshold, the leaf is the one that covers less of the photo's edge."""
    levels = cv2.normalize(plane, np.empty(plane.shape, np.uint8), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    above = cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[1]
    leaf = above if edge_share(above > 0) < 0.5 else 1 - above
    return largest_region(cv2.dilate(cv2.erode(leaf, _DISC), _DISC))
