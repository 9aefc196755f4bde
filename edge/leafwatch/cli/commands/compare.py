import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from leafwatch.cli.options import MODELS, Data, Healthy, LabelColumn, LesionColour, Masks
from leafwatch.cli.outputs import prepare_output
from leafwatch.core.errors import LeafwatchError

if TYPE_CHECKING:
    from leafwatch.training.examples import Example
    from leafwatch.training.labelled import LabelledSet

PANEL = MODELS

_HEADINGS = ("Method", "Accuracy", "95% interval", "Training", "A photo", "Model")


def compare(
    data: Data,
    test: Annotated[
        Path | None, typer.Option(metavar="DATA", help="Score on these photos, not by cross-validation.")
    ] = None,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The report.")] = Path(
        "comparison.html"
    ),
    method: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this one. Repeat it for more.")] = None,
    studies: Annotated[bool, typer.Option(help="Also run each paper's own study.")] = True,
    label_column: LabelColumn = "label",
    healthy: Healthy = None,
    masks: Masks = None,
    lesion_colour: LesionColour = None,
) -> None:
    """Find which method suits your photos, and re-run the papers' comparisons on them."""
    from leafwatch.cli.preparing import prepare
    from leafwatch.cli.terminal import print_table, progress_bar, say
    from leafwatch.training.comparing.benchmark import Benchmark
    from leafwatch.training.comparing.plots import plot_standings, plot_study
    from leafwatch.training.comparing.standings import standing_of
    from leafwatch.training.comparing.studies import STUDIES
    from leafwatch.training.labelled import read_set
    from leafwatch.training.methods import METHODS, find_method
    from leafwatch.training.pages import write_page

    chosen = dict.fromkeys(map(find_method, method or METHODS))
    prepare_output(output, data, test, masks)
    labelled = read_set(data, label_column, healthy or ())
    began = time.perf_counter()
    prepared = prepare(labelled, _test_photos(labelled, test, label_column), masks, lesion_colour or ())
    if test and not prepared.screened.test:
        raise LeafwatchError("none of the test photos can be used; leave out --test to cross-validate")
    with progress_bar() as progress:
        benchmark = Benchmark(prepared.screened, prepared.masks, progress)
        shared = time.perf_counter() - began
        standings = sorted((standing_of(benchmark, one, shared) for one in chosen), key=lambda one: -one.accuracy.hits)
        found = [study for one in chosen if studies and one.name in STUDIES for study in STUDIES[one.name](benchmark)]

    best = standings[0]
    close = [one.method.name for one in standings[1:] if one.accuracy.interval[1] >= best.accuracy.interval[0]]
    verdict = "does best" if len(standings) > 1 else "was the only method tried"
    advice = f"{best.method.name} {verdict} on these photos." + f" Within chance of it: {', '.join(close)}." * bool(
        close
    )
    how = (
        f"trained on {len(benchmark.training)} others"
        if benchmark.has_test
        else f"by grouped cross-validation in {len(benchmark.splits)} folds"
    )
    basis = f"Scored on {best.accuracy.total} photos, {how}."
    rows = [
        (
            one.method.name,
            f"{one.accuracy.value:.1%}",
            "{:.1%} to {:.1%}".format(*one.accuracy.interval),
            f"{one.training_seconds:.1f} s",
            f"{one.photo_milliseconds:.1f} ms",
            f"{one.kilobytes:,.0f} kB",
        )
        for one in standings
    ]
    words = {"name": str(data), "basis": basis, "advice": advice, "headings": _HEADINGS}
    plots = {"plot_standings": plot_standings, "plot_study": plot_study}
    write_page(
        output, "comparison.html", rows=rows, standings=standings, studies=found, prepared=prepared, **words, **plots
    )
    for study in found:
        cells = [
            (name, *("–" if value is None else f"{value:.1f}" for value in values))
            for name, values in study.rows.items()
        ]
        print_table((study.heading, *study.columns), cells, study.title, right=range(1, len(study.columns) + 1))
        say()
    print_table(_HEADINGS, rows, basis, right=range(1, len(_HEADINGS)))
    say(f"{advice} See {output}", "bold")


def _test_photos(labelled: "LabelledSet", test: Path | None, label_column: str) -> list["Example"]:
    """Those given, or else the set's own test part."""
    from leafwatch.cli.preparing import print_reading
    from leafwatch.training.labelled import read_set

    if test is None:
        return labelled.held_out
    classes = {example.label for example in labelled.examples}
    given = read_set(test, label_column, known=classes)
    photos = given.held_out or given.examples
    if foreign := sorted({one.label for one in photos} - classes):
        raise LeafwatchError(f"the test photos have a class that the training photos lack: {foreign[0]}")
    if {one.path.resolve() for one in photos} & {one.path.resolve() for one in labelled.examples}:
        raise LeafwatchError("some test photos are training photos too; leave out --test to cross-validate")
    print_reading(given)
    return photos
