"""Guards: reasons not to answer, however sure the classifier is."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import model_validator

from leafwatch.core.arrays import Array, Floats
from leafwatch.core.parts import Part, Vector, array_of, require


@dataclass(frozen=True)
class Verdict:
    """What the classifier made of a photo, before anybody believes it."""

    row: Floats
    scores: Array
    severity_percent: float | None
    scenery: float  # see `scenery_of`

    @property
    def best(self) -> int:
        return int(self.scores.argmax())


class Guard(Part):
    @abstractmethod
    def fits(self, feature_count: int, class_count: int) -> bool: ...

    @abstractmethod
    def doubt(self, verdict: Verdict) -> str | None: ...


class Cloud(Part):
    """Where some training rows lie: a Gaussian with a few main axes, and an even spread around them."""

    kind: ClassVar[str] = "cloud"

    centre: Vector
    scale: Vector
    axes: Annotated[Array, array_of(np.float16, 2)]  # at right angles, each as long as the share that it forgives

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(len(self.centre) == len(self.scale) == self.axes.shape[1], "its arrays differ in length")
        return self

    def remoteness(self, rows: Floats) -> Array:
        """The logarithm of the squared Mahalanobis distance."""
        scaled = (rows - self.centre) * self.scale
        return np.log(np.maximum(np.square(scaled).sum(axis=1) - np.square(scaled @ self._axes).sum(axis=1), 1e-6))

    @cached_property
    def _axes(self) -> Floats:
        return self.axes.T.astype(np.float32)


class Unfamiliar(Guard):
    """Doubts a photo that is far from all training photos."""

    kind: ClassVar[str] = "unfamiliar"

    cloud: Cloud
    limit: float

    def fits(self, feature_count: int, class_count: int) -> bool:
        return len(self.cloud.centre) == feature_count

    def doubt(self, verdict: Verdict) -> str | None:
        near = self.cloud.remoteness(verdict.row[None])[0] <= self.limit
        return None if near else "unlike the training photos: another crop, disease or setting?"


class Atypical(Guard):
    """Doubts a photo that is far from its class and scores low for it, as held-out training photos seldom were."""

    kind: ClassVar[str] = "atypical"

    label: int
    cloud: Cloud
    score_weight: float
    limit: float

    def fits(self, feature_count: int, class_count: int) -> bool:
        return len(self.cloud.centre) == feature_count and 0 <= self.label < class_count

    def doubt(self, verdict: Verdict) -> str | None:
        if verdict.best != self.label:
            return None
        strangeness = self.cloud.remoteness(verdict.row[None])[0] - self.score_weight * verdict.scores[self.label]
        return None if strangeness <= self.limit else "not clearly any class that the model knows"


class Leaflike(Guard):
    """Doubts what looks more like scenery than the training photos did. The features alone can take grass for rust."""

    kind: ClassVar[str] = "leaflike"

    limit: float

    def fits(self, feature_count: int, class_count: int) -> bool:
        return True

    def doubt(self, verdict: Verdict) -> str | None:
        return None if verdict.scenery <= self.limit else "it does not look like one leaf, seen from close by"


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
