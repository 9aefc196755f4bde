"""Choosing leaves from overlapping candidates: non-maximum suppression, with learnt scores."""

import numpy as np

from leafwatch.classifiers.oblivious import ObliviousTrees, chances
from leafwatch.core.arrays import Array, Floats
from leafwatch.gauge.merging import AREA_ROW, SHAPE_FEATURES, Candidates, members
from leafwatch.gauge.rays import radial_features
from leafwatch.kernels.jit import kernel

_LEAST_LOGIT = -1.8
_MOST_SHARED = 0.2
_SIZE_STEP = 4  # of the byte that gives a candidate's area: a factor of 1.18
_SIZES = 256 // _SIZE_STEP
# Rivals are told apart by their size, in those steps: far smaller, smaller, alike, larger and far larger.
_BANDS = np.array([(-_SIZES, -3), (-3, 0), (0, 1), (1, 4), (4, _SIZES)])


def choose(
    candidates: Candidates, regions: ObliviousTrees, profiles: ObliviousTrees, rivals: ObliviousTrees, least: float
) -> tuple[Array, Array]:
    """For each superpixel the number of its leaf, from 1; and those leaves' scores."""
    among, features = shortlist(candidates, regions)
    scores = chances(rivals.logits(with_rivals(candidates, among, features, profiles))[0])
    order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= least)]
    owners, chosen = _take_in_order(candidates.runs[among[order]], candidates.following, candidates.areas)
    return owners, scores[order[chosen]]


def shortlist(candidates: Candidates, regions: ObliviousTrees) -> tuple[Array, Array]:
    """The candidates that stand a chance, and their features with their radial profiles."""
    logits = regions.logits(candidates.features)
    among = np.flatnonzero(logits[0] > _LEAST_LOGIT)
    features = candidates.features.take(among, axis=1), _bytes(logits.take(among, axis=1))
    return among, np.concatenate([*features, radial_features(candidates, among)])


def with_rivals(candidates: Candidates, among: Array, features: Array, profiles: ObliviousTrees) -> Array:
    """Three leaflets together may look like a leaf, and so may half of one, until they are set against each other."""
    scores, sizes = _bytes(profiles.logits(features)), features[AREA_ROW] // _SIZE_STEP
    own = scores[0].astype(np.float32)
    best = _best_rivals(candidates.runs[among], candidates.following, candidates.areas, own, sizes)
    added = np.concatenate([best, 128 + best - own, np.full((1, len(own)), own.max(initial=0))])
    return np.concatenate([features[:SHAPE_FEATURES], scores, added.clip(0, 255).astype(np.uint8)])


def _bytes(logits: Floats) -> Array:
    return (255 / (1 + np.exp(-logits))).astype(np.uint8)


@kernel
def _best_rivals(runs: Array, following: Array, areas: Array, scores: Floats, sizes: Array) -> Floats:
    """In each band of size, the mean over a candidate of the best score that covers each of its pixels."""
    room, best = np.empty(len(areas), np.int32), np.zeros((len(areas), _SIZES), np.float32)
    for candidate in range(len(runs)):
        for at in members(runs[candidate], following, room):
            best[at, sizes[candidate]] = max(best[at, sizes[candidate]], scores[candidate])
    means = np.zeros((len(_BANDS), len(runs)), np.float32)
    for candidate in range(len(runs)):
        area, own = 0.0, np.int64(sizes[candidate])
        for at in members(runs[candidate], following, room):
            area += areas[at]
            for band in range(len(_BANDS)):
                most = np.float32(0)
                for size in range(max(own + _BANDS[band, 0], own - 16, 0), min(own + _BANDS[band, 1], _SIZES)):
                    most = max(most, best[at, size])
                means[band, candidate] += areas[at] * most
        for band in range(len(_BANDS)):
            means[band, candidate] /= area
    return means


@kernel
def _take_in_order(runs: Array, following: Array, areas: Array) -> tuple[Array, Array]:
    """Each candidate is taken, unless earlier ones have too much of it."""
    owners, room = np.zeros(len(areas), np.int32), np.empty(len(areas), np.int32)
    chosen, count = np.empty(len(runs), np.intp), 0
    for candidate in range(len(runs)):
        own, area, shared = members(runs[candidate], following, room), 0.0, 0.0
        for at in own:
            area, shared = area + areas[at], shared + areas[at] * (owners[at] > 0)
        if shared <= _MOST_SHARED * area:
            chosen[count], count = candidate, count + 1
            for at in own:
                owners[at] = owners[at] or count
    return owners, chosen[:count]
