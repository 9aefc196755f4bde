"""When a disease in a block is an outbreak, and when that is clearly worse. No I/O."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, NotRequired, TypedDict

from pydantic import BaseModel, ConfigDict, Field

from leafwatch.hub.verdicts import CAUSE_UNSURE, Course

_MISTAKEN_PERCENT = 3  # of healthy leaves, which a model may call sick in every photo
_MISTAKEN_SHARE_OF_THRESHOLD = 0.3  # so that a lower threshold is not overruled


class Thresholds(BaseModel):
    """Of one block."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    frames: int = Field(default=6, ge=1, le=1000, description="Photos in a row of one sick leaf")
    leaves: int = Field(default=3, ge=1, le=1000, description="Or sick leaves in a week")
    percent: float = Field(default=10, ge=0, le=100, description="And at least this % of leaves")
    silent_hours: float = Field(default=3, ge=0.01, le=1000, description="Hours until a station is silent")


DEFAULT_THRESHOLDS = Thresholds()


class SickLeaves(NamedTuple):
    """Leaves of one block that were alike when last seen in a week."""

    station: str
    diseases: tuple[str, ...]
    run: int
    course: int
    was_healthy: bool
    vouched: bool
    leaves: int
    among: int  # the most leaves in one of their photos
    worst: float | None  # severity


class Level(TypedDict):
    """How bad an outbreak is."""

    leaves: int
    percent: float
    worst: float | None
    gauges: NotRequired[list[str]]


def thresholds_of(stored: Mapping[str, float] | None) -> Thresholds:
    return Thresholds.model_validate(stored) if stored else DEFAULT_THRESHOLDS


def by_disease(sick: Iterable[SickLeaves]) -> dict[str, list[SickLeaves]]:
    found = defaultdict(list)
    for some in sick:
        for disease in some.diseases or [CAUSE_UNSURE]:
            found[disease].append(some)
    return dict(found)


def is_outbreak(disease: str, sick: Sequence[SickLeaves], judged: int, limits: Thresholds) -> bool:
    """`sick` are the week's leaves with the disease, and `judged` is how many the block had."""
    steady = [some for some in sick if some.run >= limits.frames and some.diseases[:1] in ((), (disease,))]
    if any(some.course == Course.DOUBLED for some in steady):
        return True
    suspects = Counter[str]()
    for some in steady:
        suspects[some.station] += some.leaves * (some.course == Course.SUSPECT)
    if any(beyond_mistakes(suspects[some.station], _most_in_view(steady, some.station), limits) for some in steady):
        return True
    # One photo against a leaf's healthy past is the commonest mistake, and the next photo mostly undoes it.
    firm = sum(
        some.leaves for some in sick if some.vouched or not some.was_healthy or some.run >= min(2, limits.frames)
    )
    if not firm or 100 * firm < limits.percent * judged:
        return False
    repeated = bool(steady) or firm >= limits.leaves
    return any(some.vouched for some in sick) or (repeated and beyond_mistakes(firm, judged, limits))


def _most_in_view(sick: Iterable[SickLeaves], station: str) -> int:
    return max(some.among for some in sick if some.station == station)


def beyond_mistakes(sick: int, leaves: int, limits: Thresholds) -> bool:
    """Whether they are all sick, or two standard deviations more than a model's mistakes would make.

    The square root of a Poisson count has a deviation of one half.

    >>> [min(k for k in range(1, n + 1) if beyond_mistakes(k, n, Thresholds())) for n in (1, 5, 17, 33, 50, 200)]
    [1, 2, 3, 4, 5, 12]
    """
    expected = leaves * min(_MISTAKEN_PERCENT, _MISTAKEN_SHARE_OF_THRESHOLD * limits.percent) / 100
    return sick >= leaves or math.sqrt(sick) >= math.sqrt(expected) + 1


def is_clearly_worse(before: Level | None, now: Level | None) -> bool:
    if not (before and now):
        return False
    wider = now["leaves"] >= before["leaves"] + 2 and now["percent"] >= before["percent"] + 20
    old, new, same_gauge = before["worst"], now["worst"], before.get("gauges", [""]) == now.get("gauges")
    return wider or (same_gauge and old is not None and new is not None and new >= max(2 * old, old + 5))
