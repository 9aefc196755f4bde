"""Kernel machines."""

from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import model_validator

from leafwatch.classifiers.base import Classifier
from leafwatch.classifiers.basis import KernelBasis
from leafwatch.classifiers.voting import score_duels
from leafwatch.core.arrays import Array, Floats
from leafwatch.core.parts import Indices, Matrix, Vector, array_of, require
from leafwatch.kernels.jit import REORDER, kernel


class KernelExpansion(Classifier):
    """scores = similarities @ weights + bias: kernel ridge regression, one-vs-rest SVMs and the like.

    >>> zero, one = np.zeros(1), np.ones(1)
    >>> basis = KernelBasis(function="linear", gamma=1, centre=zero, scale=one, vectors=np.array([[2]]), step=one)
    >>> machine = KernelExpansion(basis=basis, weights=np.array([[-1, 1]]), bias=np.array([1, 0]))
    >>> machine.scores(np.array([[3]])).tolist()
    [[-5.0, 6.0]]
    """

    kind: ClassVar[str] = "kernel-expansion"

    basis: KernelBasis
    weights: Matrix  # vectors × classes
    bias: Vector

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.weights.shape == (len(self.basis.vectors), len(self.bias)), "the weights do not fit the vectors")
        require(len(self.bias) >= 2, "it has fewer than two classes")
        return self

    @property
    def feature_count(self) -> int:
        return len(self.basis.centre)

    @property
    def class_count(self) -> int:
        return len(self.bias)

    def _scores(self, rows: Floats) -> Array:
        return self.basis.similarities(rows)[:, : len(self.weights)] @ self.weights + self.bias


class OneVsOneSvm(Classifier):
    """An SVM for each pair of classes, over shared vectors, laid out as in LIBSVM."""

    kind: ClassVar[str] = "one-vs-one-svm"

    basis: KernelBasis
    counts: Indices  # vectors of each class; they come class by class
    weights: Annotated[Array, array_of(np.float64, 2)]  # other classes × vectors
    bias: Annotated[Array, array_of(np.float64, 1)]  # pairs (0, 1), (0, 2)…; a positive margin is for the first

    @model_validator(mode="after")
    def _check(self) -> Self:
        classes, vectors = len(self.counts), len(self.basis.vectors)
        require(classes >= 2 and len(self.bias) == classes * (classes - 1) // 2, "it needs a bias for each pair")
        require(self.counts.min() >= 0 and self.counts.sum() == vectors, "the counts do not fit the vectors")
        require(self.weights.shape == (classes - 1, vectors), "the weights do not fit the vectors")
        return self

    @property
    def feature_count(self) -> int:
        return len(self.basis.centre)

    @property
    def class_count(self) -> int:
        return len(self.counts)

    def _scores(self, rows: Floats) -> Array:
        margins = np.empty((len(rows), len(self.bias)))
        _pair_margins(self.basis.similarities(rows), self.counts, self.weights, self.bias, margins)
        return score_duels(margins, len(self.counts))


@kernel(fastmath=REORDER)
def _pair_margins(similarities: Array, counts: Array, weights: Array, bias: Array, margins: Array) -> None:
    classes = len(counts)
    for row in range(len(margins)):
        for pair in range(len(bias)):
            margins[row, pair] = bias[pair]
        start = 0
        for own in range(classes):
            stop = start + counts[own]
            for slot in range(classes - 1):
                total = 0.0
                for vector in range(np.uint64(start), np.uint64(stop)):
                    total += weights[slot, vector] * similarities[row, vector]
                first, second = (slot, own) if slot < own else (own, slot + 1)
                margins[row, first * (2 * classes - first - 3) // 2 + second - 1] += total
            start = stop
