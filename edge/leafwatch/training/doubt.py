"""From held-out predictions: how scores become probabilities, and when not to answer."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from leafwatch.core.arrays import Array, Floats, Mask
from leafwatch.inference.calibration import Calibration, softmax
from leafwatch.inference.guards import Atypical, Guard, Leaflike, LowRankGaussian, Unblemished, Unfamiliar
from leafwatch.inference.reading import Reading
from leafwatch.training.learners.tuning import standard_scaling

# The share aimed at, and so many more in all: the folds of a small set do clearly worse than the whole of it.
_WRONG_ANSWERS, _SPARE_ANSWERS = 0.03, 2
# Under the lower bound, an answer is wrong too often, however many others are right.
_CONFIDENCES = (0.75, 0.97)
_AXES_IN_ALL, _FEWEST_AXES = 400, 12
_SHRINKAGE = 0.2
# Shares of ordinary photos given up, to catch what was not taught. Calling a disease healthy is worst.
_UNFAMILIAR, _DOUBTED, _DOUBTED_HEALTHY = 0.02, 0.05, 0.13
_SCORE_WEIGHT, _HEALTHY_SCORE_WEIGHT = 0.4, 2.0
# Photos that are all much alike would otherwise make the least difference look strange.
_LEAST_DISTANCE_SPREAD, _LEAST_SCORE_SPREAD, _LEAST_LIMIT, _LEAST_FAR = 0.25, 0.1, 1.5, 0.6
_PRIOR_ROWS = 10
_LEAST_BLEMISH_PERCENT = 2.0
_UNLEAFLIKE, _LEAST_SCENERY_MARGIN = 0.01, 1.3
_FOLIAGE = 0.05  # of the training photos


class HeldOut(NamedTuple):
    """Rows as judged by a model that had not seen them."""

    scores: Array
    from_class: Array  # log distance from the class that the scores point to
    from_all: Array


def fit_gain(scores: Array, labels: Array, photos: int) -> float:
    """Targets are softened, as Platt did, so that a few photos that were all right do not make for certainty."""
    classes = scores.shape[1]
    targets = (np.eye(classes)[labels] * photos + 1 / classes) / (photos + 1)
    unit = 1 / max(float(scores.std()), 1e-3)

    def loss(exponent: float) -> float:
        return float(-(targets * np.log(softmax(unit * np.exp(exponent) * scores) + 1e-300)).sum())

    return unit * float(np.exp(minimize_scalar(loss, bounds=(-4, 4), method="bounded").x))


def fit_calibration(gain: float, scores: Array, right: Mask, photos: int) -> Calibration:
    confidences, share = softmax(gain * scores).max(axis=1), _WRONG_ANSWERS + _SPARE_ANSWERS / max(photos, 60)
    return Calibration(gain=gain, threshold=least_confidence(confidences, ~right, share, _CONFIDENCES))


def least_confidence(confidences: Array, wrong: Mask, share: float, bounds: tuple[float, float]) -> float:
    """The lowest threshold at which few enough answers are wrong, both as counted and as the confidences expect."""
    order = np.argsort(-confidences)
    counted, expected = np.cumsum(wrong[order]), np.cumsum(1 - confidences[order])
    safe = np.flatnonzero((counted + expected) / 2 <= share * np.arange(1, len(order) + 1))
    if not len(safe):
        return bounds[1]
    if safe[-1] == len(order) - 1:  # all were safe, which is no reason to demand as much of the next
        return bounds[0]
    return float(np.clip(confidences[order[safe[-1]]], *bounds))


def fit_gaussians(rows: Floats, labels: Array, passed: int | None) -> list[LowRankGaussian]:
    """One for each class, and then one for all. `passed` is that of the projection which made the rows, if one did."""
    width = rows.shape[1]
    scale = standard_scaling(rows).scale if passed is None else np.arange(width) < width - passed - 1
    count = max(_FEWEST_AXES, _AXES_IN_ALL // (labels.max() + 1))
    gaussians = [_fit_gaussian(rows[labels == label], scale, count) for label in range(labels.max() + 1)]
    if passed is None:
        return [*gaussians, _fit_gaussian(rows, scale, count)]
    # The axes are independent already. What they miss of a photo counts as much as all of them.
    scale = scale * standard_scaling(rows).scale
    scale[-1 - passed] = np.sqrt(np.count_nonzero(scale) / max(float(rows[:, : -1 - passed].var(axis=0).sum()), 1e-9))
    centre = rows.mean(axis=0) * (np.arange(len(scale)) < len(scale) - passed - 1)
    return [*gaussians, LowRankGaussian(centre=centre, scale=scale, axes=np.zeros((0, len(scale))))]


def fit_novelty(held: HeldOut, healthy: Sequence[int]) -> Callable[[Sequence[LowRankGaussian]], list[Guard]]:
    """Fits the limits. The result makes guards from them and from the Gaussians of a fit, be it to a fold or to all."""
    best, top = held.scores.argmax(axis=1), held.scores.max(axis=1)
    labels = np.arange(held.scores.shape[1])
    sound = np.isin(labels, healthy)
    overall = [np.median(held.from_class)] * _PRIOR_ROWS
    usual = np.array([np.median([*held.from_class[best == label], *overall]) for label in labels])
    spread = max(float((held.from_class - usual[best]).std()), _LEAST_DISTANCE_SPREAD)
    # An untaught disease that passes for healthy lies near healthy leaves, but scores less than they do.
    weights = (
        np.where(sound, _HEALTHY_SCORE_WEIGHT, _SCORE_WEIGHT) * spread / max(float(top.std()), _LEAST_SCORE_SPREAD)
    )
    novelty = held.from_class - usual[best] + weights[best] * (np.median(top) - top)
    limits = np.full(len(labels), _LEAST_LIMIT * spread)
    for among, doubted in ((~sound, _DOUBTED), (sound, _DOUBTED_HEALTHY)):
        if among[best].any():
            limits[among] = np.maximum(limits[among], np.quantile(novelty[among[best]], 1 - doubted))
    furthest = max(np.quantile(held.from_all, 1 - _UNFAMILIAR), np.median(held.from_all) + _LEAST_FAR)
    raw_limits = limits + usual - weights * np.median(top)
    return lambda gaussians: [
        Unfamiliar(cloud=gaussians[-1], limit=furthest),
        *(Atypical(label=k, cloud=gaussians[k], score_weight=weights[k], limit=raw_limits[k]) for k in labels.tolist()),
    ]


def fit_leaflike(readings: Sequence[Reading]) -> Leaflike:
    sceneries = [one.scenery for one in readings]
    limit = max(np.quantile(sceneries, 1 - _UNLEAFLIKE), np.median(sceneries) + _LEAST_SCENERY_MARGIN)
    return Leaflike(limit=limit, knows_foliage=bool(np.mean([not one.leaflike for one in readings]) > _FOLIAGE))


def fit_unblemished(severities: Array, healthy: int) -> Unblemished:
    """From the severities measured on healthy leaves."""
    known = severities[~np.isnan(severities)]
    usual = 1.5 * float(np.quantile(known, 0.95)) if len(known) else 0.0
    return Unblemished(healthy=healthy, limit_percent=max(usual, _LEAST_BLEMISH_PERCENT))


def _fit_gaussian(rows: Floats, scale: Array, count: int) -> LowRankGaussian:
    centre = rows.mean(axis=0)
    scaled = ((rows - centre) * scale).astype(np.float64)
    variances, axes = np.linalg.eigh(scaled.T @ scaled / len(rows))
    variances, axes = np.maximum(variances[::-1], 0) + _SHRINKAGE * variances.mean() + 1e-12, axes.T[::-1]
    count = min(count, len(axes) - 1)
    rest = variances[count:].mean()
    shortened = axes[:count] * np.sqrt(np.maximum(1 - rest / variances[:count], 0))[:, None]
    return LowRankGaussian(centre=centre, scale=scale / np.sqrt(rest), axes=shortened)
