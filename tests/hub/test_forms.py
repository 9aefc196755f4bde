"""What all forms and pages share."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from leafwatch.hub.days import HOUR
from tests.support.dashboard import Dashboard, words
from tests.support.hubs import leaf, open_store
from tests.support.models import leaf_jpeg

LIMITS = {"frames": "6", "leaves": "3", "percent": "12", "silent_hours": "3"}


def test_a_mistake_is_told_beside_its_field_and_what_was_typed_is_kept(dashboard):
    dashboard.show(leaf(1))
    block = dashboard.block("north-1")
    for path, fields, field, told in (
        (f"{block}/thresholds", LIMITS | {"frames": "0.5"}, "frames", "Give a whole number from 1 to 1000."),
        (f"{block}/thresholds", LIMITS | {"percent": "nan"}, "percent", "Give a number from 0 to 100."),
        (
            f"{block}/describe",
            {"name": "x" * 65, "crop": "tea"},
            "name",
            "This has 65 characters, and the limit is 64.",
        ),
        (f"{block}/merge", {"into": "nowhere"}, "into", "Choose another of the farm's blocks."),
        (f"{block}/note", {"text": "Sprayed", "day": "2026-06-02"}, "day", "That is still to come."),
        ("/station/north-1/move", {"block": "West", "since": "May"}, "since", "Give a date, such as 2026-06-01."),
        ("/alerts/targets", {"url": "my phone", "name": "Ana"}, "url", "That is not an Apprise address."),
        ("/scout", {"block": "Hill"}, "photos", "Choose some photos first."),
    ):
        response = dashboard.post(path, **fields)
        form = re.search(rf'action="{path}".*?</form>', response.text, re.DOTALL)[0]
        assert response.status_code == 400
        assert words(
            re.search(rf'name="{field}"[^>]*aria-invalid[^>]*></label>(.*?)</div>', form, re.DOTALL)[1]
        ).startswith(told)
        assert all(f'name="{name}" value="{value}"' in form for name, value in fields.items())
    for response, told in (
        (dashboard.post("/review", action="confirm"), "Tick some leaves"),
        (dashboard.post(f"{block}/model", files={"file": ("m.lwm", b"junk")}), "not a Leafwatch model"),
        (dashboard.get("/export/training-set.zip"), "No reviewed photo"),
        *(
            (dashboard.get(path), "no such")
            for path in ("/station/x", "/leaf?id=x", "/scout/x", "/photo/a/b/1", "/block/x")
        ),
    ):
        assert response.status_code in (400, 404)
        assert told in response.text


def test_a_double_tap_saves_once(dashboard):
    photo = dashboard.show(leaf(1))
    for path, fields in (
        ("/review", {"action": "relabel", "label": "rust", "leaf": photo.id}),
        ("/scout", {"block": "Hill", "files": {"photos": ("a.jpg", leaf_jpeg(0))}}),
        ("/station/north-1/move", {"block": "West"}),
    ):
        dashboard.get("/")
        with ThreadPoolExecutor(2) as taps:
            first, second = (taps.submit(dashboard.save, path, once="this page", **fields) for _ in range(2))
        assert first.result() == second.result()
    assert len(dashboard.table("reviews")) == 1


def test_capture_now_claims_no_photo_that_did_not_come(dashboard):
    dashboard.show(leaf(1))
    dashboard.show(leaf(1), station="inbox", trigger="file")
    dashboard.check()
    assert "reads photos from a folder" in words(dashboard.post("/station/inbox/capture").text)
    dashboard.clock.advance(5)
    waiting = dashboard.save("/station/north-1/capture")
    assert "Waiting for it" in dashboard.page(waiting)
    dashboard.clock.advance(HOUR)
    assert "No photo came" in dashboard.page(waiting)
    assert "cannot be reached" in words(dashboard.post("/station/north-1/capture").text)
    assert "Capture now" not in dashboard.page("/station/north-1") + dashboard.page("/station/inbox")


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_the_api_takes_an_accented_password(tmp_path, encoding):
    with closing(open_store(tmp_path)) as database, Dashboard(database, password="café à Catuaí") as dashboard:
        sent = {"Authorization": "Bearer café à Catuaí".encode(encoding)}
        assert dashboard.request("GET", "/api/stations", headers=sent).json() == {"stations": []}


def test_a_model_s_self_test_holds_up_no_observation(dashboard, drawn_model, monkeypatch):
    dashboard.show(leaf(1))
    with ThreadPoolExecutor(1) as link:
        monkeypatch.setattr(
            "leafwatch.inference.model.self_test", lambda _: link.submit(dashboard.show, leaf(2)).result(5)
        )
        dashboard.save(f"{dashboard.block('north-1')}/model", files={"file": ("m.lwm", drawn_model.read_bytes())})
    assert len(dashboard.table("observations")) == 2
