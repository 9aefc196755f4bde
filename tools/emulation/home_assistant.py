"""Run by tools/check-home-assistant, in Home Assistant's Python: a real station, as Home Assistant sees it."""

import asyncio
import getpass
import json
import logging
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from unittest.mock import MagicMock

from homeassistant import bootstrap, config_entries, core, loader
from homeassistant.helpers import entity_registry
from homeassistant.setup import async_setup_component
from paho.mqtt import publish

STATION = "north-1"
LEAVES = [(True, 10.0), (False, 0.0), (False, None), (None, 3.0)]


class Complaints(logging.Handler):
    """What Home Assistant logs about a message or a template that it cannot use."""

    def __init__(self):
        super().__init__(logging.WARNING)
        self.lines = []

    def emit(self, record):
        if any(word in record.name for word in ("mqtt", "template", "sensor", "entity")):
            self.lines.append(self.format(record))


def leafwatch(*arguments):
    subprocess.run(["leafwatch", *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def start(running, *command):
    process = running.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL))
    running.callback(process.kill)
    return process


def start_station(running, folder):
    return start(running, "leafwatch", "run", "--config", folder / "station/station.toml")


def change_setting(folder, old, new):
    settings = folder / "station/station.toml"
    assert old in settings.read_text(), old
    settings.write_text(settings.read_text().replace(old, new))


def set_up_farm(folder, prefix):
    """Returns the broker's port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    broker, station = folder / "broker", folder / "station"
    leafwatch("setup-broker", broker, "--host", "127.0.0.1", "--listen", "127.0.0.1", "--port", port)
    leafwatch(
        "add-station", STATION, "--broker-dir", broker, "-o", station, "--camera", "simulated", "--state-dir", "state"
    )
    change_setting(folder, '# prefix = "homeassistant"', f'prefix = "{prefix}"')
    (folder / "mosquitto.conf").write_text(f"user {getpass.getuser()}\ninclude_dir {broker}\n")
    return port


async def start_home_assistant(folder, port, prefix):
    (folder / "configuration.yaml").touch()
    hass = core.HomeAssistant(str(folder))
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    # Its web server is left out, and with it all that would look at the network.
    hass.http = MagicMock()
    hass.config.components.add("http")
    hass.config.components.add("file_upload")
    await hass.async_start()
    login = {
        "broker": "127.0.0.1",
        "port": port,
        "protocol": "5",
        "username": "_homeassistant",
        "password": (folder / "broker/homeassistant.password").read_text().strip(),
        "certificate": (folder / "broker/ca.crt").read_text(),
    }
    entry = config_entries.ConfigEntry(
        domain="mqtt",
        title="Farm",
        data=login,
        options={"discovery_prefix": prefix},
        source="user",
        version=1,
        minor_version=2,
        unique_id=None,
        discovery_keys={},
        subentries_data=(),
    )
    assert await async_setup_component(hass, "mqtt", {})
    await hass.config_entries.async_add(entry)
    assert entry.state is config_entries.ConfigEntryState.LOADED, entry.state
    return hass


async def check(folder, prefix):
    port = set_up_farm(folder, prefix)
    with ExitStack() as running:
        start(running, "mosquitto", "-c", folder / "mosquitto.conf")
        hass, complaints = await start_home_assistant(folder, port, prefix), Complaints()
        logging.root.addHandler(complaints)
        try:
            await watch(hass, running, folder, port)
            assert not complaints.lines, complaints.lines
        finally:
            logging.root.removeHandler(complaints)  # it logs its own disconnection as a lost connection
            await hass.async_stop(force=True)


async def watch(hass, running, folder, port):
    registry = entity_registry.async_get(hass)

    def entity(key):
        wanted = f"leafwatch-{STATION}-{key}"
        return next((one.entity_id for one in registry.entities.values() if one.unique_id == wanted), "none.yet")

    async def expect(what, wanted, read=lambda state: state.state):
        for _ in range(1200):
            states = {key: hass.states.get(entity(key)) for key in wanted}
            if (found := {key: state and read(state) for key, state in states.items()}) == wanted:
                return print(f"  {what}: {found}")
            await asyncio.sleep(0.1)
        raise AssertionError(f"{what}: expected {wanted}, and found {found}")

    station = start_station(running, folder)
    await expect("a station with no model", {"diagnosis": "unsure", "problem": "on", "camera": "ok", "backlog": "0"})
    station.terminate()
    await expect("after a clean stop", {"diagnosis": "unavailable", "problem": "unavailable"})
    await asyncio.to_thread(station.wait, 30)

    change_setting(folder, '# model = "starter:coffee"', 'model = "starter:coffee"')
    station = start_station(running, folder)
    await expect("with a model", {"problem": "off"})
    await expect("it measures", {"severity": True}, lambda state: state.state.replace(".", "").isdigit())
    await expect("it has a photo", {"photo": True}, lambda state: state.state[0].isdigit())
    assert (await hass.data["image"].get_entity(entity("photo")).async_image()).startswith(b"\xff\xd8")

    async def press_until_heard():
        while True:  # `latest` is sent every two seconds at most, so a new leaf may hide the answer
            await hass.services.async_call("button", "press", {"entity_id": entity("capture")}, blocking=True)
            await asyncio.sleep(5)

    pressing = asyncio.create_task(press_until_heard())
    await expect("the button takes a photo", {"diagnosis": "command"}, lambda state: state.attributes.get("trigger"))
    pressing.cancel()

    # Several leaves in one photo, and none at all, from messages that are written here.
    latest = dict(hass.states.get(entity("diagnosis")).attributes)
    several = [{"symptomatic": symptomatic, "severity_percent": severity} for symptomatic, severity in LEAVES]
    keys, topic = ("leaves", "symptomatic", "mean-severity"), f"leafwatch/{STATION}/latest"
    station.send_signal(signal.SIGSTOP)
    for what, extra, states in (
        ("four leaves", {"leaves": several}, ("4", "33.3", "4.3")),
        ("no leaf", {"leaves": []}, ("0", "unknown", "unknown")),
        ("no list of leaves", {}, ("unknown",) * 3),
    ):
        message = {key: value for key, value in latest.items() if key != "leaves"} | extra
        await asyncio.to_thread(publish_as_station, folder, port, topic, json.dumps(message))
        await expect(what, dict(zip(keys, states, strict=True)))

    station.kill()
    await expect("after its last will", {"diagnosis": "unavailable", "problem": "unavailable"})


def publish_as_station(folder, port, topic, payload):
    login = {"username": STATION, "password": (folder / "station/mqtt.password").read_text().strip()}
    tls = {"ca_certs": str(folder / "station/ca.crt")}
    publish.single(topic, payload, qos=1, hostname="127.0.0.1", port=port, auth=login, tls=tls)


logging.basicConfig(level=logging.WARNING)
logging.getLogger("homeassistant.helpers.frame").setLevel(logging.ERROR)  # about how this script starts it
for prefix in ("homeassistant", "farm"):
    print(f"Home Assistant {version('homeassistant')}, with the discovery prefix {prefix}")
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(check(Path(scratch), prefix))
print("The station works with the real Home Assistant.")
