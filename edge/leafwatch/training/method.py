"""What a method is: how to measure a photo, and how to learn from the measurements."""

from collections.abc import Callable
from dataclasses import dataclass

from leafwatch.classifiers.base import Classifier
from leafwatch.core.arrays import Array, Floats
from leafwatch.inference.extractor import Extractor
from leafwatch.inference.projection import Projection

# (rows, class numbers 0…K−1 with each present, group numbers) → a classifier of raw rows.
# Scaling, selection and tuning happen inside, so they see only the rows given.
Learner = Callable[[Floats, Array, Array], Classifier]


@dataclass(frozen=True)
class Method:
    name: str
    summary: str
    extractor: Extractor
    learn: Learner
    project: Callable[[Floats], Projection] | None = None  # fitted before the learner, which sees its output
    # Takes the place of `learn`, and is also given each row's memberships. Such a method finds several diseases.
    learn_mixed: Callable[[Floats, Array, Array, Array], Classifier] | None = None
    augmented: bool = False  # it also learns from relit, noisy and rescaled copies
