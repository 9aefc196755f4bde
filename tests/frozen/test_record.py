"""All of a hub's record, and carrying on with it. The hub runs in this process, at the time when it was frozen."""

import io
import json
import zipfile
from contextlib import closing

import cv2
import numpy as np
import pytest
from sqlalchemy import MetaData, create_engine

from leafwatch.hub.store.database import Database
from leafwatch.hub.store.remote import settings_of
from leafwatch.hub.store.trials import list_trials
from leafwatch.hub.teaching.rivals import record_of as training_of
from leafwatch.hub.trials.record import record_of as result_of
from leafwatch.protocol.transport import Outgoing
from tests.support.dashboard import PASSWORD, Dashboard
from tests.support.frozen import lost

pytestmark = pytest.mark.since("0.2.0")

# A migration that moves a fact elsewhere says so in `rows_of`. Only these may be dropped or counted anew:
DERIVED = {"alembic_version", "sightings", "blocks.revision", "stations.revision"}
NOT_IN_A_BACKUP = {"sessions", "settings"}


def rows_of(connection):
    """Each table's, by key."""
    (found := MetaData()).reflect(connection)
    return {
        name: {
            repr([row[one.name] for one in table.primary_key]): {
                column: value for column, value in row.items() if f"{name}.{column}" not in DERIVED
            }
            for row in connection.execute(table.select()).mappings()
        }
        for name, table in found.tables.items()
        if name not in DERIVED
    }


@pytest.fixture
def stored(samples, phone):
    """What the release's own file holds."""
    samples.send_alerts_to(phone)
    engine = create_engine(f"sqlite:///{samples.farm / 'hub/hub.sqlite'}")
    with engine.connect() as connection:
        rows = rows_of(connection)
    engine.dispose()
    return rows


def open_hub(samples, state, database=None):
    password = state / "password.txt"
    hub = Dashboard(Database(state, database).open(), password.read_text().strip() if password.exists() else PASSWORD)
    hub.callback(hub.database.close)
    hub.clock.jump(samples.facts["hub"]["time"] - hub.now, trusted=True)
    return hub


@pytest.fixture
def hub(samples, stored):
    with open_hub(samples, samples.farm / "hub") as opened:
        yield opened


def masks_in(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        files = {name: archive.read(name) for name in archive.namelist() if name.endswith(".mask.png")}
    return {name: cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR).tobytes() for name, png in files.items()}


def test_every_fact_is_kept_and_shown_as_it_was(samples, stored, database, origin, tmp_path):
    facts, exports = samples.facts["hub"], samples.farm / "exports"
    samples.install_hub(tmp_path / "hub", database, origin)
    with closing(Database(tmp_path / "hub", database).open()) as store, store.read() as connection:
        now = rows_of(connection)
    left_out = NOT_IN_A_BACKUP if origin == "restored" or database else ()  # the dump is of a restored hub
    assert lost({name: rows for name, rows in stored.items() if name not in left_out}, now) == []

    with open_hub(samples, tmp_path / "hub", database) as hub:
        for name in sorted({path.name for path in exports.glob("*.csv")} - {"station.csv", "first-results.csv"}):
            samples.check_export(name, hub.get(f"/export/{name}").content)
        painted = masks_in((exports / "training-set.zip").read_bytes())
        assert painted
        assert masks_in(hub.get("/export/training-set.zip").content) == painted
        assert lost(facts["blocks"], hub.api("blocks")) == []
        for name, wording in (("stations", {"detail", "needs"}), ("alerts", {"title", "body"})):
            then = [{key: one[key] for key in one.keys() - wording} for one in facts[name]]
            assert lost(then, hub.api(name)) == []
        for path, texts in facts["pages"].items():
            page = hub.page(path)
            assert [text for text in texts if text not in page] == [], path
        for digest in (row["digest"] for row in stored["upload_photos"].values()):
            hub.get(f"/models/photo/{digest}/thumbnail").raise_for_status()


def test_what_a_cell_holds_as_json_is_read_whole(stored, hub):
    with hub.database.read() as connection:
        pairs = [(row["record"], training_of(connection, row["model"])) for row in stored["trainings"].values()]
        pairs += [
            (row["settings"], settings_of(connection, row["station"])) for row in stored["station_states"].values()
        ]
        closed = [one for one in list_trials(connection) if one.season]
        pairs += [(stored["trials"][repr([one.id])]["record"], result_of(connection, one)) for one in closed]
    assert closed
    for then, now in pairs:
        assert lost(then, now.model_dump(mode="json")) == []


def test_a_phone_stays_logged_in(samples, hub):
    def asked_with(session):
        return hub.request("GET", "/api/blocks", headers={"Cookie": f"leafwatch-0={session}"}).status_code

    assert (asked_with("another"), asked_with(samples.facts["hub"]["session"])) == (401, 200)


def test_owed_alerts_are_sent(stored, hub, phone):
    hub.hub.send_alerts()
    (message,) = phone.messages
    for notice in stored["notices"].values():
        assert stored["alerts"][repr([notice["alert"]])]["body"] in message["message"]


def test_printed_labels_and_an_old_sheet_find_plots_that_were_renamed_merged_or_closed(samples, hub):
    labels, sheet = sorted((samples.farm / "labels").iterdir()), samples.facts["hub"]["old_sheet"]
    hub.save(f"{sheet['trial']}/sheet", control="Untreated", files={"file": ("plots.csv", sheet["text"].encode())})
    samples.check_export("plots.csv", hub.get("/export/plots.csv").content)

    hub.post("/scout", block="", files=[("photos", (path.name, path.read_bytes())) for path in labels])
    assert len(labels) == 2
    assert {(path.name, path.stem) for path in labels} <= set(hub.table("observations", "source", "block"))


def test_the_first_results_come_back_when_a_re_score_is_hidden(samples, hub):
    assert any(one["rescored"] for one in hub.api("observations"))
    hub.save(samples.facts["hub"]["rescores"]["shown"], action="hide")
    samples.check_export("first-results.csv", hub.get("/export/observations.csv").content)


def test_a_stopped_re_score_can_be_shown(samples, stored, hub):
    address = samples.facts["hub"]["rescores"]["stopped"]
    hub.save(address, action="show")
    shown = {one["id"]: one for one in hub.api("observations")}
    results = [row for row in stored["results"].values() if address.endswith(f"/{row['rescore']}")]
    assert results
    for row in results:
        now, then = shown["{station}:{stream}:{seq}".format(**row)], row["verdict"]
        assert (now["model"], now["confidence"]) == (then["model"], then["confidence"])


def test_a_sleeping_station_gets_what_was_kept_for_it(samples, stored, hub):
    """The broker is new, so the hub puts the changes of settings back."""
    topic, broker = f"leafwatch/{samples.facts['ridge']['id']}", hub.hub.connect.__self__
    awake = json.loads(samples.message("ridge/status")) | {"online": True, "sleep": None}
    with (
        hub.hub.link.transport,
        hub.hub.mirror.transport,
        broker.connect(subscriptions=[f"{topic}/command"]) as station,
    ):
        station.poll(0)  # connects
        for second in range(60):
            if second == 5:
                broker.publish(Outgoing(f"{topic}/status", json.dumps(awake).encode()))
            hub.hub.link.turn(0)
            hub.hub.mirror.turn(0)
            hub.clock.advance(1)
        heard = [json.loads(one.payload)["command"] for one in station.poll(0)]
    assert "capture" in heard
    assert broker.retained[f"{topic}/configure"] == samples.message("ridge/configure")
