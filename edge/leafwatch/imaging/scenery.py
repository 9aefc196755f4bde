"""How much the thing that was taken for a leaf looks like grass, a hedge or a hillside instead."""

import math

import cv2
import numpy as np

from leafwatch.imaging.leaf import Leaf
from leafwatch.imaging.regions import middle
from leafwatch.imaging.surroundings import MOTTLE, surroundings_of
from leafwatch.imaging.tissue import LIGHT, RED, tissue_of

_BREADTH_WEIGHT = 8  # gives the two signs about the same spread


def scenery_of(leaf: Leaf) -> float:
    """Scenery is mottled by light and shade more than by colour, and is a straggling shape rather than a blade."""
    inside = leaf.mask[::4, ::4]
    if not inside.any():
        return 0.0  # a mere line
    mottle = leaf.shared(surroundings_of)[MOTTLE : MOTTLE + 3, ::2, ::2]
    by_light, by_colour = (middle(mottle[plane][inside]) + 1e-4 for plane in (LIGHT, RED))
    blade = leaf.shared(tissue_of).masks[1].view(np.uint8)
    depths = cv2.distanceTransform(cv2.copyMakeBorder(blade, 1, 1, 1, 1, cv2.BORDER_CONSTANT), cv2.DIST_L2, 3)
    breadth = float(depths.max()) / math.sqrt(max(cv2.countNonZero(blade), 1))
    return math.log(by_light / by_colour) - _BREADTH_WEIGHT * breadth
