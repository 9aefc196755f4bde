"""Guards: reasons not to answer, however sure the classifier is."""

from abc import abstractmethod
from typing import ClassVar, Self

import numpy as np
from pydantic import model_validator

from leafwatch.arrays import Array, Floats
from leafwatch.parts import Indices, Matrix, Part, Vector, require


class Guard(Part):
    @abstractmethod
    def fits(self, feature_count: int, class_count: int) -> bool: ...

    @abstractmethod
    def doubt(self, features: Floats, best: int) -> str | None:
        """Why a photo with these features should not be given the class `best`, or None."""


class Novelty(Guard):
    """Doubts a photo that lies further from the training photos than held-out ones did.

    The distance is Mahalanobis's, with a covariance of a few main axes and an even spread around them.
    """

    kind: ClassVar[str] = "novelty"

    reason: str
    classes: Indices  # the answers that it watches
    columns: Indices
    centre: Vector
    scale: Vector
    axes: Matrix  # orthonormal rows, each shortened by the share of a distance along it that is forgiven
    limit: float

    @model_validator(mode="after")
    def _check(self) -> Self:
        sizes = {len(self.columns), len(self.centre), len(self.scale), self.axes.shape[1]}
        require(len(sizes) == 1 and len(self.columns) > 0, "its arrays differ in length")
        return self

    def fits(self, feature_count: int, class_count: int) -> bool:
        return bool(self.columns.min() >= 0 and self.columns.max() < feature_count)

    def distances(self, rows: Floats) -> Array:
        scaled = (rows[:, self.columns] - self.centre) * self.scale
        return (np.square(scaled).sum(axis=1) - np.square(scaled @ self.axes.T).sum(axis=1)) / len(self.columns)

    def doubt(self, features: Floats, best: int) -> str | None:
        return self.reason if best in self.classes and not self.distances(features[None])[0] <= self.limit else None
