from pathlib import Path
from typing import Annotated

import typer

from leafwatch.cli.options import UPDATES

PANEL = UPDATES


def keygen(folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write the two files.")]) -> None:
    """Make the key pair that signs model releases."""
    from leafwatch.cli.terminal import say
    from leafwatch.protocol.keys import make_keys

    private, public = make_keys(folder)
    say(f"{private} signs releases. Keep it secret, and keep a copy.")
    say(f"{public} goes to each station, named in trusted_keys under [updates].")
