import json

import pytest

from leafwatch.inference import load_model
from leafwatch.protocol.keys import make_keys, read_private_key
from leafwatch.protocol.release import ModelFile, Release, fingerprint, split_chunks
from tests.support.models import leafwatch, variant


class Farm:
    """A broker, a key, and a station that trusts it. `new` is a model that the station does not have yet."""

    def __init__(self, folder, broker, make_station, drawn_model):
        self.folder, self.broker, self._make_station, self.old_file = folder, broker, make_station, drawn_model
        self.key_file, self.public_file = make_keys(folder / "keys")
        self.key, self.old = read_private_key(self.key_file), load_model(drawn_model).id
        self.new_file = folder / "new.lwm"
        self.new, self.packed = variant(drawn_model, self.new_file).id, self.new_file.read_bytes()
        self.subscriber = broker.subscribe("leafwatch/+/update", "leafwatch/+/observation", "leafwatch/+/status")
        self.station = self.add_station("north-1")

    def add_station(self, name, **options):
        updates = {"trusted_keys": [self.public_file], "probation_photos": 2}
        return self._make_station(self.broker, name, **{"start": False, "updates": updates} | options)

    def start(self, before=""):
        count = len(self.subscriber.json(self.station.topic("update")))
        self.station.start(before)
        self.subscriber.wait_for(self.station.topic("update"), count + 1)
        return self

    def command(self, *arguments, code=0):
        return leafwatch(*arguments, "--key", self.key_file, "--mqtt", self.broker.url, code=code).stdout

    def release(self, *options, model=None, code=0):
        return self.command("release", model or self.new_file, "--to", "north-1", *options, code=code)

    def manifest(self, packed=None, **changes):
        fields = {
            "number": 100,
            "stations": ("north-1",),
            "model": self.new,
            "file": ModelFile.of(packed or self.packed),
        }
        return Release(**fields).model_copy(update=changes)

    def send(self, signed, packed=None, spoil=lambda number, chunk: chunk):
        """By hand, with the chunks in reverse order."""
        file = ModelFile.of(packed or self.packed)
        for number, chunk in reversed(list(enumerate(split_chunks(packed or self.packed)))):
            self.subscriber.publish(f"leafwatch-models/{file.sha256}/{number}", spoil(number, chunk), retain=True)
        self.subscriber.publish(self.station.topic("release"), signed, retain=True)
        return signed

    def wait_for_state(self, state, **fields):
        wanted = {"state": state, **fields}.items()
        return self.subscriber.wait_for(self.station.topic("update"), where=lambda report: wanted <= report.items())[-1]

    def refusal_of(self, signed):
        def reason(report):
            rejected = report["rejected"] or report
            return rejected["release"] == fingerprint(signed) and rejected["reason"]

        return reason(self.subscriber.wait_for(self.station.topic("update"), where=reason)[0])

    def model_in_use(self):
        """Of the next observation, which must be a diagnosis."""
        (name,) = self.station.show()
        (found, *_) = self.subscriber.wait_for(
            self.station.topic("observation"), where=lambda one: one["source"] == name
        )
        assert found["label"] == "rust", json.dumps(found)
        return found["model"]


@pytest.fixture
def farm(tmp_path, broker, make_station, drawn_model):
    return Farm(tmp_path, broker, make_station, drawn_model)
