"""Sending the journal in order, and sending again what a hub asks for."""

from collections import deque

from leafwatch.core.clock import Clock
from leafwatch.protocol.events import Published, Ticket
from leafwatch.protocol.requests import Receipt, first_of
from leafwatch.protocol.transport import Transport
from leafwatch.station.journal import Entry, Journal

_WINDOW = 20  # what Mosquitto lets a client have in flight
_RETRY_SECONDS = 5
_SAVE_SECONDS = 0.5


class Outbox:
    def __init__(self, journal: Journal, transport: Transport, clock: Clock, topic: str) -> None:
        self._clock = clock
        self._journal = journal
        self._transport = transport
        self._topic = topic
        self._stream: str | None = None
        self._taken = self._handed = 0  # places in the journal: answered by the broker, and given to it
        self._flying: dict[Ticket, tuple[Entry, bool]] = {}  # in order, each with whether it was answered
        self._again: deque[Entry] = deque()
        self._flying_again: set[Ticket] = set()
        self._paused_until = self._saved = self._answered = 0.0
        self.refusal: str | None = None
        self.committed: int | None = None  # the `seq` up to which a hub has confirmed

    @property
    def backlog(self) -> int:
        return max(0, self._journal.last_place - self._taken)

    @property
    def sent_seq(self) -> int:
        return max(0, self._journal.last_seq - self.backlog) if self._stream == self._journal.stream else 0

    @property
    def waiting_seconds(self) -> float:
        """Since the broker last answered, if it owes an answer."""
        return self._clock.uptime() - self._answered if self._flying or self._flying_again else 0.0

    def catch_up(self) -> None:
        """Take over the journal's mark, when it is first opened or has been replaced."""
        if self._stream != self._journal.stream:
            self._stream, self._taken, self.committed = self._journal.stream, self._journal.sent, None
            self.forget_flights()

    def send(self) -> None:
        if self._clock.uptime() < self._paused_until:
            return
        if not self.waiting_seconds:
            self._answered = self._clock.uptime()
        if self._handed < self._journal.last_place and len(self._flying) <= _WINDOW // 2:
            entries = self._journal.after(self._handed, _WINDOW - len(self._flying))
            for entry in entries:
                if ticket := self._publish(entry):
                    self._flying[ticket], self._handed = (entry, False), entry.place
                else:
                    return
        while self._again and len(self._flying) + len(self._flying_again) < _WINDOW:
            if ticket := self._publish(self._again.popleft()):
                self._flying_again.add(ticket)

    def hear(self, answer: Published) -> None:
        if answer.ticket not in self._flying and answer.ticket not in self._flying_again:
            return
        self._answered = self._clock.uptime()
        if answer.refusal:
            self._pause(answer.refusal)
            return
        self.refusal = None
        self._flying_again.discard(answer.ticket)
        if answer.ticket in self._flying:
            self._flying[answer.ticket] = self._flying[answer.ticket][0], True
        for ticket, (entry, answered) in list(self._flying.items()):
            if not answered:
                break
            self._taken = entry.place
            del self._flying[ticket]

    def take_receipt(self, receipt: Receipt) -> None:
        """A receipt replaces the one before, so requests never pile up."""
        if receipt.stream == self._stream:
            self.committed = min(receipt.committed, self._journal.last_seq)
        wanted = (self._journal.between(receipt.stream, *span) for span in first_of(receipt.missing))
        self._again = deque(entry for entries in wanted for entry in entries if entry.place <= self._taken)

    def forget_flights(self) -> None:
        self._flying.clear()
        self._flying_again.clear()
        self._again.clear()
        self._handed = self._taken

    def save(self) -> None:
        due = not self._flying or self._clock.uptime() > self._saved + _SAVE_SECONDS
        if due and self._stream == self._journal.stream and self._taken > self._journal.sent:
            self._saved = self._clock.uptime()
            self._journal.mark_sent(self._taken)

    def _publish(self, entry: Entry) -> Ticket | None:
        if len(entry.payload) > self._transport.room(self._topic):
            self._pause(f"its packet limit is too low for {len(entry.payload)} bytes")
            return None
        return self._transport.publish(self._topic, entry.payload)

    def _pause(self, refusal: str) -> None:
        self.refusal = f"the broker refuses observations: {refusal}"
        self._paused_until = self._clock.uptime() + _RETRY_SECONDS
        self.forget_flights()
