from pathlib import Path
from typing import Annotated

import typer

from leafwatch.cli.options import STATION, Config

PANEL = STATION

_STYLES = {"ok": "green", "note": "yellow", "fail": "bold red"}


def doctor(
    config: Config = Path("station.toml"),
    photo: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The test photo. Unset, doctor.jpg in the state folder.")
    ] = None,
) -> None:
    """Check a station's camera, model, disk, clock and broker, and save a test photo."""
    from leafwatch.cli.terminal import say
    from leafwatch.core.settings import read_settings
    from leafwatch.station.doctor import Doctor
    from leafwatch.station.settings import StationSettings

    if not config.exists():
        say(f"There is no {config}. `leafwatch init` writes one.")
    settings, failed = read_settings(config, StationSettings), False
    for finding in Doctor(settings, photo or settings.station.state_dir / "doctor.jpg").examine():
        failed |= finding.outcome == "fail"
        say(f"{finding.outcome:5} {finding.subject:8} {finding.words}", _STYLES[finding.outcome])
        if finding.remedy:
            say(f"{'':14} {finding.remedy}")
    if failed:
        raise typer.Exit(1)
