"""Overlapping slow steps, with a bound on what waits in memory."""

import os
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from threading import RLock
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_WARNING_FILTERS = RLock()


@contextmanager
def ignoring(category: type[Warning]) -> Iterator[None]:
    """For a short call in any thread: `catch_warnings` alone is not safe among threads."""
    with _WARNING_FILTERS, warnings.catch_warnings(action="ignore", category=category):
        yield


def prefetch(items: Generator[Item, None, None]) -> Generator[Item, None, None]:
    """The same items, each made in another thread while the one before is in use."""
    try:
        with ThreadPoolExecutor(1) as pool:
            coming = pool.submit(next, items, None)
            while (item := coming.result()) is not None:
                coming = pool.submit(next, items, None)
                yield item
    finally:
        items.close()


def in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int = min(CORES, 8)
) -> Generator[Result, None, None]:
    """`map`, in order, never more than `threads` items ahead."""
    pool = ThreadPoolExecutor(threads)
    running: deque[Future[Result]] = deque()
    try:
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
