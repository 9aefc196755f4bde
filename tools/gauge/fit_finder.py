"""Fitting the leaf finder, one step after another, each on what the steps before it really produce."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from photos import UNKNOWN, Picture
from scenes import Studio

from leafwatch.classifiers.oblivious import ObliviousTrees, chances
from leafwatch.core.workers import map_in_threads
from leafwatch.gauge.choosing import shortlist, with_rivals
from leafwatch.gauge.finding import LeafFinder
from leafwatch.gauge.merging import BORDER_ROW, Candidates, Segmentation
from leafwatch.gauge.view import GLANCE_AREA, VIEW_AREA, View, view_size
from leafwatch.training.boosting import boost

KINDS = {
    "single": 15,
    "tray": 8,
    "rosettes": 10,
    "canopy": 9,
    "cereal": 6,
    "held_up": 12,
    "portrait": 6,
    "clutter": 3,
    "scenery": 8,
    "strawberry-leaves": 17,
    "bean": 11,
    "apple": 4,
    "citrus": 2,
    "coffee": 2,
}
PICTURES = 9000
GLANCED_KINDS = {"single": 12, "tray": 3, "rosettes": 2, "clutter": 2, "apple": 3, "citrus": 2, "coffee": 3}
GLANCES = 1000  # more pictures, for the smaller view
PIXEL_TREES = (48, 64, 64)
PAIR_TREES, REGION_TREES, PROFILE_TREES, RIVAL_TREES = 100, 80, 400, 100

_PIXELS, _PAIRS, _REGIONS = 280, 250, 160  # samples of each picture
UNMARKED = (0.25, 0.5)  # the weight of a region that nobody marked: in a real field, and in a drawn one
_SQUARE = np.ones((3, 3), np.uint8)


def shoot(studio: Studio) -> list[Picture]:
    """Each at twice the width of its view."""
    orders = [(KINDS, 4 * VIEW_AREA)] * PICTURES + [(GLANCED_KINDS, 4 * GLANCE_AREA)] * GLANCES
    return list(map_in_threads(lambda seed: studio.shoot(seed, *orders[seed]), range(len(orders))))


def fit_finder(pictures: list[Picture]) -> LeafFinder:
    pixels = fit_pixels(pictures)
    pairs = fit_pairs(pictures, pixels)
    return LeafFinder(pixels=pixels, pairs=pairs, **fit_regions(pictures, pixels, pairs))


def gather(sample: Callable, pictures: Sequence, seed: int) -> list[np.ndarray]:
    """`sample` gives some arrays for a picture, or None; they are joined along their last axes."""
    samples = map_in_threads(lambda at: sample(pictures[at], np.random.default_rng((seed, at))), range(len(pictures)))
    return [np.concatenate(arrays, axis=-1) for arrays in zip(*filter(None, samples), strict=True)]


def draw(random: np.random.Generator, odds: np.ndarray, count: int) -> np.ndarray:
    """About `count` places, by their odds."""
    return np.flatnonzero(random.random(len(odds)) < odds * (count / max(odds.sum(), 1e-6)))


def fit_pixels(pictures: list[Picture]) -> tuple[ObliviousTrees, ...]:
    stages: tuple[ObliviousTrees, ...] = ()

    def sample(picture: Picture, random: np.random.Generator) -> tuple:
        view = _view(picture)
        targets, known = _pixel_truth(picture, view.bgr.shape)
        logits = np.zeros_like(targets)
        odds = 1 + 5 * cv2.dilate(targets[1], _SQUARE) + targets[0]
        if stages:
            view.reconsider(logits := view.judge(stages))
            odds += 10 * (known * np.abs(chances(logits) - targets)).sum(axis=0)
        places = draw(random, (odds * known.max(axis=0)).ravel(), _PIXELS)
        # Half of the bias of sampling is kept, so that boundaries and mistakes weigh more than their share.
        weights = known * 2 / np.sqrt(odds)
        return tuple(one.reshape(len(one), -1)[:, places] for one in (view.planes.filled, targets, weights, logits))

    for trees in PIXEL_TREES:
        features, targets, weights, logits = gather(sample, pictures, len(stages))
        stages += (boost(features, targets, weights, trees, rate=0.3 if stages else 0.5, start=logits),)
    return stages


def fit_pairs(pictures: list[Picture], pixels: tuple[ObliviousTrees, ...]) -> ObliviousTrees:
    def by_boundary(features: np.ndarray) -> np.ndarray:
        return 4 - features[BORDER_ROW] / np.float32(30)

    def sample(picture: Picture, random: np.random.Generator) -> tuple | None:
        segmentation = _segment(picture, pixels)
        if not (rounds := list(segmentation.merge(judge))):
            return None
        features, runs = np.hstack([one.features for one in rounds]), np.concatenate([one.runs for one in rounds])
        counts = _counts(picture, segmentation, runs)[0]
        sizes, known = counts.sum(axis=2), counts[..., :-1].sum(axis=2)
        shares = counts / sizes[..., None]
        same = np.minimum(shares[:, 0, :-1], shares[:, 1, :-1]).sum(axis=1)
        odds = np.sqrt(sizes.min(axis=1)) * ((known / sizes).max(axis=1) > 0.7) * (1.2 - shares[..., 0].min(axis=1))
        # Unknown ground beside known ground may be more of the same.
        odds *= (shares[..., 0].max(axis=1) < 0.5) | (shares[..., -1].max(axis=1) < 0.5)
        places = draw(random, odds, min(_PAIRS, len(odds) // 2))
        targets = np.tile(np.interp(same[places], (0.25, 0.75), (0, 1)), (2, 1)).astype(np.float32)
        return features[:, places], targets, np.ones_like(targets)

    judge = by_boundary
    first = gather(sample, pictures[::4], 10)
    rough = boost(*first, PAIR_TREES // 2)
    judge = lambda features: rough.logits(features)[0]  # noqa: E731
    return boost(*gather(sample, pictures, 11), PAIR_TREES, rate=0.2)


def fit_regions(pictures: list[Picture], pixels: tuple[ObliviousTrees, ...], pairs: ObliviousTrees) -> dict:
    judged = list(filter(None, map_in_threads(lambda picture: judge_candidates(picture, pixels, pairs), pictures)))
    return fit_scorers(judged)


class Judged(NamedTuple):
    candidates: Candidates
    targets: np.ndarray
    weights: np.ndarray
    odds: np.ndarray

    def sample(self, features: np.ndarray, among: np.ndarray, random: np.random.Generator, evenly: bool) -> tuple:
        places = draw(random, np.ones(len(among)) if evenly else self.odds[among], min(_REGIONS, len(among)))
        return features[:, places], self.targets[:, among[places]], self.weights[:, among[places]]


def judge_candidates(picture: Picture, pixels: tuple[ObliviousTrees, ...], pairs: ObliviousTrees) -> Judged | None:
    segmentation = _segment(picture, pixels)
    candidates = segmentation.candidates(pairs)
    if not len(candidates.runs):
        return None
    halves, areas, numbers = _counts(picture, segmentation, candidates.runs)
    counts = halves.sum(axis=1)
    sizes = counts.sum(axis=1)
    overlaps = (counts / (sizes[:, None] + areas - counts))[:, :-1] * (numbers[:-1] > 0)
    # The scale is stretched, so that 0.5 lies between a half leaf and a whole one; the best of a leaf's gains most.
    good = np.interp(overlaps, (0.4, 0.75, 0.95), (0, 0.7, 1))
    good *= np.interp(overlaps.max(axis=0) - overlaps, (0, 0.15), (1, 0.6))
    targets = np.array([(good * picture.worth[numbers[:-1]]).max(axis=1), overlaps.max(axis=1)], np.float32)
    # A leaf that nobody marked may be a good one, so it is only weak evidence, unless it swallows a marked one.
    swallows = ((counts / np.maximum(areas, 1))[:, 1:-1] > 0.6).any(axis=1)
    unmarked = (counts[:, -1] / sizes > 0.5) & ~swallows
    weights = np.tile(np.where(unmarked, UNMARKED[picture.source == "canopy"], 1).astype(np.float32), (2, 1))
    return Judged(candidates, targets, weights, (0.15 + targets[1]) * sizes**0.15)


def fit_scorers(judged: list[Judged]) -> dict[str, ObliviousTrees]:
    def alone(one: Judged, random: np.random.Generator) -> tuple:
        return one.sample(one.candidates.features, np.arange(len(one.odds)), random, evenly=False)

    def profiled(at: int, random: np.random.Generator) -> tuple:
        among, features = shortlists[at]
        return judged[at].sample(features, among, random, evenly=True)

    def among_rivals(at: int, random: np.random.Generator) -> tuple:
        among, features = shortlists[at]
        features = with_rivals(judged[at].candidates, among, features, profiles)
        return judged[at].sample(features, among, random, evenly=True)

    regions = boost(*gather(alone, judged, 20), REGION_TREES, rate=0.3)
    shortlists = list(map_in_threads(lambda one: shortlist(one.candidates, regions), judged))
    profiles = boost(*gather(profiled, range(len(judged)), 21), PROFILE_TREES, rate=0.12, penalty=60)
    rivals = boost(*gather(among_rivals, range(len(judged)), 22), RIVAL_TREES, rate=0.15, penalty=100)
    return {"regions": regions, "profiles": profiles, "rivals": rivals}


def _view(picture: Picture) -> View:
    return View(picture.bgr, view_size(picture.bgr.shape, picture.leaves.size / 4))


def _segment(picture: Picture, pixels: tuple[ObliviousTrees, ...]) -> Segmentation:
    view = _view(picture)
    return Segmentation(view, view.judge(pixels))


def _pixel_truth(picture: Picture, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    leaves = picture.leaves
    marked = ((leaves > 0) & (leaves < UNKNOWN)).view(np.uint8)
    boundary = (cv2.morphologyEx(leaves, cv2.MORPH_GRADIENT, _SQUARE) > 0) & (cv2.dilate(marked, _SQUARE) > 0)
    unknown = (leaves == UNKNOWN).view(np.uint8)
    unsure = cv2.dilate(unknown, _SQUARE, iterations=2) > cv2.dilate(marked, _SQUARE, iterations=2)
    leaf, boundary, unknown, unsure = (
        cv2.resize(plane.astype(np.float32), shape[1::-1], interpolation=cv2.INTER_AREA)
        for plane in (marked, boundary, unknown, unsure)
    )
    # What nobody marked is mostly blurred or in shade: some evidence against a leaf that could be measured.
    weights = np.array([0.6 - 0.4 * unknown, (unsure == 0) * (1 + 1.5 * boundary * (leaf > 0.9))], np.float32)
    return np.array([leaf + 0.3 * unknown, np.minimum(1.6 * boundary, 1)]), weights


def _counts(picture: Picture, segmentation: Segmentation, runs: np.ndarray) -> tuple[np.ndarray, ...]:
    """For both halves of each candidate, its pixels of the ground, of each leaf, and last of the unknown."""
    labels = segmentation.labels
    truth = cv2.resize(picture.leaves, labels.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    areas = np.bincount(truth.ravel(), minlength=256)
    numbers = np.union1d(np.flatnonzero(areas), (0, UNKNOWN))
    count = len(segmentation.following)
    cells = labels.ravel() * len(numbers) + np.searchsorted(numbers, np.arange(256))[truth.ravel()]
    table = np.bincount(cells, minlength=count * len(numbers)).reshape(count, -1)
    order, following = [], segmentation.following.tolist()
    for at in set(range(count)) - set(following):
        while at:
            order.append(at)
            at = following[at]
    places = np.zeros(count, int)
    places[order] = np.arange(len(order))
    sums = np.vstack([np.zeros(len(numbers)), table[order].cumsum(axis=0)])
    starts = places[runs[..., 0]]
    return sums[starts + runs[..., 1]] - sums[starts], areas[numbers], numbers
