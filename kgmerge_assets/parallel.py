"""Running work on threads. DuckDB, Arrow and hashing release the interpreter's lock, so threads use all cores."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from kgmerge_assets.machine import cores

T = TypeVar("T")
R = TypeVar("R")

# Each task holds a block of rows, so memory must not grow with a big machine's cores.
MOST_THREADS = 8


def in_order(work: Callable[[T], R], items: Iterable[T], threads: int | None = None) -> Iterator[R]:
    """`map` on threads, never more than one result per thread ahead of the reader."""
    threads = threads or min(cores(), MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            if len(pending) == threads:
                yield pending.popleft().result()
            pending.append(pool.submit(work, item))
        while pending:
            yield pending.popleft().result()


def all_of(work: Callable[[T], R], items: Iterable[T], threads: int | None = None) -> list[R]:
    """`map` on threads, for small results: a slow item holds up no other."""
    with ThreadPoolExecutor(threads or min(cores(), MOST_THREADS)) as pool:
        return list(pool.map(work, items))
