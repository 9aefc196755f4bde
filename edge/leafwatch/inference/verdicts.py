"""The rules that make a leaf's verdict from its name and its lesions, and a photo's from those of its leaves."""

from collections.abc import Sequence
from typing import NamedTuple

from leafwatch.core.arrays import Array
from leafwatch.core.diagnosis import Diagnosis, severity_level
from leafwatch.gauge.symptoms import symptoms_by_gauge

NO_MODEL, NEW_SPOTS = "no model yet", "new spots have appeared and grown"
_PEER = 1 / 3  # of the first leaf's area: a smaller leaf's disease is not the photo's


class Naming(NamedTuple):
    """What a model made of a leaf."""

    scores: dict[str, float] | None = None
    best: str | None = None
    diseased: bool | None = None  # whether `best` is a disease
    doubt: str | None = NO_MODEL
    symptomatic: bool | None = None  # the same as `diseased`, unless there is a doubt
    present: tuple[str, ...] = ()
    proportions: Array | None = None  # of the lesions, for each of `present`


def judge_leaf(naming: Naming, percent: float | None, count: int | None, doubt: str | None) -> Diagnosis:
    """`doubt` is why there is no `percent`.

    >>> unsure = Naming({"rust": 0.5, "blight": 0.5}, "rust", True, "unsure between rust and blight", True)
    >>> found = judge_leaf(unsure, 12.0, 3, None)
    >>> found.status, found.symptomatic, found.severity_percent
    ('unknown', True, 12.0)
    """
    named = naming.doubt is None
    if percent is not None and named and not naming.diseased:
        percent, count = 0.0, 0  # what marks it has are no more than healthy training leaves had
    elif percent == 0 and named:
        percent, count, doubt = None, None, "it looks diseased, but no lesion was found"
    parts = None
    if percent and naming.proportions is not None:
        parts = {
            name: round(percent * float(part), 2) for name, part in zip(naming.present, naming.proportions, strict=True)
        }
    return Diagnosis(
        status="ok" if named else "unknown",
        label=naming.best if named else None,
        diseased=naming.diseased if named else None,
        symptomatic=naming.symptomatic,
        present=naming.present,
        best=naming.best,
        confidence=naming.scores[naming.best] if naming.scores and naming.best else None,
        scores=naming.scores,
        severity_percent=percent,
        severity_by_disease=parts,
        severity_level=None if percent is None else severity_level(percent),
        lesion_count=count,
        reason=naming.doubt,
        severity_reason=doubt,
    )


def as_side_leaf(naming: Naming, gauge_odds: float, percent: float | None) -> Naming:
    """A model learns from each photo's main leaf, and takes the blur and shade of the others on a plant for disease.

    So their lesions have to bear it out.
    """
    borne_out = symptoms_by_gauge(gauge_odds, percent) or (naming.doubt is None and gauge_odds > 0)
    if percent is not None and (borne_out or not naming.symptomatic):
        return naming
    return Naming(naming.scores, naming.best, naming.diseased, naming.doubt or "a side leaf, too unclear to judge")


def with_new_spots(naming: Naming) -> Naming:
    """A leaf's own past shows symptoms before one photo can."""
    return naming if naming.symptomatic else naming._replace(symptomatic=True, doubt=NEW_SPOTS)


def with_second_opinion(leaf: Diagnosis, foliage: Diagnosis) -> Diagnosis:
    """The foliage around a doubtful leaf on the plant helps with the best guess. It never lifts the doubt."""
    if not (leaf.scores and foliage.scores):
        return leaf
    scores = {name: round((share + foliage.scores[name]) / 2, 4) for name, share in leaf.scores.items()}
    best = max(scores, key=scores.__getitem__)
    return leaf.model_copy(update={"scores": scores, "best": best, "confidence": scores[best]})


def judge_photo(leaves: Sequence[Diagnosis], areas: Sequence[float]) -> Diagnosis:
    """The verdict of the most prominent sick leaf, a named one if any, unless it is far smaller than the first.

    Then it is the first one's, except that a photo is never healthy while one of its leaves has symptoms.
    """
    sick = [number for number, leaf in enumerate(leaves) if leaf.symptomatic]
    sick.sort(key=lambda number: not leaves[number].diseased)
    if not sick:
        return leaves[0]
    lead = leaves[next((number for number in sick if areas[number] >= _PEER * areas[0]), 0)]
    if lead.diseased is False:
        reason = "the main leaf looks healthy, but another has symptoms"
        lead = lead.model_copy(update={"status": "unknown", "label": None, "diseased": None, "reason": reason})
    present = dict.fromkeys(name for leaf in (lead, *leaves) for name in leaf.present)
    return lead.model_copy(update={"symptomatic": True, "present": tuple(present)})
