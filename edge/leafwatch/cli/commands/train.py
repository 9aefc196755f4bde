from pathlib import Path
from typing import Annotated

import typer

from leafwatch.cli.options import MODELS, Data, LabelColumn
from leafwatch.cli.outputs import prepare_output
from leafwatch.core.errors import LeafwatchError

PANEL = MODELS


def train(
    data: Data,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL.lwm", help="The model file to write.")],
    method: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="default, pomelo-gabor, apple-wavelet, cotton-mite, tea-glcm or wheat-forest."
        ),
    ] = "default",
    label_column: LabelColumn = "label",
    masks: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Photos (path) and their painted lesions (mask), for severity.")
    ] = None,
    crop: Annotated[str | None, typer.Option(metavar="NAME", help="Stations refuse a model for another crop.")] = None,
    healthy: Annotated[
        list[str] | None, typer.Option(metavar="CLASS", help="A healthy class not named healthy. Repeat it for more.")
    ] = None,
    no_healthy: Annotated[bool, typer.Option("--no-healthy", help="Every class is a disease.")] = False,
    credit: Annotated[str, typer.Option(metavar="TEXT", help="Whose photos these are; kept in the model.")] = "",
) -> None:
    """Train a model on labelled photos, and write a report beside it."""
    from leafwatch.cli.scores import print_confusion
    from leafwatch.cli.terminal import progress_bar, say, warn
    from leafwatch.inference import save_model
    from leafwatch.training.fitting import train_model
    from leafwatch.training.labelled import read_labelled, read_masks
    from leafwatch.training.labels import require_healthy
    from leafwatch.training.methods import find_method
    from leafwatch.training.pages import write_page

    if healthy and no_healthy:
        raise LeafwatchError("give either --healthy or --no-healthy")
    chosen, examples = find_method(method), read_labelled(data, label_column, healthy or ())
    if not no_healthy:
        require_healthy(examples)
    prepare_output(output, data, masks, kind="model")
    with progress_bar() as progress:
        training = train_model(
            examples,
            chosen,
            crop=crop,
            masks=read_masks(masks) if masks else (),
            credit=credit,
            progress=progress,
        )
    save_model(training.model, output)
    report = output.with_name(f"{output.stem}.report.html")
    write_page(report, "training.html", training=training, name=output.name)

    measured = training.measured
    say(f"Cross-validated on {len(measured.examples)} photos:", "bold")
    say(f"  Top class right  {training.confusion.accuracy}")
    say(f"  Answered         {training.answered}")
    say(f"  Answers right    {training.answers_right}")
    if agreement := training.agreement:
        taught, built_in = agreement.concordance(agreement.taught), agreement.concordance(agreement.built_in)
        say(f"  Painted leaves   {len(agreement.painted)}")
        say(f"  Severity         Lin's concordance {taught:.2f} with the masks; the built-in gauge has {built_in:.2f}")
    print_confusion(training.confusion)
    say()
    for finding in training.findings:
        warn(finding)
    say(
        f"Possibly mislabelled: {len(training.suspects)}. Near-duplicates: {len(measured.duplicates)}. "
        f"Left out: {len(measured.skipped)}. See {report}"
    )
    say(f"Wrote {output}: model {training.model.id}, {output.stat().st_size / 1000:,.0f} kB.", "bold")
