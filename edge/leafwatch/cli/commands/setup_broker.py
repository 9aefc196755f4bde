import shlex
from pathlib import Path
from typing import Annotated

import typer

from leafwatch.cli.options import FARM

PANEL = FARM


def setup_broker(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder, such as /etc/mosquitto/leafwatch.")],
    host: Annotated[list[str], typer.Option(metavar="NAME", help="How stations reach this computer. Repeat for more.")],
    port: Annotated[int, typer.Option(min=1, max=65535, metavar="N", help="The broker's port.")] = 8883,
    listen: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Listen only on this address.")] = None,
) -> None:
    """Write a Mosquitto configuration with TLS, passwords and access rules."""
    from leafwatch.cli.terminal import say
    from leafwatch.provisioning.broker_folder import CONFIGURATION, set_up

    url = set_up(folder, host, port, listen)
    say(f"Wrote {folder}, for a broker at {url}. Start a Mosquitto of its own for it:")
    say(f"  mosquitto -c {shlex.quote(str(folder.resolve() / CONFIGURATION))}")
    say("In a Mosquitto that serves others, its passwords and access rules would lock them out.")
    say("The passwords of the users _hub, _releaser, _viewer and _homeassistant are in its .password files.")
