"""What `Transport.poll` reports."""

from collections.abc import Callable
from dataclasses import dataclass, field

Ticket = tuple[int, int]  # connection and packet number


@dataclass(frozen=True)
class Connected:
    """The subscriptions are in place, but for those `refused`."""

    refused: tuple[str, ...] = ()


@dataclass(frozen=True)
class Disconnected:
    """A connection ended, or an attempt failed. What was published and not yet answered is forgotten."""

    reason: str


@dataclass(frozen=True)
class Published:
    """The broker's answer to a publish."""

    ticket: Ticket
    refusal: str | None
    too_large: bool = False  # whether that was why


@dataclass(frozen=True)
class Received:
    topic: str
    payload: bytes
    retained: bool  # replayed from the broker's store, rather than sent just now
    acknowledge: Callable[[], object] = field(default=lambda: None, repr=False, compare=False)


Event = Connected | Disconnected | Published | Received
