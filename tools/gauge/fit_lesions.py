"""Fitting the lesion trees, on leaves as the finder outlines them."""

import cv2
import numpy as np
from fit_finder import gather
from photos import LESION, SOUND, UNKNOWN, Picture, disc

from leafwatch.classifiers.oblivious import ObliviousTrees
from leafwatch.gauge.cropping import crop_region
from leafwatch.gauge.finding import LeafFinder
from leafwatch.gauge.lesions import LesionTrees
from leafwatch.training.boosting import boost
from leafwatch.training.lesions import Painted, in_crop, sample_pixels

AREA = 200_000
KINDS = {
    "single": 32,
    "tray": 5,
    "held_up": 10,
    "canopy": 4,
    "rosettes": 1,
    "coffee": 24,
    "bean": 10,
    "apple": 7,
    "citrus": 6,
    "strawberry-leaves": 3,
}
PICTURES = 6000
TREES = (100, 150, 150)

_PIXELS = 400  # of each leaf
_LEAVES = 2  # of each picture
_FAIRNESS = 0.8


def painted_leaves(picture: Picture, finder: LeafFinder) -> list[Painted]:
    leaves = []
    for region in finder.find(picture.bgr).regions[:_LEAVES]:
        crop = crop_region(picture.bgr, region)
        middle = np.rint(np.argwhere(crop.cover > 127)[::9, ::-1] * 2 @ crop.to_photo[:, :2] + crop.to_photo[:, 2])
        under = picture.leaves[tuple(np.clip(middle[:, ::-1], 0, np.subtract(picture.leaves.shape, 1)).astype(int).T)]
        number = np.bincount(under, minlength=1).argmax()
        own = picture.leaves == number
        if not 0 < number < UNKNOWN or (under == number).mean() < 0.7 or not 1500 < own.sum() < 1.4 * region.area:
            continue
        leaf, lesion, unsure = (
            in_crop(plane * np.uint8(255), crop)
            for plane in (
                own,
                own & (picture.lesions > 191),
                own & (picture.lesions > SOUND + 63) & (picture.lesions < LESION - 63),
            )
        )
        known = np.array([np.full_like(leaf, 255), np.uint8(255) * ((leaf > 200) & (unsure < 128))])
        if picture.source in ("bean", "apple", "citrus", "strawberry-leaves"):  # their outlines are a pixel or two off
            known[0, cv2.morphologyEx(leaf, cv2.MORPH_GRADIENT, disc(1)) > 127] = 80
        leaves.append(Painted(crop, np.array([leaf, cv2.divide(lesion, leaf, scale=255)]), known))
    return leaves


def fit_lesions(leaves: list[Painted]) -> LesionTrees:
    stages: tuple[ObliviousTrees, ...] = ()

    def sample(leaf: Painted, random: np.random.Generator) -> tuple:
        return sample_pixels(leaf, stages, _PIXELS, random, _FAIRNESS)

    for trees in TREES:
        features, targets, weights, logits = gather(sample, leaves, len(stages))
        stages += (boost(features, targets, weights, trees, rate=0.22 if stages else 0.4, start=logits),)
    return LesionTrees(stages=stages)
