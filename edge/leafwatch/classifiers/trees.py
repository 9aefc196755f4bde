"""Forests and boosted trees."""

from functools import cached_property
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from leafwatch.classifiers.base import Classifier
from leafwatch.core.arrays import Array, Floats
from leafwatch.core.parts import Indices, Part, Vector, array_of, require
from leafwatch.kernels.jit import kernel
from leafwatch.kernels.lanes import LANES, choose, load, splat, store

_BATCH = 8 * LANES  # rows that pass through a boosted tree together
_MOST_BOOSTED_SPLITS = 4096  # in one tree


class Trees(Part):
    """The splits of many binary decision trees, one tree after another and each with its root first."""

    kind: ClassVar[str] = "trees"

    feature_count: int = Field(ge=1, le=2**16)
    starts: Indices  # each tree's first split, and then the number of splits
    features: Indices
    thresholds: Vector
    children: Annotated[Array, array_of(np.int32, 2)]  # for <= and for >: a later split of the tree, or −1 − a leaf

    @model_validator(mode="after")
    def _check(self) -> Self:
        count = len(self.features)
        sizes: Array = np.diff(self.starts.astype(np.int64))
        require(len(self.thresholds) == count and self.children.shape == (count, 2), "its arrays differ in length")
        require(len(sizes) and self.starts[0] == 0 and self.starts[-1] == count and sizes.min() > 0, "wrong tree sizes")
        require(self.features.min() >= 0 and self.features.max() < self.feature_count, "a split has no such feature")
        to_leaf = self.children < 0
        require((to_leaf | (self.children > np.arange(count)[:, None])).all(), "a tree has a cycle")
        require((self.children < np.repeat(self.starts[1:], sizes)[:, None]).all(), "a branch leaves its tree")
        return self

    @property
    def leaf_count(self) -> int:
        return -int(self.children.min())


class Forest(Classifier):
    """The sum of the votes at the leaves that a row reaches: a random forest, or AdaBoost.

    >>> split = {"features": np.array([0]), "thresholds": np.array([0.5]), "children": np.array([[-1, -2]])}
    >>> stump = Trees(feature_count=1, starts=np.array([0, 1]), **split)
    >>> Forest(trees=stump, votes=np.array([[0.9, 0.1], [0.2, 0.8]])).scores(np.array([[0.5], [0.6]])).tolist()
    [[0.9, 0.1], [0.2, 0.8]]
    """

    kind: ClassVar[str] = "forest"

    trees: Trees
    votes: Annotated[Array, array_of(np.float64, 2)]  # leaves × classes

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.trees.leaf_count <= len(self.votes), "a branch has no such leaf")
        require(self.votes.shape[1] >= 2, "it has fewer than two classes")
        return self

    @property
    def feature_count(self) -> int:
        return self.trees.feature_count

    @property
    def class_count(self) -> int:
        return self.votes.shape[1]

    def _scores(self, rows: Floats) -> Array:
        trees, scores = self.trees, np.zeros((len(rows), self.votes.shape[1]))
        _walk(rows, trees.starts, trees.features, trees.thresholds, trees.children, self.votes, scores)
        return scores


class BoostedTrees(Classifier):
    """Gradient boosting: each tree adds to one class's score. Made for small trees and many rows.

    >>> split = {"features": np.array([0]), "thresholds": np.array([0.5]), "children": np.array([[-1, -2]])}
    >>> stump = Trees(feature_count=1, starts=np.array([0, 1]), **split)
    >>> boosted = BoostedTrees(trees=stump, owners=np.array([1]), values=np.array([-2, 3]), bias=np.array([0, 1]))
    >>> boosted.scores(np.array([[0], [1]])).tolist()
    [[0.0, -1.0], [0.0, 4.0]]
    """

    kind: ClassVar[str] = "boosted-trees"

    trees: Trees
    owners: Indices  # each tree's class
    values: Vector  # of the leaves
    bias: Vector

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.trees.leaf_count <= len(self.values), "a branch has no such leaf")
        require(len(self.owners) == len(self.trees.starts) - 1, "it needs a class for each tree")
        require(self.owners.min() >= 0 and self.owners.max() < len(self.bias), "a tree has no such class")
        require(len(self.bias) >= 2, "it has fewer than two classes")
        require(np.diff(self.trees.starts).max() <= _MOST_BOOSTED_SPLITS, "a tree is too large")
        return self

    @property
    def feature_count(self) -> int:
        return self.trees.feature_count

    @property
    def class_count(self) -> int:
        return len(self.bias)

    def _scores(self, rows: Floats) -> Array:
        trees, scores = self.trees, np.empty((len(rows), len(self.bias)), np.float32)
        columns = np.zeros((rows.shape[1], _BATCH), np.float32)
        sums = np.empty((len(self.bias), _BATCH), np.float32)
        outcomes = np.empty((self._largest_tree, _BATCH), np.float32)
        splits = trees.starts, trees.features, trees.thresholds, trees.children
        _sweep(rows, *splits, self.owners, self.values, self.bias, columns, outcomes, sums, scores)
        return scores

    @cached_property
    def _largest_tree(self) -> int:
        return int(np.diff(self.trees.starts).max())


@kernel
def _walk(
    rows: Floats, starts: Array, features: Array, thresholds: Floats, children: Array, votes: Array, scores: Array
) -> None:
    for row in range(len(rows)):
        for tree in range(len(starts) - 1):
            node = starts[tree]
            while node >= 0:
                node = children[node, 0 if rows[row, features[node]] <= thresholds[node] else 1]
            for label in range(votes.shape[1]):
                scores[row, label] += votes[-1 - node, label]


@kernel
def _sweep(
    rows: Floats,
    starts: Array,
    features: Array,
    thresholds: Floats,
    children: Array,
    owners: Array,
    values: Floats,
    bias: Floats,
    columns: Floats,
    outcomes: Floats,
    sums: Floats,
    scores: Floats,
) -> None:
    """Work out every split for a batch of rows, from the leaves up. That is more work than a walk, but has no jumps."""
    for first in range(0, len(rows), _BATCH):
        count = min(_BATCH, len(rows) - first)
        for row in range(count):
            for feature in range(len(columns)):
                columns[feature, row] = rows[np.uint64(first + row), feature]
        for label in range(len(bias)):
            for lane in range(0, _BATCH, LANES):
                store(sums, label * _BATCH + lane, splat(bias, label))
        for tree in range(len(owners)):
            root = starts[tree]
            for node in range(starts[tree + 1] - 1, root - 1, -1):
                split = np.uint64(node)
                limit, low, high = splat(thresholds, node), children[split, 0], children[split, 1]
                column, target = features[split] * _BATCH, (node - root) * _BATCH
                for lane in range(0, _BATCH, LANES):
                    within = splat(values, -1 - low) if low < 0 else load(outcomes, (low - root) * _BATCH + lane)
                    over = splat(values, -1 - high) if high < 0 else load(outcomes, (high - root) * _BATCH + lane)
                    store(outcomes, target + lane, choose(load(columns, column + lane), limit, within, over))
            for lane in range(0, _BATCH, LANES):
                at = owners[tree] * _BATCH + lane
                store(sums, at, load(sums, at) + load(outcomes, lane))
        for row in range(count):
            for label in range(len(bias)):
                scores[np.uint64(first + row), label] = sums[label, row]
