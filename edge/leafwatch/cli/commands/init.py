from pathlib import Path
from typing import Annotated

import typer

from leafwatch.cli.options import STATION, Config
from leafwatch.cli.station_files import Camera, Source, StationModel, write_settings

PANEL = STATION


def init(
    config: Config = Path("station.toml"),
    station: Annotated[str | None, typer.Option("--id", metavar="ID", help="Unset, the computer's name.")] = None,
    camera: Camera = Source.PICAMERA2,
    model: StationModel = None,
    mqtt: Annotated[str, typer.Option(metavar="URL", help="The broker.")] = "mqtt://127.0.0.1:1883",
    state_dir: Annotated[str, typer.Option(metavar="DIR", help="Where the station keeps its data.")] = "state",
) -> None:
    """Write a commented settings file for a station."""
    import socket

    from leafwatch.cli.terminal import say

    name = station or socket.gethostname().partition(".")[0]
    if model and not model.startswith("starter:"):
        model = str(Path(model).absolute())
    write_settings(
        config, {"station.id": name, "station.state_dir": state_dir, "station.model": model, "mqtt.url": mqtt}, camera
    )
    say(f"Wrote {config}. Read it through, then run: leafwatch doctor --config {config}")
