"""What Leafwatch says about one photo."""

from bisect import bisect_right
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Status = Literal["ok", "unknown", "unusable", "error"]

LEVEL_LIMITS = (5, 10, 20, 30, 40)  # percent of the leaf; a limit belongs to the higher level
LEVEL_NAMES = ("0", "I", "II", "III", "IV", "V", "VI")


def severity_level(percent: float) -> int:
    """0 for no lesion, otherwise the pomelo paper's level, 1 to 6."""
    return 1 + bisect_right(LEVEL_LIMITS, percent) if percent > 0 else 0


class Diagnosis(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    status: Status = Field(description="`ok`, `unknown` (unsure), `unusable` (dark, blurred, no leaf…) or `error`")
    label: str | None = Field(default=None, description="The class, when `ok`")
    diseased: bool | None = Field(default=None, description="Whether the class is a disease, when `ok`")
    best: str | None = Field(default=None, description="The model's top class, when `ok` or `unknown`")
    confidence: float | None = Field(default=None, ge=0, le=1, description="Calibrated probability of `best`")
    scores: dict[str, float] | None = Field(default=None, description="Calibrated probability of each class")
    severity_percent: float | None = Field(
        default=None, ge=0, le=100, description="Lesion share of the leaf; null where not measured"
    )
    severity_level: int | None = Field(default=None, ge=0, le=6, description="0 for no lesion, otherwise 1 to 6")
    lesion_count: int | None = Field(default=None, ge=0, description="Separate lesions; null where not measured")
    reason: str | None = Field(default=None, description="Why the status is not `ok`")
    model: str | None = Field(default=None, description="The model's id")
