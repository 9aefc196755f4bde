"""Diagnosing photo files."""

from pathlib import Path

from leafwatch.core.arrays import Image
from leafwatch.core.diagnosis import Diagnosis
from leafwatch.core.errors import PhotoError
from leafwatch.imaging.photos import WORKING_SIDE, read_photo
from leafwatch.inference.model import Examination, Model


def examine_file(model: Model, path: str | Path) -> tuple[Image | None, Examination]:
    """A file that cannot be read gets the status `error`, and no pixels."""
    try:
        bgr = read_photo(path, WORKING_SIDE)
    except PhotoError as error:
        return None, Examination(Diagnosis(status="error", reason=str(error), model=model.id))
    return bgr, model.examine(bgr)
