import json

import jsonschema

from leafwatch.protocol.configuration import SettingsChange, SettingsReport
from leafwatch.protocol.live import LiveFrame
from leafwatch.protocol.observation import Observation, Pictures
from leafwatch.protocol.release import Release
from leafwatch.protocol.requests import Command, Receipt
from leafwatch.protocol.sensors import SensorReading
from leafwatch.protocol.status import StationStatus
from leafwatch.protocol.update import UpdateReport
from tests.support.frozen import lost
from tests.support.needs import ROOT

# Each schema's message, and its other channels.
SCHEMAS = {
    "observation": (Observation, "latest"),
    "status": (StationStatus, "will"),
    "pictures": (Pictures, "thumbnail", "photo"),
    "command": (Command,),
    "receipt": (Receipt,),
    "release": (Release,),
    "update": (UpdateReport,),
    "configure": (SettingsChange,),
    "settings": (SettingsReport,),
    "sensors": (SensorReading, "latest-sensors"),
    "live": (LiveFrame,),
}
SCHEMA_OF = {channel: name for name, (_, *others) in SCHEMAS.items() for channel in (name, *others)}
WITHOUT_A_SCHEMA = ("discovery", "latest-photo", "pulse")


def test_each_message_meets_today_s_schema_and_is_read_whole(samples):
    folder = samples.farm / "messages"
    paths = [one for one in (*folder.glob("*"), *folder.glob("ridge/*")) if one.is_file()]
    assert len(paths) > 10
    for path in (one for one in paths if one.name not in WITHOUT_A_SCHEMA):
        name = SCHEMA_OF[path.name]
        schema = json.loads((ROOT / f"docs/schemas/{name}.json").read_text())
        for signed in path.read_bytes().split(b"\n\n"):  # changes of settings queue up
            message = json.loads(line := signed.splitlines()[0])  # a second line is a signature
            jsonschema.validate(message, schema)
            assert message.keys() <= schema["properties"].keys(), path
            assert lost(message, json.loads(SCHEMAS[name][0].decode(line).encode())) == [], path
