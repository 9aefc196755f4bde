from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from leafwatch.cli.options import FARM, Database, StateDir
from leafwatch.cli.outputs import prepare_output

PANEL = FARM


def backup(
    state_dir: StateDir,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The backup to write.")],
    database: Database = None,
) -> None:
    """Copy all of a hub's data into one file, also while it runs."""
    from leafwatch.cli.terminal import say
    from leafwatch.hub.store.backup import back_up
    from leafwatch.hub.store.database import FILE_NAME
    from leafwatch.hub.store.database import Database as Store

    prepare_output(output, state_dir / FILE_NAME, kind="database")
    with closing(Store(state_dir, database).open(create=False)) as store:
        back_up(store, output)
    say(f"Wrote {output}")
