"""Fitting oblivious trees by Newton boosting of the logistic loss, on histograms of quantiles."""

import numpy as np

from leafwatch.classifiers.oblivious import DEPTH, UNIT, ObliviousTrees, chances, find_leaves
from leafwatch.core.arrays import Array, Floats
from leafwatch.kernels.jit import REORDER, kernel

_BINS = 48
_SEARCHED = 60_000  # columns that a tree's questions are chosen on; its values come from all
_LONGEST_STEP = 1.5


def boost(
    features: Array,
    targets: Floats,
    weights: Floats,
    trees: int,
    *,
    rate: float = 0.25,
    penalty: float = 20,
    start: Floats | None = None,
) -> ObliviousTrees:
    """`features` is uint8, features × samples. The others are 2 × samples; `start` has the logits to improve on."""
    random, count = np.random.default_rng(0), features.shape[1]
    features = np.ascontiguousarray(features)
    cuts = np.quantile(features[:, :: 1 + count // 50_000], _quantiles(), axis=1, method="lower").T.astype(np.uint8)
    binned = np.array([np.searchsorted(cut, np.arange(256)).astype(np.uint8)[row] for cut, row in zip(cuts, features)])  # noqa: B905
    logits = np.zeros((2, count), np.float32) if start is None else start.copy()
    rows, thresholds = np.empty((2, trees, DEPTH), np.uint8)
    values, leaves = np.empty((trees, 2**DEPTH, 2), np.int16), np.empty(count, np.uint8)
    for tree in range(trees):
        expected = chances(logits)
        slopes, curvatures = weights * (targets - expected), weights * (expected * (1 - expected) + np.float32(1e-3))
        # Hard samples are searched more often, and weigh less for it (as in minimal variance sampling).
        odds = np.abs(slopes).sum(axis=0) + curvatures.sum(axis=0)
        odds = np.minimum(odds * (_SEARCHED / odds.sum()), 1)
        chosen = np.flatnonzero(random.random(count, np.float32) < odds)
        moments = np.ascontiguousarray((np.concatenate([slopes[:, chosen], curvatures[:, chosen]]) / odds[chosen]).T)
        offered = np.sort(random.permutation(len(features))[: max(DEPTH, 3 * len(features) // 5)])
        asked, bins = _choose_questions(np.array([binned[row, chosen] for row in offered]), moments, penalty)
        rows[tree], thresholds[tree] = offered[asked], cuts[offered[asked], bins]
        find_leaves(features.reshape(-1), count, 0, rows[tree], thresholds[tree], leaves)
        for output in range(2):
            values[tree, :, output] = _step(leaves, slopes[output], curvatures[output], rate, penalty, logits[output])
    return ObliviousTrees(rows=rows, thresholds=thresholds, values=values)


def _quantiles() -> Array:
    """Closer together in the tails, where rare things such as edges lie."""
    return (1 - np.cos(np.linspace(0, np.pi, _BINS + 1)[1:-1])) / 2


@kernel(fastmath=REORDER)
def _choose_questions(binned: Array, moments: Floats, penalty: float) -> tuple[Array, Array]:
    asked, bins = np.zeros(DEPTH, np.intp), np.zeros(DEPTH, np.intp)
    nodes, tiny = np.zeros(binned.shape[1], np.uint8), np.float32(penalty)
    for depth in range(DEPTH):
        best = np.float32(-1)
        for row in range(len(binned)):
            sums = np.zeros((_BINS, 4, 1 << depth), np.float32)
            for at in range(len(nodes)):
                for moment in range(4):
                    sums[binned[row, at], moment, nodes[at]] += moments[at, moment]
            for cut in range(1, _BINS):
                here, before = sums[cut].reshape(-1), sums[cut - 1].reshape(-1)
                for at in range(len(here)):
                    here[at] += before[at]
            for cut in range(_BINS - 1):
                gain = np.float32(0)
                for output in range(2):
                    for node in range(1 << depth):
                        slope, curvature = sums[cut, output, node], sums[cut, output + 2, node]
                        rest = sums[_BINS - 1, output, node] - slope
                        rest_curvature = sums[_BINS - 1, output + 2, node] - curvature
                        gain += slope * slope / (curvature + tiny) + rest * rest / (rest_curvature + tiny)
                if gain > best:
                    best, asked[depth], bins[depth] = gain, row, cut
        for at in range(len(nodes)):
            nodes[at] |= (binned[asked[depth], at] > bins[depth]) << depth
    return asked, bins


@kernel
def _step(leaves: Array, slopes: Floats, curvatures: Floats, rate: float, penalty: float, logits: Floats) -> Array:
    """Each leaf's value, which is also added to the logits."""
    sums = np.zeros((2**DEPTH, 2))
    for at in range(len(leaves)):
        sums[leaves[at], 0] += slopes[at]
        sums[leaves[at], 1] += curvatures[at]
    values = np.empty(2**DEPTH, np.int16)
    for leaf in range(2**DEPTH):
        step = rate * sums[leaf, 0] / (sums[leaf, 1] + penalty)
        values[leaf] = round(UNIT * min(max(step, -_LONGEST_STEP), _LONGEST_STEP))
    for at in range(len(leaves)):
        logits[at] += values[leaves[at]] / UNIT
    return values
