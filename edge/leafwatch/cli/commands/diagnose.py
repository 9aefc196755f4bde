import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from leafwatch.cli.options import MODELS, ModelSource
from leafwatch.core.errors import LeafwatchError

if TYPE_CHECKING:
    from leafwatch.core.diagnosis import Diagnosis

PANEL = MODELS


def diagnose(
    photos: Annotated[list[str], typer.Argument(metavar="PHOTO_OR_FOLDER...", help="Folders are searched in depth.")],
    source: ModelSource,
    as_json: Annotated[bool, typer.Option("--json", help="Print one line of JSON a photo.")] = False,
    overlay: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save each photo here, with leaf and lesions outlined.")
    ] = None,
) -> None:
    """Name the disease on each photo, and measure how bad it is."""
    from leafwatch.cli.terminal import print_table, progress_bar
    from leafwatch.core.workers import map_in_threads
    from leafwatch.imaging.photos import encode_jpeg
    from leafwatch.inference import load_model
    from leafwatch.inference.overlay import draw_overlay
    from leafwatch.inference.pipeline import examine_file

    model, paths = load_model(source), list(_expand(photos))
    if overlay:
        overlay.mkdir(parents=True, exist_ok=True)

    def judge(job: tuple[str, str]) -> "Diagnosis":
        bgr, examination = examine_file(model, job[0])
        if overlay and bgr is not None:
            (overlay / job[1]).write_bytes(encode_jpeg(draw_overlay(bgr, examination)))
        return examination.diagnosis

    rows, failed = [], False
    with progress_bar() as progress:
        jobs = list(zip(paths, _overlay_names(paths), strict=True))
        for path, diagnosis in zip(paths, map_in_threads(judge, jobs, progress, "Diagnosing"), strict=True):
            failed |= diagnosis.status == "error"
            if as_json:
                print(json.dumps({"path": path, **diagnosis.model_dump()}), flush=True)
            else:
                rows.append((path, *_cells(diagnosis)))
    if rows:
        print_table(("Photo", "Result", "Sure", "Severity", "Level", "Lesions", "Why"), rows, right=(2, 3, 5))
    if failed:
        raise typer.Exit(1)


def _expand(given: list[str]) -> Iterator[str]:
    from leafwatch.imaging.photos import find_photos

    for name in given:
        if not Path(name).is_dir():
            yield name
        elif found := [str(path) for path in find_photos(Path(name))]:
            yield from found
        else:
            raise LeafwatchError(f"{name}: no JPEG, PNG, WebP, TIFF, HEIC or BMP photos in this folder")


def _overlay_names(paths: list[str]) -> Iterator[str]:
    """Different for each photo, and never that of a photo, whose folder this may be."""
    from leafwatch.imaging.photos import OVERLAY_ENDING

    taken = set()
    for path in paths:
        name = stem = Path(path).stem[:60]
        number = 1
        while name.casefold() in taken:
            number += 1
            name = f"{stem}-{number}"
        taken.add(name.casefold())
        yield name + OVERLAY_ENDING


def _cells(diagnosis: "Diagnosis") -> tuple[object, ...]:
    from leafwatch.cli.terminal import plain
    from leafwatch.core.diagnosis import LEVEL_NAMES

    style = {True: "red", False: "green", None: "yellow"}[diagnosis.diseased]
    measured = diagnosis.severity_percent is not None
    return (
        plain(diagnosis.label or diagnosis.status, style),
        f"{min(diagnosis.confidence or 0, 0.99):.0%}" if diagnosis.label else "",
        f"{diagnosis.severity_percent:.1f}%" if measured else "",
        LEVEL_NAMES[diagnosis.severity_level or 0] if measured else "",
        diagnosis.lesion_count,
        diagnosis.reason,
    )
