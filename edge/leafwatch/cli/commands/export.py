from contextlib import closing
from enum import StrEnum
from pathlib import Path
from typing import IO, Annotated

import typer

from leafwatch.cli.options import FARM, Database
from leafwatch.cli.outputs import prepare_output
from leafwatch.core.errors import LeafwatchError

PANEL = FARM


class Content(StrEnum):
    OBSERVATIONS = "observations"
    LEAVES = "leaves"
    PROGRESS = "progress"
    PROGRESS_BY_DISEASE = "progress-by-disease"
    AUDPC = "audpc"
    AUDPC_BY_DISEASE = "audpc-by-disease"
    SENSORS = "sensors"
    NOTES = "notes"
    REVIEWS = "reviews"
    CORRECTIONS = "corrections"
    TREATMENTS = "treatments"
    PLOTS = "plots"
    EVENTS = "events"
    TRAINING_SET = "training-set"


def export(
    state_dir: Annotated[Path, typer.Option(metavar="DIR", help="A hub's state folder, or a station's.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="A CSV file; a zip for a training set.")
    ],
    what: Annotated[Content, typer.Option(help="What to export.")] = Content.OBSERVATIONS,
    crop: Annotated[str | None, typer.Option(metavar="NAME", help="Whose training set, if there are several.")] = None,
    database: Database = None,
) -> None:
    """Write observations, leaves, disease progress or trials as CSV, or reviewed photos as a training set."""
    from leafwatch.cli.terminal import say
    from leafwatch.core.files import replacing

    suffix = ".zip" if what is Content.TRAINING_SET else ".csv"
    if output.suffix.lower() != suffix:
        raise LeafwatchError(f"give a file whose name ends in {suffix}")
    if crop is not None and what is not Content.TRAINING_SET:
        raise LeafwatchError("--crop goes with --what training-set")
    prepare_output(output)
    with replacing(output) as file:
        if (state_dir / "journal.sqlite").exists() and not (database or (state_dir / "hub.sqlite").exists()):
            if what is not Content.OBSERVATIONS:
                raise LeafwatchError(f"{state_dir} is a station's folder, which has only observations")
            _from_station(state_dir, file)
        else:
            _from_hub(state_dir, database, what, crop, file)
    say(f"Wrote {output}")


def _from_station(state_dir: Path, file: IO[bytes]) -> None:
    from leafwatch.reporting.spreadsheet import csv_chunks
    from leafwatch.station.journal import read_journal

    columns = (
        *("station", "seq", "stream", "id", "time", "clock_trusted", "scene", "source", "trigger", "status", "label"),
        *("diseased", "best", "confidence", "severity_percent", "severity_level", "lesion_count", "reason", "model"),
        *("time_source", "symptomatic", "gauge"),
    )
    file.writelines(csv_chunks(columns, (one.model_dump(mode="json") for one in read_journal(state_dir))))


def _from_hub(state_dir: Path, url: str | None, what: Content, crop: str | None, file: IO[bytes]) -> None:
    from leafwatch.hub.exports import TABLES
    from leafwatch.hub.store.database import Database as Store
    from leafwatch.reporting.spreadsheet import csv_chunks

    with closing(Store(state_dir, url).open(create=False)) as store, store.read() as connection:
        if what is Content.TRAINING_SET:
            from leafwatch.hub.training_set import write_training_set  # with all that reads photos

            write_training_set(connection, file, crop)
        else:
            file.writelines(csv_chunks(TABLES[what].columns, TABLES[what].rows(connection)))
