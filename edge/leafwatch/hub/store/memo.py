"""A week's sums for each block, remembered until that block's leaves change."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from sqlalchemy import Connection

from leafwatch.hub.store.blocks import Block
from leafwatch.hub.store.summaries import LEAF

Sum = TypeVar("Sum")

_MOST_NAMED = 500  # past this, summing all blocks is as quick


class Memo:
    """Safe from any thread and transaction: a revision is random, so one that was rolled back is never seen again."""

    def __init__(self) -> None:
        self._known: dict[object, dict[str, tuple[object, Any]]] = {}

    def sums(
        self,
        connection: Connection,
        blocks: Mapping[str, Block],
        by_block: Callable[..., Mapping[str, Sum]],
        today: int,
        days_back: int,
    ) -> dict[str, Sum]:
        """What `by_block(connection, today - days_back)` gives for these blocks. Do not change it."""
        known = dict(self._known.get((by_block, days_back), {}))
        versions = {block.id: (block.revision, today) for block in blocks.values()}
        if stale := [block for block, version in versions.items() if known.get(block, [None])[0] != version]:
            is_few = len(stale) == 1 or len(stale) <= min(_MOST_NAMED, len(blocks) // 2)
            fresh = by_block(connection, today - days_back, *[LEAF.block.in_(stale)] * is_few)
            known |= {block: (versions[block], fresh.get(block)) for block in stale}
            self._known[by_block, days_back] = known
        return {block: known[block][1] for block in blocks if known[block][1] is not None}
