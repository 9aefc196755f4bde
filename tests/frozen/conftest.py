"""Each folder here holds what one release stored. The tests use commands, MQTT and pages, as its users would."""

import csv
import io
import json
import tarfile
from pathlib import Path

import pytest

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/facts.json"))


class Samples:
    """`facts` is what the release itself said of its samples. `farm` is a copy that a test may change."""

    def __init__(self, folder, farm):
        self.folder, self.farm = folder, farm
        self.facts = json.loads((folder / "facts.json").read_text(encoding="utf-8"))
        with tarfile.open(folder / "farm.tar.xz") as archive:
            archive.extractall(farm, filter="data")

    def message(self, name):
        return (self.farm / "messages" / name).read_bytes()

    def chunks(self):
        """The released model's, by topic."""
        messages = self.farm / "messages"
        return {str(path.relative_to(messages)): path.read_bytes() for path in messages.glob("leafwatch-models/*/*")}

    def check_export(self, name, content):
        """Every row and cell that the release exported is there. Columns may have been added."""
        old, new = (
            list(csv.DictReader(io.StringIO(one.decode("utf-8-sig"))))
            for one in ((self.farm / "exports" / name).read_bytes(), content)
        )
        assert old
        assert [{column: row[column] for column in old[0]} for row in new] == old


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def samples(request, tmp_path):
    return Samples(request.param, tmp_path / "farm")
