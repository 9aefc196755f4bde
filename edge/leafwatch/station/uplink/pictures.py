"""Thumbnails and full photos, one at a time and small enough for the broker."""

from collections import deque
from typing import Literal

from leafwatch.core.errors import PhotoError
from leafwatch.imaging.photos import decode_photo, encode_jpeg
from leafwatch.protocol.message import MAX_PAYLOAD_BYTES
from leafwatch.protocol.observation import Pictures
from leafwatch.protocol.topics import topic
from leafwatch.protocol.transport import Published, Ticket, Transport
from leafwatch.station.evidence import Evidence, StreamPosition

Size = Literal["thumbnail", "photo"]

THUMBNAIL_SIDE = 400

_LONGEST_SIDE = 4096
_SMALLEST_SIDE = 64
_SMALLEST_BUDGET = 8000
_NEW_KEPT = 20  # of a backlog, only the newest go unasked
_REQUESTS_KEPT = 100


def shrink(jpeg: bytes | None, side: int, quality: int = 70) -> bytes | None:
    try:
        return encode_jpeg(decode_photo(jpeg, side), quality) if jpeg else None
    except PhotoError:
        return None


class PictureSender:
    def __init__(self, station: str, evidence: Evidence, transport: Transport) -> None:
        self._station = station
        self._evidence = evidence
        self._transport = transport
        self._new: deque[tuple[StreamPosition, Size]] = deque(maxlen=_NEW_KEPT)
        self._asked: deque[tuple[StreamPosition, Size]] = deque(maxlen=_REQUESTS_KEPT)
        self._flying: tuple[Ticket, int, StreamPosition, Size] | None = None
        self._budget = MAX_PAYLOAD_BYTES

    def offer(self, key: StreamPosition) -> None:
        """Safe from any thread."""
        self._new.append((key, "thumbnail"))

    def request(self, key: StreamPosition, size: Size) -> None:
        if (key, size) not in self._asked:
            self._asked.append((key, size))

    def send(self) -> None:
        if self._flying or not (queue := self._asked or self._new):
            return
        key, size = queue.popleft()
        name = topic(self._station, size)
        payload = self._fit(key, size, min(self._budget, self._transport.room(name)))
        if ticket := self._transport.publish(name, payload):
            self._flying = ticket, len(payload), key, size

    def hear(self, answer: Published) -> None:
        if self._flying and answer.ticket == self._flying[0]:
            if answer.too_large:
                self.try_smaller()
            elif not answer.refusal and self._budget < MAX_PAYLOAD_BYTES:
                self._budget += self._budget // 50  # the cause may have been the link, and not a limit
            self._flying = None

    def try_smaller(self) -> None:
        """Under MQTT 3.1.1, a broker shows its packet limit only by hanging up."""
        if self._flying:
            _, length, key, size = self._flying
            self._flying = None
            if length > _SMALLEST_BUDGET:
                self._budget = length // 2
                self._asked.appendleft((key, size))

    def _fit(self, key: StreamPosition, size: Size, budget: int) -> bytes:
        originals = self._evidence.read(key)
        side = THUMBNAIL_SIDE if size == "thumbnail" else _LONGEST_SIDE
        while True:
            photo, overlay = (
                jpeg if side == _LONGEST_SIDE else shrink(jpeg, side, 70 if size == "thumbnail" else 85)
                for jpeg in originals
            )
            keyed = Pictures(station=self._station, stream=key[0], seq=key[1], size=size, photo=photo, overlay=overlay)
            if len(payload := keyed.encode()) <= budget or side < _SMALLEST_SIDE:
                return payload
            side = side * 2 // 3
