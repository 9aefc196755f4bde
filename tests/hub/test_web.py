"""The hub as a real process: who may see and change it."""

import ssl

import httpx
import psutil

from leafwatch.provisioning.certificates import issue
from tests.support.hubs import observation


def test_nothing_is_shown_without_a_login_or_changed_from_another_site(broker, make_hub):
    hub = make_hub(broker)
    user, stranger = hub.user(), httpx.Client(base_url=hub.url, trust_env=False)
    broker.subscribe("unused").publish("leafwatch/well/observation", observation(1, station="well").encode())
    hub.wait_for_count(1)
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
