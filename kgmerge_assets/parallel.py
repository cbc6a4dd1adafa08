"""Running work on threads. DuckDB, Arrow and hashing release the interpreter's lock, so threads use all cores."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import TypeVar

from kgmerge_assets.machine import cores

T = TypeVar("T")
R = TypeVar("R")

# Each task holds a block of rows, so memory must not grow with a big machine's cores.
MOST_THREADS = 8


def ahead(pool: Executor, work: Callable[[T], R], items: Iterable[T], most: int) -> Iterator[R]:
    """`map` on a pool, with no more than `most` items under way."""
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) == most:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def in_order(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` on threads, for large results: they are made only a little ahead of the reader."""
    threads = min(cores(), MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        yield from ahead(pool, work, items, threads + 1)


def all_of(work: Callable[[T], R], items: Iterable[T], threads: int | None = None) -> list[R]:
    """`map` on threads, for small results: a slow item holds up no other."""
    with ThreadPoolExecutor(threads or min(cores(), MOST_THREADS)) as pool:
        return list(pool.map(work, items))
