"""What commands that run until they are stopped share."""

import logging
import signal
from collections.abc import Callable


def log_progress() -> None:
    logging.getLogger("leafwatch").setLevel(logging.INFO)


def stop_on_signal(stop: Callable[[], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop())
