"""A leaf's colour measured against its own green tissue, at five sizes. The light and the card both drop out."""

from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from leafwatch.core.arrays import Array, Floats, Image, Mask
from leafwatch.imaging.leaf import Leaf
from leafwatch.imaging.regions import SQUARE, middle
from leafwatch.kernels.jit import REORDER, kernel

LIGHT, RED, YELLOW = range(3)

_LEVELS = 5
_GREEN_LEVEL = 100  # the leaf's median green is scaled to this
_BLACK_LEVEL = 30  # added before the logarithm, so that noise in dark lesions does not pass for colour
_VALUES = np.arange(256, dtype=np.float32)


@dataclass(frozen=True)
class Tissue:
    """Planes are 3×H×W: lightness, redness and yellowness, in logarithms. Each level has half the size of the last."""

    reference: Floats  # the colour of the greener half of the leaf, which the planes have as their zero
    gain: float  # by which the photo was brightened, and its noise with it
    colours: list[Floats]
    bands: list[Floats]  # a level without the next one
    masks: list[Mask]


def tissue_of(leaf: Leaf) -> Tissue:
    """The leaf's sides must be multiples of 16."""
    inner = cv2.erode(leaf.mask.view(np.uint8), SQUARE).view(np.bool_)  # the rim is mixed with the card
    inner = inner if inner[::3, ::3].any() else np.ones_like(inner)
    sample = np.compress(inner[::3, ::3].ravel(), leaf.bgr[::3, ::3].reshape(-1, 3), axis=0)
    gain = _GREEN_LEVEL / max(middle(sample[:, 1]), 8)
    logarithms = np.log(_VALUES * np.float32(gain) + _BLACK_LEVEL)
    sampled = _opponents(sample[None], np.ones((1, len(sample)), bool), logarithms, np.zeros(3, np.float32))[:3, 0]
    greener = np.compress(sampled[RED] <= middle(sampled[RED]), sampled, axis=1)
    reference = np.array([middle(plane) for plane in greener], np.float32)

    # Colour times cover is blurred, and then divided by the blurred cover: the card never leaks in.
    covered = [_opponents(leaf.bgr, inner, logarithms, reference)]
    while len(covered) < _LEVELS:
        covered.append(halve(covered[-1]))
    colours, bands = [], []
    for level, coarser in pairwise(covered):
        band = double(coarser)
        _split(level.reshape(4, -1), band.reshape(4, -1))
        colours.append(level[:3])
        bands.append(band[:3])
    return Tissue(reference, gain, colours, bands, [level[3] > 0.5 for level in covered[:-1]])


def halve(planes: Floats, into: Floats | None = None) -> Floats:
    count, height, width = planes.shape
    into = np.empty((count, height // 2, width // 2), np.float32) if into is None else into
    for plane in range(count):
        cv2.pyrDown(planes[plane], into[plane])
    return into


def double(planes: Floats, into: Floats | None = None) -> Floats:
    count, height, width = planes.shape
    into = np.empty((count, 2 * height, 2 * width), np.float32) if into is None else into
    for plane in range(count):
        cv2.pyrUp(planes[plane], into[plane])
    return into


def _opponents(bgr: Image, mask: Mask, logarithms: Array, reference: Floats) -> Floats:
    planes = np.empty((4, *mask.shape), np.float32)
    _fill_opponents(np.ascontiguousarray(bgr).ravel(), mask.ravel(), logarithms, reference, planes.reshape(4, -1))
    return planes


@kernel(fastmath={"contract"})
def _fill_opponents(bgr: Array, mask: Mask, logarithms: Floats, reference: Floats, planes: Floats) -> None:
    light, red, yellow, cover = planes[0], planes[1], planes[2], planes[3]
    half, zero_light, zero_red, zero_yellow = np.float32(0.5), reference[0], reference[1], reference[2]
    for at in range(len(mask)):
        if mask[at]:
            start = np.uint64(3 * at)
            b, g, r = (
                logarithms[bgr[start]],
                logarithms[bgr[start + np.uint64(1)]],
                logarithms[bgr[start + np.uint64(2)]],
            )
            light[at] = np.float32(0.15) * b + half * g + np.float32(0.35) * r - zero_light
            red[at] = np.float32(2) * (r - g) - zero_red
            yellow[at] = half * (r + g) - b - zero_yellow
            cover[at] = 1
        else:
            light[at] = red[at] = yellow[at] = cover[at] = 0


@kernel(fastmath=REORDER)
def _split(level: Floats, coarser: Floats) -> None:
    """In place: `level` becomes the colour, and `coarser` the band."""
    cover, coarse_cover, tiny, zero = level[3], coarser[3], np.float32(1e-4), np.float32(0)
    for plane in range(3):
        fine, coarse = level[plane], coarser[plane]
        for at in range(len(cover)):
            smooth = coarse[at] / max(coarse_cover[at], tiny)
            colour = fine[at] / max(cover[at], tiny)
            known = cover[at] > np.float32(0.2)
            fine[at] = colour if cover[at] > tiny else smooth
            coarse[at] = colour - smooth if known else zero
