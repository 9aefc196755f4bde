"""Checks on where a command will write, made before its long work."""

import os
from pathlib import Path

from leafwatch.core.errors import LeafwatchError

_PRECIOUS = {".lwm": "model", ".key": "key", ".toml": "settings file", ".sqlite": "database"}


def prepare_output(path: Path, *inputs: Path | None, kind: str | None = None) -> None:
    if path.is_dir():
        raise LeafwatchError(f"{path} is a folder; give a file's name")
    if any(given and given.resolve() == path.resolve() for given in inputs):
        raise LeafwatchError(f"{path} is also an input; give another name")
    if path.exists() and (found := _PRECIOUS.get(path.suffix.lower(), kind)) != kind:
        raise LeafwatchError(f"{path} is a {found}, and would be lost; give another name")
    path.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(path.parent, os.W_OK):
        raise LeafwatchError(f"{path.parent}: no permission to write there")
