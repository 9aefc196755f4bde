"""When alerts are raised and end, and how they reach people."""

import email
import email.policy

import pytest
from aiosmtpd.controller import Controller
from apprise.plugins.custom_json import NotifyJSON

from leafwatch.hub.days import DAY, HOUR
from tests.support.broker import free_port
from tests.support.dashboard import words
from tests.support.healthy_season import false_alerts_a_week
from tests.support.hubs import leaf, observation


def titles(dashboard):
    dashboard.check()
    return sorted(one["title"] for one in dashboard.api("alerts"))


def a_day(dashboard, *leaves, photos=12):
    dashboard.pass_days()
    dashboard.show(*leaves, photos=photos)
    return titles(dashboard)


def test_one_alert_for_an_outbreak_another_when_it_is_clearly_worse_and_one_after_it_has_ended(dashboard, phone):
    assert a_day(dashboard, leaf(1, "rust", severity=3), photos=2) == []
    for severity in [3, 4, 5, 7, 9, 10]:
        a_day(dashboard, leaf(1, "rust", severity=severity))
    assert [one["title"] for one in phone.messages] == [
        "Leafwatch: rust in north-1",
        "Leafwatch: Worse: rust in north-1",
    ]
    assert "1 of 1 leaf" in phone.messages[0]["message"]
    dashboard.pass_days(24)
    assert dashboard.outbreaks()["rust in north-1"].startswith("No leaf has been judged")  # so it has not recovered
    assert a_day(dashboard, leaf(2)) == []
    assert a_day(dashboard, leaf(3, "rust")) == ["rust in north-1"]
    assert len(phone.messages) == 3


def test_an_open_outbreak_has_today_s_figures_also_under_its_threshold(dashboard, phone):
    dashboard.show(*(leaf(track, "rust", severity=5) for track in range(3)))
    dashboard.check()
    dashboard.show(*map(leaf, range(3, 100)))
    dashboard.save(f"{dashboard.block('north-1')}/describe", name="East")
    assert dashboard.outbreaks()["rust in East"].startswith("Seen on 3 of 100 leaves")
    assert "Seen on 3 of 100 leaves" in dashboard.page("/")
    (alert,) = dashboard.api("alerts")
    assert "cannot be undone" in words(dashboard.post("/alerts/close", alert=alert["id"]).text)
    dashboard.save("/alerts/close", alert=alert["id"], sure="yes")
    assert (titles(dashboard), len(phone.messages)) == ([], 1)


def test_an_outbreak_in_a_block_with_no_station_left_ends_as_unwatched(dashboard):
    dashboard.show(leaf(1, "rust"), photos=6)
    dashboard.save("/station/north-1/move", block="West")
    dashboard.pass_days(7)
    assert a_day(dashboard, leaf(2)) == []
    assert "rust in north-1: no longer watched" in dashboard.page("/alerts")


def test_a_correction_that_leaves_too_few_withdraws_an_alert_and_thresholds_are_by_block(dashboard):
    photo = dashboard.show(*(leaf(track, "rust", severity=5) for track in range(3)), *map(leaf, range(3, 10)))
    assert titles(dashboard) == ["rust in north-1"]
    dashboard.pass_days(2)
    dashboard.review(photo, "healthy")
    assert dashboard.outbreaks() == {}
    dashboard.save(f"{dashboard.block('north-1')}/thresholds", frames=6, leaves=1, percent=0, silent_hours=3)
    assert dashboard.outbreaks()["rust in north-1"].startswith("Seen on 2 of 10 leaves")


def test_a_drained_backlog_causes_no_storm(dashboard, phone):
    for day in range(0, 30, 2):
        dashboard.show(leaf(day // 7, "rust", severity=1 + day), photos=6, ago=(30 - day) * DAY)
        dashboard.hub.send_alerts()
    assert len(phone.messages) == 1


def test_a_failed_message_shows_on_the_farm_and_is_retried_unless_it_was_acknowledged(dashboard, phone):
    phone.takes = lambda _: False
    dashboard.show(*(leaf(track, name) for track, name in enumerate(["rust", "blight", "scab"] * 3)))
    assert len(titles(dashboard)) == 3
    assert "Alerts do not reach JSON (127.0.0.1) #" in dashboard.page("/")
    dashboard.save("/alerts/acknowledge", alert=dashboard.api("alerts")[0]["id"])
    phone.takes = lambda _: True
    for seconds, sent in ((1, 0), (60, 1), (60, 1)):
        dashboard.clock.advance(seconds)
        dashboard.check()
        assert [one["title"] for one in phone.messages] == ["Leafwatch: 2 alerts"] * sent
    assert "do not reach" not in dashboard.page("/")


def test_addresses_on_one_host_can_be_told_apart_and_show_no_secret(dashboard):
    for path, name in (("secret-1", ""), ("secret-2", ""), ("secret-3", "Ana")):
        dashboard.save("/alerts/targets", url=f"json://127.0.0.1:1/{path}", name=name)
    page = dashboard.page("/alerts")
    assert len({part[:4] for part in page.split("#")[1:]}) == 2
    assert "Ana: JSON (127.0.0.1)" in page
    assert "secret" not in page


def test_many_alerts_are_split_to_fit_a_service_and_a_refused_picture_holds_nothing_up(dashboard, phone, monkeypatch):
    monkeypatch.setattr(NotifyJSON, "body_maxlen", 1024)  # Pushover's
    phone.takes = lambda message: len(message["message"]) <= 1024 and not message["attachments"]
    names = [f"a station with quite a long name {number}".replace(" ", "-") for number in range(10)]
    for name in names:
        dashboard.picture(dashboard.show(leaf(1, "rust", severity=5), photos=6, station=name), "thumbnail")
    dashboard.check()
    assert len(phone.messages) == 2
    assert all(name in "".join(one["message"] for one in phone.messages) for name in names)
    dashboard.picture(dashboard.show(leaf(1, "scab"), photos=6), "thumbnail")
    dashboard.check()
    assert phone.messages[-1]["title"] == "Leafwatch: scab in north-1"


def test_an_address_that_is_added_later_gets_the_open_alert_by_e_mail_with_its_picture(dashboard):
    class Mailbox(list):
        async def handle_DATA(self, server, session, envelope):
            self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    dashboard.picture(dashboard.show(leaf(1, "葉錆", severity=5), photos=6), "thumbnail", overlay=b"\xff\xd8overlay")
    dashboard.check()
    server = Controller(mailbox := Mailbox(), hostname="127.0.0.1", port=free_port())
    server.start()
    try:
        dashboard.save(
            "/alerts/targets", url=f"mailto://127.0.0.1:{server.port}?from=hub@farm.example&to=ana@farm.example"
        )
        dashboard.check()
        dashboard.check()
    finally:
        server.stop()
    (mail,) = mailbox
    assert (mail["To"], mail["Subject"]) == ("ana@farm.example", "Leafwatch: 葉錆 in north-1")
    assert "lesions on 5.0% of it" in " ".join(words(mail.get_body().get_content()).split())
    assert [part.get_content() for part in mail.iter_attachments()] == [b"\xff\xd8overlay"]


def test_a_silent_a_blinded_a_filling_and_an_idle_station(dashboard):
    def all_report(free):
        dashboard.send(
            observation(int(dashboard.now), None, station="fogged", status="unusable", reason="fog", at=dashboard.now)
        )
        dashboard.status("broken", {"camera": "fault", "camera_detail": "unplugged"})
        dashboard.status("full", {"disk_free_bytes": free})
        dashboard.show(leaf(1), station="full")
        dashboard.status("idle")

    dashboard.status("quiet")
    dashboard.show(leaf(1), station="idle")
    dashboard.send(observation(1, station="fogged", at=dashboard.now))
    all_report(10**9)
    dashboard.clock.advance(26 * HOUR)
    dashboard.hub.link.connected_since = dashboard.now  # a hub that has just connected cannot tell
    all_report(10**6)
    assert dashboard.api("alerts") == []
    assert titles(dashboard) == ["broken cannot see", "fogged cannot see", "full's disk is filling", "quiet is silent"]
    dashboard.pass_days()
    all_report(10**9)
    dashboard.status("quiet")
    assert titles(dashboard) == ["broken cannot see", "fogged cannot see", "idle cannot see", "quiet cannot see"]


@pytest.mark.parametrize("replaced", [True, False], ids=["new leaves each week", "the same leaves"])
@pytest.mark.parametrize(("stations_a_block", "leaves", "weeks"), [(1, 1, 16), (10, 1, 16), (1, 9, 4), (2, 30, 2)])
def test_a_healthy_season_has_at_most_one_false_alert_a_week(stations_a_block, leaves, weeks, replaced, soak):
    assert false_alerts_a_week(stations_a_block, leaves, 100 if soak else weeks, replaced=replaced) <= 1


@pytest.mark.parametrize(("others", "days"), [(0, 1), (8, 3), (100, 3)])
def test_one_leaf_whose_lesions_grow_alerts_within_days_among_any_number(dashboard, others, days):
    shown = ([leaf(0, "blight", severity=2 + 1.5 * day), *map(leaf, range(1, others + 1))] for day in range(days))
    assert [a_day(dashboard, *leaves, photos=6) for leaves in shown] == [[]] * (days - 1) + [["blight in north-1"]]
