from contextlib import closing
from datetime import UTC, datetime
from itertools import pairwise

import cv2
import gpiozero
import numpy as np
import pytest
from gpiozero.pins.mock import MockFactory

from leafwatch.simulation.clock import SimulatedClock
from leafwatch.simulation.leaves import draw_card, draw_leaf
from leafwatch.station.cameras.base import Camera, CameraError, Frame
from leafwatch.station.cameras.live import LiveFeed
from leafwatch.station.cameras.opening import make_camera
from leafwatch.station.cameras.settings import CameraSettings
from leafwatch.station.triggers.scenes import Scenes
from leafwatch.station.triggers.settings import TriggerSettings

HOUR, DAY = 3600, 86_400
LEAF = draw_leaf(1, "rust").bgr


class Scripted(Camera):
    def __init__(self, view, preview):
        self.capture, self.preview = lambda: Frame(view()), lambda: Frame(preview())

    open = adjust = close = preview = capture = lambda self: None


@pytest.fixture
def clock():
    return SimulatedClock(datetime(2026, 3, 21, 9, tzinfo=UTC))


@pytest.fixture
def make_feed(clock, tmp_path):
    def make(view=None, camera=None, preview=None, **triggers):
        settings = CameraSettings(source="simulated", **camera or {})
        source = Scripted(view, preview or view) if view else make_camera(settings, clock)
        return LiveFeed(source, settings, TriggerSettings(**triggers), clock, tmp_path)

    return make


def watch(feed, clock, seconds, step=0.5):
    found, end = [], clock.uptime() + seconds
    while clock.uptime() < end:
        found += [(clock.uptime(), capture) for capture in [feed.poll()] if capture]
        clock.advance(step)
    return found


def test_each_leaf_that_is_laid_down_gets_one_photo_once_it_lies_still(make_feed, clock):
    found = watch(make_feed(camera={"simulation": {"seconds_per_leaf": 10}}, every_minutes=0), clock, 80)
    assert [int(when // 10) for when, _ in found] == list(range(8))
    assert all(2 <= when % 10 <= 4 and capture.trigger == "change" for when, capture in found)
    assert len({capture.scene for _, capture in found}) == 8


def test_wind_and_clouds_do_not_count(make_feed, clock):
    season = {"seed": 1, "seconds_per_leaf": DAY, "seconds_per_day": DAY, "conditions": ["rust"]}
    assert len(watch(make_feed(camera={"simulation": season}, every_minutes=0), clock, 240)) == 1


def test_an_empty_card_and_the_same_leaf_again_take_no_photo(make_feed, clock):
    feed = make_feed(lambda: draw_card() if 10 < clock.uptime() < 20 else LEAF, every_minutes=0)
    assert len(watch(feed, clock, 30)) == 1


def test_a_season_has_one_scene_a_leaf_no_photo_at_night_and_fog_recorded_as_such(make_feed, clock):
    season = {
        "seconds_per_leaf": 3 * DAY,
        "seconds_per_day": DAY,
        "conditions": ["rust", "blight"],
        "growth_per_day": 2,
    }
    feed = make_feed(camera={"simulation": season}, on_change=False, every_minutes=170, burst=1, retries=0)
    found = watch(feed, clock, 6 * DAY, step=1200)
    usable = [(when, capture) for when, capture in found if not capture.unusable]
    assert len(usable) > 20
    assert (
        len({(when // (3 * DAY), capture.scene) for when, capture in usable})
        == len({one.scene for _, one in usable})
        == 2
    )
    assert all(6 <= (9 + when / HOUR) % 24 <= 18 for when, _ in found)
    assert {capture.unusable[:11] for _, capture in found if capture.unusable} == {"no contrast"}


@pytest.mark.parametrize(
    ("options", "trusted", "hours"),
    [
        ({"latitude": 0, "longitude": 90}, True, [9, 10, 11, *range(9)]),
        ({"hours": "22:00-02:00"}, True, [22, 23, 0, 1]),
        ({"hours": "22:00-02:00"}, False, [9, 10, 11]),  # judged from the frames instead
    ],
)
def test_hours_of_the_interval(make_feed, clock, monkeypatch, options, trusted, hours):
    import time

    monkeypatch.setenv("TZ", "UTC")
    time.tzset()
    clock.jump(0, trusted=trusted)
    feed = make_feed(
        lambda: LEAF if trusted or clock.uptime() < 3 * HOUR else LEAF // 40, on_change=False, burst=1, **options
    )
    found = watch(feed, clock, (24 if trusted else 20) * HOUR - 1, step=1800)
    assert [int(9 + when // HOUR) % 24 for when, _ in found] == hours


def test_a_covered_lens_is_recorded_at_last(make_feed, clock):
    ((when, capture),) = watch(make_feed(lambda: LEAF * 0, retries=0), clock, DAY, step=1800)
    assert (round(when / HOUR), capture.unusable) == (20, "too dark")


def test_a_burst_keeps_the_sharpest_and_a_bad_frame_is_retried(make_feed, clock):
    soft, lost = (cv2.GaussianBlur(LEAF, (0, 0), blur) for blur in (3, 20))
    frames = iter([lost] * 3 + [soft, LEAF, soft] + [lost] * 9)
    feed = make_feed(lambda: next(frames), preview=lambda: LEAF, on_change=False, every_minutes=0)
    results = []
    for _ in range(2):
        feed.request()
        results += watch(feed, clock, 20)
    (when, good), (_, bad) = results
    assert (when, good.unusable, bad.unusable) == (5, None, "out of focus")
    assert np.abs(good.bgr.astype(int) - LEAF).mean() < np.abs(good.bgr.astype(int) - soft).mean()


def test_the_button_takes_a_photo_under_the_lamp(make_feed, clock, monkeypatch):
    pins = MockFactory()
    monkeypatch.setattr(gpiozero.Device, "pin_factory", pins)
    options = {"camera": {"lamp_pin": 17}, "button_pin": 27, "on_change": False, "every_minutes": 0}
    with closing(make_feed(lambda: LEAF * pins.pin(17).state, **options)) as feed:
        assert not watch(feed, clock, 5)
        pins.pin(27).drive_low()
        ((_, capture),) = watch(feed, clock, 5)
        assert (capture.trigger, capture.unusable, pins.pin(17).state) == ("button", None, False)


def test_a_failing_camera_is_tried_less_and_less_often(make_feed, clock):
    tries = []

    def fail():
        tries.append(clock.uptime())
        raise CameraError("unplugged")

    feed = make_feed(fail)
    watch(feed, clock, 1500)
    assert [later - earlier for earlier, later in pairwise(tries)] == [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300, 300]
    assert (feed.health().state, feed.health().detail) == ("fault", "unplugged")


@pytest.mark.parametrize("crop", ["coffee", "tea", "bean"])
def test_real_leaves_keep_their_scene_through_sway_light_and_a_restart(real_photos, tmp_path, crop):
    scenes = []
    for path in sorted((real_photos / crop / "train").rglob("*.jpg"))[::130]:
        bgr = cv2.imread(str(path))
        height, width = bgr.shape[:2]
        swayed = cv2.warpAffine(
            bgr,
            cv2.getRotationMatrix2D((width / 3, height / 2), 5, 1.02),
            (width, height),
            borderMode=cv2.BORDER_REFLECT,
        )
        scenes.append(Scenes(tmp_path).identify(bgr))
        assert Scenes(tmp_path).identify((swayed * np.array([0.6, 0.7, 0.75])).astype(np.uint8)) == scenes[-1]
    assert len(set(scenes)) == len(scenes)
