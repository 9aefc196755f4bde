"""What the lesions alone say of whether a leaf has symptoms."""

import math

import cv2
import numpy as np

from leafwatch.gauge.lesions import Marking
from leafwatch.imaging.regions import SQUARE

# Logistic regression on the healthy and diseased leaves of four crops, each crop and side counting alike.
_PER_LOG_SHARE, _PER_PEAK, _BIAS = 0.33, 0.72, -0.45
_LEAST_SHARE, _LARGEST_LOGIT = 3e-4, 10
_FAINT_LOGIT, _FAINT_SHARE, _FAINT_ODDS = -2, 0.008, -1.0
_MARKED, _CLEAN = 1.75, -1.5  # log odds
_BLIGHTED_PERCENT = 25

_PAIR = np.ones((2, 2), np.uint8)


def symptom_odds(marking: Marking) -> float:
    """The log odds of symptoms. One sure spot says more than broad, half-sure marks, which glare and shade make."""
    logits, leaf = marking.logits[1], marking.mask[::2, ::2]
    core = cv2.erode(leaf.view(np.uint8), SQUARE, iterations=2).view(np.bool_)  # the rim is where outlines err
    if not core.any():
        return 0.0
    peak = np.clip(cv2.erode(logits, _PAIR)[core].max(), -_LARGEST_LOGIT, _LARGEST_LOGIT)
    share = np.count_nonzero(logits[leaf] > 0) / np.count_nonzero(leaf)
    odds = _PER_LOG_SHARE * math.log(share + _LEAST_SHARE) + _PER_PEAK * float(peak) + _BIAS
    # Stripes and mottles can be too faint to mark, and are still no all-clear.
    return max(odds, _FAINT_ODDS) if np.mean(logits[core] > _FAINT_LOGIT) > _FAINT_SHARE else odds


def symptoms_by_gauge(odds: float, percent: float | None) -> bool | None:
    """None where the lesions could be either, or were not measured.

    >>> [symptoms_by_gauge(*each) for each in ((3, 0.5), (0.5, 4), (0.5, 60), (-4, 0), (-4, 0.1), (3, None))]
    [True, None, True, False, None, None]
    """
    if percent is None:
        return None
    if percent >= (_BLIGHTED_PERCENT if odds < _MARKED else 0.01):
        return True
    return False if odds <= _CLEAN and not percent else None
