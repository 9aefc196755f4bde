"""Timing the stages of work as it really runs."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

_timings: ContextVar[defaultdict[str, float] | None] = ContextVar("timings", default=None)
_UNTIMED = nullcontext()


def stage(name: str) -> AbstractContextManager[None]:
    """Marks a stage of work. It does nothing outside `stopwatch`."""
    timings = _timings.get()
    return _UNTIMED if timings is None else _timed(timings, name)


@contextmanager
def stopwatch() -> Iterator[dict[str, float]]:
    """Sums the seconds that this thread spends in each stage."""
    timings: defaultdict[str, float] = defaultdict(float)
    token = _timings.set(timings)
    try:
        yield timings
    finally:
        _timings.reset(token)


@contextmanager
def _timed(timings: defaultdict[str, float], name: str) -> Iterator[None]:
    began = time.perf_counter()
    try:
        yield
    finally:
        timings[name] += time.perf_counter() - began
