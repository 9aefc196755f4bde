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
    return lambda rows, labels, _groups: export_forest(RandomForestClassifier(trees, random_state=0).fit(rows, labels))


def fit_adaboost(trees: int, rows: Floats, labels: Array) -> Classifier:
    boost = AdaBoostClassifier(DecisionTreeClassifier(max_depth=2), n_estimators=trees, random_state=0)
    try:
        return export_adaboost(boost.fit(rows, labels))
    except ValueError:  # no tree beats chance, as when the rows of two classes are the same
        return forest(1)(rows, labels, labels)


def pairwise(rows: Floats, labels: Array, groups: Array, *, svm: bool) -> Classifier:
    """A vote of one classifier for each pair of classes: AdaBoost, or with `svm` whichever does better."""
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
