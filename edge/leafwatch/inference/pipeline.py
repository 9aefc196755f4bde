"""The one way from a photo to its diagnosis: find the leaf, measure it, and name its disease."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from leafwatch.core.arrays import Image
from leafwatch.core.diagnosis import Diagnosis
from leafwatch.core.errors import PhotoError, UnusablePhoto
from leafwatch.gauge.measuring import measure_leaf
from leafwatch.imaging.leaf import Leaf
from leafwatch.imaging.photos import WORKING_SIDE, read_photo

if TYPE_CHECKING:
    from leafwatch.inference.model import Model


@dataclass(frozen=True)
class Examination:
    """A diagnosis, and the leaf and lesions that it rests on."""

    diagnosis: Diagnosis
    leaf: Leaf | None = None


def examine(bgr: Image, model: "Model | None") -> Examination:
    """With no model, it tells whether the photo shows a leaf that somebody could label."""
    if not isinstance(bgr, np.ndarray) or bgr.dtype != np.uint8 or bgr.ndim != 3 or bgr.shape[2] != 3:
        raise ValueError("expected a uint8 array of shape H×W×3")
    try:
        leaf = measure_leaf(bgr, model.lesions if model else None)
        return Examination(model.name(bgr, leaf) if model else Diagnosis(status="unknown", reason="no model yet"), leaf)
    except UnusablePhoto as fault:
        return Examination(Diagnosis(status="unusable", reason=str(fault), model=model and model.id))


def examine_file(model: "Model", path: str | Path) -> tuple[Image | None, Examination]:
    """A file that cannot be read gets the status `error`, and no pixels."""
    try:
        bgr = read_photo(path, WORKING_SIDE)
    except PhotoError as error:
        return None, Examination(Diagnosis(status="error", reason=str(error), model=model.id))
    return bgr, examine(bgr, model)
