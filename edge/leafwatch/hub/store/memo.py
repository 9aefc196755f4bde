"""What is slow to work out for each block or station, remembered until its revision changes."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from threading import Lock
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection

from leafwatch.hub.condition import Outlook, outlook_of
from leafwatch.hub.store.blocks import Block
from leafwatch.hub.store.catalogue import Catalogue
from leafwatch.hub.store.sql import among, chunks
from leafwatch.hub.store.stations import STATE_FIELDS, StationRow, list_states, list_stations
from leafwatch.hub.store.summaries import LEAF, last_days_by_station
from leafwatch.hub.store.tables import stations
from leafwatch.hub.tally import Tally

Sum = TypeVar("Sum")
_Entry = tuple[object, Any]  # a version, and what holds for it

_STREAM = StationRow._fields.index("stream")
_FEW_BLOCKS = 30  # as many as a page of reviews can touch
_MANY = 500  # past this, summing all blocks is as quick


class Memo:
    """Safe from any thread and transaction: a revision is random, so one that was rolled back is never seen again."""

    def __init__(self) -> None:
        self._known: dict[object, dict[str, _Entry]] = defaultdict(dict)
        self._derived: dict[object, _Entry] = {}
        self._filling = Lock()

    def recall(self, key: object, version: object, derive: Callable[..., Sum], *arguments: object) -> Sum:
        """`derive(*arguments)`, unless it was last asked for with the same version."""
        if not (found := self._derived.get(key)) or found[0] != version:
            found = self._derived[key] = version, derive(*arguments)
        return found[1]

    def stations(
        self, connection: Connection, catalogue: Catalogue, *conditions: ColumnElement[bool]
    ) -> Iterator[tuple[StationRow, Outlook]]:
        """In the order of their ids."""

        def read(ids: Sequence[str]) -> dict[str, tuple[tuple[Any, ...], Outlook]]:
            found = {}
            for some in chunks(ids):
                rows = list_stations(connection, among(connection, stations.c.id, some))
                tallies = last_days_by_station(connection, {one.id: one.last_day for one in rows if one.last_day})
                for one in rows:
                    outlook = outlook_of(tallies.get(one.id) or Tally(), one.last_reason, catalogue.name)
                    found[one.id] = one[STATE_FIELDS:], outlook
            return found

        states, names = list_states(connection, *conditions), catalogue.version
        known = self._up_to_date(StationRow, {row[0]: (row[_STREAM], row[-1], names) for row in states}, read)
        for row in states:
            last, outlook = known[row[0]][1]
            yield StationRow._make(row[:-1] + last), outlook

    def sums(
        self,
        connection: Connection,
        blocks: Mapping[str, Block],
        by_block: Callable[..., Mapping[str, Sum]],
        today: int,
        days_back: int,
    ) -> dict[str, Sum]:
        """What `by_block(connection, today - days_back)` gives for these blocks. Do not change it."""

        def read(ids: Sequence[str]) -> Mapping[str, Sum]:
            is_few = len(ids) <= _FEW_BLOCKS or len(ids) <= min(_MANY, len(blocks) // 2)
            return by_block(connection, today - days_back, *[LEAF.block.in_(ids)] * is_few)

        known = self._up_to_date(
            (by_block, days_back), {one.id: (one.revision, today) for one in blocks.values()}, read
        )
        return {block: found for block in blocks if (found := known[block][1]) is not None}

    def _up_to_date(
        self, kind: object, versions: Mapping[str, object], read: Callable[[Sequence[str]], Mapping[str, Any]]
    ) -> dict[str, _Entry]:
        """Threads take turns at long work, as after a start, so that it is done once."""
        known = self._known[kind].copy()
        if stale := _stale(known, versions):
            with self._filling if len(stale) > _MANY else nullcontext():
                meanwhile = self._known[kind].copy()
                known |= {one: meanwhile[one] for one in stale if one in meanwhile}
                stale = _stale(known, {one: versions[one] for one in stale})
                found = read(stale) if stale else {}
                fresh = {one: (versions[one], found.get(one)) for one in stale}
                self._known[kind].update(fresh)
            known |= fresh
        return known


def _stale(known: Mapping[str, _Entry], versions: Mapping[str, object]) -> list[str]:
    return [one for one, version in versions.items() if one not in known or known[one][0] != version]
