"""The folder camera: which files it takes, and how it dates them."""

import errno
import hashlib
import io
import os
import shutil
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from PIL import ExifTags, Image

from leafwatch.imaging.photos import read_photo
from leafwatch.simulation.clock import SimulatedClock
from leafwatch.station.cameras.folder import PATIENCE_SECONDS, QUIET_SECONDS, FolderFeed, RecordedFiles
from leafwatch.station.cameras.listing import Listing, list_folder
from leafwatch.station.journal import Journal
from tests.support.hubs import observation
from tests.support.models import leaf_jpeg

DAY = 86_400


def photo(path, seed=0, *, days_old=None, exif=None, offset=None):
    content = leaf_jpeg(seed)
    if exif:
        tags, file = Image.Exif(), io.BytesIO()
        tags[ExifTags.IFD.Exif] = {
            ExifTags.Base.DateTimeOriginal: f"{exif:%Y:%m:%d %H:%M:%S}",
            ExifTags.Base.OffsetTimeOriginal: offset or "+00:00",
        }
        Image.open(io.BytesIO(content)).save(file, "JPEG", exif=tags, quality="keep")
        content = file.getvalue()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    if days_old is not None:
        os.utime(path, (time.time() - days_old * DAY,) * 2)
    return path


def days_ago(moment):
    return round((time.time() - moment.timestamp()) / DAY)


class Watcher:
    """A feed with a real journal, on a station that has been up for a week."""

    def __init__(self, folder):
        self.folder, self.state, self.notes = folder / "incoming", folder / "state", []
        self.folder.mkdir()
        self.state.mkdir()
        self.clock = SimulatedClock(datetime.now(UTC) - timedelta(days=7))
        self.clock.advance(7 * DAY + 60)
        self.journal = Journal(self.state, "north-1", pytest.fail)
        self.restart()

    def restart(self):
        recorded = RecordedFiles(self.journal.has, self.journal.with_content)
        self.feed = FolderFeed(self.folder, self.state, self.clock, recorded, self.notes.append)

    def record(self, identity, **facts):
        stream, seq = self.journal.next_key()
        self.journal.append(observation(seq, stream=stream, boot=self.clock.boot, **facts), identity)

    def wait(self, seconds=10):
        """The new captures, by name."""
        found = {}
        for _ in range(int(2 * seconds)):
            self.clock.advance(0.5)
            self.feed.request()
            if capture := self.feed.poll():
                self.record(capture.identity, source=capture.source, **capture.taken._asdict())
                assert found.setdefault(capture.source, capture) is capture
        return found


@pytest.fixture
def watcher(tmp_path):
    watcher = Watcher(tmp_path)
    with closing(watcher.journal):
        yield watcher


def test_it_waits_for_a_file_that_is_being_written(watcher):
    for name in ("slow.JPG", "cut.jpg", "._slow.JPG"):
        (watcher.folder / name).write_bytes(leaf_jpeg(0)[:9000])
    assert not watcher.wait()
    photo(watcher.folder / "slow.JPG")
    found = watcher.wait(PATIENCE_SECONDS)
    assert {name: one.error for name, one in found.items()} == {
        "slow.JPG": None,
        "cut.jpg": "truncated or damaged; copy it again",
    }
    os.utime(watcher.folder / "slow.JPG", (1.7e9, 1.7e9))
    assert not watcher.wait()


@pytest.mark.parametrize("kind", ["BMP", "TIFF", "WEBP"])
def test_a_copy_that_pauses_in_a_file_of_its_whole_length_is_taken_once_and_whole(watcher, kind):
    path = watcher.folder / f"slow.{kind}"
    Image.open(io.BytesIO(leaf_jpeg(0))).save(path)
    content, whole = path.read_bytes(), read_photo(path)
    path.write_bytes(content[: len(content) * 2 // 3].ljust(len(content), b"\0"))
    assert not watcher.wait()
    path.write_bytes(content)
    assert (watcher.wait(3)[path.name].bgr == whole).all()
    assert not watcher.wait(2 * PATIENCE_SECONDS)


def test_a_photo_with_a_black_edge_only_waits_longer(watcher):
    Image.open(io.BytesIO(leaf_jpeg(0))).crop((0, -20, 200, 200)).save(watcher.folder / "black.bmp")
    assert not watcher.wait()
    assert watcher.wait(PATIENCE_SECONDS)["black.bmp"].error is None


def test_at_a_start_only_a_file_that_has_really_rested_is_taken_at_once(watcher):
    photo(watcher.folder / "rested.jpg", 0, days_old=2)
    time.sleep(QUIET_SECONDS + 0.05)  # a file's change time cannot be set
    photo(watcher.folder / "being-copied.jpg", 1, days_old=1)
    assert watcher.feed.poll().source == "rested.jpg"
    assert watcher.feed.poll() is None
    watcher.clock.advance(QUIET_SECONDS)
    assert watcher.feed.poll().source == "being-copied.jpg"


def test_an_old_change_time_from_another_file_system_is_not_believed(watcher, monkeypatch):
    def on_a_share(*folders):
        contents = list_folder(*folders)
        for stamp, file in contents.photos.items():
            contents.photos[stamp] = file._replace(arrived=file.arrived - 60, device=file.device + 1)
        return contents

    monkeypatch.setattr("leafwatch.station.cameras.listing.list_folder", on_a_share)
    photo(watcher.folder / "a.jpg")
    assert watcher.feed.poll() is None
    assert watcher.wait().keys() == {"a.jpg"}


def test_a_photo_is_dated_by_its_exif_then_by_its_file_and_never_in_the_future(watcher):
    now = datetime.now(UTC)
    photo(watcher.folder / "exif.jpg", 0, days_old=3, exif=datetime(2025, 6, 1, 21, 30), offset="-03:00")
    photo(watcher.folder / "file.jpg", 1, days_old=200)
    photo(watcher.folder / "reset.jpg", 2, days_old=5, exif=datetime(2000, 1, 1))
    photo(watcher.folder / "ahead.jpg", 3, days_old=2, exif=now + timedelta(days=30))
    photo(watcher.folder / "future.jpg", 4, days_old=-30)
    photo(watcher.folder / "1970.jpg", 5, days_old=time.time() // DAY)
    found = {name: one.taken for name, one in watcher.wait().items()}
    assert found.pop("exif.jpg")[:3] == (datetime(2025, 6, 2, 0, 30, tzinfo=UTC), "exif", True)
    assert {name: (days_ago(one.time), one.time_source) for name, one in found.items()} == {
        "file.jpg": (200, "file"),
        "reset.jpg": (5, "file"),
        "ahead.jpg": (2, "file"),
        "future.jpg": (0, "clock"),
        "1970.jpg": (0, "clock"),
    }


def test_with_a_doubtful_clock_only_a_time_that_this_clock_gave_is_left_for_the_hub_to_repair(watcher):
    watcher.clock.jump(3600)
    photo(watcher.folder / "here.jpg", 0)
    photo(watcher.folder / "copied.jpg", 1, days_old=3)
    photo(watcher.folder / "phone.jpg", 2, exif=datetime.now(UTC) + timedelta(days=30))
    found = {name: one.taken for name, one in watcher.wait().items()}
    assert {name: (days_ago(one.time), one.time_source, one.clock_trusted) for name, one in found.items()} == {
        "here.jpg": (0, "clock", False),
        "copied.jpg": (3, "file", False),
        "phone.jpg": (-30, "exif", True),
    }
    since = (watcher.clock.now() - found["here.jpg"].time).total_seconds()
    assert found["here.jpg"].uptime == pytest.approx(watcher.clock.uptime() - since, abs=0.01)


@pytest.mark.parametrize("restart", [False, True])
def test_a_moved_file_is_not_taken_again_and_a_copy_keeps_the_photo_s_time(watcher, restart):
    first = photo(watcher.folder / "latest.jpg", 0, days_old=200)
    assert list(watcher.wait()) == ["latest.jpg"]
    (watcher.folder / "done").mkdir()
    moved = first.rename(watcher.folder / "done/1.jpg")
    photo(first, 1)
    if restart:
        watcher.restart()
    assert list(watcher.wait()) == ["latest.jpg"]
    shutil.copy(moved, watcher.folder / "copy.jpg")
    shutil.copy2(first, watcher.folder / "twin.jpg")
    assert {name: days_ago(one.taken.time) for name, one in watcher.wait().items()} == {"copy.jpg": 200, "twin.jpg": 0}


def test_files_that_version_0_1_0_recorded_are_not_taken_again_even_if_moved(watcher):
    for seed, name in enumerate(("a.jpg", "b.jpg")):
        content = photo(watcher.folder / name, seed).read_bytes()
        watcher.record("".join(hashlib.sha256(part).hexdigest()[:16] for part in (name.encode(), content)), source=name)
    (watcher.folder / "b.jpg").rename(watcher.folder / "c.jpg")
    assert not watcher.wait()


def test_links_are_followed_into_each_folder_once_and_never_to_the_station_s_own_files(watcher, tmp_path):
    photo(tmp_path / "card/a.jpg", 0)
    photo(watcher.folder / "real/b.jpg", 1)
    photo(watcher.state / "evidence/unsure/s-1.jpg", 2)
    photo(tmp_path / "private.jpg", 3)
    links = {"card": tmp_path / "card", "again": "real", "up": "..", "loop": ".", "state": watcher.state}
    links["unsure"] = watcher.state / "evidence/unsure"
    for name, target in links.items():
        (watcher.folder / name).symlink_to(target)
    assert watcher.wait().keys() == {"card/a.jpg", "real/b.jpg"}
    assert watcher.feed.health().unreadable is None


def test_the_state_folder_can_be_watched_but_not_the_station_s_own_pictures(tmp_path):
    for name in ("scene-0a1b.jpg", "evidence/unsure/s-1.jpg", "a.jpg", "day/scene-1.jpg"):
        photo(tmp_path / name)
    assert {file.name for file in list_folder(tmp_path, tmp_path).photos.values()} == {"a.jpg", "day/scene-1.jpg"}


def test_what_cannot_be_read_is_named_until_it_can(watcher, tmp_path, monkeypatch):
    def refusing(folder, scandir=os.scandir):  # root may read anything
        if str(folder).endswith("locked"):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        return scandir(folder)

    photo(watcher.folder / "locked/a.jpg", 0)
    photo(watcher.folder / "b.jpg", 1)
    (watcher.folder / "usb").symlink_to(tmp_path / "drive")
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", refusing)
        assert list(watcher.wait()) == ["b.jpg"]
    assert "locked/ (permission denied), usb (a link that leads nowhere)" in watcher.feed.health().unreadable
    photo(tmp_path / "drive/c.jpg", 2)
    assert watcher.wait().keys() == {"locked/a.jpg", "usb/c.jpg"}
    assert watcher.feed.health().unreadable is None


def test_every_other_file_that_stays_is_an_error_or_is_noted(watcher):
    for name in ("alone.dng", "pair.NEF", "a.mp4", "b.MP4", "pair.JPG.part"):
        (watcher.folder / name).write_text(name)
    assert not watcher.wait(5)
    photo(watcher.folder / "pair.JPG.part").rename(watcher.folder / "pair.JPG")
    found = watcher.wait(2 * PATIENCE_SECONDS)
    assert (found.keys(), found["pair.JPG"].error) == ({"pair.JPG", "alone.dng"}, None)
    assert "raw file" in found["alone.dng"].error
    assert watcher.notes == [
        "files that end in .mp4 are passed over, such as a.mp4",
        "raw files beside a photo of the same name are passed over, such as pair.NEF",
    ]


def test_photos_of_one_time_are_taken_in_the_order_of_their_numbers(watcher):
    for number in (10, 2, 1):
        os.utime(photo(watcher.folder / f"{number}.jpg", number), (1.7e9, 1.7e9))
    assert list(watcher.wait()) == ["1.jpg", "2.jpg", "10.jpg"]


def test_a_new_photo_in_an_old_sub_folder_is_noticed_before_the_next_whole_listing(tmp_path):
    for number in range(200):
        (tmp_path / f"photos/{number}").mkdir(parents=True)
        os.utime(tmp_path / f"photos/{number}", (1e9 + number, 1e9 + number))
    clock = SimulatedClock(datetime.now(UTC))
    listing = Listing(tmp_path / "photos", tmp_path / "state", clock)
    assert not listing.read_if_due().photos
    clock.advance(1)
    assert not any(listing.read_if_due() for _ in range(3))
    photo(tmp_path / "photos/7/a.jpg")
    (found,) = filter(None, (listing.read_if_due() for _ in range(3)))
    assert [file.name for file in found.photos.values()] == ["7/a.jpg"]
