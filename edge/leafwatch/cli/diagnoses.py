"""Diagnoses as a table for people, and as one for spreadsheets."""

from collections.abc import Iterator, Sequence
from typing import Any

from leafwatch.cli.terminal import plain, print_table
from leafwatch.core.diagnosis import LEVEL_NAMES, Diagnosis, Verdict
from leafwatch.inference.overlay import leaf_number, leaves_summary, photo_reason, severity_text, verdict_word
from leafwatch.inference.verdicts import NO_MODEL

COLUMNS = ("path", "leaf", "track", *Verdict.model_fields, "reason", "left", "top", "right", "bottom", "model", "gauge")


def print_diagnoses(diagnoses: Sequence[tuple[str, Diagnosis]]) -> None:
    """A row for each leaf, under the photo's own if it has several."""
    rows = []
    for path, diagnosis in diagnoses:
        leaves, why = diagnosis.leaves, photo_reason(diagnosis)
        if len(leaves) < 2:
            number = leaf_number(0, leaves[0]) if leaves else ""
            rows.append((path, number, *_cells(diagnosis), "; ".join(filter(None, (why, diagnosis.severity_reason)))))
            continue
        rows.append((path, "", *_cells(diagnosis)[:2], "", "", "", leaves_summary(leaves)))
        for place, leaf in enumerate(leaves):
            why = (leaf.reason or "").removeprefix(NO_MODEL).removeprefix("; ")
            rows.append(("", leaf_number(place, leaf), *_cells(leaf), why))
    print_table(("Photo", "Leaf", "Result", "Sure", "Severity", "Level", "Lesions", "Why"), rows, right=(1, 3, 4, 6))


def leaf_rows(path: str, diagnosis: Diagnosis) -> Iterator[dict[str, Any]]:
    """One for each leaf; for a photo with none, one with the photo's verdict."""
    readable = path.encode(errors="replace").decode()
    photo = dict.fromkeys(COLUMNS) | {"path": readable, "model": diagnosis.model, "gauge": diagnosis.gauge}
    for place, leaf in enumerate(diagnosis.leaves):
        box = dict(zip(("left", "top", "right", "bottom"), leaf.box, strict=True))
        yield photo | _flat(leaf) | box | {"leaf": int(leaf_number(place, leaf))}
    if not diagnosis.leaves:
        yield photo | _flat(diagnosis)


def _flat(verdict: Verdict) -> dict[str, Any]:
    parts = "; ".join(f"{name} {percent}" for name, percent in (verdict.severity_by_disease or {}).items())
    return dict(verdict) | {"present": "+".join(verdict.present), "severity_by_disease": parts}


def _cells(verdict: Verdict) -> tuple[object, ...]:
    style = {True: "red", False: "green", None: "yellow"}[verdict.symptomatic]
    measured = verdict.severity_percent is not None
    return (
        plain(verdict_word(verdict) if verdict.status in ("ok", "unknown") else verdict.status, style),
        f"{min(verdict.confidence or 0, 0.99):.0%}" if verdict.label else "",
        severity_text(verdict.severity_percent or 0) if measured else "",
        LEVEL_NAMES[verdict.severity_level or 0] if measured else "",
        verdict.lesion_count,
    )
