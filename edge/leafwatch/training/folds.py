"""Cross-validation folds that keep each group of photos together."""

import warnings

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from leafwatch.core.arrays import Array


def grouped_folds(labels: Array, groups: Array, count: int = 5) -> list[tuple[Array, Array]]:
    """Up to `count` (training, held-out) pairs of row numbers, each training side with every class in it.

    A class's last group is never held out, so some rows may be in no held-out side, and the list may be empty.
    """
    count = min(count, len(np.unique(groups)), int(np.bincount(labels).max()))
    if count < 2:
        return []
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about classes smaller than `count`
        splits = list(StratifiedGroupKFold(count, shuffle=True, random_state=0).split(labels, labels, groups))
    folds = []
    for _, held_rows in splits:
        held = np.zeros(len(labels), dtype=bool)
        held[held_rows] = True
        for missing in np.setdiff1d(labels, labels[~held]):
            held &= groups != groups[labels == missing][0]
        if held.any():
            folds.append((np.flatnonzero(~held), np.flatnonzero(held)))
    return folds
