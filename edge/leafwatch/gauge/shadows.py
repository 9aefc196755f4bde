"""A hard shadow ends in a sharp edge, as a leaf does. Left in the leaf's mask, it would pass for a lesion."""

import cv2
import numpy as np

from leafwatch.core.arrays import Floats, Image, Mask
from leafwatch.imaging.logcolour import log_colour
from leafwatch.imaging.regions import SQUARE, large_regions, middle

_DEEP, _BLACK = 0.6, 3.4  # in log lightness
_LEAST_PIXELS = 30
_LEAST_RIM = 0.3  # of a shadow's outline that is also the mask's
_SMOOTH = 0.65  # of the leaf's roughness; dead tissue is at least as rough as the living
_GREENER = 0.08  # than the card; a duller leaf cannot be told from its shadow by colour


def without_shadow(bgr: Image, mask: Mask) -> Mask:
    inside = mask[::2, ::2]
    if not inside.any():
        return mask
    planes = cv2.split(log_colour(cv2.resize(bgr, inside.shape[::-1], interpolation=cv2.INTER_AREA)))
    shade = _deep_shade(inside, *planes) | _shaded_card(inside, *planes)
    if np.count_nonzero(shade) < _LEAST_PIXELS:
        return mask
    # Filling the holes again keeps the black spots that lie within the leaf.
    spread = cv2.dilate(cv2.resize(shade.view(np.uint8), mask.shape[::-1], interpolation=cv2.INTER_NEAREST), SQUARE)
    return large_regions(cv2.morphologyEx((mask & (spread == 0)).view(np.uint8), cv2.MORPH_OPEN, SQUARE, iterations=2))


def _deep_shade(inside: Mask, light: Floats, red: Floats, yellow: Floats) -> Mask:
    """Much darker than the leaf, and neither green nor brown."""
    darker = light < middle(light[inside]) - _DEEP
    return inside & darker & (red > -0.08) & (yellow < np.where(light < _BLACK, 0.25, 0.12))


def _shaded_card(inside: Mask, light: Floats, red: Floats, yellow: Floats) -> Mask:
    """Smooth patches along the leaf's edge, darker than the card and of much its hue. Deeper shade is warmer."""
    shade, outside = np.zeros_like(inside), np.flatnonzero(~inside)[::7]
    if len(outside) < _LEAST_PIXELS:
        return shade
    lit = outside[light.ravel()[outside] >= middle(light.ravel()[outside])]
    card_light, card_red, card_yellow = (middle(plane.ravel()[lit]) for plane in (light, red, yellow))
    depth = card_light - light
    alike = inside & (depth > 0.15) & (red > card_red - 0.04) & (yellow < card_yellow + 0.25 + 0.25 * depth)
    cores = cv2.erode(alike.view(np.uint8), SQUARE)
    rest = inside & ~alike
    if cv2.countNonZero(cores) < _LEAST_PIXELS or not rest.any() or middle(red[rest]) > card_red - _GREENER:
        return shade
    # Against a raised black, so that the noise of deep shade does not pass for roughness.
    roughness = np.abs(cv2.Laplacian(cv2.log(cv2.exp(light) + np.float32(22)), -1))
    limit = _SMOOTH * middle(roughness[rest])
    rim = cv2.erode(inside.view(np.uint8), SQUARE, iterations=3, borderValue=(0,)) == 0
    for outline in cv2.findContours(cores, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
        if len(outline) >= _LEAST_PIXELS and rim[outline[:, 0, 1], outline[:, 0, 0]].mean() >= _LEAST_RIM:
            patch = cv2.drawContours(np.zeros_like(cores), [outline], -1, (1,), cv2.FILLED)
            if middle(roughness[patch.view(np.bool_)]) < limit:
                shade |= cv2.dilate(patch, SQUARE).view(np.bool_)
    return shade
