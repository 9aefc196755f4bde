"""Set reconciliation between a journal and a hub: ranges say which numbers are held, and a checksum whose they are.

Numbers alone do not do, since a card that is restored from an older copy gives old numbers to new observations.
"""

import hashlib
import struct
from collections.abc import Iterable, Sequence
from typing import Annotated, NamedTuple

from pydantic import Field, field_validator

from leafwatch.protocol.message import MessagePart, Seq, StreamId

MAX_SPANS = 200

Span = tuple[Seq, Seq]  # first and last
Checksum = Annotated[int, Field(ge=0, lt=2**48)]


def digest(seq: int, boot: str, uptime: float) -> int:
    """48 bits that tell an observation from another with its number. A checksum is the XOR of these."""
    return int.from_bytes(hashlib.sha256(f"{seq}:{boot}:".encode() + struct.pack(">d", uptime)).digest()[:6])


def merged(spans: Iterable[Sequence[int]]) -> tuple[Span, ...]:
    """The union, as sorted ranges that do not touch."""
    union: list[Span] = []
    for first, last in sorted((first, last) for first, last in spans):
        if union and first <= union[-1][1] + 1:
            union[-1] = union[-1][0], max(last, union[-1][1])
        else:
            union.append((first, last))
    return tuple(union)


def without(spans: Sequence[Span], others: Sequence[Span]) -> tuple[Span, ...]:
    """The difference of two sorted lists of ranges.

    >>> without([(1, 10), (21, 30)], [(4, 5), (9, 25)])
    ((1, 3), (6, 8), (26, 30))
    """
    left, place = [], 0
    for first, last in spans:
        while place < len(others) and others[place][0] <= last:
            start, end = others[place]
            if start > first:
                left.append((first, start - 1))
            first = max(first, end + 1)
            if end > last:
                break
            place += 1
        if first <= last:
            left.append((first, last))
    return tuple(left)


def up_to(last: int) -> tuple[Span, ...]:
    return ((1, last),) if last > 0 else ()


def size(spans: Iterable[Span]) -> int:
    return sum(last - first + 1 for first, last in spans)


def first_of(spans: Iterable[Span], count: int) -> tuple[Span, ...]:
    """The ranges, cut off after `count` numbers."""
    kept = []
    for first, last in spans:
        if count <= 0:
            break
        kept.append((first, min(last, first + count - 1)))
        count -= last - first + 1
    return tuple(kept)


class Holding(NamedTuple):
    """What a journal or a hub has of one stream."""

    spans: tuple[Span, ...] = ()
    checksum: int = 0

    @property
    def last(self) -> int:
        return self.spans[-1][1] if self.spans else 0

    def adding(self, digests: dict[int, int]) -> "Holding":
        """With these observations too, given by `seq`. A number that is held already changes nothing."""
        new, checksum = without(merged((seq, seq) for seq in digests), self.spans), self.checksum
        for first, last in new:
            for seq in range(first, last + 1):
                checksum ^= digests[seq]
        return Holding(merged([*self.spans, *new]), checksum)


class EarlierStream(MessagePart):
    """A stream of the journal that has ended, and all of which the broker has taken."""

    stream: StreamId
    held: tuple[Span, ...] = Field(
        min_length=1, max_length=MAX_SPANS, description="First and last `seq` of each range that the journal has"
    )
    checksum: Checksum | None = Field(description="Of those observations; null if `held` had too many gaps to show")
    renamed: bool = Field(default=False, description="Whether it was recorded under another station id")
    confirmed: bool = Field(default=False, description="Whether a hub has said that it has all of it")

    @field_validator("held")
    @classmethod
    def _check(cls, held: tuple[Span, ...]) -> tuple[Span, ...]:
        if any(first > last for first, last in held):
            raise ValueError("a range ends before it begins")
        return merged(held)
