"""Sets of sequence numbers, as sorted ranges."""

from collections.abc import Iterable, Sequence

from leafwatch.protocol.requests import Span


def with_numbers(spans: Iterable[Sequence[int]], numbers: Iterable[int]) -> list[Span]:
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
