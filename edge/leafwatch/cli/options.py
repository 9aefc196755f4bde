"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

MODELS, STATION, FARM, UPDATES = "Models", "Station", "Farm", "Updates"

Data = Annotated[
    Path,
    typer.Argument(metavar="DATA", help="A folder with one sub-folder a class, a sheet with path and label, or a zip."),
]
LabelColumn = Annotated[str, typer.Option(metavar="NAME", help="The sheet's column that holds the class.")]
Healthy = Annotated[
    list[str] | None, typer.Option(metavar="CLASS", help="A healthy class not named healthy. Repeat it for more.")
]
Masks = Annotated[
    Path | None, typer.Option(metavar="SHEET", help="Photos (path) and their painted lesions (mask), for severity.")
]
LesionColour = Annotated[
    list[str] | None,
    typer.Option(metavar="COLOUR", help="The masks' lesions: '#rrggbb', or a grey's level. Repeat it for more."),
]
ModelSource = Annotated[str, typer.Option("--model", "-m", metavar="MODEL", help="A model file, or starter:NAME.")]
Config = Annotated[Path, typer.Option("--config", "-c", metavar="FILE", help="The station's settings.")]
StateDir = Annotated[Path, typer.Option(metavar="DIR", help="Where the hub keeps its data.")]
Database = Annotated[
    str | None, typer.Option(metavar="URL", envvar="LEAFWATCH_DATABASE", help="PostgreSQL, in place of SQLite.")
]
Mqtt = Annotated[
    str,
    typer.Option(metavar="URL", envvar="LEAFWATCH_MQTT", help="The broker: mqtt://[USER@]HOST[:PORT], or mqtts://."),
]
MqttPasswordFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Holds the broker's password; or set LEAFWATCH_MQTT_PASSWORD.")
]
MqttCaFile = Annotated[Path | None, typer.Option(metavar="FILE", help="The authority of the broker's certificate.")]
MqttProtocol = Annotated[str, typer.Option(metavar="VERSION", help="5 or 3.1.1.")]
