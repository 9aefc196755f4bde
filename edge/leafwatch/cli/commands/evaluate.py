from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from leafwatch.cli.options import MODELS, Data, LabelColumn
from leafwatch.core.errors import LeafwatchError

if TYPE_CHECKING:
    from leafwatch.inference import Model
    from leafwatch.training.examples import Example

PANEL = MODELS


def evaluate(
    data: Data,
    sources: Annotated[
        list[str],
        typer.Option("--model", "-m", metavar="MODEL", help="A model file, or starter:NAME. Give two to compare them."),
    ],
    label_column: LabelColumn = "label",
) -> None:
    """Score a model on labelled photos that it was not trained on."""
    from leafwatch.cli.terminal import say
    from leafwatch.inference import load_model
    from leafwatch.training.evaluation import sign_test
    from leafwatch.training.labelled import read_labelled

    if len(sources) > 2:
        raise LeafwatchError("give one model, or two to compare")
    models, examples = [load_model(source) for source in sources], read_labelled(data, label_column)
    hits = [_score(source, model, examples) for source, model in zip(sources, models, strict=True)]
    if len(hits) == 2:
        pairs = list(zip(*hits, strict=True))
        first, second = pairs.count((True, False)), pairs.count((False, True))
        chance = sign_test(first, second)
        verdict = f"{sources[second > first]} is better" if chance < 0.05 else "That could be chance"
        say(f"Only {sources[0]} is right on {first} photos, and only {sources[1]} on {second}.", "bold")
        say(f"{verdict} (McNemar's p = {chance:.3f}).", "bold")


def _score(source: str, model: "Model", examples: Sequence["Example"]) -> list[bool | None]:
    """Prints the scores. Returns whether the top class was right for each photo, or None for an unreadable one."""
    from leafwatch.cli.scores import print_confusion
    from leafwatch.cli.terminal import progress_bar, say, warn
    from leafwatch.core.workers import map_in_threads
    from leafwatch.inference.pipeline import examine_file
    from leafwatch.reporting.proportions import Proportion
    from leafwatch.training.evaluation import confusion_matrix
    from leafwatch.training.examples import class_key

    with progress_bar() as progress:
        found = list(
            map_in_threads(lambda one: examine_file(model, one.path)[1].diagnosis, examples, progress, "Judging")
        )
    spellings = {class_key(name): name for name in model.classes}
    truth = [spellings.get(class_key(example.label), example.label) for example in examples]
    for example, diagnosis in zip(examples, found, strict=True):
        if diagnosis.status == "error":
            warn(f"Left out {example.path}: {diagnosis.reason}.")
    if not (read := [(label, one) for label, one in zip(truth, found, strict=True) if one.status != "error"]):
        raise LeafwatchError("none of the photos could be read")
    if untaught := sorted(set(truth) - set(model.classes)):
        warn(f"The model has no class {', '.join(untaught)}; its classes are {', '.join(model.classes)}.")

    confusion = confusion_matrix([label for label, _ in read], [one.best for _, one in read], model.classes)
    say(f"{source} (model {model.id}):", "bold")
    say(f"  Accuracy       {confusion.accuracy}")
    say(f"  Answered       {Proportion.of(one.status == 'ok' for _, one in read)}")
    say(f"  Answers right  {Proportion.of(one.label == label for label, one in read if one.status == 'ok')}")
    print_confusion(confusion)
    say()
    return [None if one.status == "error" else one.best == label for label, one in zip(truth, found, strict=True)]
