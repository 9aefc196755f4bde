"""A small view of a photo, and the planes from which trees tell leaf from ground and one leaf from the next."""

import math
from functools import lru_cache

import cv2
import numpy as np

from leafwatch.core.arrays import Array, Floats, Image, Mask
from leafwatch.gauge import filters
from leafwatch.gauge.context import Context
from leafwatch.gauge.contrast import against
from leafwatch.gauge.filters import difference, enlarged, halved, smoothed, to_bytes
from leafwatch.gauge.lines import lines
from leafwatch.gauge.planes import Planes
from leafwatch.imaging.logcolour import greenness
from leafwatch.imaging.regions import SQUARE, middle, middles
from leafwatch.imaging.scaling import rescale

VIEW_AREA, GLANCE_AREA = 25_600, 6400  # pixels
LIGHT, RED, YELLOW, GREEN, EDGES, HUE_EDGES, VALLEYS, CRESTS, GRAIN = range(9)  # the first planes
TINT = 12  # the plane of how far the hue is from the ground's

_PLANES = 72
_STEP = 8
_RING = 3
_SURELY_GROUND = -6  # a logit
_GAINS = (60, 160, 80)


def view_size(shape: tuple[int, ...], area: float = VIEW_AREA) -> tuple[int, int]:
    scale = math.sqrt(area / (shape[0] * shape[1])) / _STEP
    return _STEP * max(round(shape[1] * scale), 4), _STEP * max(round(shape[0] * scale), 4)


class View(Context):
    """Its logits are those of leaf and of boundary."""

    def __init__(self, bgr: Image, size: tuple[int, int]) -> None:
        double = rescale(bgr, 2 * size[0], 2 * size[1])
        self.bgr = halved(double)
        self.planes = planes = Planes(_PLANES, self.bgr.shape)
        colour = light, red, yellow = filters.colour_planes(self.bgr)
        green = greenness(red, yellow)
        own = against(colour, (4, 0, 0.4), _GAINS, planes.room(3))
        planes.add(to_bytes(green, 160, 0.15))
        fine, grain = filters.edges_and_ridges(colour, planes.room(4)), filters.grain(double)
        planes.add(grain)

        ring = _ring(*light.shape)
        ground = middles(colour.reshape(3, -1).take(ring, axis=1))
        against(colour, ground, _GAINS, planes.room(3))
        tint = cv2.convertScaleAbs(cv2.magnitude(2 * (red - ground[1]), yellow - ground[2]), alpha=200)
        self._cells = filters.colour_cells(own)
        at_edge = np.zeros_like(tint)
        at_edge.ravel()[ring] = 1
        planes.add(tint, filters.colour_odds(self._cells, at_edge, 1 - at_edge))
        planes.add(to_bytes(green, 160, greenness(ground[1], ground[2])))
        planes.fill(middle(tint.ravel()[ring]))  # how plain the ground is

        soft = [smoothed(plane, 5) for plane in colour]
        broad = filters.edges_and_ridges(soft, planes.room(4))
        half = [halved(plane) for plane in soft]
        quarter = [halved(smoothed(plane)) for plane in half]
        planes.add(*filters.edges_and_ridges(half), *filters.edges_and_ridges(quarter))
        for plane, around, gain in zip(colour, quarter, _GAINS, strict=True):
            planes.add(difference(plane, enlarged(smoothed(around, 5), plane), 2 * gain))
        greener = smoothed(to_bytes(greenness(*quarter[1:]), 160, 0.15))
        planes.add(
            greener, smoothed(halved(greener), 5), to_bytes(green, 160, float(np.sort(green[::4, ::4], None)[-50]))
        )

        texture = smoothed(halved(grain))
        busy = smoothed(halved(halved(fine[0])), 5)
        planes.add(texture, filters.slope(texture, 4), smoothed(halved(texture), 7), busy)
        planes.add(difference(smoothed(grain), broad[0]), difference(fine[0], enlarged(busy, tint)))
        planes.add(*lines(fine[0])[:2], lines(fine[1])[0], lines(fine[2])[0])
        planes.add(lines(fine[3])[0], lines(halved(broad[0]))[0])
        cracks = filters.cracks(double)
        along = lines(cracks)
        planes.add(cracks, along[0], cv2.subtract(along[0], along[1]), smoothed(halved(halved(cracks)), 5))
        planes.add(difference(own[0], cv2.morphologyEx(own[0], cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8)), 2))
        self._plain = len(planes.filled)

    def unsettled(self, logits: Floats) -> Mask:
        return logits[0] > _SURELY_GROUND

    def reconsider(self, logits: Floats) -> None:
        self.planes.keep(self._plain)
        planes = self.planes
        leaf, boundary = (filters.logit_bytes(plane) for plane in logits)
        chance, edge = cv2.LUT(leaf, filters.CHANCES), cv2.LUT(boundary, filters.CHANCES)
        half = smoothed(halved(chance))
        quarter = smoothed(halved(half), 5)
        planes.add(leaf, smoothed(leaf, 5), half, quarter, smoothed(halved(quarter), 5))
        planes.add(filters.slope(chance), filters.slope(half), filters.colour_odds(self._cells, chance, ~chance))
        planes.add(*lines(half)[1:], filters.enclosure(half))
        crowding = smoothed(halved(halved(edge)), 5)
        along = lines(edge)
        planes.add(boundary, smoothed(edge), *along, cv2.subtract(along[0], along[1]), crowding)
        planes.add(lines(halved(edge))[0], difference(edge, cv2.dilate(edge, np.ones((5, 5), np.uint8))))
        # What the edges enclose: a vein ends within a region that a leaf's boundary closes.
        planes.add(filters.enclosure(cv2.dilate(halved(edge), SQUARE)))


@lru_cache(maxsize=8)
def _ring(height: int, width: int) -> Array:
    ring = np.ones((height, width), bool)
    ring[_RING:-_RING, _RING:-_RING] = False
    return np.flatnonzero(ring)
