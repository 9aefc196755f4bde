"""Fitting the lesion trees and the vetting, on regions as the finder outlines them."""

from typing import NamedTuple

import cv2
import numpy as np
from fit_finder import UNMARKED, gather
from photos import LESION, SOUND, UNKNOWN, Picture, disc
from scenes import Studio

from leafwatch.classifiers.oblivious import ObliviousTrees
from leafwatch.core.workers import map_in_threads
from leafwatch.gauge.cropping import Crop, crop_region
from leafwatch.gauge.filters import colour_planes, halved
from leafwatch.gauge.finding import LeafFinder, Region
from leafwatch.gauge.lesions import LesionTrees
from leafwatch.gauge.measuring import keeps_outline
from leafwatch.gauge.vetting import evidence
from leafwatch.training.boosting import boost
from leafwatch.training.lesions import Painted, in_crop, sample_pixels

AREA = 180_000
KINDS = {
    "single": 29,
    "tray": 4,
    "held_up": 8,
    "canopy": 4,
    "cereal": 5,
    "portrait": 4,
    "rosettes": 2,
    "clutter": 3,
    "scenery": 8,
    "coffee": 20,
    "bean": 10,
    "apple": 6,
    "citrus": 6,
    "strawberry-leaves": 5,
}
PICTURES, PAINTED_PICTURES = 7500, 2000  # the second are more of coffee, whose faint lesions people painted
TREES, VETTING_TREES = (80, 120, 140), 300

_OTHER_SEEDS = 10**6
_REGIONS, _LEAVES = 5, 2  # of each picture: for the vetting, and for the lesions
_PIXELS = 400  # of each leaf
_FAIRNESS = 0.8
_LESION_BONUS = 0.6  # in weight: real lesions are fainter than drawn ones, and would be undercounted
_PENALTY = 150  # a value rests on many leaves, or the trees would learn each picture by its light


class Example(NamedTuple):
    """A region, and the truth about the leaf that has most of it."""

    region: Region
    first: Region
    photo_pixels: int
    painted: Painted
    area: float  # of that leaf, in pixels of the crop's `cover`; 0 if there is none
    worth: float
    severities: tuple[float, float]  # the least and the most that it may have, in percent
    weight: float  # less for a region that nobody marked
    teaches: bool  # it outlines the leaf well enough to learn lesions from

    @property
    def crop(self) -> Crop:
        return self.painted.crop


def find_examples(
    studio: Studio, finder: LeafFinder, seeds: range = range(PICTURES + PAINTED_PICTURES)
) -> list[Example]:
    def find(seed: int) -> list[Example]:
        picture = studio.shoot(_OTHER_SEEDS + seed, KINDS if seed < PICTURES else {"coffee": 1}, AREA)
        regions = finder.find(picture.bgr).regions
        ranks = [0, *1 + np.random.default_rng(seed).permutation(len(regions) - 1)][:_REGIONS] if regions else []
        return [_example(picture, regions[rank], regions[0], at < _LEAVES) for at, rank in enumerate(ranks)]

    return [one for examples in map_in_threads(find, seeds) for one in examples]


def fit_lesions(examples: list[Example]) -> LesionTrees:
    stages: tuple[ObliviousTrees, ...] = ()

    def sample(leaf: Painted, random: np.random.Generator) -> tuple:
        features, targets, weights, logits = sample_pixels(leaf, stages, _PIXELS, random, _FAIRNESS)
        weights[1] *= 1 + _LESION_BONUS * targets[1]
        return features, targets, weights, logits

    leaves = [_without_white(one.painted) if one.region.apart else one.painted for one in examples if one.teaches]
    for trees in TREES:
        features, targets, weights, logits = gather(sample, leaves, len(stages))
        stages += (
            boost(features, targets, weights, trees, rate=0.22 if stages else 0.4, penalty=_PENALTY, start=logits),
        )
    return LesionTrees(stages=stages)


def _without_white(leaf: Painted) -> Painted:
    """On a card, glare that is white teaches nothing. It looks just like mildew, which it is worse to miss."""
    bgr, sound = halved(leaf.crop.bgr), (leaf.known[1] > 0) & (leaf.targets[1] < 128)
    light, red, yellow = colour_planes(bgr)
    white = (light > np.quantile(light[sound], 0.15) + 0.22) & (red > -0.14) & (yellow < 0.3) if sound.any() else sound
    return leaf._replace(known=np.array([leaf.known[0], leaf.known[1] * ~(white & sound & (bgr[..., 1] > 125))]))


def vet(one: Example, lesions: LesionTrees) -> tuple | None:
    """Its evidence; whether it is a leaf and whether its severity holds; and the weights of both."""
    marking = lesions.segment(one.crop)
    if not keeps_outline(one.crop, marking):
        return None
    mask = marking.mask[::2, ::2]
    shared = np.count_nonzero(mask & (one.painted.targets[0] > 127))
    overlap = shared / (np.count_nonzero(mask) + one.area - shared)
    found, (least, most) = 100 * marking.lesions.sum() / marking.mask.sum(), one.severities
    error = max(least - found, found - most) / max(2, 0.3 * max(found, least))
    targets = np.interp(overlap, (0.4, 0.8), (0, one.worth)), np.interp(error, (0.6, 1.4), (1, 0))
    weights = one.weight, one.weight == 1
    features = evidence(one.region, one.first, one.crop, marking, one.photo_pixels)
    return features, np.float32([targets]).T, np.float32([weights]).T


def fit_vetting(examples: list[Example], lesions: LesionTrees) -> ObliviousTrees:
    return boost(*gather(lambda one, _: vet(one, lesions), examples, 0), VETTING_TREES, rate=0.06, penalty=15)


def _example(picture: Picture, region: Region, first: Region, wanted: bool) -> Example:
    crop = crop_region(picture.bgr, region)
    middle = np.rint(np.argwhere(crop.cover > 127)[::9, ::-1] * 2 @ crop.to_photo[:, :2] + crop.to_photo[:, 2])
    under = picture.leaves[tuple(np.clip(middle[:, ::-1], 0, np.subtract(picture.leaves.shape, 1)).astype(int).T)]
    number = np.bincount(under, minlength=1).argmax()
    own = (picture.leaves == number) & (0 < number < UNKNOWN)
    planes = own, own & (picture.lesions > 191), own & (picture.lesions > SOUND + 63) & (picture.lesions < LESION - 63)
    area, sick, maybe = map(np.count_nonzero, planes)
    leaf, lesion, unsure = (in_crop(plane * np.uint8(255), crop) for plane in planes)
    known = np.array([np.full_like(leaf, 255), np.uint8(255) * ((leaf > 200) & (unsure < 128))])
    if picture.source in ("bean", "apple", "citrus", "strawberry-leaves"):  # their outlines are a pixel or two off
        known[0, cv2.morphologyEx(leaf, cv2.MORPH_GRADIENT, disc(1)) > 127] = 80
    return Example(
        region,
        first,
        picture.leaves.size,
        Painted(crop, np.array([leaf, cv2.divide(lesion, leaf, scale=255)]), known),
        area=area / np.diag(crop.to_photo).prod() / 4,
        worth=picture.worth[number],
        severities=(100 * sick / max(area, 1), 100 * (sick + maybe) / max(area, 1)),
        weight=UNMARKED[picture.source == "canopy"] if number == UNKNOWN else 1,
        teaches=wanted and (under == number).mean() >= 0.7 and 1500 < area < 1.4 * region.area,
    )
