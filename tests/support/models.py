"""Models and photos that many tests share. Drawn leaves prove plumbing, never accuracy."""

import fcntl
import os
import subprocess
import sys
from functools import cache, partial

import pytest

from leafwatch.imaging.photos import encode_jpeg
from leafwatch.inference import load_model, parse_model, save_model
from leafwatch.inference.container import pack
from leafwatch.simulation.leaves import CONDITIONS, draw_leaf, write_drawn_set


def leafwatch(*arguments, code=0, **options):
    """Runs the real command, which must never end in a traceback."""
    command = [sys.executable, "-m", "leafwatch", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == code, done.stdout + done.stderr
    return done


@cache
def leaf_jpeg(seed, condition="rust", severity=None):
    """Seeds under 12 are leaves of `drawn_set`. Its model doubts some others, and which ones changes with the gauge."""
    return encode_jpeg(draw_leaf((CONDITIONS.index(condition) << 24) + seed, condition, severity).bgr)


def variant(model_file, target, **changes):
    """The same model with some fields changed, and so with another id."""
    if changes:
        packed = pack(load_model(model_file).model_copy(update={"credit": target.name, **changes}))
    else:
        packed = _credited(model_file.read_bytes(), target.name)
    target.write_bytes(packed)
    return parse_model(packed)


@cache
def _credited(packed, credit):
    """Packing takes longer than many a test that needs it."""
    return pack(parse_model(packed).model_copy(update={"credit": credit}))


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """`made_once(name, make)` is a path that `make` has filled, once for all of pytest's workers."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root

    def path_of(name, make):
        with (root / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (root / name).exists():
                make(root / name)
        return root / name

    return path_of


@pytest.fixture(scope="session")
def drawn_set(made_once):
    return made_once("drawn", lambda path: write_drawn_set(path, 12, ("healthy", "rust", "leaf spot")))


@pytest.fixture(scope="session")
def drawn_model(made_once, drawn_set):
    """It knows healthy, rust and leaf spot, but not blight."""
    return made_once("drawn.lwm", lambda path: leafwatch("train", drawn_set, "-o", path, "--crop", "drawn"))


@pytest.fixture(scope="session")
def published_model(made_once, drawn_set):
    """`published_model(method)` is the file of a model of that method. Its accuracy lies beside it, in `.accuracy`."""
    from leafwatch.training.fitting import train_model
    from leafwatch.training.labelled import read_labelled
    from leafwatch.training.methods import METHODS

    def train(method, path):
        training = train_model(read_labelled(drawn_set), METHODS[method])
        path.with_suffix(".accuracy").write_text(str(training.confusion.accuracy.value))
        save_model(training.model, path)

    return lambda method: made_once(f"{method}.lwm", partial(train, method))
