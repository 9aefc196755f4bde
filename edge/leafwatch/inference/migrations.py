"""Bringing the description in an older model file up to the present format, in memory."""

from collections.abc import Callable
from typing import Any

Description = dict[str, Any]

_OTHER_OUTLINES = 0.1  # in log squared distance


def _from_format_1(model: Description) -> None:
    """The lesion finder lay inside the leaf's framing, and once more inside a method's own.

    One that no masks taught was a rule, which the built-in gauge replaces.
    """
    framing = model["extractor"]["framing"]
    lesions = (model.pop("gauge") or framing)["lesions"]
    model["lesions"] = lesions if lesions and lesions["kind"] != "lost-green" else None
    for field in ("area", "lesions", "crop"):
        framing.pop(field, None)
    # Its limits were fitted to other outlines, so the gauge's leaves lie a little further from each class.
    # That of the healthy class stays, since calling a disease healthy is worst.
    for guard in model["guards"]:
        if guard["kind"] == "atypical" and model["classes"][guard["label"]] != model["healthy"]:
            guard["limit"] += _OTHER_OUTLINES
    model["healthy"] = [] if model["healthy"] is None else [model["healthy"]]


# Each takes a model from the format of its number to the next.
MIGRATIONS: dict[int, Callable[[Description], None]] = {1: _from_format_1}
