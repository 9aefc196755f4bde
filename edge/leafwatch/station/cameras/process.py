"""A real camera, kept in a child process, since a driver can hang or crash beyond any exception's reach."""

import io
import pickle
import socket
import subprocess
import sys
from contextlib import suppress
from typing import Any

from leafwatch.station.cameras.base import Camera, CameraError, Frame
from leafwatch.station.cameras.settings import CameraSettings

_START_SECONDS = 45  # imports from a cold card are slow
_CLOSE_SECONDS = 1


class CameraProcess(Camera):
    def __init__(self, settings: CameraSettings) -> None:
        self._settings = settings
        self._child: tuple[subprocess.Popen[bytes], socket.socket, io.BufferedReader] | None = None

    def open(self) -> None:
        ours, theirs = socket.socketpair()
        command = [sys.executable, "-P", "-m", f"{__package__}.child", str(theirs.fileno())]
        with theirs:
            try:
                child = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[theirs.fileno()])
            except OSError as error:
                ours.close()
                raise CameraError(f"cannot start the camera's process: {error.strerror}") from error
        self._child = child, ours, ours.makefile("rb")
        self._ask(self._settings, "open", seconds=_START_SECONDS)

    def preview(self) -> Frame:
        return self._ask("preview", seconds=self._settings.timeout_seconds)

    def adjust(self) -> None:
        self._ask("adjust", seconds=3 * self._settings.timeout_seconds)

    def capture(self) -> Frame:
        return self._ask("capture", seconds=self._settings.timeout_seconds)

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
            answer = pickle.load(answers)
        except TimeoutError as error:
            raise CameraError(f"the camera hangs: no answer in {seconds:g} seconds") from error
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise CameraError("the camera's process crashed") from error
        if isinstance(answer, CameraError):
            raise answer
        return answer
