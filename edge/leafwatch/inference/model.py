"""A trained model: it names the disease of a leaf that the gauge has measured."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from leafwatch.classifiers.base import Classifier
from leafwatch.core.arrays import Array, Floats, Image, Mask
from leafwatch.core.diagnosis import Diagnosis
from leafwatch.core.limits import MAX_CLASSES, MAX_NAME_LENGTH
from leafwatch.core.parts import Part, require
from leafwatch.core.stopwatch import stage
from leafwatch.gauge.lesions import LesionTrees
from leafwatch.gauge.measuring import Gauge, gauge_with
from leafwatch.gauge.taught import TaughtLesions
from leafwatch.imaging.leaf import Leaf
from leafwatch.inference.calibration import Calibration
from leafwatch.inference.extractor import Extractor
from leafwatch.inference.guards import Guard, Leaflike, Predictions, Unfamiliar
from leafwatch.inference.mixtures import Mixtures
from leafwatch.inference.pipeline import Examination, examine
from leafwatch.inference.projection import Projection
from leafwatch.inference.reading import Reading, read_leaf
from leafwatch.inference.selftest import Probe, self_test
from leafwatch.inference.symptoms import Familiarity, Symptoms, disease_odds
from leafwatch.inference.verdicts import Naming

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]


class Model(Part):
    kind: ClassVar[str] = "model"

    id: str = Field(default="", exclude=True)  # the start of the content's hash, known once the model is packed
    method: Name
    crop: Name | None
    classes: tuple[Name, ...] = Field(min_length=2, max_length=MAX_CLASSES)
    healthy: tuple[Name, ...]  # the classes that are no disease
    extractor: Extractor
    projection: Projection | None = None
    classifier: Classifier
    calibration: Calibration
    guards: tuple[Guard, ...] = Field(default=(), max_length=3 * MAX_CLASSES)
    symptoms: Symptoms = Symptoms()
    mixtures: Mixtures | None = None
    lesions: LesionTrees | TaughtLesions | None = None  # taught by masks; None for the built-in gauge
    probes: tuple[Probe, ...] = Field(default=(), max_length=8)
    credit: str = ""  # of the photos that it was trained on

    @model_validator(mode="after")
    def _check(self) -> Self:
        features, classes = self.extractor.size, len(self.classes)
        require(len(set(self.classes)) == classes, "two classes have one name")
        require(set(self.healthy) <= set(self.classes), "a healthy class is not one of its classes")
        require(not self.projection or len(self.projection.centre) == features, "the projection does not fit")
        width = self.projection.size if self.projection else features
        require(self.classifier.feature_count == width, "the classifier does not fit the features")
        require(self.classifier.class_count == classes, "the classifier does not fit the classes")
        require(all(guard.fits(width, classes) for guard in self.guards), "a guard does not fit the features")
        require(not self.mixtures or len(self.mixtures.distinct) == classes, "the mixtures do not fit the classes")
        sizes = {(len(probe.features), len(probe.probabilities)) for probe in self.probes}
        require(sizes <= {(features, classes)}, "a test vector does not fit the model")
        return self

    @cached_property
    def gauge(self) -> Gauge:
        return gauge_with(self.lesions)

    @cached_property
    def is_healthy(self) -> Mask:
        return np.isin(self.classes, self.healthy)

    def diagnose(self, bgr: Image) -> Diagnosis:
        """Judge a uint8 H×W×3 photo in B, G, R order, as OpenCV reads it.

        A photo that nobody could judge gets a reason, never a class:

        >>> from leafwatch.inference import load_model
        >>> night = np.zeros((480, 640, 3), np.uint8)
        >>> found = load_model("starter:coffee").diagnose(night)
        >>> found.status, found.label, found.reason
        ('unusable', None, 'too dark')
        """
        return self.examine(bgr).diagnosis

    def examine(self, bgr: Image) -> Examination:
        return examine(bgr, self)

    def probabilities(self, features: Floats) -> Array:
        return self.calibration.probabilities(self._classify(features)[1][0])

    def self_test(self) -> None:
        """Raise `ModelError` unless this device reproduces the model's test vectors.

        >>> from leafwatch.inference import load_model
        >>> load_model("starter:coffee").self_test()
        """
        self_test(self)

    def _classify(self, features: Floats) -> tuple[Floats, Array]:
        rows = self.projection.apply(features[None]) if self.projection else features[None]
        return rows, self.classifier.scores(rows)

    def name(self, leaf: Leaf, severity_percent: float | None) -> Naming:
        reading = read_leaf(leaf, severity_percent, self.extractor, self.mixtures is not None)
        with stage("classifier and guards"):
            return self.judge(reading)

    def judge(self, reading: Reading) -> Naming:
        predictions = Predictions.of([reading], *self._classify(reading.features))
        probabilities = self.calibration.probabilities(predictions.scores[0])
        best, second, *_ = ranked = list(map(int, np.argsort(-probabilities, kind="stable")))
        doubters = [guard for guard in self.guards if guard.doubts(predictions)[0]]
        symptomatic, diseased = self._symptomatic(reading, probabilities, doubters), not self.is_healthy[best]
        strange = doubters[0].reason if doubters else None if reading.leaflike else Leaflike.reason
        doubt = strange or self._unsure(probabilities, best, second, symptomatic)
        present, parts = [best] if diseased and not doubt else [], None
        maybe_healthy = doubt and self.is_healthy[[best, second]].any()
        if self.mixtures and symptomatic and not strange and not maybe_healthy:
            evidence = self.mixtures.evidence(predictions.scores[0], reading.lesions)
            found = (evidence >= self.mixtures.threshold) & ~self.is_healthy
            present += [one for one in ranked if found[one] and one not in present]
            parts = self.mixtures.proportions(present, reading.lesions)
        scores = {name: round(float(share), 4) for name, share in zip(self.classes, probabilities, strict=True)}
        names = tuple(self.classes[one] for one in present)
        return Naming(scores, self.classes[best], diseased, doubt, symptomatic, names, parts)

    def _symptomatic(self, reading: Reading, probabilities: Array, doubters: Sequence[Guard]) -> bool | None:
        if reading.severity is None and any(isinstance(one, Unfamiliar) or not reading.leaflike for one in doubters):
            return None  # neither the classifier nor the gauge knows what this is; it may be a street
        familiarity = min((one.familiarity for one in doubters), default=Familiarity.USUAL)
        if doubters and not self.healthy:  # it takes every leaf for diseased
            familiarity = Familiarity.FOREIGN
        odds = float(disease_odds(probabilities, self.is_healthy))
        return self.symptoms.decide(odds, reading.gauge_odds, reading.severity, familiarity)

    def _unsure(self, probabilities: Array, best: int, second: int, symptomatic: bool | None) -> str | None:
        if self.calibration.doubts(probabilities):
            return f"unsure between {self.classes[best]} and {self.classes[second]}"
        if symptomatic is None:
            return f"it looks like {self.classes[best]}, but whether it has symptoms is unclear"
        if symptomatic == self.is_healthy[best]:
            return f"it looks like {self.classes[best]}, but its marks do not bear that out"
        return None
