"""From held-out predictions: how the classifier and the gauge together tell whether a leaf has symptoms."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from leafwatch.core.arrays import Array, Mask
from leafwatch.inference.symptoms import Symptoms
from leafwatch.training.doubt import least_confidence

_WRONG = 0.012  # the share aimed at
_CONFIDENCES = (0.7, 0.9)
# Few photos are often all told apart, which says little of the weights: those stay near what suits most crops.
_USUAL_WEIGHTS, _PULL = np.array([0.9, 0.35, 0]), np.array([6, 12, 1])
_BOUNDS = ((0, 2), (0.1, 2), (-4, 4))
_SHIFTS, _SHIFT_COST = np.linspace(-0.7, 0.7, 15), 0.02  # of the threshold; in incidence
_HEALTHY_SHARE, _HEALTHY_LIMITS = 0.98, (0, 3)  # a mislabelled leaf must not excuse any marks at all


def fit_symptoms(odds: Array, gauge_odds: Array, sick: Mask, photos: int) -> Symptoms:
    """A row for each held-out photo and each of its copies."""
    if sick.all() or not sick.any():
        return Symptoms()
    inputs = np.column_stack([odds, gauge_odds, np.ones(len(sick))])

    def loss(weights: Array) -> float:
        mistakes = np.logaddexp(0, np.where(sick, -1, 1) * (inputs @ weights))
        return float(photos * mistakes.mean() + _PULL @ np.square(weights - _USUAL_WEIGHTS))

    weights = minimize(loss, _USUAL_WEIGHTS, bounds=_BOUNDS).x
    joint = inputs @ weights
    confidence = least_confidence(expit(np.abs(joint)), (joint > 0) != sick, _WRONG, _CONFIDENCES)
    threshold = logit(confidence)
    return Symptoms(
        classifier_weight=weights[0],
        gauge_weight=weights[1],
        bias=weights[2] + _fair_shift(joint, sick, threshold),
        threshold=threshold,
        healthy_limit=np.clip(np.quantile(gauge_odds[~sick], _HEALTHY_SHARE), *_HEALTHY_LIMITS),
    )


def _fair_shift(odds: Array, sick: Mask, threshold: float) -> float:
    """Doubt that falls mostly on healthy leaves, or on sick ones, would bend the incidence among the others."""
    shifted = odds + threshold * _SHIFTS[:, None]
    said = np.abs(shifted) >= threshold
    incidences = (said & (shifted > 0)).sum(axis=1) / np.maximum(said.sum(axis=1), 1)
    return threshold * _SHIFTS[(np.abs(incidences - sick.mean()) + _SHIFT_COST * np.abs(_SHIFTS)).argmin()]
