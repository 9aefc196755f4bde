"""The `simulated` camera: drawn leaves, on whatever clock it is given."""

from leafwatch.core.clock import Clock
from leafwatch.simulation.leaves import SIZE
from leafwatch.simulation.season import Season
from leafwatch.station.cameras.base import Camera, CameraError, Frame


class SimulatedCamera(Camera):
    def __init__(self, season: Season, clock: Clock) -> None:
        self._season, self._clock = season, clock
        self._began = clock.uptime()
        self._is_open = False

    def open(self) -> None:
        self._is_open = True

    def preview(self) -> Frame:
        return self._frame(SIZE[0] // 2)

    def adjust(self) -> None:
        pass

    def capture(self) -> Frame:
        return self._frame(self._season.width)

    def close(self) -> None:
        self._is_open = False

    def _frame(self, width: int) -> Frame:
        if not self._is_open:
            raise CameraError("the camera is not open")
        seconds = self._clock.uptime() - self._began
        return Frame(self._season.view(seconds, width), {"lux": round(self._season.lux(seconds))})
