"""Long work, spread over every core."""

import os
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Progress(Protocol):
    def __call__(self, title: str, done: int, total: int) -> None:
        """Hear that `done` of the `total` steps of the task named `title` are finished."""


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_in_threads(
    function: Callable[[Item], Result], items: Iterable[Item], progress: Progress | None = None, title: str = ""
) -> Iterator[Result]:
    """The results in order, computed only a few items ahead. Kernels, OpenCV and decoders all release the GIL."""
    items = items if isinstance(items, Collection) else list(items)
    return _counted(_results(function, items), len(items), progress, title)


def map_in_order(
    function: Callable[[Item], Result], items: Collection[Item], progress: Progress | None = None, title: str = ""
) -> Iterator[Result]:
    """As `map_in_threads`, for work in which each step needs the one before it."""
    return _counted(map(function, items), len(items), progress, title)


def _counted(results: Iterator[Result], total: int, progress: Progress | None, title: str) -> Iterator[Result]:
    if progress:
        progress(title, 0, total)
    for done, result in enumerate(results, 1):
        if progress:
            progress(title, done, total)
        yield result


def _results(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    cores = core_count()
    pool = ThreadPoolExecutor(cores)
    running: deque[Future[Result]] = deque()
    try:
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > 4 * cores:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
