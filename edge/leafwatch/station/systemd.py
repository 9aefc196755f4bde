"""Telling systemd that the station is up, and that it still makes progress."""

import os
import socket
from contextlib import suppress


def notify(message: str) -> None:
    """Does nothing outside a `Type=notify` unit."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
            link.setblocking(False)
            link.sendto(message.encode(), "\0" + address[1:] if address.startswith("@") else address)


def watchdog_seconds() -> float:
    """How often to feed it."""
    return min(10.0, int(os.environ.get("WATCHDOG_USEC", 10**9)) / 4e6)
