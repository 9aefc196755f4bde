"""A confusion matrix and its scores, in the terminal."""

from leafwatch.cli.terminal import print_table, say
from leafwatch.training.evaluation import Confusion


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def print_confusion(confusion: Confusion) -> None:
    say()
    rows = [(one.name, one.photos, *map(percent, (one.precision, one.recall, one.f1))) for one in confusion.scores]
    print_table(("Class", "Photos", "Precision", "Recall", "F1"), rows, right=range(1, 5))
    say()
    names, counts = list(confusion.classes), confusion.counts.tolist()
    if confusion.missed.any():
        names.append("(none)")
        counts = [[*row, missed] for row, missed in zip(counts, confusion.missed.tolist(), strict=True)]
    matrix = [(name, *row) for name, row in zip(confusion.classes, counts, strict=True)]
    print_table(("Label \\ model", *names), matrix, "Confusion matrix", right=range(1, len(names) + 1))
