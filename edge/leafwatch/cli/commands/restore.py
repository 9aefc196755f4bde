from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from leafwatch.cli.options import FARM, Database, StateDir

PANEL = FARM


def restore(
    backup: Annotated[Path, typer.Argument(metavar="BACKUP", help="A file from `leafwatch backup`.")],
    state_dir: StateDir,
    database: Database = None,
) -> None:
    """Fill an empty hub from a backup. Stations then send what came after it."""
    from leafwatch.cli.terminal import say
    from leafwatch.core.files import lock_folder
    from leafwatch.hub.store import backup as backups
    from leafwatch.hub.store.database import Database as Store

    with lock_folder(state_dir, "hub"), closing(Store(state_dir, database).open()) as store:
        backups.restore(backup, store, state_dir)
    say(f"Restored {backup} into {store.name}")
