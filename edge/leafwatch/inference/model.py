"""A trained model, and the way from a photo to its diagnosis."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Self

import cv2
import numpy as np
from pydantic import Field, model_validator

from leafwatch.classifiers.base import Classifier
from leafwatch.core.arrays import Array, Floats, Image
from leafwatch.core.diagnosis import Diagnosis, severity_level
from leafwatch.core.errors import ModelError, UnusablePhoto
from leafwatch.core.limits import MAX_CLASSES, MAX_NAME_LENGTH
from leafwatch.core.parts import Part, require
from leafwatch.imaging.leaf import Leaf
from leafwatch.imaging.quality import passed_gate
from leafwatch.imaging.scenery import scenery_of
from leafwatch.inference.calibration import Calibration
from leafwatch.inference.default.framing import LeafCrop
from leafwatch.inference.extractor import Extractor
from leafwatch.inference.guards import Guard, Verdict
from leafwatch.inference.projection import Projection
from leafwatch.inference.selftest import Probe

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]


@dataclass(frozen=True)
class Examination:
    """A diagnosis, and the leaf and lesions that it rests on."""

    diagnosis: Diagnosis
    leaf: Leaf | None = None


class Model(Part):
    kind: ClassVar[str] = "model"

    id: str = Field(default="", exclude=True)  # the start of the content's hash, known once the model is packed
    method: Name
    crop: Name | None
    classes: tuple[Name, ...] = Field(min_length=2, max_length=MAX_CLASSES)
    healthy: Name | None
    extractor: Extractor
    projection: Projection | None = None
    classifier: Classifier
    calibration: Calibration
    guards: tuple[Guard, ...] = Field(default=(), max_length=2 * MAX_CLASSES)
    gauge: LeafCrop | None = None  # finds the lesions, for a method whose own framing does not
    probes: tuple[Probe, ...] = Field(default=(), max_length=8)
    credit: str = ""  # of the photos that it was trained on

    @model_validator(mode="after")
    def _check(self) -> Self:
        features, classes = self.extractor.size, len(self.classes)
        require(len(set(self.classes)) == classes, "two classes have one name")
        require(self.healthy is None or self.healthy in self.classes, "the healthy class is not one of its classes")
        require(not self.projection or len(self.projection.centre) == features, "the projection does not fit")
        width = self.projection.size if self.projection else features
        require(self.classifier.feature_count == width, "the classifier does not fit the features")
        require(self.classifier.class_count == classes, "the classifier does not fit the classes")
        require(all(guard.fits(width, classes) for guard in self.guards), "a guard does not fit the features")
        sizes = {(len(probe.features), len(probe.probabilities)) for probe in self.probes}
        require(sizes <= {(features, classes)}, "a test vector does not fit the model")
        require(isinstance(self.gauge or self.extractor.framing, LeafCrop), "it has no way to find the leaf")
        return self

    def diagnose(self, bgr: Image) -> Diagnosis:
        """Judge a uint8 H×W×3 photo in B, G, R order."""
        return self.examine(bgr).diagnosis

    def examine(self, bgr: Image) -> Examination:
        if not isinstance(bgr, np.ndarray) or bgr.dtype != np.uint8 or bgr.ndim != 3 or bgr.shape[2] != 3:
            raise ValueError("expected a uint8 array of shape H×W×3")
        try:
            leaf = self.extractor.framing.frame(passed_gate(bgr))
            features = self.extractor.measure(leaf)
            if self.gauge:
                leaf = self.gauge.frame(bgr)
        except UnusablePhoto as fault:
            return Examination(Diagnosis(status="unusable", reason=str(fault), model=self.id))
        return Examination(self.judge(features, leaf), leaf)

    def probabilities(self, features: Floats) -> Array:
        return self.calibration.probabilities(self._classify(features)[1])

    def self_test(self) -> None:
        """Raise `ModelError` unless this device reproduces the model's test vectors."""
        if not self.probes:
            raise ModelError("self-test failed: the model has no test vectors")
        for probe in self.probes:
            try:
                features = self.extractor.measure(self.extractor.framing.frame(probe.bgr))
            except UnusablePhoto as fault:
                raise ModelError(f"self-test failed: {fault}") from fault
            if mismatch := probe.mismatch(features, self.probabilities(probe.features)):
                raise ModelError(f"self-test failed: {mismatch}")
            self.diagnose(probe.bgr)

    def _classify(self, features: Floats) -> tuple[Floats, Array]:
        rows = self.projection.apply(features[None]) if self.projection else features[None]
        return rows[0], self.classifier.scores(rows)[0]

    def judge(self, features: Floats, leaf: Leaf) -> Diagnosis:
        percent, count = measure_severity(leaf)
        verdict = Verdict(*self._classify(features), percent, scenery_of(leaf))
        probabilities, best = self.calibration.probabilities(verdict.scores), verdict.best
        name, reason = self.classes[best], self._doubt(verdict, probabilities)
        if percent is not None and reason is None and name == self.healthy:
            percent, count = 0.0, 0  # what marks it has are no more than healthy training leaves had
        elif percent == 0 and name != self.healthy:
            percent = count = None  # this disease shows in a way that the lesion finder misses
        return Diagnosis(
            status="unknown" if reason else "ok",
            label=None if reason else name,
            diseased=None if reason else name != self.healthy,
            best=name,
            confidence=round(float(probabilities[best]), 4),
            scores={name: round(float(share), 4) for name, share in zip(self.classes, probabilities, strict=True)},
            severity_percent=percent,
            severity_level=None if percent is None else severity_level(percent),
            lesion_count=count,
            reason=reason,
            model=self.id,
        )

    def _doubt(self, verdict: Verdict, probabilities: Array) -> str | None:
        best, second = np.argsort(-probabilities, kind="stable")[:2]
        for guard in self.guards:
            if reason := guard.doubt(verdict):
                return reason
        if probabilities[best] < self.calibration.threshold:
            return f"unsure between {self.classes[best]} and {self.classes[second]}"
        return None


def examine_without_model(bgr: Image) -> Examination:
    """For a new farm's first photos: whether one shows a leaf that somebody could label."""
    try:
        leaf = LeafCrop().frame(passed_gate(bgr))
    except UnusablePhoto as fault:
        return Examination(Diagnosis(status="unusable", reason=str(fault)))
    return Examination(Diagnosis(status="unknown", reason="no model yet"), leaf)


def measure_severity(leaf: Leaf) -> tuple[float | None, int | None]:
    """The lesions' share of the leaf in percent, and their number."""
    if leaf.lesions is None or not leaf.outlined:
        return None, None
    count = cv2.connectedComponents(leaf.lesions.view(np.uint8))[0] - 1
    return round(100 * np.count_nonzero(leaf.lesions) / np.count_nonzero(leaf.mask), 2), count
