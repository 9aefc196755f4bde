"""What `init` and `add-station` share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from leafwatch.core.errors import LeafwatchError


class Source(StrEnum):
    PICAMERA2 = "picamera2"
    USB = "usb"
    FOLDER = "folder"
    SIMULATED = "simulated"


Camera = Annotated[Source, typer.Option(help="The kind of camera.")]
StationModel = Annotated[str | None, typer.Option(metavar="MODEL", help="A model file, or starter:NAME.")]


def write_settings(path: Path, values: dict[str, object], camera: Source) -> None:
    """Only settings that a station would take, and never over a file."""
    from leafwatch.core.files import write_new
    from leafwatch.core.settings import parse_settings
    from leafwatch.station.settings import StationSettings
    from leafwatch.station.template import settings_text

    if path.exists():
        raise LeafwatchError(f"{path} exists; edit it, or give another name")
    watched = "incoming" if camera is Source.FOLDER else None
    text = settings_text(values | {"camera.source": camera.value, "camera.path": watched})
    parse_settings(text, path, StationSettings)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_new(path, text.encode(), 0o600 if "@" in str(values["mqtt.url"]) else 0o644)
    if watched:
        (path.parent / watched).mkdir(exist_ok=True)
