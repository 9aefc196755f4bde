"""Fitting a method to all the rows, and to each fold's, so that every row is judged by a fit that has not seen it."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from leafwatch.classifiers import Classifier
from leafwatch.core.arrays import Array, Floats
from leafwatch.core.errors import DataError
from leafwatch.core.workers import Progress, map_in_threads
from leafwatch.inference.guards import Guard, LowRankGaussian, Predictions
from leafwatch.inference.projection import Projection
from leafwatch.training import doubt
from leafwatch.training.folds import grouped_folds
from leafwatch.training.measuring import Measured
from leafwatch.training.method import Method
from leafwatch.training.mixtures import learn_lesions

warnings.filterwarnings("ignore", category=ConvergenceWarning)  # iterations are capped on purpose
warnings.filterwarnings("ignore", message="The number of unique classes")


class Fitted(NamedTuple):
    projection: Projection | None
    classifier: Classifier
    gaussians: list[LowRankGaussian]
    of_lesions: Classifier | None = None

    def classify(self, rows: Floats) -> tuple[Floats, Array]:
        """The rows as the classifier sees them, and their scores."""
        rows = self.projection.apply(rows) if self.projection else rows
        return rows, self.classifier.scores(rows)


class Fold(NamedTuple):
    """Held-out rows, as judged by a fit to the others."""

    numbers: Array
    fitted: Fitted
    predictions: Predictions

    def distances(self) -> doubt.HeldOut:
        rows, best = self.predictions.rows, self.predictions.best
        distances = np.array([gaussian.log_distance(rows) for gaussian in self.fitted.gaussians])
        return doubt.HeldOut(self.predictions.scores, distances[best, np.arange(len(rows))], distances[-1])

    def passes(self, guards: Sequence[Guard]) -> Array:
        return ~np.any([guard.doubts(self.predictions) for guard in guards], axis=0)


def fit_method(method: Method, rows: Floats, labels: Array, groups: Array, memberships: Array) -> Fitted:
    projection = method.project(rows) if method.project else None
    rows = projection.apply(rows) if projection else rows
    gaussians = doubt.fit_gaussians(rows, labels, projection.passed if projection else None)
    if method.learn_mixed:
        return Fitted(projection, method.learn_mixed(rows, labels, groups, memberships), gaussians)
    return Fitted(projection, method.learn(rows, labels, groups), gaussians)


def cross_validate(method: Method, measured: Measured, progress: Progress | None) -> tuple[Fitted, list[Fold]]:
    """The fit to all rows, and the folds."""
    rows, labels, groups, memberships = measured.rows, measured.labels, measured.groups, measured.memberships
    folds = grouped_folds(labels, groups)
    if not folds:
        raise DataError("the photos are in too few groups to test a model; add photos of other leaves")

    def fit(train: Array) -> Fitted:
        fitted = fit_method(method, rows[train], labels[train], groups[train], memberships[train])
        lesions = [measured.readings[at].lesions for at in train]
        return fitted._replace(of_lesions=learn_lesions(lesions, memberships[train]))

    def judge(fitted: Fitted, held: Array) -> Fold:
        readings = [measured.readings[at] for at in held]
        return Fold(held, fitted, Predictions.of(readings, *fitted.classify(rows[held])))

    whole, *partial = map_in_threads(fit, [np.arange(len(rows)), *(train for train, _ in folds)], progress, "Fitting")
    return whole, [judge(fitted, held) for fitted, (_, held) in zip(partial, folds, strict=True)]
