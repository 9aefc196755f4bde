"""From photos and reviews to what a leaf was on each day. No I/O."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from statistics import median
from typing import NamedTuple

STEADY_VOTES = 3
STILL_IN_VIEW = 10_000_000  # as `until`: a day after every day


class Queue(IntEnum):
    """The order in which leaves are offered for review."""

    UNSURE = 0
    DISEASED = 1
    HEALTHY = 2
    REVIEWED = 3


class LeafObservation(NamedTuple):
    """The columns of an observation that decide its leaf's verdict."""

    leaf: str
    day: int
    station: str
    stream: str
    seq: int
    block: str
    time: float
    label: str | None
    diseased: bool | None
    severity_percent: float | None


class Review(NamedTuple):
    day: int  # of the photo that was looked at
    label: str | None  # None: not a leaf that anyone could judge
    diseased: bool | None


@dataclass
class Sighting:
    """One leaf on one day."""

    leaf: str
    day: int
    station: str
    stream: str
    seq: int  # of the photo that stands for the day
    block: str
    time: float
    frames: int  # how many photos
    votes: int
    said: str | None  # by the model; None if it was unsure
    said_diseased: bool | None
    measured: float | None
    # Set by `settle`:
    label: str | None = None
    diseased: bool | None = None
    severity: float | None = None
    reviewed: bool = False
    counts: bool = True
    run: int = 0  # confident photos since the label last changed
    growing: bool = False
    until: int = STILL_IN_VIEW  # the day of the leaf's next sighting
    queue: int | None = None  # on its last sighting alone


def has_grown(before: float | None, now: float | None) -> bool:
    """Whether severity rose by more than sway and light can explain."""
    return before is not None and now is not None and now >= max(before + 1, 1.25 * before)


def vote(photos: Sequence[LeafObservation]) -> Sighting:
    """Majority vote: a day's label needs over half of its confident photos, and a third of all."""
    sure = Counter(photo.label for photo in photos if photo.label is not None)
    said: str | None
    said, votes = sure.most_common(1)[0] if sure else (None, 0)
    if 2 * votes <= sure.total() or 3 * votes < len(photos):
        said, votes = None, 0
    agreeing = [photo for photo in photos if photo.label == said] or photos
    cover = max(agreeing, key=lambda photo: photo.seq)
    severities = [photo.severity_percent for photo in agreeing if photo.severity_percent is not None]
    return Sighting(
        *cover[:7],
        frames=len(photos),
        votes=votes,
        said=said,
        said_diseased=None if said is None else cover.diseased,
        measured=median(severities) if severities else None,
    )


def settle(days: Sequence[Sighting], reviews: Sequence[Review]) -> None:
    """Fill in the verdicts of one leaf's sightings, which come oldest first."""
    by_day = {sighting.day: sighting for sighting in days}
    latest = {review.day: review for review in reviews if review.day in by_day}
    for before, sighting in zip([None, *days], days, strict=False):
        _take_verdict(sighting, before)
        for review in _neighbours(latest, sighting.day):
            if _reaches(review, by_day[review.day], sighting):
                _correct(sighting, review)
                break
        sighting.until, sighting.queue = STILL_IN_VIEW, None
        if before:
            before.until = sighting.day
    _follow(days)
    days[-1].queue = _queue(days[-1]).value


def _neighbours(reviews: dict[int, Review], day: int) -> list[Review]:
    """The last review up to this day and the first after it. A later `healthy` overrules an earlier disease."""
    earlier = [reviews[other] for other in sorted(reviews) if other <= day][-1:]
    later = [reviews[other] for other in sorted(reviews) if other > day][:1]
    overruled = later and later[0].diseased is False and day not in reviews
    return later + earlier if overruled else earlier + later


def _take_verdict(sighting: Sighting, before: Sighting | None) -> None:
    """Hysteresis: until a day has `STEADY_VOTES` photos, a steady verdict from the day before stands."""
    speaker = sighting
    if before and before.day == sighting.day - 1 and before.said != sighting.said:
        speaker = before if sighting.frames < STEADY_VOTES <= before.votes else sighting
    sighting.label, sighting.diseased = speaker.said, speaker.said_diseased
    sighting.severity = None if speaker.said is None else speaker.measured
    sighting.reviewed, sighting.counts = False, True


def _reaches(review: Review, shown: Sighting, other: Sighting) -> bool:
    """Whether a review of the day `shown` also corrects the `other` day.

    Leaves fall ill but do not heal, and a review must never hide a disease that came after it.
    """
    if other.day == shown.day:
        return True
    same_view = other.said == shown.said
    if other.day < shown.day:
        if review.label is None:
            return same_view
        return not review.diseased or same_view or other.said_diseased is not False
    if review.diseased:
        return True
    unchanged = same_view and not has_grown(shown.measured, other.measured)
    return unchanged or (review.label is not None and other.said_diseased is False)


def _correct(sighting: Sighting, review: Review) -> None:
    sighting.label, sighting.diseased = review.label, review.diseased
    sighting.reviewed, sighting.counts = True, review.label is not None
    if review.diseased:
        # A model reports 0 for a leaf that it calls healthy, which is no measurement of a disease that it missed.
        sighting.severity = sighting.measured or None
    else:
        sighting.severity = 0.0 if sighting.counts and sighting.measured is not None else None


def _follow(days: Sequence[Sighting]) -> None:
    """Set each day's `run` and `growing`."""
    label, run, first_severity, was_healthy = None, 0, None, False
    for sighting in days:
        if sighting.label is not None:
            if sighting.label != label:
                label, run, first_severity = sighting.label, 0, sighting.severity
            run += sighting.votes if sighting.said == label else 0
            was_healthy = was_healthy or (not sighting.diseased and run >= STEADY_VOTES)
        sighting.run = run
        sighting.growing = bool(sighting.diseased) and (was_healthy or has_grown(first_severity, sighting.severity))


def _queue(last: Sighting) -> Queue:
    if last.reviewed:
        return Queue.REVIEWED
    if last.label is None:
        return Queue.UNSURE
    return Queue.DISEASED if last.diseased else Queue.HEALTHY
