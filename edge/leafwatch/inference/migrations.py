"""Bringing the description in an older model file up to the present format, in memory."""

from collections.abc import Callable
from typing import Any

Description = dict[str, Any]


def _from_format_1(model: Description) -> None:
    """The lesion finder lay inside the leaf's framing, and once more inside a method's own."""
    framing = model["extractor"]["framing"]
    model["lesions"] = (model.pop("gauge") or framing)["lesions"]
    for field in ("area", "lesions", "crop"):
        framing.pop(field, None)


# Each takes a model from the format of its number to the next.
MIGRATIONS: dict[int, Callable[[Description], None]] = {1: _from_format_1}
