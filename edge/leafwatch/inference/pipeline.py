"""The one way from a photo to its diagnosis: find the leaves, measure them, follow them, and name their diseases."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from leafwatch.core.arrays import Array, Image
from leafwatch.core.diagnosis import Diagnosis, LeafDiagnosis, Verdict
from leafwatch.core.errors import PhotoError, UnusablePhoto
from leafwatch.gauge.measuring import built_in_gauge, measure_severity
from leafwatch.gauge.series import Series
from leafwatch.gauge.symptoms import symptoms_by_gauge
from leafwatch.imaging.leaf import Leaf
from leafwatch.imaging.photos import WORKING_SIDE, photo_size, read_photo
from leafwatch.inference.verdicts import (
    Naming,
    as_side_leaf,
    judge_leaf,
    judge_photo,
    with_new_spots,
    with_second_opinion,
)

if TYPE_CHECKING:
    from leafwatch.inference.model import Model


@dataclass(frozen=True)
class Examination:
    """A diagnosis, and the leaves and lesions that it rests on."""

    diagnosis: Diagnosis
    leaves: Sequence[Leaf] = ()  # those of the diagnosis
    subject: Leaf | None = None  # the first of them, or else the foliage; None in a photo that cannot be judged
    size: tuple[int, int] | None = None  # the photo's width and height, which the diagnosis's boxes refer to


def examine(
    bgr: Image, model: "Model | None", series: Series | None = None, size: tuple[int, int] | None = None
) -> Examination:
    """With no model it only measures. `size` is the photo's width and height, if `bgr` was shrunk from that.

    >>> from leafwatch.simulation.leaves import draw_leaf
    >>> found = examine(draw_leaf(1, "blight", severity=15).bgr, None).diagnosis
    >>> found.status, found.symptomatic, found.severity_level, len(found.leaves)
    ('unknown', True, 3, 1)
    """
    if not isinstance(bgr, np.ndarray) or bgr.dtype != np.uint8 or bgr.ndim != 3 or bgr.shape[2] != 3:
        raise ValueError("expected a uint8 array of shape H×W×3")
    gauge = model.gauge if model else built_in_gauge()
    try:
        survey, tracks = series.measure(bgr, gauge) if series else (gauge.measure(bgr), ())
    except UnusablePhoto as fault:
        return Examination(Diagnosis(status="unusable", reason=str(fault), model=model and model.id))
    judged = survey.leaves or [survey.subject]
    growing = [bool(track.spots and track.spots.growing) for track in tracks]
    verdicts = [
        _judge(leaf, model, at > 0 and not leaf.apart, bool(growing) and growing[at]) for at, leaf in enumerate(judged)
    ]
    if model and verdicts[0].status != "ok" and not survey.subject.apart and (foliage := survey.foliage()):
        verdicts[0] = with_second_opinion(verdicts[0], _judge(foliage, model))
    size = size or (bgr.shape[1], bgr.shape[0])
    zoom = np.divide(size, bgr.shape[1::-1])
    found = {
        "model": model and model.id,
        "gauge": gauge.id,
        "leaves": tuple(
            _locate(verdicts[at], leaf, zoom, tracks[at].id if tracks else None)
            for at, leaf in enumerate(survey.leaves)
        ),
        "leaves_left_out": survey.unmeasured,
        "lens_dirt": tuple(_box(box * size) for box in series.lens.boxes()) if series else (),
    }
    diagnosis = judge_photo(verdicts, [leaf.area for leaf in judged]).model_copy(update=found)
    return Examination(diagnosis, survey.leaves, survey.subject, size)


def examine_file(
    model: "Model | None", path: str | Path, series: Series | None = None
) -> tuple[Image | None, Examination]:
    """A file that cannot be read gets the status `error`, and no pixels."""
    try:
        bgr = read_photo(path, WORKING_SIDE)
        size = photo_size(path, bgr)
    except PhotoError as error:
        return None, Examination(Diagnosis(status="error", reason=str(error), model=model and model.id))
    return bgr, examine(bgr, model, series, size)


def _judge(leaf: Leaf, model: "Model | None", aside: bool = False, new_spots: bool = False) -> Diagnosis:
    percent, count = measure_severity(leaf)
    naming = Naming(symptomatic=symptoms_by_gauge(leaf.symptom_odds, percent))
    try:
        naming = model.name(leaf, percent) if model else naming
    except UnusablePhoto as fault:  # a published method's own mask found nothing
        naming = naming._replace(doubt=str(fault))
    if aside:
        naming = as_side_leaf(naming, leaf.symptom_odds, percent)
    leaf.forget()
    return judge_leaf(with_new_spots(naming) if new_spots else naming, percent, count, leaf.doubt)


def _locate(verdict: Diagnosis, leaf: Leaf, zoom: Array, track: str | None) -> LeafDiagnosis:
    points = (leaf.outline + 0.5) * zoom
    return LeafDiagnosis(
        **{key: getattr(verdict, key) for key in Verdict.model_fields},
        reason="; ".join(filter(None, (verdict.reason, verdict.severity_reason))) or None,
        box=_box(points),
        outline=points.astype(int).tolist(),
        track=track,
    )


def _box(points: Array) -> tuple[int, ...]:
    return (*np.floor(points.min(axis=0)).astype(int).tolist(), *np.ceil(points.max(axis=0)).astype(int).tolist())
