"""Whether a candidate suits this station."""

from collections.abc import Iterable

from leafwatch.core.errors import PhotoError
from leafwatch.imaging.photos import WORKING_SIDE, decode_photo
from leafwatch.inference import Model
from leafwatch.protocol.update import Trial

RECENT_PHOTOS = 30

_FEWEST_ANSWERS = 3  # under this, a fall says nothing
_COLLAPSE = 1 / 3


def run_trial(candidate: Model, current: Model | None, jpegs: Iterable[bytes]) -> Trial:
    photos = before = answered = agreed = 0
    for jpeg in jpegs:
        try:
            bgr = decode_photo(jpeg, WORKING_SIDE)
        except PhotoError:
            continue
        new = candidate.diagnose(bgr)
        photos, answered = photos + 1, answered + (new.status == "ok")
        if current:
            old = current.diagnose(bgr)
            before, agreed = before + (old.status == "ok"), agreed + (old.best is not None and old.best == new.best)
    return Trial(photos=photos, answered_before=before, answered=answered, agreed=agreed)


def objection(candidate: Model, crop: str | None, trial: Trial) -> str | None:
    if crop and candidate.crop and crop.casefold() != candidate.crop.casefold():
        return f"it is for {candidate.crop}, and this station watches {crop}; --force overrides this"
    if trial.answered_before >= _FEWEST_ANSWERS and trial.answered < _COLLAPSE * trial.answered_before:
        return f"its answers collapse: {trial}; --force overrides this"
    return None
