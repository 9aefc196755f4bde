import os
from pathlib import Path
from typing import Annotated

import typer

from leafwatch.cli.options import FARM
from leafwatch.cli.station_files import Camera, Source, StationModel, write_settings
from leafwatch.core.errors import LeafwatchError

PANEL = FARM


def add_station(
    station: Annotated[str, typer.Argument(metavar="ID", help="The new station's id.")],
    broker_dir: Annotated[Path, typer.Option(metavar="DIR", help="The folder that `leafwatch setup-broker` made.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="DIR", help="Unset, ./ID.")] = None,
    camera: Camera = Source.PICAMERA2,
    model: StationModel = None,
    trust: Annotated[Path | None, typer.Option(metavar="FILE", help="The signing.pub whose releases it takes.")] = None,
    state_dir: Annotated[str, typer.Option(metavar="DIR", help="Its state folder.")] = "/var/lib/leafwatch",
    replace: Annotated[bool, typer.Option("--replace", help="Give a known station a new password.")] = False,
) -> None:
    """Give a station its own broker password, and write the folder of settings to copy to it."""
    from leafwatch.cli.terminal import say
    from leafwatch.core.files import write_new
    from leafwatch.inference.model_file import STARTER_PREFIX, read_model
    from leafwatch.protocol.keys import read_public_key
    from leafwatch.protocol.topics import STATION_RULE, is_station_id
    from leafwatch.provisioning.broker_folder import AUTHORITY, add_user, broker_url, service_name

    if not is_station_id(station):
        raise LeafwatchError(STATION_RULE)
    folder = output or Path(station)
    if folder.exists() and any(folder.iterdir()):
        raise LeafwatchError(f"{folder} is not empty; give another folder with -o")
    values: dict[str, object] = {"station.id": station, "station.state_dir": state_dir, "station.model": model}
    values |= {"mqtt.url": broker_url(broker_dir), "mqtt.username": station}
    values |= {"mqtt.password_file": "mqtt.password", "mqtt.ca_file": AUTHORITY}
    files = {AUTHORITY: (broker_dir / AUTHORITY).read_bytes()}
    if model:
        _, packed = read_model(model)
        if not model.startswith(STARTER_PREFIX):
            values["station.model"], files["model.lwm"] = "model.lwm", packed
    if trust:
        read_public_key(trust)
        values["updates.trusted_keys"], files["signing.pub"] = ["signing.pub"], trust.read_bytes()
    folder.mkdir(parents=True, exist_ok=True)
    write_new(folder / "mqtt.password", f"{add_user(broker_dir, station, replace=replace)}\n".encode(), 0o600)
    for name, content in files.items():
        write_new(folder / name, content)
    write_settings(folder / "station.toml", values, camera)
    if os.geteuid() == 0 and "SUDO_UID" in os.environ:  # or whoever typed sudo could not copy the password
        for path in (folder, *folder.iterdir()):
            os.chown(path, int(os.environ["SUDO_UID"]), int(os.environ.get("SUDO_GID", -1)), follow_symlinks=False)
    say(f"Wrote {folder}. Copy it to the station, and run there: sudo deploy/install --settings {folder.name}")
    say(f"Then reload the broker here: sudo systemctl reload {service_name(broker_dir)}")
