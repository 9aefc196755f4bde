"""The farm as it is at one moment. Pages, the API and alerts all read it here, so they cannot disagree."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from typing import NamedTuple

from sqlalchemy import Connection

from leafwatch.hub.condition import LOOK_NAMES, Condition, Look, condition_of
from leafwatch.hub.days import WEEK_DAYS, day_of
from leafwatch.hub.outbreaks import SickLeaves
from leafwatch.hub.store import summaries
from leafwatch.hub.store.blocks import Block, list_blocks
from leafwatch.hub.store.catalogue import Catalogue
from leafwatch.hub.store.memo import Memo, Sum
from leafwatch.hub.store.tables import stations
from leafwatch.hub.tally import Tally, Trend, trend


class BlockSummary(NamedTuple):
    block: Block
    week: Tally
    before: Tally
    trend: Trend | None
    lost: int  # sick leaves of the week before that are no longer in view


class Survey:
    """Each part is read when it is first needed. With `only`, it covers those blocks alone."""

    def __init__(
        self, connection: Connection, now: float, memo: Memo | None = None, only: Collection[str] = ()
    ) -> None:
        self.connection, self.now, self.today, self.only = connection, now, day_of(now), only
        self._memo = memo or Memo()

    def prepare(self) -> object:
        """Leave in the memo all that is slow to work out."""
        return self.sick, self.summaries

    def _sums(self, by_block: Callable[..., Mapping[str, Sum]], *, week_before: bool = False) -> dict[str, Sum]:
        blocks = {one: self.blocks[one] for one in self.only} or self.blocks
        return self._memo.sums(self.connection, blocks, by_block, self.today, WEEK_DAYS * week_before)

    @cached_property
    def blocks(self) -> dict[str, Block]:
        return list_blocks(self.connection)

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.connection)

    @cached_property
    def week(self) -> dict[str, Tally]:
        return self._sums(summaries.week_by_block)

    @cached_property
    def sick(self) -> dict[str, list[SickLeaves]]:
        return self._sums(summaries.sick_by_block)

    @cached_property
    def conditions(self) -> list[Condition]:
        """Those that need attention come first."""
        own = [stations.c.block.in_(self.only)] if self.only else []
        found: dict[Look, list[Condition]] = {look: [] for look in LOOK_NAMES}
        for row, outlook in self._memo.stations(self.connection, self.catalogue, *own):
            condition = condition_of(row, outlook, self.now)
            found[condition.look].append(condition)
        return [one for some in found.values() for one in some]

    def of_block(self, derive: Callable[["Survey", str], Sum], block: str) -> Sum:
        """`derive(self, block)`, which may rest only on that block, its leaves, the day and the classes' names."""
        return self._memo.recall(
            (derive, block), (self.blocks[block], self.today, self.catalogue.version), derive, self, block
        )

    @cached_property
    def watchers(self) -> dict[str, set[str]]:
        """The stations that stand in each block, but for retired ones."""
        found = defaultdict(set)
        for one in self.conditions:
            if not (station := one.station).retired:
                found[station.block].add(station.id)
        return dict(found)

    @cached_property
    def summaries(self) -> list[BlockSummary]:
        """Of the open blocks that have a station or recent leaves. Those that are getting worse come first."""
        active = self.watchers.keys() | self.week.keys() | self._before.keys()
        found = [
            self.of_block(Survey._summary, block.id)
            for block in self.blocks.values()
            if (block.id in self.only if self.only else block.id in active and not block.closed)
        ]
        return sorted(found, key=lambda one: (one.trend != "worse", -(one.week.incidence() or 0)))

    @cached_property
    def _before(self) -> dict[str, Tally]:
        return self._sums(summaries.week_by_block, week_before=True)

    @cached_property
    def _lost(self) -> dict[str, int]:
        return self._sums(summaries.lost_by_block, week_before=True)

    def _summary(self, block: str) -> BlockSummary:
        this, last, lost = self.week.get(block) or Tally(), self._before.get(block) or Tally(), self._lost.get(block, 0)
        return BlockSummary(self.blocks[block], this, last, trend(last, this, lost), lost)
