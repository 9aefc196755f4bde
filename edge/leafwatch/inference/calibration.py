"""From a classifier's scores to probabilities, and how sure an answer has to be."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from leafwatch.core.arrays import Array
from leafwatch.core.parts import Part


def softmax(scores: Array) -> Array:
    powers = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


class Calibration(Part):
    kind: ClassVar[str] = "softmax-calibration"

    gain: float = Field(gt=0, le=1e6)
    threshold: float = Field(ge=0, le=1)  # the least confidence that makes an answer

    def probabilities(self, scores: Array) -> Array:
        return softmax(self.gain * np.nan_to_num(scores.astype(np.float64), posinf=1e30, neginf=-1e30))

    def doubts(self, probabilities: Array) -> Array:
        return probabilities.max(axis=-1) < self.threshold
