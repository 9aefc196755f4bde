"""The installer in a scratch root. Python, pip and Leafwatch are real; apt, users and systemd only take notes."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from leafwatch.kernels.jit import cache_folder
from tests.support.needs import ROOT, missing

NOTE_TAKERS = ("apt-get", "apt-cache", "useradd", "usermod", "groupadd", "chown", "systemctl")


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.fixture
def root(tmp_path):
    codename = {(3, 11): "bookworm", (3, 13): "trixie"}.get(sys.version_info[:2]) or missing(
        "needs Python 3.11 or 3.13"
    )
    for name in NOTE_TAKERS:
        script(tmp_path / "bin" / name, f'echo {name} "$@" >> {tmp_path}/notes')
    script(tmp_path / "bin/id", '[ "$1" = -u ] && echo 0')
    script(tmp_path / "bin/runuser", 'shift 3; exec "$@"')
    script(tmp_path / "usr/bin/python3", f'exec {sys.executable} "$@"')
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/os-release").write_text(f"ID=debian\nVERSION_CODENAME={codename}\n")
    return tmp_path


def install(root, *options, code=0):
    environment = os.environ | {"LEAFWATCH_ROOT": str(root), "PATH": f"{root}/bin:{os.environ['PATH']}"}
    done = subprocess.run([ROOT / "deploy/install", *options], env=environment, capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_a_32_bit_or_unknown_system_is_refused_before_anything_changes(root):
    (root / "etc/os-release").write_text("VERSION_CODENAME=bullseye\n")
    assert "Bookworm or Trixie" in install(root, code=1)
    script(root / "usr/bin/python3", "echo 32")
    assert "32-bit" in install(root, code=1)
    assert not (root / "notes").exists()


@pytest.mark.timeout(600)
def test_it_installs_a_working_station_and_keeps_settings_and_data_the_next_time(root, drawn_model, drawn_set):
    shutil.copytree(
        cache_folder(), root / "var/cache/leafwatch" / cache_folder().name, ignore=shutil.ignore_patterns(".*")
    )
    assert "whole diagnosis" in install(root)
    notes, current = (root / "notes").read_text(), root / "opt/leafwatch/current"
    assert "python3-picamera2" in notes
    assert "systemctl enable leafwatch-station" in notes
    installed = subprocess.run([current / "bin/pip", "freeze", "--local"], capture_output=True, text=True).stdout
    assert f"numpy=={np.__version__}\n" in installed
    assert "scikit-learn" not in installed
    command = [current / "bin/leafwatch", "diagnose", "--json", "--model", drawn_model, drawn_set / "rust/rust-000.jpg"]
    assert json.loads(subprocess.run(command, capture_output=True, cwd="/").stdout)["best"] == "rust"
    needs_extra = subprocess.run(
        [current / "bin/leafwatch", "train", drawn_set, "-o", root / "m"], capture_output=True, text=True
    )
    assert 'pip install ".[' in needs_extra.stderr

    settings, journal = root / "etc/leafwatch/station.toml", root / "var/lib/leafwatch/journal.sqlite"
    assert 'source = "picamera2"' in settings.read_text()
    settings.write_text("# edited")
    journal.write_text("a season")
    (root / "opt/leafwatch/0123456789ab").mkdir()  # an earlier version
    install(root)
    assert (settings.read_text(), journal.read_text()) == ("# edited", "a season")
    assert {path.name for path in current.parent.iterdir()} == {"current", current.resolve().name}
