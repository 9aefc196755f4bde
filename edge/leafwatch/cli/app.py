"""The `leafwatch` command."""

import atexit
import gc
import importlib
import io
import logging
import os
import pkgutil
import sys
from typing import Annotated

import typer

from leafwatch import __version__
from leafwatch.cli import commands
from leafwatch.core.errors import LeafwatchError

EXTRAS = {
    "train": {"sklearn", "openpyxl", "scipy", "matplotlib", "threadpoolctl"},
    "hub": {"fastapi", "uvicorn", "sqlalchemy", "alembic", "apprise", "starlette", "segno", "statsmodels"},
    "postgres": {"psycopg"},
    "all": {"amqtt", "jinja2"},
}


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"leafwatch {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Watch crop leaves, name their diseases and measure how bad they are."""


def build_app(wanted: str = "") -> typer.Typer:
    """Each module of `commands` has a function of its own name, and the `PANEL` of the help that lists it.

    If `wanted` names a command, the others are not loaded.
    """
    app = typer.Typer(callback=_root, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    names = [found.name for found in pkgutil.iter_modules(commands.__path__)]
    for name in [name for name in names if name.replace("_", "-") == wanted] or names:
        module = importlib.import_module(f"{commands.__name__}.{name}")
        app.command(rich_help_panel=module.PANEL)(getattr(module, name))
    return app


def main() -> None:
    # Work is spread by photo. Threads inside numpy would only take the cores from each other, and keep a Pi awake.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # or it reads every installed package's metadata
    if isinstance(sys.stdout, io.TextIOWrapper):  # a class's name may not exist in the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    atexit.register(gc.freeze)  # or Python searches all that was imported for garbage, on its way out
    logging.basicConfig(format="%(message)s")
    try:
        build_app(*sys.argv[1:2])(prog_name="leafwatch")
    except LeafwatchError as error:
        sys.exit(f"Error: {error}")
    except BrokenPipeError:  # as into `head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}" if error.filename else f"Error: {error}")
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        extra = next((extra for extra, packages in EXTRAS.items() if package in packages), None)
        if extra is None:
            raise
        sys.exit(f'Error: this command needs {package}. In a clone of Leafwatch, run: pip install ".[{extra}]"')
