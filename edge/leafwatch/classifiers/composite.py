"""Classifiers made of other classifiers."""

from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from leafwatch.classifiers.base import Classifier
from leafwatch.classifiers.voting import score_duels
from leafwatch.core.arrays import Array, Floats
from leafwatch.core.parts import Indices, array_of, require


class Selection(Classifier):
    """A classifier that sees only some of the features."""

    kind: ClassVar[str] = "selection"

    width: int = Field(ge=1)
    columns: Indices
    classifier: Classifier

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(len(self.columns) == self.classifier.feature_count, "the columns do not fit the classifier")
        require(self.columns.min() >= 0 and self.columns.max() < self.width, "it selects no such feature")
        return self

    @property
    def feature_count(self) -> int:
        return self.width

    @property
    def class_count(self) -> int:
        return self.classifier.class_count

    def _scores(self, rows: Floats) -> Array:
        return self.classifier.scores(rows[:, self.columns])


class _Committee(Classifier):
    members: tuple[Classifier, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _check_members(self) -> Self:
        require(len({member.feature_count for member in self.members}) == 1, "its members differ in their features")
        require(all(member.class_count == 2 for member in self.members), "a member does not have two classes")
        return self

    @property
    def feature_count(self) -> int:
        return self.members[0].feature_count

    def _margins(self, rows: Floats) -> Array:
        """N×members, positive where a member picks its second class."""
        margins = np.empty((len(rows), len(self.members)))
        for column, member in enumerate(self.members):
            scores = member.scores(rows)
            margins[:, column] = (scores[:, 1] - scores[:, 0]) / 2
        return margins


class OneVsOne(_Committee):
    """A vote of any two-class classifiers, one for each pair of classes in the order (0, 1), (0, 2)…"""

    kind: ClassVar[str] = "one-vs-one"

    classes: int = Field(ge=2)

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(len(self.members) == self.classes * (self.classes - 1) // 2, "it needs a member for each pair")
        return self

    @property
    def class_count(self) -> int:
        return self.classes

    def _scores(self, rows: Floats) -> Array:
        # A member's draw goes to its first class.
        return score_duels(np.nextafter(-self._margins(rows), np.inf), self.classes)


class ClassTree(_Committee):
    """A binary tree over the classes, with a two-class classifier at each node.

    A class scores the worst margin on the way to it, so only the class that a row reaches has a positive score.
    """

    kind: ClassVar[str] = "class-tree"

    sides: Annotated[Array, array_of(np.int8, 2)]  # nodes × classes: −1 for the first branch, 1 for the second, or 0

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.sides.shape == (len(self.members), len(self.members) + 1), "it needs one node less than classes")
        undivided = [set(range(self.class_count))]
        for node in self.sides:
            first, second, below = (set(map(int, np.flatnonzero(side))) for side in (node == -1, node == 1, node))
            require(first and second and below == first | second and below in undivided, "its nodes are not a tree")
            undivided.remove(below)
            undivided += [first, second]
        return self

    @property
    def class_count(self) -> int:
        return self.sides.shape[1]

    def _scores(self, rows: Floats) -> Array:
        return np.where(self.sides != 0, self._margins(rows)[:, :, None] * self.sides, np.inf).min(axis=1)
