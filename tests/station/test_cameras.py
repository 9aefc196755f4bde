"""One contract for every live camera, and what is particular to each."""

import os
from contextlib import closing
from datetime import UTC, datetime
from functools import cache

import cv2
import numpy as np
import psutil
import pytest

from leafwatch.simulation.clock import SimulatedClock
from leafwatch.simulation.leaves import draw_leaf
from leafwatch.station.cameras.base import PREVIEW_SIDE, CameraError, FramedCamera
from leafwatch.station.cameras.opening import make_camera
from leafwatch.station.cameras.picamera import PiCamera
from leafwatch.station.cameras.settings import CameraSettings
from leafwatch.station.cameras.usb import UsbCamera
from tests.support.needs import ROOT


@cache
def webcam_view(seed):
    return draw_leaf(seed, "rust").bgr


class Webcam:
    """Stands in for `cv2.VideoCapture`. As with a real one, the first frame after a pause is an old one."""

    excess = 0.0  # of exposure; 15% of it goes in each frame

    def __init__(self, device, _back_end):
        self.present, self.controls, self.stale = device == 0, {}, True

    def isOpened(self):
        return self.present

    def set(self, control, value):
        self.controls[control] = value
        return control != cv2.CAP_PROP_FOCUS

    def get(self, control):
        return self.controls.get(control, -1)

    def grab(self):
        self.stale, self.excess = False, 0.85 * self.excess
        return self.present

    def read(self):
        bgr, self.stale, self.excess = webcam_view(1 if self.stale else 2), True, 0.85 * self.excess
        return self.present, cv2.convertScaleAbs(bgr, alpha=1 + self.excess)

    def release(self):
        self.present = False


@pytest.fixture(autouse=True)
def stand_ins(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(ROOT / "tests" / "stand_ins")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests" / "stand_ins"), prepend=os.pathsep)
    monkeypatch.setenv("CAMERA_FAULT_FILE", str(tmp_path / "fault"))
    monkeypatch.setattr(cv2, "VideoCapture", Webcam)


def camera_of(kind, **options):
    settings = CameraSettings(source=kind.removesuffix(" in a child"), **options)
    if kind in ("picamera2", "usb"):
        return closing(FramedCamera({"picamera2": PiCamera, "usb": UsbCamera}[kind](settings), settings))
    clock = SimulatedClock(datetime.now(UTC))
    camera = make_camera(settings, clock)
    clock.advance(9)  # to a leaf with rust, at rest
    return closing(camera)


@pytest.mark.parametrize("kind", ["simulated", "picamera2", "picamera2 in a child", "usb"])
def test_the_contract(kind):
    with camera_of(kind, rotation=90, region=(0, 10, 100, 90)) as camera:
        for _ in range(2):
            with pytest.raises(CameraError, match="not open"):
                camera.capture()
            camera.open()
            camera.adjust()
            preview, photo = camera.preview().bgr, camera.capture().bgr
            assert (photo.dtype, photo.shape[2], photo.flags.c_contiguous) == (np.uint8, 3, True)
            assert photo.shape[0] > photo.shape[1]
            assert max(preview.shape) == PREVIEW_SIDE
            assert preview.shape[0] / preview.shape[1] == pytest.approx(photo.shape[0] / photo.shape[1], rel=0.03)
            for bgr in (preview, photo):
                blue, _, red = cv2.split(bgr.astype(int))
                assert (red - blue > 120).mean() > 0.005  # rust is orange, not blue
                assert abs(int(np.median(bgr[:5])) - 231) < 6
            camera.close()
            camera.close()


def test_a_pi_camera_s_small_photo_and_its_preview_show_the_whole_view():
    with camera_of("picamera2", size=(1280, 720)) as camera:
        camera.open()
        camera.adjust()
        whole = draw_leaf(77, "rust", 14, (960, 540)).bgr
        for frame in (camera.capture(), camera.preview()):
            assert (
                np.abs(
                    cv2.resize(whole, frame.bgr.shape[1::-1], interpolation=cv2.INTER_AREA) - frame.bgr.astype(int)
                ).mean()
                < 3
            )


def test_a_pi_camera_s_locks_are_in_force_for_the_first_photo():
    with camera_of("picamera2", exposure_ms=20, gain=2, colour_gains=(1.5, 2.5), focus_cm=20) as camera:
        camera.open()
        camera.adjust()
        found = camera.capture().metadata
    assert found == {
        "exposure_us": 20_000,
        "gain": 2,
        "red_gain": 1.5,
        "blue_gain": 2.5,
        "lens_dioptres": 5,
        "lux": 9000,
    }


@pytest.mark.parametrize("scene", ["", "flat"])
def test_a_pi_camera_waits_for_a_focus_of_over_100_frames_each_time(tmp_path, scene):
    (tmp_path / "fault").write_text(scene)
    with camera_of("picamera2", size=(640, 360)) as camera:
        camera.open()
        for _ in range(2):
            camera.adjust()
            assert [camera.capture().metadata["lens_dioptres"] for _ in range(8)] == [4] * 8


@pytest.mark.parametrize("scene", ["hunting", "flickering"])
def test_a_focus_or_a_light_that_never_settles_does_not_cost_the_photo(tmp_path, scene):
    (tmp_path / "fault").write_text(scene)
    with camera_of("picamera2", size=(640, 360)) as camera:
        camera.open()
        camera.adjust()
        assert len({camera.capture().metadata["lens_dioptres"] for _ in range(3)}) == 1  # the lens is at rest


def test_a_pi_camera_s_photo_has_the_right_exposure_and_colour_after_a_lamp_lights_a_dark_box(tmp_path):
    (tmp_path / "fault").write_text("dark")
    with camera_of("picamera2", size=(640, 360), focus_cm=25) as camera:
        camera.open()
        for _ in range(20):
            camera.preview()
        (tmp_path / "fault").unlink()
        camera.adjust()
        found = camera.capture().metadata
    assert [found[name] for name in ("exposure_us", "red_gain", "blue_gain")] == pytest.approx([8000, 2.1, 1.7], 0.02)


def test_a_usb_camera_s_photo_has_the_right_exposure_after_a_lamp_lights_a_dark_box(monkeypatch):
    monkeypatch.setattr(Webcam, "excess", 40.0)
    with camera_of("usb") as camera:
        camera.open()
        camera.adjust()
        assert np.abs(camera.capture().bgr.astype(int) - webcam_view(2)).max() <= 3


@pytest.mark.parametrize(
    ("kind", "fault", "options", "words"),
    [
        ("picamera2", "absent", {}, "ribbon cable"),
        ("picamera2", "unplugged", {"timeout_seconds": 0.1}, "sends no frames"),
        ("picamera2", "fixed-focus", {"focus_cm": 20}, "cannot set focus_cm"),
        ("usb", "", {"focus_step": 3}, "cannot set focus_step"),
        ("usb in a child", "", {"device": "no-such-camera"}, "check its plug"),
    ],
)
def test_a_failure_names_its_cause(tmp_path, kind, fault, options, words):
    (tmp_path / "fault").write_text(fault)
    with camera_of(kind, **options) as camera, pytest.raises(CameraError, match=words):
        camera.open()


def test_a_usb_photo_is_not_an_old_frame():
    with camera_of("usb", exposure_ms=12) as camera:
        camera.open()
        frame = camera.capture()
    assert (frame.bgr == draw_leaf(2, "rust").bgr).all()
    assert frame.metadata == {"exposure_us": 12_000}


def test_a_focus_may_outlast_the_time_out_and_a_stop_signal_to_the_whole_group_is_no_crash(monkeypatch):
    monkeypatch.setenv("CAMERA_FRAME_SECONDS", "0.035")
    others = set(psutil.Process().children())
    with camera_of("picamera2 in a child", size=(640, 360), timeout_seconds=3) as camera:
        camera.open()
        (child,) = set(psutil.Process().children()) - others
        child.terminate()
        camera.adjust()
        assert camera.capture().metadata["lens_dioptres"] == 4
