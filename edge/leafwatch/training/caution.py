"""From held-out predictions: how scores become probabilities, and when not to answer."""

import numpy as np
from scipy.optimize import minimize_scalar

from leafwatch.arrays import Array, Floats
from leafwatch.inference.calibration import Calibration, softmax
from leafwatch.inference.guards import Neighbours, Novelty, Unblemished
from leafwatch.training.export import Scaling, kernel_basis
from leafwatch.training.learners.least_squares import spread_over_classes
from leafwatch.training.learners.tuning import standard_scaling

_WRONG_ANSWERS = 0.03  # the share aimed at
_CONFIDENCE_RANGE = (0.6, 0.97)
_NEIGHBOURS = 1200
# Shares of ordinary photos given up, to catch those of a disease that was not taught. Calling one healthy is worst.
_DOUBTED, _DOUBTED_HEALTHY = 0.07, 0.13
# Photos that are all much alike would otherwise make the least difference look strange.
_LEAST_REMOTENESS_SPREAD, _LEAST_SCORE_SPREAD, _LEAST_LIMIT = 0.22, 0.1, 1.2
_PRIOR_ROWS = 10
_LEAST_BLEMISH_PERCENT = 2.0


def fit_gain(scores: Array, labels: Array, photos: int) -> float:
    """Targets are softened, as Platt did, so that a few photos that were all right do not make for certainty."""
    classes = scores.shape[1]
    targets = (np.eye(classes)[labels] * photos + 1 / classes) / (photos + 1)
    unit = 1 / max(float(scores.std()), 1e-3)

    def loss(exponent: float) -> float:
        return float(-(targets * np.log(softmax(unit * np.exp(exponent) * scores) + 1e-300)).sum())

    return unit * float(np.exp(minimize_scalar(loss, bounds=(-4, 4), method="bounded").x))


def fit_calibration(gain: float, scores: Array, labels: Array) -> Calibration:
    """The lowest threshold at which few enough answers are wrong, both as counted and as the probabilities expect."""
    confidence = softmax(gain * scores).max(axis=1)
    order = np.argsort(-confidence)
    counted, expected = np.cumsum((scores.argmax(axis=1) != labels)[order]), np.cumsum(1 - confidence[order])
    safe = np.flatnonzero((counted + expected) / 2 <= _WRONG_ANSWERS * np.arange(1, len(order) + 1))
    threshold = confidence[order[safe[-1]]] if len(safe) else 1.0
    return Calibration(gain=gain, threshold=float(np.clip(threshold, *_CONFIDENCE_RANGE)))


def fit_neighbours(rows: Floats, labels: Array, passed: int | None) -> Neighbours:
    """`passed` is that of the projection which made the rows, if one did. Its axes are scaled already."""
    chosen = spread_over_classes(labels, _NEIGHBOURS)
    if passed is None:
        centre, scale = standard_scaling(rows)
        scaling = Scaling(centre, scale / np.sqrt(2 * rows.shape[1]))
        vectors = scaling.apply(rows[chosen])
    else:
        scaling = Scaling(np.zeros(rows.shape[1]), np.arange(rows.shape[1]) < rows.shape[1] - passed)
        vectors = scaling.apply(rows[chosen])
        vectors[:, -1 - passed] = 0  # what the axes miss of a new photo counts in full
    return Neighbours(basis=kernel_basis(vectors, scaling, 0.1, storage="int8"), owners=labels[chosen])


def fit_novelty(neighbours: Neighbours, remoteness: Array, scores: Array, healthy: int | None) -> Novelty:
    best, classes = scores.argmax(axis=1), scores.shape[1]
    overall = [np.median(remoteness)] * _PRIOR_ROWS
    usual = np.array([np.median([*remoteness[best == label], *overall]) for label in range(classes)])
    novelty = Novelty(
        neighbours=neighbours,
        usual_remoteness=usual,
        remoteness_spread=max(float((remoteness - usual[best]).std()), _LEAST_REMOTENESS_SPREAD),
        usual_score=float(np.median(scores.max(axis=1))),
        score_spread=max(float(scores.max(axis=1).std()), _LEAST_SCORE_SPREAD),
        limits=np.zeros(classes),
    )
    strangeness, _ = novelty.strangeness(remoteness, scores)
    limits = np.full(classes, np.quantile(strangeness, 1 - _DOUBTED))
    if healthy is not None and (best == healthy).any():
        limits[healthy] = min(limits[healthy], np.quantile(strangeness[best == healthy], 1 - _DOUBTED_HEALTHY))
    return novelty.model_copy(update={"limits": np.maximum(limits, _LEAST_LIMIT).astype(np.float32)})


def fit_unblemished(severities: Array, healthy: int) -> Unblemished:
    """From the severities measured on healthy leaves."""
    known = severities[~np.isnan(severities)]
    usual = 1.5 * float(np.quantile(known, 0.95)) if len(known) else 0.0
    return Unblemished(healthy=healthy, limit_percent=max(usual, _LEAST_BLEMISH_PERCENT))
