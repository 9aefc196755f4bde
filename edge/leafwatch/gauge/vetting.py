"""What a close-up says of a region, for trees to judge whether it is a leaf and whether its severity holds."""

import math

import cv2
import numpy as np

from leafwatch.core.arrays import Array, Floats, Mask
from leafwatch.gauge.cropping import Crop
from leafwatch.gauge.finding import Region
from leafwatch.gauge.lesions import Marking
from leafwatch.kernels.jit import REORDER, kernel

_STRIDE = 3  # the planes are summed up from every ninth pixel
_COLOURS = 22  # the first planes
_LOGITS = np.array([-3, -2, -1, 0, 1, 2, 3], np.float32)
_KNOWN_SCORE = 0.8  # stands in for the score of a leaf that the last photo had too


def evidence(region: Region, first: Region, crop: Crop, marking: Marking, photo_pixels: int) -> Array:
    """A column of bytes. `first` is the most prominent region of the photo."""
    leaf, lesion = (plane[::_STRIDE, ::_STRIDE].ravel() for plane in marking.logits)
    inside, rough = leaf > 0, crop.cover[::_STRIDE, ::_STRIDE].ravel() > 127
    parts = np.array([inside, ~inside, inside & (lesion > 0)], np.float32)
    parts /= np.maximum(parts.sum(axis=1, keepdims=True), 1)
    within, around, on_lesions, squares = _weighted_means(marking.planes, parts)
    spread = np.sqrt(np.maximum(squares - within**2, 0))
    shares = (lesion > _LOGITS[:, None]) @ parts[0]  # the severity, from generous to strict
    area = max(np.count_nonzero(rough), 1)
    facts = [
        255 * max(region.score, region.known * _KNOWN_SCORE),
        255 * first.score,
        255 * region.apart,
        255 * math.sqrt(region.area / photo_pixels),
        128 * math.sqrt(region.area / first.area),
        128 * (region.sharpness + 1) / (first.sharpness + 1),
        128 * (region.light + 1) / (first.light + 1),
        400 * np.count_nonzero(inside & ~rough) / area,
        400 * np.count_nonzero(rough & ~inside) / area,
        400 * np.count_nonzero(np.abs(leaf) < 1.5) / area,
        25 * (leaf @ parts[0]),
        128 + 12 * (lesion @ parts[0]),
        25 * (lesion @ parts[2]),
        *_shape(marking.mask),
    ]
    doubt = np.array([shares[1] - shares[5], shares[2] - shares[4]])
    lesions = 255 * np.sqrt(np.concatenate([shares, doubt, doubt / (4 * shares[3] + 0.1)]).clip(0))
    column = np.concatenate([facts, lesions, within, 3 * spread, around, (128 + on_lesions - within)[:_COLOURS]])
    return column.clip(0, 255).astype(np.uint8)[:, None]


def _shape(mask: Mask) -> list[float]:
    outlines, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    outline = max(outlines, key=cv2.contourArea)
    hull, area = cv2.convexHull(outline), np.count_nonzero(mask)
    length, (_, sides, _) = sum(cv2.arcLength(one, True) for one in outlines), cv2.minAreaRect(hull)
    plain = cv2.approxPolyDP(outline, 6, True)
    return [
        255 * area / (cv2.contourArea(hull) + 1),
        255 * area / (np.pi * cv2.minEnclosingCircle(hull)[1] ** 2 + 1),
        255 * area / (sides[0] * sides[1] + 1),
        255 * min(sides) / (max(sides) + 1),
        200 * (length / (cv2.arcLength(hull, True) + 1) - 0.9),
        400 * (length / (cv2.arcLength(plain, True) + 1) - 1),
        4 * len(plain),
        255 * np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]]).mean(),
    ]


@kernel(fastmath=REORDER)
def _weighted_means(planes: Array, weights: Floats) -> Floats:
    """Of each sampled plane under three weightings, and of its square under the first."""
    means, sample = np.empty((4, len(planes)), np.float32), np.empty(weights.shape[1], np.uint8)
    columns = (planes.shape[2] + _STRIDE - 1) // _STRIDE
    for plane in range(len(planes)):
        for row in range(len(sample) // columns):
            for column in range(columns):
                sample[np.uint64(row * columns + column)] = planes[plane, _STRIDE * row, _STRIDE * column]
        first = second = third = squares = np.float32(0)
        for at in range(len(sample)):
            value = np.float32(sample[at])
            first, squares = first + weights[0, at] * value, squares + weights[0, at] * value * value
            second, third = second + weights[1, at] * value, third + weights[2, at] * value
        means[0, plane], means[1, plane], means[2, plane], means[3, plane] = first, second, third, squares
    return means
