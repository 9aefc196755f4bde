"""What the papers' learners share: scaling, ranking features, and choosing by cross-validation."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from leafwatch.classifiers import Classifier, Selection
from leafwatch.core.arrays import Array, Floats
from leafwatch.training.export import Scaling
from leafwatch.training.folds import grouped_folds
from leafwatch.training.method import Learner

Option = TypeVar("Option")

_TUNING_ROWS = 900
_TUNING_FOLDS = 3


def standard_scaling(rows: Floats) -> Scaling:
    """Standardisation to z-scores. A feature that never varies becomes 0.

    >>> rows = np.float32([[1, 7], [5, 7]])
    >>> standard_scaling(rows).apply(rows).tolist()
    [[-1.0, 0.0], [1.0, 0.0]]
    """
    spread = rows.std(axis=0, dtype=np.float64)
    return Scaling(rows.mean(axis=0, dtype=np.float64), 1 / np.where(spread > 1e-9, spread, np.inf))


def unit_scaling(rows: Floats) -> Scaling:
    """Min-max scaling to the range of 0 to 1. A feature that never varies becomes 0.

    >>> rows = np.float32([[1, 7], [2, 7], [5, 7]])
    >>> unit_scaling(rows).apply(rows).tolist()
    [[0.0, 0.0], [0.25, 0.0], [1.0, 0.0]]
    """
    span = np.ptp(rows, axis=0)
    return Scaling(rows.min(axis=0), 1 / np.where(span > 1e-9, span, np.inf))


def separability(rows: Floats, labels: Array) -> Array:
    """The Fisher score: each feature's variance between classes over its variance within them.

    >>> separability(np.array([[0, 0], [2, 2], [4, 0], [6, 2]]), np.array([0, 0, 1, 1])).round(6).tolist()
    [4.0, 0.0]
    """
    means = np.array([rows[labels == label].mean(axis=0) for label in range(labels.max() + 1)])[labels]
    return means.var(axis=0) / ((rows - means).var(axis=0) + 1e-12)


def choose(
    options: Sequence[Option],
    fit: Callable[[Option, Floats, Array], Classifier],
    rows: Floats,
    labels: Array,
    groups: Array,
    lead: float = 0.0,
) -> Option:
    """A grid search by grouped cross-validation: the option that is right most often on held-out groups.

    The first option has a start of `lead` times √rows. No straight line cuts the middle from both ends:

    >>> from leafwatch.training.learners.svms import fit_svm
    >>> rows, labels = np.arange(30, dtype=np.float32)[:, None], np.arange(30) // 10 % 2
    >>> choose([{"kernel": "linear"}, {"kernel": "rbf"}], fit_svm, rows, labels, np.arange(30))
    {'kernel': 'rbf'}
    """
    order = np.random.default_rng(0).permutation(len(rows))
    # A sample of a large set, in which every class keeps some rows.
    sample = np.union1d(order[:_TUNING_ROWS], np.concatenate([order[labels[order] == k][:10] for k in set(labels)]))
    rows, labels = rows[sample], labels[sample]
    folds = grouped_folds(labels, groups[sample], _TUNING_FOLDS)

    def hits(option: Option) -> int:
        fitted = ((fit(option, rows[train], labels[train]), held) for train, held in folds)
        return sum(int((model.scores(rows[held]).argmax(axis=1) == labels[held]).sum()) for model, held in fitted)

    totals = np.array([hits(option) for option in options], float)
    totals[0] += lead * np.sqrt(len(rows))
    return options[int(totals.argmax())]


def selecting(learn: Learner, count: int, among: int | None = None) -> Learner:
    """Feature selection by Fisher score: keep the `count` best of the first `among` features, and all after those.

    >>> from leafwatch.training.learners.svms import fixed_svm
    >>> rows, labels = np.float32([[0, 0, 1], [2, 1, 0], [0, 8, 1], [2, 9, 0]]), np.array([0, 0, 1, 1])
    >>> selecting(fixed_svm(), count=1, among=2)(rows, labels, np.arange(4)).columns.tolist()
    [1, 2]
    """

    def learn_from_selection(rows: Floats, labels: Array, groups: Array) -> Classifier:
        ranked = np.argsort(-separability(rows[:, :among], labels), kind="stable")
        columns = np.concatenate([np.sort(ranked[:count]), np.arange(len(ranked), rows.shape[1])])
        return Selection(width=rows.shape[1], columns=columns, classifier=learn(rows[:, columns], labels, groups))

    return learn_from_selection
