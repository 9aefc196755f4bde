"""The hub as a real process: who may see and change it."""

import csv
import io
import ssl

import httpx
import psutil
import pytest

from leafwatch.protocol.status import StationStatus
from leafwatch.provisioning.certificates import issue
from tests.support.hubs import observation

NASTY = '=cmd|"<img src=x onerror=alert(1)>'


@pytest.fixture
def hub(broker, make_hub):
    hub, publisher = make_hub(broker), broker.subscribe("unused")
    hub.user()
    messages = [
        observation(seq, "rust", severity=seq, ago=86_400 * days) for seq, days in enumerate([6, 5, 2, 1, 0], 1)
    ]
    messages += [observation(6, None, best="rust"), observation(7, NASTY, source=NASTY)]
    messages += [observation(1, station=name) for name in ("well", "gone")]
    messages.append(observation(1, None, station="fogged", status="unusable", reason=NASTY))
    for one in messages:
        publisher.publish(f"leafwatch/{one.station}/observation", one.encode())
    publisher.publish("leafwatch/gone/status", StationStatus(station="gone", online=False).encode())
    hub.wait_for_count(1, "stations WHERE NOT online")
    return hub


def test_nothing_is_shown_without_a_login_or_changed_from_another_site(hub):
    user, stranger = hub.user(), httpx.Client(base_url=hub.url, trust_env=False)
    assert {link.laddr.ip for link in psutil.Process(hub.process.pid).net_connections() if link.status == "LISTEN"} == {
        "127.0.0.1"
    }
    assert (hub.state / "password.txt").stat().st_mode & 0o077 == (hub.state / "hub.sqlite").stat().st_mode & 0o077 == 0
    assert hub.password not in hub.log
    for path in ("/", "/station/well", "/export/observations.csv", "/photo/well/s1/1/full", "/login?token="):
        assert "Password" in stranger.get(path, follow_redirects=True).text
    assert stranger.get("/api/stations").status_code == 401
    assert user.get("/", headers={"Host": "elsewhere.example"}).status_code == 400

    note = {"text": "planted"}
    assert stranger.post("/station/well/note", data=note).status_code == 303
    assert user.post("/station/well/note", data=note).status_code == 403
    user.headers["Origin"] = "http://elsewhere.example"
    assert user.submit("/station/well/note", **note).status_code == 403
    assert hub.query("SELECT * FROM notes") == []

    assert (
        stranger.post("/login", data={"password": hub.password, "next": "//elsewhere.example"}).headers["location"]
        == "/"
    )
    assert [stranger.post("/login", data={"password": "guess"}).status_code for _ in range(11)] == [401] * 10 + [429]


def test_the_csv_keeps_text_as_text_and_the_api_has_the_same_data(hub):
    user = hub.user()
    table = list(csv.DictReader(io.StringIO(user.get("/export/observations.csv").content.decode("utf-8-sig"))))
    assert [row["source"] for row in table if row["seq"] == "7"] == ["'" + NASTY]
    api = httpx.Client(base_url=hub.url, headers={"Authorization": f"Bearer {hub.password}"}, trust_env=False)
    first = api.get("/api/observations?limit=6").json()
    rest = api.get("/api/observations", params={"after": first["next"]}).json()
    assert [one["id"] for one in first["observations"] + rest["observations"]] == [row["id"] for row in table]
    assert first["observations"][0].keys() == table[0].keys()
    assert {one["id"]: one["state"] for one in api.get("/api/stations").json()["stations"]}["gone"] == "silent"
    for name in ("blocks", "progress", "audpc"):
        assert {one["block"] for one in api.get(f"/api/{name}").json()[name]} >= {"north-1", "well"}


def test_tls_and_postgresql(broker, make_hub, postgres, tmp_path):
    certificates = issue(["127.0.0.1"])
    (tmp_path / "crt").write_bytes(certificates.broker)
    (tmp_path / "key").write_bytes(certificates.broker_key)
    hub = make_hub(
        broker, "--tls-cert", tmp_path / "crt", "--tls-key", tmp_path / "key", "--database", postgres.new_database()
    )
    trust = ssl.create_default_context(cadata=certificates.authority.decode())
    user = httpx.Client(base_url=hub.url.replace("http", "https"), verify=trust, trust_env=False)
    assert "Secure" in user.post("/login", data={"password": hub.password}).headers["set-cookie"]
    assert {user.get(path).status_code for path in ("/", "/review", "/scout", "/alerts", "/export")} == {200}
