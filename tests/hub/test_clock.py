"""The pages and logins tell the time by the hub's clock, which here is not the computer's."""

from contextlib import closing

from leafwatch.hub.days import DAY, HOUR
from tests.support.dashboard import PASSWORD, Dashboard
from tests.support.hubs import leaf, open_store


def test_a_station_falls_silent_and_its_leaves_leave_the_week(dashboard):
    def state_and_leaves():
        (station,), (block,) = dashboard.api("stations"), dashboard.api("blocks")
        return station["state"], block["leaves"]

    dashboard.show(leaf(1, "rust"))
    assert state_and_leaves() == ("diseased", 1)
    assert "Last heard just now" in dashboard.page("/station/north-1")
    dashboard.clock.advance(5 * HOUR)
    assert state_and_leaves() == ("silent", 1)
    assert "Last heard 5 hours ago" in dashboard.page("/station/north-1")
    dashboard.pass_days(7)
    assert state_and_leaves() == ("silent", 0)


def test_ten_wrong_passwords_cost_a_minute_and_a_login_lasts_90_days(dashboard):
    def log_in(password=PASSWORD):
        return dashboard.request("POST", "/login", data={"password": password}).status_code

    assert [log_in("a guess") for _ in range(10)] == [401] * 10
    assert log_in() == 429
    dashboard.clock.advance(60)
    assert log_in() == 303
    dashboard.clock.advance(90 * DAY - 1)
    assert dashboard.request("GET", "/").status_code == 200
    dashboard.clock.advance(1)
    assert dashboard.request("GET", "/").headers["location"].startswith("/login")


def test_a_trusted_clock_is_not_put_down_to_a_time_server_alone(dashboard):
    dashboard.status(clock_trusted=True)
    assert "a time server, or trust_clock" in dashboard.page("/station/north-1")


def test_a_new_time_zone_moves_photos_to_its_days_and_hides_none(tmp_path, set_zone):
    days = []
    for zone in ("AAA-14", "BBB+12"):
        set_zone(zone)
        with closing(open_store(tmp_path)) as database, Dashboard(database) as dashboard:
            if not days:
                dashboard.clock.advance(1_780_358_400 - dashboard.now)  # 2 June 2026, 00:00 UTC
                dashboard.show(leaf(1, "rust", severity=4))
            dashboard.clock.advance(1_780_358_460 - dashboard.now)
            assert [block["diseased"] for block in dashboard.api("blocks")] == [1]
            days += dashboard.table("progress", "day")
    assert days == [("2026-06-02",), ("2026-06-01",)]
