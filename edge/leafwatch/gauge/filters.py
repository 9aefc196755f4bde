"""Filters that give planes of bytes, for trees to ask about. None depends on which way the picture is turned."""

import cv2
import numpy as np

from leafwatch.core.arrays import Array, Floats, Image
from leafwatch.imaging.logcolour import log_colour
from leafwatch.imaging.regions import SQUARE
from leafwatch.kernels.jit import REORDER, kernel

_ROOTS = np.rint(np.sqrt(255 * np.arange(256))).astype(np.uint8)


def colour_planes(bgr: Image) -> Floats:
    """3×H×W: lightness, redness and yellowness, in logarithms."""
    planes = np.empty((3, *bgr.shape[:2]), np.float32)
    cv2.split(log_colour(bgr), list(planes))
    return planes


def to_bytes(plane: Array, gain: float, zero: float = 0) -> Array:
    """128 where the plane is `zero`."""
    return cv2.addWeighted(plane, gain, plane, 0, 128 - gain * zero, dtype=cv2.CV_8U)


def difference(plane: Array, other: Array, gain: float = 1) -> Array:
    """128 where they are equal."""
    return cv2.addWeighted(plane, gain, other, -gain, 128, dtype=cv2.CV_8U)


def halved(plane: Array) -> Array:
    return cv2.resize(plane, (plane.shape[1] // 2, plane.shape[0] // 2), interpolation=cv2.INTER_AREA)


def smoothed(plane: Array, side: int = 3) -> Array:
    return cv2.GaussianBlur(plane, (side, side), 0)


def enlarged(plane: Array, like: Array) -> Array:
    return cv2.resize(plane, like.shape[1::-1])


def slope(plane: Array, gain: float = 1) -> Array:
    """Of a plane of bytes."""
    across, down = cv2.spatialGradient(plane)
    return cv2.convertScaleAbs(cv2.magnitude(across.astype(np.float32), down.astype(np.float32)), alpha=gain / 4)


def logit_bytes(logits: Floats) -> Array:
    return to_bytes(logits, 16)


CHANCES = np.rint(255 / (1 + np.exp((128 - np.arange(256)) / 16))).astype(np.uint8)  # for each of `logit_bytes`


def edges_and_ridges(colour: Floats | list[Floats], into: Array | None = None) -> Array:
    """The gradient of lightness and that of hue, and the Hessian's answer to dark lines and to bright ones."""
    light, red, yellow = colour
    planes = np.empty((4, *light.shape), np.uint8) if into is None else into
    _differentiate(light.ravel(), red.ravel(), yellow.ravel(), light.shape[1], planes.reshape(4, -1))
    return planes


def grain(double: Image) -> Array:
    """Detail that halving the picture loses, and that only what is in focus has."""
    green = cv2.extractChannel(double, 1)
    return _against_light(cv2.convertScaleAbs(cv2.Laplacian(green, cv2.CV_16S), alpha=2), green)


def cracks(double: Image) -> Array:
    """Dark hairlines, such as the shadow where one leaf lies on another: a black top-hat, halved."""
    green = cv2.extractChannel(double, 1)
    return _against_light(cv2.convertScaleAbs(cv2.morphologyEx(green, cv2.MORPH_BLACKHAT, SQUARE), alpha=4), green)


def _against_light(detail: Array, light: Array) -> Array:
    return cv2.LUT(cv2.divide(halved(detail), halved(light) // 2 + np.uint8(12), scale=80), _ROOTS)


def enclosure(plane: Array) -> Array:
    """The least of the greatest values to the left, right, top and bottom."""
    enclosed = np.empty(plane.shape, np.uint8)
    _enclose(plane, enclosed)
    return enclosed


def colour_odds(cells: Array, weights: Array, against: Array) -> Array:
    """Histogram back-projection: the log odds that a pixel of this colour has weight in one plane, not the other."""
    odds = np.empty_like(weights)
    _back_project(cells.ravel(), weights.ravel(), against.ravel(), odds.reshape(-1))
    return odds


def colour_cells(planes: Array) -> Array:
    """For each pixel its cell, of 8×32×16, from three planes of bytes."""
    cells = np.empty(planes.shape[1:], np.uint16)
    _find_cells(planes.reshape(3, -1), cells.reshape(-1))
    return cells


@kernel(inline="always")
def to_byte(value: np.float32) -> np.uint8:
    return np.uint8(np.int32(min(max(value + np.float32(0.5), np.float32(0)), np.float32(255))))


@kernel(inline="always")
def _companded(strength: np.float32) -> np.uint8:
    return np.uint8(np.int32(min(np.float32(200) * np.sqrt(max(strength, np.float32(0))), np.float32(255))))


@kernel(fastmath=REORDER | {"nnan"})
def _differentiate(light: Floats, red: Floats, yellow: Floats, width: int, planes: Array) -> None:
    """On flattened planes. The outermost pixels repeat their neighbours."""
    count, half = len(light) - 2 * width - 2, np.float32(0.5)
    above, row, below = light, light[width:], light[2 * width :]
    edges, hues = planes[0, width + 1 :], planes[1, width + 1 :]
    valleys, crests = planes[2, width + 1 :], planes[3, width + 1 :]
    for at in range(count):
        across, down = row[at + 2] - row[at], below[at + 1] - above[at + 1]
        edges[at] = _companded(np.sqrt(across * across + down * down))
    for at in range(count):
        sideways, upright = row[at] + row[at + 2], above[at + 1] + below[at + 1]
        mean, straight = half * (sideways + upright) - row[at + 1] - row[at + 1], half * (sideways - upright)
        slanted = (above[at] + below[at + 2] - above[at + 2] - below[at]) * np.float32(0.25)
        spread = np.sqrt(straight * straight + slanted * slanted)
        valleys[at], crests[at] = _companded(mean + spread), _companded(spread - mean)
    red_row, red_below, yellow_row, yellow_below = red[width:], red[2 * width :], yellow[width:], yellow[2 * width :]
    for at in range(count):
        a, b = red_row[at + 2] - red_row[at], red_below[at + 1] - red[at + 1]
        c, d = yellow_row[at + 2] - yellow_row[at], yellow_below[at + 1] - yellow[at + 1]
        hues[at] = _companded(np.sqrt(np.float32(4) * (a * a + b * b) + c * c + d * d))
    for plane in range(4):
        for at in range(width, len(light) - width, width):
            planes[plane, at], planes[plane, at + width - 1] = planes[plane, at + 1], planes[plane, at + width - 2]
        for at in range(width):
            planes[plane, at], planes[plane, at - width] = planes[plane, at + width], planes[plane, at - 2 * width]


@kernel
def _enclose(plane: Array, enclosed: Array) -> None:
    height, width = plane.shape
    above, below = np.zeros(width, np.uint8), np.zeros(width, np.uint8)
    for y in range(height):
        row, target, left = plane[y], enclosed[y], np.uint8(0)
        for x in range(width):
            left, above[x] = max(left, row[x]), max(above[x], row[x])
            target[x] = min(left, above[x])
    for y in range(height - 1, -1, -1):
        row, target, right = plane[y], enclosed[y], np.uint8(0)
        for step in range(width):
            at = np.uint64(width - 1 - step)
            right, below[at] = max(right, row[at]), max(below[at], row[at])
            target[at] = min(target[at], right, below[at])


@kernel
def _find_cells(planes: Array, cells: Array) -> None:
    for at in range(len(cells)):
        cells[at] = planes[0, at] >> 5 << 9 | planes[1, at] >> 3 << 4 | planes[2, at] >> 4


@kernel
def _back_project(cells: Array, weights: Array, against: Array, odds: Array) -> None:
    counts, total, other = np.zeros((4096, 2), np.int32), 1, 1
    for at in range(0, len(cells), 3):
        counts[cells[at], 0] += weights[at]
        counts[cells[at], 1] += against[at]
        total, other = total + weights[at], other + against[at]
    table = np.full(4096, 128, np.uint8)
    for cell in range(4096):
        if counts[cell, 0] or counts[cell, 1]:
            table[cell] = 128 + 15 * np.log((counts[cell, 0] / total + 3e-4) / (counts[cell, 1] / other + 3e-4))
    for at in range(len(cells)):
        odds[at] = table[cells[at]]
