"""What tests need from the machine."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def missing(reason):
    """Skip, except under CI, where a skip would hide that nothing was tested."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def real_photos():
    folder = Path(os.environ.get("LEAFWATCH_DATA", ROOT.parent / "shared" / "data")).resolve()
    if not (folder / "coffee" / "train.csv").exists():
        missing(f"no real photos in {folder}; set LEAFWATCH_DATA")
    return folder
