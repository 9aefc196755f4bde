"""When to confirm, and when to ask for observations again. No I/O.

A broker drops what overflows its queue and says nothing, so the hub asks for little at a time.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from leafwatch.protocol.requests import MAX_RESENDS, Receipt, Span, first_of

_CONFIRM_SECONDS = 1
_PATIENCE_SECONDS = 5  # with no progress; then others may ask
_LONGEST_WAIT_SECONDS = 300
_MOST_AWAITED = 2 * MAX_RESENDS


def with_numbers(spans: Iterable[Sequence[int]], numbers: Iterable[int]) -> list[Span]:
    """The union of the spans and the numbers, as sorted ranges that do not touch."""
    merged: list[Span] = []
    for first, last in sorted([*((first, last) for first, last in spans), *((one, one) for one in numbers)]):
        if merged and first <= merged[-1][1] + 1:
            merged[-1] = merged[-1][0], max(last, merged[-1][1])
        else:
            merged.append((first, last))
    return merged


def gaps(spans: Sequence[Span], last: int) -> list[Span]:
    """What is missing from 1 up to `last`, or up to the end of the spans."""
    ends, starts = [0, *(span[1] for span in spans)], [*(span[0] for span in spans), last + 1]
    return [(end + 1, start - 1) for end, start in zip(ends, starts, strict=True) if end + 1 < start]


def size(spans: Iterable[Span]) -> int:
    return sum(last - first + 1 for first, last in spans)


@dataclass
class _Account:
    stream: str
    held: Sequence[Span] = ()
    sent: int = 0
    online: bool = True
    told: int | None = None
    told_at: float = float("-inf")
    asked: tuple[Span, ...] = field(default=())
    progress_at: float = float("-inf")
    wait: float = _PATIENCE_SECONDS

    @property
    def committed(self) -> int:
        return self.held[0][1] if self.held and self.held[0][0] == 1 else 0


class Receipts:
    def __init__(self) -> None:
        self._accounts: dict[str, _Account] = {}
        self._open: dict[str, None] = {}  # the stations that may be owed a receipt, in turn

    def note_held(self, station: str, stream: str, held: Sequence[Span], now: float) -> None:
        account = self._accounts.setdefault(station, _Account(stream))
        if account.stream == stream:
            before, account.held, account.online = _awaited(account), held, True
            if _awaited(account) < before:
                account.progress_at, account.wait = now, _PATIENCE_SECONDS
            self._open[station] = None

    def note_status(
        self, station: str, stream: str, held: Sequence[Span], sent: int, *, online: bool, confirmed: bool
    ) -> None:
        account = self._accounts.get(station)
        if account is None or account.stream != stream or (online and not account.online):
            account = self._accounts[station] = _Account(stream)
        account.held, account.sent, account.online = held, max(sent, account.sent), online
        if not confirmed:
            account.told = None
        self._open[station] = None

    def reconnected(self) -> None:
        for account in self._accounts.values():
            account.asked, account.wait = (), _PATIENCE_SECONDS

    def due(self, now: float) -> Iterator[tuple[str, Receipt]]:
        accounts = [(station, self._accounts[station]) for station in self._open]
        room = _MOST_AWAITED - sum(_awaited(one) for _, one in accounts if now < one.progress_at + _PATIENCE_SECONDS)
        for station, account in accounts:
            missing = first_of(gaps(account.held, account.sent))
            if not account.online or (not missing and account.told == account.committed):
                del self._open[station]
                continue
            if awaited := _awaited(account):
                if now < account.progress_at + account.wait:
                    continue
            elif not missing and now < account.told_at + _CONFIRM_SECONDS:
                continue
            if size(missing) > room:
                continue
            room -= size(missing)
            account.wait = min(2 * account.wait, _LONGEST_WAIT_SECONDS) if awaited else _PATIENCE_SECONDS
            account.asked, account.told, account.told_at, account.progress_at = missing, account.committed, now, now
            self._open[station] = self._open.pop(station)  # to the back of the queue
            yield station, Receipt(stream=account.stream, committed=account.committed, missing=missing)


def _awaited(account: _Account) -> int:
    """How many of those last asked for have not come."""
    if not account.asked:
        return 0
    last = account.asked[-1][1]
    return size((first, min(end, last)) for first, end in gaps(account.held, last) if first <= last)
