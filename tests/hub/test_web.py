import csv
import io
import os
import shutil
import ssl

import httpx
import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from leafwatch.protocol.status import StationStatus
from leafwatch.provisioning.certificates import issue
from tests.support.hubs import observation
from tests.support.models import leaf_jpeg
from tests.support.needs import missing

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


@pytest.fixture
def page(hub):
    """A phone's browser, logged in. It must ask nobody but the hub, and meet no error."""
    program = shutil.which("chromium") or missing("chromium is not installed")
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, env=os.environ | {"XDG_CONFIG_HOME": str(hub.folder)}
        )
        page = browser.new_page(viewport={"width": 360, "height": 740}, base_url=hub.url)
        page.on("request", lambda request: request.url.startswith(hub.url) or faults.append(request.url))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.goto("/")
        page.get_by_label("Password").fill(hub.password)
        page.get_by_role("button", name="Log in").click()
        yield page
        browser.close()
    assert not faults


def test_a_grower_s_round_on_a_phone(page, drawn_model):
    tiles = [page.locator(".tile", has_text=name) for name in ("well", "fogged", "gone")]
    assert [tile.locator(".badge").inner_text() for tile in tiles] == ["Healthy", "Could not see", "Silent"]
    assert len({tile.evaluate("tile => getComputedStyle(tile).borderLeftColor") for tile in tiles}) == 3
    expect(page.locator(".card", has_text="north-1")).to_contain_text("6 of 6 leaves")
    expect(tiles[1]).to_contain_text(NASTY)

    page.locator(".tile", has_text="north-1").click()
    assert page.locator(".chart").first.locator("polyline").count() == 2  # the days with no leaf are a gap
    page.get_by_label("Note").fill(NASTY)
    page.get_by_role("button", name="Add").click()
    expect(page.locator("section", has_text="Notes")).to_contain_text(NASTY)
    page.get_by_label("Block", exact=True).fill("坡 / <1> & ?")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("link", name="坡 / <1> & ?").click()
    page.get_by_label("Or upload a model file").set_input_files(drawn_model)
    page.get_by_role("button", name="Save").last.click()

    page.get_by_role("link", name="Scout this block").click()
    photos = [leaf_jpeg(0), leaf_jpeg(1), leaf_jpeg(2, "healthy"), leaf_jpeg(0), b"not a photo"]
    files = [
        {"name": f"{number}.jpg", "mimeType": "image/jpeg", "buffer": content} for number, content in enumerate(photos)
    ]
    page.get_by_label("photos").set_input_files(files)
    page.get_by_role("button", name="Diagnose").click()
    for words in ("67% diseased", "likely 21–94%", "2 of 3 leaves", "4.jpg: not a JPEG"):
        expect(page.locator("main")).to_contain_text(words)

    page.get_by_role("link", name="Review").click()
    expect(page.locator(".leaf")).to_contain_text(["rust?"])
    page.get_by_label("All").check()
    page.get_by_label("Disease", exact=True).fill("Sooty mould")
    page.get_by_role("button", name="Diseased").click()
    page.get_by_role("link", name="Reviewed 1").click()
    expect(page.locator(".leaf")).to_contain_text("Sooty mould was unsure")
    page.get_by_label("All").check()
    page.get_by_role("button", name="Healthy").click()
    expect(page.locator(".leaf")).to_contain_text("healthy was unsure")

    for path in ("/", "/station/north-1", "/block?name=well", "/review?show=diseased", "/scout", "/alerts", "/export"):
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
    page.get_by_role("button", name="Log out").click()
    page.goto("/")
    expect(page.get_by_label("Password")).to_be_visible()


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


def test_mistakes_get_a_clear_page(hub):
    user = hub.user()
    for response, words in (
        (user.submit("/review", action="confirm"), "Tick some photos"),
        (user.submit("/review", action="relabel", leaf="north-1:s1:1", label=" "), "name is empty"),
        (user.submit("/alerts/targets", url="my phone"), "not an Apprise address"),
        (user.submit("/block/model", {"file": ("m.lwm", b"junk")}, name="well"), "Not a Leafwatch model"),
        (
            user.submit("/block/thresholds", name="well", frames="0", leaves="1", percent="1", silent_hours="1"),
            "Confident photos",
        ),
        (user.submit("/station/gone/capture"), "cannot be reached"),
        (user.get("/export/training-set.zip"), "No reviewed photo"),
        (user.get("/station/nobody"), "no such station"),
    ):
        assert response.status_code in (400, 404)
        assert words in response.text
    assert "Traceback" not in hub.log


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
