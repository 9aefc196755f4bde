"""Where to measure when there is no card: the broad, leaf-coloured expanse nearest the middle of the photo."""

from functools import lru_cache

import cv2
import numpy as np

from leafwatch.core.arrays import Floats, Mask
from leafwatch.imaging.logcolour import greenness
from leafwatch.imaging.regions import largest_region

_DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
_LEAST_GREEN, _MOST_GREEN = -0.3, 0.25
_SURELY_GREEN = 0.1
_STEEP_EDGE = 0.9
_DEEP_SHADE = 3.3


def find_foliage(colour: Floats) -> Mask:
    """One leaf or a few that touch, from a small photo in log colour. Empty where nothing is leaf-coloured."""
    light, red, yellow = cv2.split(cv2.blur(colour, (3, 3)))
    green = _greener_than_the_rest(greenness(red, yellow))
    # Edges between leaves, and the dark gaps between them, break an expanse up.
    edges = cv2.magnitude(cv2.Sobel(light, -1, 1, 0), cv2.Sobel(light, -1, 0, 1))
    even = green & (edges < _STEEP_EDGE) & (light > _DEEP_SHADE)
    breadth = cv2.blur(cv2.blur(even.astype(np.float32), (17, 17)), (17, 17)) * _centre_weights(*light.shape)
    core = largest_region((breadth > 0.55 * breadth.max()).view(np.uint8))
    near_core = cv2.dilate(core.view(np.uint8), _DISC, iterations=4)
    expanse = cv2.morphologyEx(green.view(np.uint8), cv2.MORPH_CLOSE, _DISC) & near_core
    return largest_region(cv2.morphologyEx(expanse, cv2.MORPH_OPEN, _DISC))


def _greener_than_the_rest(green: Floats) -> Mask:
    step = (_MOST_GREEN - _LEAST_GREEN) / 255
    levels = ((np.clip(green, _LEAST_GREEN, _MOST_GREEN) - _LEAST_GREEN) / step).astype(np.uint8)
    divide = _LEAST_GREEN + step * cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[0]
    return green > (min(divide, _SURELY_GREEN) if levels.min() < 255 else 0)


@lru_cache(maxsize=8)
def _centre_weights(height: int, width: int) -> Floats:
    y, x = np.meshgrid(np.linspace(-1, 1, height), np.linspace(-1, 1, width), indexing="ij")
    return np.exp(-0.7 * (x * x + y * y)).astype(np.float32)
