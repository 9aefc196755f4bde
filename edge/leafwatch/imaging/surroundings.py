"""For each pixel of the half-size leaf, its colour and the texture around it at several scales."""

import cv2
import numpy as np

from leafwatch.core.arrays import Floats
from leafwatch.imaging.leaf import Leaf
from leafwatch.imaging.tissue import double, halve, tissue_of
from leafwatch.kernels.jit import REORDER, kernel

# The first plane of each kind. Most kinds have three: lightness, redness and yellowness.
COLOUR, BANDS, GRAIN, BROAD_GRAIN, MOTTLE, BLOTCHES, SLOPE, RIDGES, DEPTH = 0, 3, 12, 15, 18, 21, 24, 27, 31
PLANES = 32
MAX_DEPTH = 8  # pixels from the leaf's edge
# Features take a value under its plane's knee as it is, and compress one above it.
KNEES = np.repeat(np.array([0.15, 0.04, 0.01, 0.03, 0.02], np.float32), [BANDS, GRAIN - BANDS, SLOPE - GRAIN, 3, 5])


def surroundings_of(leaf: Leaf) -> Floats:
    """PLANES×H/2×W/2. Those before GRAIN have a sign; the others are strengths."""
    tissue = leaf.shared(tissue_of)
    colours, bands = tissue.colours, tissue.bands
    planes = np.empty((PLANES, *tissue.masks[1].shape), np.float32)

    def three(first: int) -> Floats:
        return planes[first : first + 3]

    three(COLOUR)[:], three(BANDS)[:] = colours[1], bands[1]
    double(bands[2], three(BANDS + 3))
    double(double(bands[3]), three(BANDS + 6))
    halve(np.abs(bands[0]), three(GRAIN))
    double(halve(three(GRAIN)), three(BROAD_GRAIN))
    double(halve(np.abs(bands[1])), three(MOTTLE))
    double(double(halve(np.abs(bands[2]))), three(BLOTCHES))
    spare = np.empty((2, *colours[2].shape[1:]), np.float32)
    for plane in range(3):
        _slopes(colours[1][plane], planes[SLOPE + plane])
    for plane in range(2):
        _ridges(colours[1][plane], planes[RIDGES + plane])
        _ridges(colours[2][plane], spare[plane])
    double(spare, planes[RIDGES + 2 : DEPTH])
    np.minimum(cv2.distanceTransform(tissue.masks[1].view(np.uint8), cv2.DIST_L2, 3), MAX_DEPTH, out=planes[DEPTH])
    return planes


@kernel(fastmath=REORDER)
def _slopes(plane: Floats, slopes: Floats) -> None:
    """The length of Sobel's gradient."""
    height, width = plane.shape
    two = np.float32(2)
    for y in range(height):
        above, row, below, target = plane[max(y - 1, 0)], plane[y], plane[min(y + 1, height - 1)], slopes[y]
        for x in range(width - 2):
            across = above[x + 2] - above[x] + two * (row[x + 2] - row[x]) + below[x + 2] - below[x]
            down = below[x] - above[x] + two * (below[x + 1] - above[x + 1]) + below[x + 2] - above[x + 2]
            target[x + 1] = np.sqrt(across * across + down * down) * np.float32(0.25)
        target[0], target[width - 1] = target[1], target[width - 2]


@kernel(fastmath=REORDER)
def _ridges(plane: Floats, ridges: Floats) -> None:
    """The difference of the two main curvatures: large along a vein or a streak, and small at a round spot."""
    height, width = plane.shape
    for y in range(height):
        above, row, below, target = plane[max(y - 1, 0)], plane[y], plane[min(y + 1, height - 1)], ridges[y]
        for x in range(width - 2):
            straight = (row[x] + row[x + 2] - above[x + 1] - below[x + 1]) * np.float32(0.5)
            slanted = (above[x] + below[x + 2] - above[x + 2] - below[x]) * np.float32(0.25)
            target[x + 1] = np.sqrt(straight * straight + slanted * slanted)
        target[0], target[width - 1] = target[1], target[width - 2]
