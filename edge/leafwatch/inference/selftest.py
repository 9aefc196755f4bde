"""Test vectors: drawn leaves, with what the model measured on them where it was trained."""

from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import model_validator

from leafwatch.core.arrays import Array, Floats
from leafwatch.core.parts import Part, Vector, array_of, require

# Another CPU or OpenCV rounds differently, which moves a few pixels across a mask's edge.
PROBABILITY_TOLERANCE = 0.02
FEATURE_TOLERANCE = 0.25  # mean difference, in deviations of the training photos


class Probe(Part):
    kind: ClassVar[str] = "test-vector"

    bgr: Annotated[Array, array_of(np.uint8, 3)]
    features: Vector
    spreads: Vector
    probabilities: Vector

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.bgr.shape[2] == 3 and all(48 <= side <= 512 for side in self.bgr.shape[:2]), "wrong image size")
        require(len(self.features) == len(self.spreads) and (self.spreads > 0).all(), "wrong spreads")
        return self

    def mismatch(self, features: Floats, probabilities: Array) -> str | None:
        """Compare this device's features, and its probabilities for the stored features, with the trainer's."""
        drift = float(np.mean(np.abs(features - self.features) / self.spreads))
        if not drift <= FEATURE_TOLERANCE:
            return f"features differ by {drift:.2f} deviations"
        shift = float(np.abs(probabilities - self.probabilities).max())
        if not shift <= PROBABILITY_TOLERANCE:
            return f"probabilities differ by {shift:.2f}"
        return None
