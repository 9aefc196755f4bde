"""What labels mean: which are one class, which name several diseases, and which are healthy."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from leafwatch.core.errors import DataError
from leafwatch.core.names import class_key
from leafwatch.training.examples import Example, LeftOut, healthy_classes
from leafwatch.training.sheets import tidy

_JOINERS = re.compile(r"[+;|＋；]")  # noqa: RUF001
# These also occur within one name, as in `Pepper, bell` and `leaf rust`.
_WEAK_JOINERS = re.compile(r"\s+and\s+|[\s,/&，、]+")  # noqa: RUF001
_LIST_JOINERS = re.compile(r"[+;|,＋；，、]")  # noqa: RUF001
_NOT_QUITE = frozenset({"not", "non", "no", "un", "less", "semi", "partly", "almost", "nearly", "mostly", "or", "vs"})
# What people, R, pandas and spreadsheets write for no value.
_MISSING = re.compile(r"[-–—?. ]*|na|n[./]a\.?|<na>|nan|null|unlabell?ed|#[a-z/0]+[!?]|#n/a|#nv", re.IGNORECASE)
_MOST_WORDS = 8  # of one name


class Entry(NamedTuple):
    """A photo, with what its sheet or its folder says of it."""

    path: Path
    label: str
    group: str | None = None
    present: str = ""
    held_out: bool = False  # it lies in the test part of a set


@dataclass
class Listing:
    """What a sheet or a folder holds."""

    entries: list[Entry] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # how it was read, where that is not plain
    healthy: list[str] = field(default_factory=list)  # classes that the sheet itself says are

    def extend(self, other: "Listing") -> None:
        self.entries += other.entries
        self.left_out += other.left_out
        self.notes += [note for note in other.notes if note not in self.notes]
        self.healthy += other.healthy


def interpret(entries: Sequence[Entry], healthy: Sequence[str] = (), known: Collection[str] = ()) -> list[Example]:
    """A class gets its commonest spelling, or that in `known`. Those in `healthy` are healthy, like any so named."""
    labels = Counter(entry.label for entry in entries)
    parts = _split_labels(labels, known)
    spellings = {class_key(name): name for name in known}
    for name, _ in Counter(name for entry in entries for name in parts[entry.label]).most_common():
        spellings.setdefault(class_key(name), name)
    if absent := [name for name in healthy if class_key(name) not in spellings]:
        raise DataError(f"there is no class {absent[0]}; the classes are {_listed(spellings.values())}")
    sound = {*map(class_key, healthy), *(key for key, name in spellings.items() if says_healthy(name))}
    classes = set(spellings)
    listed = {text: _split_list(text, classes) for text in {entry.present for entry in entries}}
    # Beside a column of grades, say, the diseases present are not the classes.
    if not any(class_key(entry.label) in map(class_key, listed[entry.present]) for entry in entries):
        listed = {text: [name for name in names if class_key(name) in classes] for text, names in listed.items()}
    alone = Counter(class_key(parts[entry.label][0]) for entry in entries if len(parts[entry.label]) == 1)

    examples = []
    for entry in entries:
        named = sorted(set(map(class_key, parts[entry.label])), key=lambda key: (alone[key], key))
        for name in listed[entry.present]:
            spellings.setdefault(class_key(name), name)
        keys = list(dict.fromkeys([*named, *map(class_key, listed[entry.present])]))
        label, *others = (spellings[key] for key in keys)
        if others and sound.intersection(keys):
            raise DataError(f"{entry.path} is labelled {label} and also {others[0]}; a healthy leaf has no disease")
        examples.append(Example(entry.path, label, entry.group, tuple(others), len(named) == 1, keys[0] in sound))
    return examples


def require_healthy(examples: Sequence[Example]) -> None:
    """Raises `DataError` where no class is healthy, unless there is only one class, which is the greater fault."""
    classes = {example.label for example in examples}
    if len(classes) > 1 and not healthy_classes(examples):
        raise DataError(
            "no class is named healthy, and such a model would call every leaf diseased. Add photos of healthy leaves, "
            f"or name the class with --healthy (there are {_listed(classes)}), or give --no-healthy"
        )


def is_missing(value: str) -> bool:
    return bool(_MISSING.fullmatch(value)) and value != "Na"  # sodium


def _listed(names: Iterable[str]) -> str:
    return f"{', '.join(sorted(names)):.300}"


def says_healthy(name: str) -> bool:
    words = re.findall(r"[^\W\d_]+", class_key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))
    return "healthy" in words and not _NOT_QUITE.intersection(words)


def _split_labels(labels: Collection[str], known: Collection[str]) -> dict[str, list[str]]:
    """The diseases that each label names.

    A space or a comma parts two only if both are classes, or if one is and the label is also written in another order.
    """
    pieces = {label: _pieces(_JOINERS, label) or [label] for label in labels}
    pieces |= {label: [label] for label in labels if label in known}
    pieces = {label: found if len(found) > 1 else [label] for label, found in pieces.items()}  # `3+` is one grade
    names = {name for found in pieces.values() for name in found}
    classes = set(map(class_key, (*names, *known)))
    runs = {name: _runs(name, classes - {class_key(name)}) for name in names}
    orders = Counter(frozenset(order) for order in {tuple(map(class_key, found)) for found in runs.values()})

    def diseases(name: str) -> list[str]:
        keys = set(map(class_key, runs[name]))
        if len(keys) < 2 or name in known or any(map(says_healthy, runs[name])):
            return [name]
        if any(key.isdigit() for key in keys):  # `1,5` and `1/2` are numbers
            return [name]
        return runs[name] if keys <= classes or (keys & classes and orders[frozenset(keys)] > 1) else [name]

    return {label: [one for name in found for one in diseases(name)] for label, found in pieces.items()}


def _split_list(text: str, classes: Collection[str]) -> list[str]:
    """The names in a `present` cell."""
    pieces = [piece for piece in _pieces(_LIST_JOINERS, text) if not is_missing(piece) and class_key(piece) != "none"]
    if class_key(text) in classes:
        return [tidy(text)]
    names = []
    for piece in pieces:
        runs = _runs(piece, classes)
        whole = len(pieces) > 1 and not all(class_key(run) in classes for run in runs)
        names += [piece] if whole else runs
    return names


def _pieces(joiners: re.Pattern[str], text: str) -> list[str]:
    return [piece for piece in map(tidy, joiners.split(text)) if class_key(piece)]


def _runs(text: str, classes: Collection[str]) -> list[str]:
    """The text cut into the longest runs of words that are classes, and what lies between those."""
    words, runs, start = _pieces(_WEAK_JOINERS, text), [""], 0
    while start < len(words):
        ends = range(min(len(words), start + _MOST_WORDS), start, -1)
        end = next((end for end in ends if class_key(" ".join(words[start:end])) in classes), None)
        if end:
            runs += [" ".join(words[start:end]), ""]
        else:
            runs[-1] += f" {words[start]}"
        start = end or start + 1
    return [run.strip() for run in runs if run]
