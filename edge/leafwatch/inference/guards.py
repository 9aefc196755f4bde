"""Guards: reasons not to answer, however sure the classifier is."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import model_validator

from leafwatch.core.arrays import Array, Floats, Mask
from leafwatch.core.parts import Part, Vector, array_of, require
from leafwatch.inference.reading import Reading
from leafwatch.inference.symptoms import Familiarity


@dataclass(frozen=True)
class Predictions:
    """What the classifier made of some leaves, before anybody believes it."""

    rows: Floats
    scores: Array
    severities: Array  # in percent; NaN where not measured
    sceneries: Array  # see `scenery_of`
    leaflike: Mask  # see `Leaf`

    @classmethod
    def of(cls, readings: Sequence[Reading], rows: Floats, scores: Array) -> Self:
        severities = np.array([one.severity for one in readings], float)
        sceneries, leaflike = np.array([one.scenery for one in readings]), np.array([one.leaflike for one in readings])
        return cls(rows, scores, severities, sceneries, leaflike)

    @cached_property
    def best(self) -> Array:
        return self.scores.argmax(axis=1)


class Guard(Part):
    reason: ClassVar[str]
    familiarity: ClassVar[Familiarity] = Familiarity.ODD  # of a leaf that it doubts

    @abstractmethod
    def fits(self, feature_count: int, class_count: int) -> bool: ...

    @abstractmethod
    def doubts(self, predictions: Predictions) -> Mask:
        """For each leaf, whether this guard withholds the answer."""


class LowRankGaussian(Part):
    """Where some training rows lie: a covariance of a few principal axes, with one variance for all the rest."""

    kind: ClassVar[str] = "cloud"

    centre: Vector
    scale: Vector  # makes the variance of the rest 1
    axes: Annotated[Array, array_of(np.float16, 2)]  # orthogonal, each of length √(1 − 1/variance)

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(len(self.centre) == len(self.scale) == self.axes.shape[1], "its arrays differ in length")
        return self

    def log_distance(self, rows: Floats) -> Array:
        """The logarithm of the squared Mahalanobis distance, by the Woodbury identity."""
        scaled = (rows - self.centre) * self.scale
        return np.log(np.maximum(np.square(scaled).sum(axis=1) - np.square(scaled @ self._axes).sum(axis=1), 1e-6))

    @cached_property
    def _axes(self) -> Floats:
        return self.axes.T.astype(np.float32)


class Unfamiliar(Guard):
    """Doubts a leaf that is far from all training leaves."""

    kind: ClassVar[str] = "unfamiliar"
    reason: ClassVar[str] = "unlike the training photos: another crop, disease or setting?"
    familiarity: ClassVar[Familiarity] = Familiarity.FOREIGN

    cloud: LowRankGaussian
    limit: float

    def fits(self, feature_count: int, class_count: int) -> bool:
        return len(self.cloud.centre) == feature_count

    def doubts(self, predictions: Predictions) -> Mask:
        return ~(self.cloud.log_distance(predictions.rows) <= self.limit)


class Atypical(Guard):
    """Doubts a leaf that is far from its class and scores low for it, as held-out training leaves seldom were."""

    kind: ClassVar[str] = "atypical"
    reason: ClassVar[str] = "not clearly any class that the model knows"

    label: int
    cloud: LowRankGaussian
    score_weight: float
    limit: float

    def fits(self, feature_count: int, class_count: int) -> bool:
        return len(self.cloud.centre) == feature_count and 0 <= self.label < class_count

    def doubts(self, predictions: Predictions) -> Mask:
        named = predictions.best == self.label
        if not named.any():
            return named
        novelty = self.cloud.log_distance(predictions.rows) - self.score_weight * predictions.scores[:, self.label]
        return named & ~(novelty <= self.limit)


class Leaflike(Guard):
    """Doubts what looks more like scenery than the training photos did. The features alone can take grass for rust."""

    kind: ClassVar[str] = "leaflike"
    reason: ClassVar[str] = "it does not look like one leaf, seen from close by"
    familiarity: ClassVar[Familiarity] = Familiarity.FOREIGN

    limit: float
    # Many training photos showed no clear leaf, as with cereals, so the symptoms of such foliage are believed.
    knows_foliage: bool = False

    def fits(self, feature_count: int, class_count: int) -> bool:
        return True

    def doubts(self, predictions: Predictions) -> Mask:
        return (predictions.sceneries > self.limit) | ~(predictions.leaflike | self.knows_foliage)


class Unblemished(Guard):
    """A leaf is healthy only if it has no more marks than healthy training leaves had."""

    kind: ClassVar[str] = "unblemished"
    reason: ClassVar[str] = "it has lesions, but of no disease that the model knows"

    healthy: int
    limit_percent: float

    def fits(self, feature_count: int, class_count: int) -> bool:
        return 0 <= self.healthy < class_count

    def doubts(self, predictions: Predictions) -> Mask:
        return (predictions.best == self.healthy) & (predictions.severities > self.limit_percent)
