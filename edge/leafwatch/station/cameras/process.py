"""A real camera, kept in a child process, since a driver can hang or crash beyond any exception's reach.

The child runs this module. To fit beside the station, it loads no kernel and no model, and gets its settings as plain
values, without pydantic.
"""

import io
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from leafwatch.station.cameras.base import Camera, CameraError, Frame, FramedCamera
from leafwatch.station.cameras.picamera import PiCamera
from leafwatch.station.cameras.usb import UsbCamera

if TYPE_CHECKING:
    from leafwatch.station.cameras.settings import CameraSettings

_START_SECONDS = 45  # imports from a cold card are slow
_CLOSE_SECONDS = 1
_HEARTBEAT = b"working"  # from the child, for each frame of a long call; it renews the time-out


class CameraProcess(Camera):
    def __init__(self, settings: "CameraSettings") -> None:
        self._settings = settings
        self._child: tuple[subprocess.Popen[bytes], socket.socket, io.BufferedReader] | None = None

    def open(self) -> None:
        ours, theirs = socket.socketpair()
        command = [sys.executable, "-P", "-m", __name__, str(theirs.fileno())]
        with theirs:
            try:
                child = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[theirs.fileno()])
            except OSError as error:
                ours.close()
                raise CameraError(f"cannot start the camera's process: {error.strerror}") from error
        self._child = child, ours, ours.makefile("rb")
        self._ask(SimpleNamespace(**self._settings.model_dump()), "open", seconds=_START_SECONDS)

    def preview(self) -> Frame:
        return self._ask("preview", seconds=self._settings.timeout_seconds)

    def adjust(self) -> None:
        self._ask("adjust", seconds=self._settings.timeout_seconds)

    def capture(self) -> Frame:
        return self._ask("capture", seconds=self._settings.timeout_seconds)

    def overview(self) -> Frame:
        return self._ask("overview", seconds=self._settings.timeout_seconds)

    def describe(self) -> dict[str, str]:
        return self._ask("describe", seconds=_START_SECONDS)

    def close(self) -> None:
        if not self._child:
            return
        with suppress(CameraError):
            self._ask("close", seconds=_CLOSE_SECONDS)
        (child, link, answers), self._child = self._child, None
        child.kill()
        answers.close()
        link.close()
        if child.stdin:
            child.stdin.close()
        with suppress(subprocess.TimeoutExpired):  # it may be stuck in the kernel, where nothing can end it
            child.wait(5)

    def _ask(self, *messages: object, seconds: float) -> Any:
        if not self._child:
            raise CameraError("the camera is not open")
        _, link, answers = self._child
        try:
            link.settimeout(seconds)
            link.sendall(b"".join(map(pickle.dumps, messages)))
            while (answer := pickle.load(answers)) == _HEARTBEAT:
                pass
        except TimeoutError as error:
            raise CameraError(f"the camera hangs: no answer in {seconds:g} seconds") from error
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise CameraError("the camera's process crashed") from error
        if isinstance(answer, CameraError):
            raise answer
        return answer


def _serve(link: socket.socket) -> None:
    """Read the settings, and then answer each method's name with its result or a `CameraError`."""
    stream = link.makefile("rwb")

    def send(answer: object) -> None:
        pickle.dump(answer, stream, pickle.HIGHEST_PROTOCOL)
        stream.flush()

    settings = pickle.load(stream)
    back_end = PiCamera if settings.source == "picamera2" else UsbCamera
    camera = FramedCamera(back_end(settings, lambda: send(_HEARTBEAT)), settings)
    while True:
        send(_answer(camera, pickle.load(stream)))  # in no variable, which would hold this frame beside the next


def _answer(camera: Camera, method: str) -> object:
    try:
        return getattr(camera, method)()
    except Exception as error:
        return error if isinstance(error, CameraError) else CameraError(f"{type(error).__name__}: {error}")


def _end_with_the_station() -> None:
    """Even while the camera hangs. Left alive, the child would keep the next station from opening it."""
    sys.stdin.buffer.read()
    os._exit(0)


if __name__ == "__main__":
    for stop in (signal.SIGINT, signal.SIGTERM):  # sent to the whole group; the station finishes its photo first
        signal.signal(stop, signal.SIG_IGN)
    threading.Thread(target=_end_with_the_station, daemon=True).start()
    try:
        _serve(socket.socket(fileno=int(sys.argv[1])))
    except (EOFError, ConnectionError):
        os._exit(0)  # picamera2's exit handler can hang
