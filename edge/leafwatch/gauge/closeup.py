"""One leaf at half the size of its crop, and the planes from which trees tell leaf from ground and lesion from leaf."""

import math

import cv2
import numpy as np

from leafwatch.classifiers.oblivious import ObliviousTrees
from leafwatch.core.arrays import Floats, Mask
from leafwatch.gauge import filters
from leafwatch.gauge.context import Context
from leafwatch.gauge.contrast import against, against_nearby
from leafwatch.gauge.cropping import Crop
from leafwatch.gauge.filters import difference, halved, smoothed, to_bytes
from leafwatch.gauge.lines import lines
from leafwatch.gauge.planes import Planes
from leafwatch.imaging.regions import SQUARE, middle, middles

_PLANES = 72
_GAINS, _GROUND_GAINS = (90, 300, 120), (54, 180, 72)
_LEAST_SAMPLE, _LAST_GREEN = 200, 40  # pixels; the greenest fortieth of them
_BROWNED, _KHAKI, _DULL, _DULL_RANGE = 0.14, -0.01, 0.36, 0.26  # in log colour: two of redness, two of yellowness
_MOSTLY, _SURELY = 0.4, np.float32(5)  # of the leaf; a logit
_SETTLED = 3  # a logit
_SPOT, _BLOTCH = np.ones((5, 5), np.uint8), np.ones((13, 13), np.uint8)


class Closeup(Context):
    """Colours are taken against the leaf's greenest tissue, its usual tissue and the ground, so the light drops out.

    A leaf that is dead all over has no green to go by, so they are given as they are, too. The logits are those of leaf
    and of lesion.
    """

    def __init__(self, crop: Crop) -> None:
        bgr = halved(crop.bgr)
        self.planes = planes = Planes(_PLANES, bgr.shape)
        self._colour = colour = _, red, yellow = filters.colour_planes(bgr)
        inside = crop.cover > 127
        depth = _distance(inside) - _distance(~inside)
        core, ground = _or_all(depth > min(2 * crop.coarseness, depth.max() / 2)), _or_all(depth < -crop.coarseness)
        self.depth = to_bytes(depth, 12 / crop.coarseness)
        planes.add(self.depth, to_bytes(depth, 4))
        self._cells = filters.colour_cells(against(colour, (4, 0, 0.4), (60, 200, 80), planes.room(3)))
        planes.add(cv2.addWeighted(yellow, 50, red, -200, 98, dtype=cv2.CV_8U))

        sampled = colour[:, ::2, ::2].reshape(3, -1)
        sample, beyond = (sampled.compress(mask[::2, ::2].ravel(), axis=1) for mask in (core, ground))
        fifth = np.partition(sample[1], len(sample[1]) // 5)[len(sample[1]) // 5]
        greenest, usual, behind = map(middles, (sample.compress(sample[1] <= fifth, axis=1), sample, beyond))
        for reference, gains in ((greenest, _GAINS), (usual, _GAINS), (behind, _GROUND_GAINS)):
            against(colour, reference, gains, planes.room(3))
        # How much of its green a pixel has lost: a vivid leaf has further to fall than a dull one.
        planes.add(to_bytes(red, 60 / (0.15 + max(-greenest[1], 0)), greenest[1]))
        planes.fill(128 + 200 * greenest[1], 128 + 200 * (greenest[1] - behind[1]), 60 * usual[0] - 112)
        planes.fill(200 * math.hypot(2 * behind[1], behind[2]), 40 * math.log2(2 * crop.coarseness))

        near, far = (against_nearby(colour, mask.view(np.uint8) * np.uint8(255), _GAINS) for mask in (core, ground))
        contrasts, from_leaf, from_ground = near[:3], near[3], far[3]
        planes.add(from_leaf, from_ground, difference(from_leaf, from_ground))
        planes.add(filters.colour_odds(self._cells, core.view(np.uint8), ground.view(np.uint8)), *contrasts)

        fine = filters.edges_and_ridges(colour, planes.room(4))
        broad = filters.edges_and_ridges([halved(smoothed(plane)) for plane in colour])
        grain = filters.grain(crop.bgr)
        texture = smoothed(halved(grain), 5)
        usual_grain = np.full_like(texture, middle(texture[core[::2, ::2]]))
        planes.add(*broad, grain, texture, difference(texture, usual_grain, 2))
        along = lines(fine[3])
        planes.add(along[0], cv2.subtract(along[0], along[1]), lines(fine[2])[0])
        # Young spots and veins are alike in colour, and differ only in shape: top-hat filters tell them apart.
        pale = cv2.addWeighted(contrasts[0], 0.5, contrasts[1], 0.5, 0)
        for plane in (pale, contrasts[1]):
            unveined = cv2.morphologyEx(plane, cv2.MORPH_OPEN, SQUARE)
            planes.add(unveined, difference(plane, cv2.morphologyEx(plane, cv2.MORPH_OPEN, _BLOTCH)))
        planes.add(lines(pale)[1], cv2.dilate(contrasts[1], _SPOT), *(smoothed(one, 7) for one in contrasts))
        planes.add(difference(contrasts[0], cv2.morphologyEx(contrasts[0], cv2.MORPH_CLOSE, _BLOTCH)))
        self._plain = len(planes.filled)

    def begin(self, stage: ObliviousTrees) -> Floats:
        logits = super().begin(stage)
        self.amend(logits)
        return logits

    def unsettled(self, logits: Floats) -> Mask:
        leaf, lesion = logits
        return (leaf > -_SETTLED) & ((leaf < _SETTLED) | (lesion > -_SETTLED))

    def amend(self, logits: Floats) -> None:
        """Khaki is the colour of an olive leaf, and of a dead one. A last green rim tells that it is dead."""
        _, red, yellow = self._colour
        sample = red[::2, ::2][logits[0, ::2, ::2] > 1]
        if len(sample) > _LEAST_SAMPLE:
            green = np.partition(sample, len(sample) // _LAST_GREEN)[len(sample) // _LAST_GREEN]
            browned = (red > max(green + _BROWNED, _KHAKI)) & (np.abs(yellow - _DULL) < _DULL_RANGE) & (logits[0] > 0)
            if np.count_nonzero(browned) > _MOSTLY * 4 * len(sample):
                logits[1] += _SURELY * browned

    def reconsider(self, logits: Floats) -> None:
        planes = self.planes
        planes.keep(self._plain)
        leaf, lesion = (filters.logit_bytes(plane) for plane in logits)
        is_leaf = cv2.LUT(leaf, filters.CHANCES)
        is_lesion = cv2.multiply(cv2.LUT(lesion, filters.CHANCES), is_leaf, scale=1 / 255)
        is_sound = cv2.subtract(is_leaf, is_lesion)
        for plane, chance in ((leaf, is_leaf), (lesion, is_lesion)):
            half = smoothed(halved(chance))
            planes.add(plane, smoothed(plane, 5), half, smoothed(halved(half), 7), filters.enclosure(half))
        planes.add(cv2.dilate(is_lesion, _SPOT), cv2.morphologyEx(is_lesion, cv2.MORPH_CLOSE, _BLOTCH))
        planes.add(cv2.morphologyEx(is_lesion, cv2.MORPH_OPEN, SQUARE), lines(is_lesion)[0])
        planes.add(filters.colour_odds(self._cells, is_leaf, ~is_leaf))
        planes.add(filters.colour_odds(self._cells, is_lesion, is_sound))
        planes.add(*against_nearby(self._colour, is_sound, _GAINS)[:3])
        planes.fill(255 * math.sqrt(cv2.sumElems(is_lesion)[0] / (cv2.sumElems(is_leaf)[0] + 1)))


def _distance(mask: Mask) -> Floats:
    return np.minimum(cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3), 40)


def _or_all(mask: Mask) -> Mask:
    return mask if mask[::2, ::2].any() else np.ones_like(mask)
