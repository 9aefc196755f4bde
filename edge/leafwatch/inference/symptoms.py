"""Whether a leaf has symptoms, whatever their cause: a decision of its own, from the classifier and the gauge."""

from enum import IntEnum
from typing import ClassVar

import numpy as np
from pydantic import Field

from leafwatch.core.arrays import Array
from leafwatch.core.parts import Part
from leafwatch.gauge.symptoms import symptoms_by_gauge

_LEAST_CHANCE = 1e-5
_AGREES = 1  # log odds of the gauge
_UNTAUGHT = 2  # log odds added for a leaf that is unlike its class: it may have a disease that was not taught


class Familiarity(IntEnum):
    """How far the classifier's scores for a leaf can be believed."""

    FOREIGN = 0  # unlike anything that it was taught
    ODD = 1  # unlike its class
    USUAL = 2


def disease_odds(probabilities: Array, healthy: Array) -> Array:
    """The classifier's log odds of any disease. `healthy` has a flag for each class."""
    sick, sound = probabilities @ ~healthy, probabilities @ healthy
    return np.log((sick + _LEAST_CHANCE) / (sound + _LEAST_CHANCE))


class Symptoms(Part):
    """Logistic regression on the log odds of the classifier and of the gauge."""

    kind: ClassVar[str] = "symptoms"

    classifier_weight: float = 1
    gauge_weight: float = 0
    bias: float = 0
    threshold: float = Field(default=1.09, ge=0)  # the least log odds, either way, that make an answer
    healthy_limit: float = 1  # of the gauge's log odds; few healthy training leaves had more

    def decide(self, odds: float, gauge_odds: float, percent: float | None, familiarity: Familiarity) -> bool | None:
        """`odds` are the classifier's. It may take a disease that it was not taught for health, but the gauge does not.

        >>> symptoms = Symptoms(gauge_weight=0.3)
        >>> symptoms.decide(4, 0, 1.5, Familiarity.ODD), symptoms.decide(-4, 3, 8, Familiarity.ODD)
        (True, True)
        """
        joint = self.classifier_weight * odds + self.gauge_weight * gauge_odds + self.bias
        joint += _UNTAUGHT * (familiarity is Familiarity.ODD)
        together = joint > 0 if abs(joint) >= self.threshold else None
        alone, usual_marks = symptoms_by_gauge(gauge_odds, percent), gauge_odds <= self.healthy_limit
        agreed = gauge_odds > _AGREES if together else gauge_odds < 0
        if familiarity is Familiarity.FOREIGN and together is not None and not agreed:
            return alone or None
        if together is None:
            return alone if familiarity is Familiarity.FOREIGN or (alone and not usual_marks) else None
        # An odd leaf with a speck may be in the first days of a disease, so it takes more to clear it.
        cleared = usual_marks and (not percent or joint <= -2 * self.threshold)
        if together or familiarity is Familiarity.USUAL or cleared:
            return together
        return alone or None
