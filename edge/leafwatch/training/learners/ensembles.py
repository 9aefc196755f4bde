"""Forests, AdaBoost, and the cotton paper's hybrid of SVMs and AdaBoost."""

from functools import partial
from itertools import combinations

import numpy as np
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from leafwatch.classifiers import Classifier, OneVsOne
from leafwatch.core.arrays import Array, Floats
from leafwatch.training.export import export_adaboost, export_forest
from leafwatch.training.learners.svms import Options, fit_svm, rbf_grid
from leafwatch.training.learners.tuning import choose
from leafwatch.training.method import Learner

_BOOSTING = [{"trees": 20}, {"trees": 55}]  # the ends of the paper's range


def forest(trees: int) -> Learner:
    """A learner of Breiman's random forest. Its scores are the mean of its trees' probabilities.

    >>> rows, labels = np.arange(20, dtype=np.float32)[:, None], np.arange(20) // 10
    >>> forest(5)(rows, labels, np.arange(20)).scores(np.array([[0], [19]])).argmax(axis=1).tolist()
    [0, 1]
    """
    return lambda rows, labels, _groups: export_forest(RandomForestClassifier(trees, random_state=0).fit(rows, labels))


def fit_adaboost(trees: int, rows: Floats, labels: Array) -> Classifier:
    """Discrete AdaBoost (SAMME) over trees of depth 2.

    >>> rows, labels = np.float32([[0], [1], [2], [3]]), np.array([0, 1, 1, 0])
    >>> fit_adaboost(5, rows, labels).scores(rows).argmax(axis=1).tolist()
    [0, 1, 1, 0]
    """
    boost = AdaBoostClassifier(DecisionTreeClassifier(max_depth=2), n_estimators=trees, random_state=0)
    try:
        return export_adaboost(boost.fit(rows, labels))
    except ValueError:  # no tree beats chance, as when the rows of two classes are the same
        return forest(1)(rows, labels, labels)


def pairwise(rows: Floats, labels: Array, groups: Array, *, svm: bool) -> Classifier:
    """One-vs-one voting. Each pair of classes gets AdaBoost or, with `svm`, whichever cross-validates better.

    >>> rows, labels = np.arange(24, dtype=np.float32)[:, None], np.arange(24) // 8
    >>> vote = pairwise(rows, labels, np.arange(24), svm=False)
    >>> len(vote.members), vote.scores(np.array([[3], [12], [20]])).argmax(axis=1).tolist()
    (3, [0, 1, 2])
    """
    options, members = [*(rbf_grid(rows.shape[1]) if svm else []), *_BOOSTING], []
    for pair in combinations(range(labels.max() + 1), 2):
        inside = np.isin(labels, pair)
        duel = rows[inside], (labels[inside] == pair[1]).astype(int)
        members.append(_fit_member(choose(options, _fit_member, *duel, groups[inside]), *duel))
    return OneVsOne(members=tuple(members), classes=labels.max() + 1)


hybrid = partial(pairwise, svm=True)
adaboost_alone = partial(pairwise, svm=False)


def _fit_member(options: Options, rows: Floats, labels: Array) -> Classifier:
    return fit_adaboost(options["trees"], rows, labels) if "trees" in options else fit_svm(options, rows, labels)
