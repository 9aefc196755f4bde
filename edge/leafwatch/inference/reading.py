"""All that a model needs to know of a leaf, measured alike in training and on the station."""

from typing import NamedTuple

from leafwatch.core.arrays import Floats
from leafwatch.core.stopwatch import stage
from leafwatch.imaging.leaf import Leaf
from leafwatch.imaging.scenery import scenery_of
from leafwatch.inference.default.lesions import Lesions, describe_lesions
from leafwatch.inference.extractor import Extractor


class Reading(NamedTuple):
    features: Floats
    severity: float | None  # in percent
    gauge_odds: float  # the log odds of symptoms, from the lesions alone
    scenery: float  # see `scenery_of`
    lesions: Lesions
    leaflike: bool = True  # see `Leaf`


def read_leaf(leaf: Leaf, severity: float | None, extractor: Extractor, each_lesion: bool) -> Reading:
    """Raises `UnusablePhoto` if a published method's own mask finds nothing."""
    features = extractor.measure(leaf)
    with stage("features: each lesion"):
        lesions = describe_lesions(leaf) if each_lesion else Lesions()
    return Reading(features, severity, leaf.symptom_odds, scenery_of(leaf), lesions, leaf.leaflike)
