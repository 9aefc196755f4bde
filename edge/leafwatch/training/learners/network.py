"""The papers' small neural network, as a baseline. It has no `kind`, so no model file can hold it."""

from typing import Any

from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from leafwatch.classifiers import Classifier
from leafwatch.core.arrays import Array, Floats


class _Network(Classifier):
    pipeline: Any

    @property
    def feature_count(self) -> int:
        return self.pipeline.n_features_in_

    @property
    def class_count(self) -> int:
        return len(self.pipeline.classes_)

    def _scores(self, rows: Floats) -> Array:
        return self.pipeline.predict_proba(rows)


def network(rows: Floats, labels: Array, _groups: Array) -> Classifier:
    """A multilayer perceptron with one logistic hidden layer of twice the inputs, as in the cotton paper's 11-22-4.

    >>> import numpy as np
    >>> rows, labels = np.arange(20, dtype=np.float32)[:, None], np.arange(20) // 10
    >>> network(rows, labels, np.arange(20)).scores(np.array([[0], [19]])).round().tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    layers = MLPClassifier((2 * rows.shape[1],), "logistic", solver="lbfgs", alpha=0.1, max_iter=300, random_state=0)
    return _Network(pipeline=make_pipeline(StandardScaler(), layers).fit(rows, labels))
