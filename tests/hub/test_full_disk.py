"""A hub whose disk fills up. A limit on the size of files makes real writes fail."""

import resource
from contextlib import closing, contextmanager

import pytest

from leafwatch.hub.disk import RESERVE_BYTES, RESERVE_FILE, Disk
from leafwatch.hub.errors import HubError
from leafwatch.hub.store.backup import back_up
from tests.support.dashboard import Dashboard, words
from tests.support.hubs import deliver, leaf, open_store, photo_of


@contextmanager
def no_room(largest_file=4096):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_the_hub_warns_of_its_disk_and_gives_up_its_reserve_when_that_is_full(tmp_path):
    free, reserve = 10**9, tmp_path / RESERVE_FILE
    with (
        closing(open_store(tmp_path)) as database,
        Dashboard(database, disk=Disk(tmp_path, lambda _: free)) as dashboard,
    ):
        for free, warned, held in ((10**9, False, True), (2**27, True, True), (0, True, False), (10**9, False, True)):
            dashboard.check()
            assert [one["body"][:20] for one in dashboard.api("alerts")] == [
                f"{free >> 20} MB are left. New thumb"[:20]
            ] * warned
            assert dashboard.hub.link.keeps_thumbnails != warned
            assert (reserve.exists() and reserve.stat().st_blocks * 512 >= RESERVE_BYTES) == held


def test_with_no_room_at_all_each_alert_is_sent_once_and_people_can_log_in(dashboard, phone):
    dashboard.show(leaf(1, "rust"), photos=6)  # its notice is saved, and owed
    unnoticed = (photo_of(seq, [leaf(1, "scab")], station="south-1", at=dashboard.now) for seq in range(1, 7))
    deliver(dashboard.database, *unnoticed, now=dashboard.now)
    with no_room(), Dashboard(dashboard.database) as visitor:
        for _ in range(5):
            dashboard.clock.advance(30)
            dashboard.check()
        visitor.clock.advance(60)
        assert "scab in south-1" in visitor.page("/")
        refusal = visitor.post("/station/north-1/note", text="Sprayed")
        assert "its disk may be full" in words(refusal.text)
        assert 'value="Sprayed"' in refusal.text
    for _ in range(2):
        dashboard.check()
    (message,) = phone.messages
    assert all(title in message["message"] for title in ("rust in north-1", "scab in south-1"))


@pytest.mark.parametrize("room", [100, 100_000])
def test_a_backup_with_no_room_says_so_and_leaves_nothing(dashboard, tmp_path, room):
    (stick := tmp_path / "stick").mkdir()
    with pytest.raises(HubError, match=f"^cannot write {stick}/farm: disk I/O error$"), no_room(room):
        back_up(dashboard.database, stick / "farm")
    assert list(stick.iterdir()) == []
