"""Features of each lesion by itself: its colour and texture, those of its core and its halo, and its size."""

from typing import NamedTuple

import cv2
import numpy as np

from leafwatch.core.arrays import Floats
from leafwatch.imaging.leaf import Leaf
from leafwatch.imaging.surroundings import KNEES, PLANES, surroundings_of
from leafwatch.imaging.tissue import tissue_of

LESION_FEATURES = 4 * PLANES + 4

_MOST = 12  # lesions of a leaf, the largest first
_CORE = 0.55  # of a lesion's depth
_HALO = np.ones((7, 7), np.uint8)


class Lesions(NamedTuple):
    rows: Floats = np.zeros((0, LESION_FEATURES), np.float32)
    areas: Floats = np.zeros(0, np.float32)  # as shares of the leaf


def describe_lesions(leaf: Leaf) -> Lesions:
    if leaf.lesions is None or not leaf.lesions.any():
        return Lesions()
    planes, blade = leaf.shared(surroundings_of), leaf.shared(tissue_of).masks[1]
    marked = cv2.resize(leaf.lesions.view(np.uint8) * np.uint8(4), blade.shape[::-1], interpolation=cv2.INTER_AREA)
    count, parts, boxes, _ = cv2.connectedComponentsWithStats(marked)
    largest = 1 + np.argsort(-boxes[1:, cv2.CC_STAT_AREA], kind="stable")[:_MOST]
    numbers = np.zeros(count, np.uint8)
    numbers[largest] = np.arange(1, len(largest) + 1)
    numbered = numbers[parts]
    near = np.where(marked, numbered, cv2.dilate(numbered, _HALO) * blade).ravel()
    places = np.flatnonzero(near)
    values = planes.reshape(PLANES, -1).take(places, axis=1).T / KNEES
    depths = np.minimum(cv2.distanceTransform(marked, cv2.DIST_L2, 3).ravel()[places], 100)
    owned = near[places] == numbers[largest, None]
    deepest = (owned * depths).max(axis=1)
    inside, core = owned & (depths > 0), owned & (depths >= _CORE * deepest[:, None])
    zones = np.array([inside, core, owned & (depths == 0)], np.float32)
    zones /= np.maximum(zones.sum(axis=2, keepdims=True), 1)
    means = zones @ values
    spreads = np.sqrt(np.maximum(zones[0] @ np.square(values) - np.square(means[0]), 0))
    areas = boxes[largest, cv2.CC_STAT_AREA]
    sizes = np.log([areas, deepest, areas / deepest**2, np.full(len(areas), count)]).T
    rows = np.hstack([*np.arcsinh(means), np.arcsinh(spreads), sizes], dtype=np.float32)
    return Lesions(rows, np.divide(areas, max(np.count_nonzero(blade), areas.sum()), dtype=np.float32))
