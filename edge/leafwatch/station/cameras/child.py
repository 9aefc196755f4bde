"""The process that owns the camera. It loads neither Numba nor a model, so that it fits beside the station."""

import os
import pickle
import signal
import socket
import sys
import threading

from leafwatch.station.cameras.base import Camera, CameraError
from leafwatch.station.cameras.framing import FramedCamera
from leafwatch.station.cameras.picamera import PiCamera
from leafwatch.station.cameras.usb import UsbCamera

_BACK_ENDS = {"picamera2": PiCamera, "usb": UsbCamera}


def serve(link: socket.socket) -> None:
    """Read the settings, and then answer each method's name with its result or a `CameraError`."""
    stream = link.makefile("rwb")
    settings = pickle.load(stream)
    camera: Camera = FramedCamera(_BACK_ENDS[settings.source](settings), settings)
    while True:
        method = pickle.load(stream)
        try:
            result = getattr(camera, method)()
        except Exception as error:
            result = error if isinstance(error, CameraError) else CameraError(f"{type(error).__name__}: {error}")
        pickle.dump(result, stream, pickle.HIGHEST_PROTOCOL)
        stream.flush()


def _end_with_the_station() -> None:
    """Even while the camera hangs. Left alive, this process would keep the next station from opening it."""
    sys.stdin.buffer.read()
    os._exit(0)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_the_station, daemon=True).start()
    try:
        serve(socket.socket(fileno=int(sys.argv[1])))
    except (EOFError, ConnectionError):
        os._exit(0)  # picamera2's exit handler can hang
