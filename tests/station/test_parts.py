"""Settings and the clock."""

import time

import pytest

from leafwatch.core.settings import SettingsError, read_settings
from leafwatch.station.settings import StationSettings
from leafwatch.station.system_clock import SystemClock
from leafwatch.station.template import settings_text

SMALLEST = """\
[station]
id = "north-1"
state_dir = "state"
model = "coffee.lwm"

[camera]
source = "folder"
path = "incoming"

[mqtt]
url = "mqtt://127.0.0.1:1883"
"""


def test_settings_as_notepad_saves_them_with_paths_beside_the_file(tmp_path):
    (tmp_path / "s.toml").write_bytes(SMALLEST.replace("\n", "\r\n").encode("utf-8-sig"))
    settings = read_settings(tmp_path / "s.toml", StationSettings)
    assert (settings.station.model, settings.camera.path) == (str(tmp_path / "coffee.lwm"), tmp_path / "incoming")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("state_dir", "statedir", "no setting station.statedir; did you mean station.state_dir"),
        ("[camera]", "[Camera]", "did you mean camera"),
        ("[camera]", "trusted_keys = []\n[camera]", "did you mean updates.trusted_keys"),
        ('1883"', '1883"\npassword = "hunter2"', "did you mean mqtt.password_file"),
        ("north-1", "north/#", "station.id: a station's id"),
        ('"north-1"', "\u201cnorth-1\u201d", "straight"),
        ('"state"', '"C:\\temp"', "single quotes"),
        ('path = "incoming"', "", "needs a path"),
        ("mqtt://", "http://me:hunter2@", "mqtt.url: the broker's address"),
        ('[mqtt]\nurl = "mqtt://127.0.0.1:1883"', "", r"\[mqtt\] is missing"),
    ],
)
def test_a_mistake_in_the_settings_is_named(tmp_path, old, new, words):
    (tmp_path / "s.toml").write_text(SMALLEST.replace(old, new))
    with pytest.raises(SettingsError, match=words) as error:
        read_settings(tmp_path / "s.toml", StationSettings)
    assert "hunter2" not in str(error.value)


def test_every_commented_example_in_a_new_settings_file_is_valid(tmp_path):
    text = settings_text(
        {"station.id": "a", "station.state_dir": "s", "camera.source": "simulated", "mqtt.url": "mqtts://farm"}
    )
    (tmp_path / "s.toml").write_text(
        "\n".join(line.removeprefix("# ") if " = " in line else line for line in text.splitlines())
    )
    assert read_settings(tmp_path / "s.toml", StationSettings).trigger.button_pin == 27


def test_a_clock_is_trusted_from_its_first_synchronisation_until_it_jumps(monkeypatch, tmp_path):
    monkeypatch.setattr("leafwatch.station.system_clock._SYNCED_THIS_BOOT", tmp_path / "absent")
    state, real = {"synced": False, "offset": -86_400}, time.time
    monkeypatch.setattr(time, "time", lambda: real() + state["offset"])
    clock, verdicts = SystemClock(synchronised=lambda: state["synced"]), []
    for change in ({}, {"synced": True, "offset": 0}, {"synced": False}, {"offset": 7200}):
        state |= change
        verdicts.append(clock.trusted())
    assert verdicts == [False, True, True, False]
