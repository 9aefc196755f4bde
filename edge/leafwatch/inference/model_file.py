"""Loading and saving models."""

from pathlib import Path

import leafwatch.inference.catalogue  # noqa: F401
from leafwatch.core.errors import ModelError
from leafwatch.core.files import write_atomically
from leafwatch.core.limits import MAX_MODEL_BYTES
from leafwatch.inference.container import pack, unpack
from leafwatch.inference.model import Model

STARTER_PREFIX = "starter:"
STARTER_FOLDER = Path(__file__).with_name("starters")

_ID_LENGTH = 16


def parse_model(packed: bytes) -> Model:
    """Raises `ModelError` unless the bytes are a whole, consistent model.

    >>> parse_model(b"path,label")
    Traceback (most recent call last):
    leafwatch.core.errors.ModelError: not a Leafwatch model
    """
    model, digest = unpack(packed)
    if not isinstance(model, Model):
        raise ModelError("damaged: it holds no model")
    return model.model_copy(update={"id": digest[:_ID_LENGTH]})


def starter_names() -> list[str]:
    return sorted(path.stem for path in STARTER_FOLDER.glob("*.lwm"))


def model_path(source: str | Path) -> Path:
    """The file that a path or `starter:NAME` stands for."""
    if not str(source).startswith(STARTER_PREFIX):
        return Path(source)
    name = str(source).removeprefix(STARTER_PREFIX).lower()
    if name not in starter_names():
        raise ModelError(f"{source}: no such starter model; there are {', '.join(starter_names())}")
    return STARTER_FOLDER / f"{name}.lwm"


def load_model(source: str | Path) -> Model:
    """Read a model file, or `starter:NAME`. Raises `ModelError`, naming the file and the cause.

    >>> model = load_model("starter:coffee")
    >>> model.crop, model.classes
    ('coffee', ('cercospora', 'healthy', 'miner', 'phoma', 'rust'))
    """
    return read_model(source)[0]


def read_model(source: str | Path) -> tuple[Model, bytes]:
    """The model, and its file's content."""
    path = model_path(source)
    try:
        with path.open("rb") as file:
            packed = file.read(MAX_MODEL_BYTES + 1)
        return parse_model(packed), packed
    except OSError as error:
        raise ModelError(f"{source}: {error.strerror}") from error
    except ModelError as error:
        raise type(error)(f"{source}: {error}") from error


def save_model(model: Model, path: Path) -> None:
    """Write a model file, whole or not at all.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_model(load_model("starter:bean"), Path(folder, "bean.lwm"))
    ...     load_model(Path(folder, "bean.lwm")).crop
    'bean'
    """
    write_atomically(path, pack(model))
