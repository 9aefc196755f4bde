"""From settings to a camera and its feed."""

from collections.abc import Callable

from leafwatch.core.clock import Clock
from leafwatch.station.cameras.base import Camera, FramedCamera
from leafwatch.station.cameras.feed import Feed
from leafwatch.station.cameras.folder import FolderFeed, RecordedFiles
from leafwatch.station.cameras.live import LiveFeed
from leafwatch.station.cameras.process import CameraProcess
from leafwatch.station.cameras.settings import CameraSettings
from leafwatch.station.cameras.simulated import SimulatedCamera
from leafwatch.station.faults import Faults
from leafwatch.station.settings import StationSettings


def make_camera(settings: CameraSettings, clock: Clock) -> Camera:
    if settings.source == "simulated":
        return FramedCamera(SimulatedCamera(settings.simulation, clock), settings)
    return CameraProcess(settings)


def open_feed(
    settings: StationSettings, clock: Clock, recorded: RecordedFiles, faults: Faults, wake: Callable[[], None]
) -> Feed:
    camera, state_dir = settings.camera, settings.station.state_dir
    if camera.source == "folder" and camera.path:
        return FolderFeed(camera.path, state_dir, clock, recorded, lambda detail: faults.note("photo", detail))
    return LiveFeed(make_camera(camera, clock), camera, settings.trigger, clock, state_dir, wake)
