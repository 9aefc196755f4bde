"""Several diseases on one leaf: which are there, and how much of the lesions is each one's."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import model_validator

from leafwatch.classifiers.base import Classifier
from leafwatch.core.arrays import Array
from leafwatch.core.parts import Part, array_of, require
from leafwatch.inference.default.lesions import LESION_FEATURES, Lesions

_LESION_WEIGHT = 0.35
_CLEAR_LESION = 0.002  # of the leaf; a smaller one says less


class Mixtures(Part):
    """A classifier of single lesions, which was taught by their leaves' labels."""

    kind: ClassVar[str] = "mixtures"

    classifier: Classifier
    distinct: Annotated[Array, array_of(np.bool_, 2)]  # classes × classes: whether their lesions can be told apart
    threshold: float  # the least evidence for a disease that is not the leaf's label

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.classifier.feature_count == LESION_FEATURES, "the classifier does not fit a lesion")
        require(self.distinct.shape == (self.classifier.class_count,) * 2, "its pairs do not fit the classes")
        return self

    def evidence(self, scores: Array, lesions: Lesions) -> Array:
        """For each class: the leaf's score, and some of that of the lesion which is most like it."""
        each = self.classifier.scores(lesions.rows) * np.minimum(np.sqrt(lesions.areas / _CLEAR_LESION), 1)[:, None]
        return scores + _LESION_WEIGHT * each.max(axis=0, initial=0)

    def proportions(self, classes: Sequence[int], lesions: Lesions) -> Array | None:
        """Each class's part of the lesions' area. None unless they can be told apart, and each has a lesion."""
        if len(classes) < 2 or not self.distinct[np.ix_(classes, classes)].all():
            return None
        owners = self.classifier.scores(lesions.rows)[:, classes].argmax(axis=1)
        areas = np.bincount(owners, lesions.areas, len(classes))
        return areas / areas.sum() if areas.all() else None
