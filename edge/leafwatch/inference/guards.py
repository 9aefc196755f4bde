"""Guards: reasons not to answer, however sure the classifier is."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from leafwatch.arrays import Array, Floats
from leafwatch.classifiers import KernelBasis
from leafwatch.parts import Indices, Part, Vector, require

_NEIGHBOURS = 3
_SCORE_WEIGHT = 0.7
_FAR = 3  # deviations


@dataclass(frozen=True)
class Verdict:
    """What the classifier made of a photo, before anybody believes it."""

    row: Floats
    scores: Array
    severity_percent: float | None

    @property
    def best(self) -> int:
        return int(self.scores.argmax())


class Guard(Part):
    @abstractmethod
    def fits(self, feature_count: int, class_count: int) -> bool: ...

    @abstractmethod
    def doubt(self, verdict: Verdict) -> str | None: ...


class Neighbours(Part):
    """Some training photos of each class."""

    kind: ClassVar[str] = "neighbours"

    basis: KernelBasis
    owners: Indices

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(len(self.owners) == len(self.basis.vectors) and self.basis.gamma > 0, "its arrays differ in length")
        return self

    def remoteness(self, rows: Floats, classes: Array) -> Array:
        """The logarithm of each row's mean squared distance to the nearest photos of its class."""
        similarities = self.basis.similarities(np.ascontiguousarray(rows, np.float32))[:, : len(self.owners)]
        nearest = np.sort(similarities * (self.owners == classes[:, None]))[:, -_NEIGHBOURS:]
        return np.log(1e-6 - np.log(np.clip(nearest, 1e-300, 1)).mean(axis=1) / self.basis.gamma)


class Novelty(Guard):
    """Doubts a photo that is far from its class and scores low for it, as held-out training photos seldom were."""

    kind: ClassVar[str] = "novelty"

    neighbours: Neighbours
    usual_remoteness: Vector  # for each class
    remoteness_spread: float = Field(gt=0)
    usual_score: float
    score_spread: float = Field(gt=0)
    limits: Vector  # of strangeness, for each class

    def fits(self, feature_count: int, class_count: int) -> bool:
        widths = len(self.neighbours.basis.centre), len(self.usual_remoteness), len(self.limits)
        return widths == (feature_count, class_count, class_count)

    def strangeness(self, remoteness: Array, scores: Array) -> tuple[Array, Array]:
        """In deviations: the whole of it, and the part that is distance."""
        far = (remoteness - self.usual_remoteness[scores.argmax(axis=1)]) / self.remoteness_spread
        return far + _SCORE_WEIGHT * (self.usual_score - scores.max(axis=1)) / self.score_spread, far

    def doubt(self, verdict: Verdict) -> str | None:
        remoteness = self.neighbours.remoteness(verdict.row[None], np.array([verdict.best]))
        (strangeness,), (far,) = self.strangeness(remoteness, verdict.scores[None])
        if not far <= _FAR:
            return "unlike the training photos: another crop, disease or setting?"
        return None if strangeness <= self.limits[verdict.best] else "not clearly any class that the model knows"


class Unblemished(Guard):
    """A leaf is healthy only if it has no more marks than healthy training leaves had."""

    kind: ClassVar[str] = "unblemished"

    healthy: int
    limit_percent: float

    def fits(self, feature_count: int, class_count: int) -> bool:
        return 0 <= self.healthy < class_count

    def doubt(self, verdict: Verdict) -> str | None:
        marked = verdict.best == self.healthy and (verdict.severity_percent or 0) > self.limit_percent
        return "it has lesions, but of no disease that the model knows" if marked else None
