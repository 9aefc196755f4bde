"""Naming, moving, merging and closing, and what goes along."""

import re

import pytest

from leafwatch.hub.days import DAY, HOUR, local_minute
from leafwatch.hub.store.photos import photos_to_ask_for
from tests.support.dashboard import words
from tests.support.hubs import leaf
from tests.support.models import leaf_jpeg

LIMITS = {"frames": 4, "leaves": 2, "percent": 15, "silent_hours": 9}


def outbreak(dashboard, station="north-1"):
    dashboard.show(leaf(1, "rust", severity=5), photos=6, station=station)
    return next(one for one in dashboard.api("alerts") if one["subject"] == station)["id"]


def test_naming_a_block_keeps_its_one_acknowledged_outbreak_its_settings_and_its_visits(dashboard, phone):
    alert, block = outbreak(dashboard), dashboard.block("north-1")
    dashboard.check()
    dashboard.save("/alerts/acknowledge", alert=alert)
    dashboard.save(f"{block}/thresholds", **LIMITS)
    dashboard.save(f"{block}/model", model="starter:bean")
    dashboard.save("/scout", block="north-1", files={"photos": ("a.jpg", b"no photo")})

    dashboard.save(dashboard.place(), block="North slope")
    dashboard.check()
    assert [(one["id"], one["title"], one["acknowledged"]) for one in dashboard.api("alerts")] == [
        (alert, "rust in North slope", True)
    ]
    assert len(phone.messages) == 1
    assert dashboard.block("north slope") == block
    assert set(dashboard.table("observations", "block")) == {("North slope",)}
    page = dashboard.get(block).text
    assert 'name="percent" value="15"' in page
    assert '"starter:bean" selected' in page


@pytest.mark.parametrize("table", ["observations", "notes"])
def test_correcting_a_move_leaves_the_wrong_block_its_name_visits_and_notes(dashboard, table):
    dashboard.status()
    dashboard.save("/station/north-1/move", block="Hill")
    if table == "notes":
        dashboard.save(dashboard.block("Hill") + "/note", text="Sprayed")
    else:
        dashboard.save("/scout", block="Hill", files={"photos": ("a.jpg", b"no photo")})
    dashboard.show(leaf(1))
    dashboard.save(dashboard.place(), block="Ridge")
    assert dashboard.table(table, "block")[0] == ("Hill",)
    assert dashboard.table("leaves", "block") == [("Ridge",)]


def test_a_page_that_says_it_has_asked_for_a_picture_has_asked(dashboard):
    asked = set()
    dashboard.hub.link.ask_for_thumbnail = lambda key: asked.add(key.seq)
    for track in range(3):
        dashboard.show(leaf(track, "rust", severity=5))
    for path in (dashboard.block("north-1"), "/station/north-1"):
        asked.clear()
        assert dashboard.page(path).count("Asked the station") == 3
        assert asked == {1, 2, 3}


def test_a_second_station_that_joins_a_block_brings_its_outbreak_and_nobody_is_told_again(dashboard, phone):
    first, second = outbreak(dashboard), outbreak(dashboard, "north-2")
    dashboard.check()
    dashboard.save("/alerts/acknowledge", alert=second)
    dashboard.save(dashboard.place(), block="East")
    dashboard.save(dashboard.place("north-2"), block="east ")
    dashboard.check()
    ((alert, body),) = [(one["id"], one["body"]) for one in dashboard.api("alerts")]
    assert first != alert == second
    assert body.startswith("Seen on 2 of 2 leaves")
    assert [one["block"] for one in dashboard.api("blocks")] == ["East"]

    dashboard.show(leaf(2), station="north-3")
    dashboard.save(dashboard.place("north-3"), block="West")
    for station in ("north-1", "north-2"):
        dashboard.save(dashboard.place(station), block="West")
    dashboard.check()
    assert "rust in East" not in dashboard.outbreaks()
    assert dashboard.outbreaks()["rust in West"].startswith("Seen on 2 of 3 leaves")


def test_an_outbreak_goes_with_a_placement_that_is_corrected(dashboard, phone):
    alert = outbreak(dashboard)
    dashboard.show(leaf(1), station="south-1")
    for station in ("north-1", "south-1"):
        dashboard.save(dashboard.place(station), block="East")
    dashboard.check()
    assert "6 photos went to another block" in dashboard.page(dashboard.save(dashboard.place(), block="West"))
    dashboard.check()
    assert [(one["id"], one["title"]) for one in dashboard.api("alerts")] == [(alert, "rust in West")]
    assert len(phone.messages) == 1


def test_a_photo_belongs_where_the_station_stood_also_from_a_backlog_and_after_the_move_is_corrected(dashboard):
    def blocks():
        return [block for _, block in sorted(dashboard.table("observations", "time", "block"))]

    dashboard.show(leaf(1))
    dashboard.save(dashboard.place(), block="East")
    dashboard.pass_days(4)
    dashboard.save("/station/north-1/move", block="West")
    dashboard.show(leaf(2))
    dashboard.show(leaf(1), ago=2 * DAY)
    dashboard.save("/station/north-1/note", text="Sprayed", day="2026-06-03")
    assert blocks() == ["East", "East", "West"]
    assert dashboard.table("notes", "block") == [("East",)]
    dashboard.save(dashboard.place(), block="West", since=local_minute(dashboard.now - 3 * DAY))
    assert blocks() == ["East", "West", "West"]
    assert dashboard.table("notes", "block") == [("West",)]
    dashboard.save(dashboard.place(), action="remove")
    assert blocks() == ["East"] * 3
    assert dashboard.api("stations")[0]["block"] == "East"


def test_a_merge_asks_first_and_takes_everything_along(dashboard):
    outbreak(dashboard)
    dashboard.show(leaf(1), station="south-1")
    block = dashboard.block("north-1")
    dashboard.save(f"{block}/note", text="Pruned")
    dashboard.save(f"{block}/thresholds", **LIMITS)
    visit = dashboard.save("/scout", block="north-1", files={"photos": ("a.jpg", leaf_jpeg(0, "healthy"))})
    refusal = dashboard.post(f"{block}/describe", name="SOUTH-1")
    assert "There is a block called south-1" in words(refusal.text)
    assert "cannot be undone" in words(dashboard.post(f"{block}/merge", into="south-1").text)
    assert len(dashboard.api("blocks")) == 2

    merged = dashboard.get(dashboard.save(f"{block}/merge", into="south-1", sure="yes")).text
    assert all(part in merged for part in ("Pruned", visit, 'name="percent" value="15"'))
    assert [(one["block"], one["leaves"]) for one in dashboard.api("blocks")] == [("south-1", 3)]
    assert list(dashboard.outbreaks()) == ["rust in south-1"]
    assert dashboard.get(block).status_code == 404


def test_a_closed_block_leaves_the_farm_with_its_alert_and_keeps_its_record(dashboard):
    outbreak(dashboard)
    block = dashboard.block("north-1")
    assert "Move or retire its stations first: north-1" in words(dashboard.post(f"{block}/close").text)
    dashboard.save("/station/north-1/retire")
    dashboard.save(f"{block}/close")
    assert (dashboard.api("blocks"), dashboard.api("alerts")) == ([], [])
    assert dashboard.table("progress", "diseased") == [("1",)]
    dashboard.save("/station/north-1/retire", action="resume")
    assert list(dashboard.outbreaks()) == ["rust in north-1"]


def test_a_station_with_a_new_id_carries_on_and_its_old_id_is_not_missed(dashboard):
    dashboard.show(leaf("7-abc", "rust", severity=5), photos=6)
    dashboard.save(dashboard.place(), block="East")
    dashboard.clock.advance(5 * HOUR)
    dashboard.show(leaf("7-abc", "rust", severity=5), station="east-1")
    dashboard.check()
    assert "north-1 is silent" in [one["title"] for one in dashboard.api("alerts")]
    assert "No station called est-1" in words(dashboard.post("/station/north-1/retire", successor="est-1").text)

    dashboard.save("/station/north-1/retire", successor="east-1")
    dashboard.show(leaf("7-abc", "rust", severity=5), station="east-1")
    assert [one["title"] for one in dashboard.api("alerts")] == ["rust in East"]
    assert [(one["id"], one["state"], one["needs"]) for one in dashboard.api("stations")] == [
        ("east-1", "diseased", []),
        ("north-1", "retired", []),
    ]
    assert dashboard.table("leaves", "block", "photos") == [("East", "8")]
    assert "carries on from another" in words(dashboard.post("/station/east-1/retire", successor="north-1").text)
    dashboard.save("/station/north-1/retire", action="resume")
    assert dashboard.table("leaves", "station", "photos") == [("east-1", "2"), ("north-1", "6")]


def test_a_photo_of_a_former_id_is_fetched_from_the_new_one(dashboard):
    old = dashboard.show(leaf(1))
    dashboard.status("east-1")
    dashboard.save("/station/north-1/retire", successor="east-1")
    assert "being fetched" in dashboard.page("/photo/north-1/s1/1")
    with dashboard.database.write() as connection:
        assert photos_to_ask_for(connection, dashboard.now) == [("east-1", "s1", 1)]
    dashboard.picture(old.model_copy(update={"station": "east-1"}))
    assert dashboard.get("/photo/north-1/s1/1/full").is_success


def test_notes_are_dated_shown_on_the_block_exported_edited_and_deleted(dashboard):
    dashboard.show(leaf(1))
    block = dashboard.block("north-1")
    for _ in range(2):
        dashboard.save("/station/north-1/note", text="=Sprayed", day="2026-05-28")
    assert dashboard.table("notes") == [
        {"block": "north-1", "station": "north-1", "day": "2026-05-28", "text": "'=Sprayed"}
    ]
    note = re.search(rf'action="({block}/note/\w+)"', dashboard.get(block).text)[1]
    dashboard.save(note, text="Copper", day="2026-05-30")
    assert "30 May Copper" in dashboard.page("/station/north-1")
    assert "“Copper” cannot be brought back" in words(dashboard.post(note, action="delete").text)
    assert dashboard.table("notes", "text") == [("Copper",)]
    dashboard.save(note, action="delete", sure="yes")
    assert dashboard.table("notes") == []
