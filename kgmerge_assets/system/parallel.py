"""Running work on threads, within this machine's cores and memory, and counting its progress.

DuckDB, Arrow and hashing release the interpreter's lock, so threads use all cores.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import cache
from typing import Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")
DUCKDB_FRACTION = 0.8


@cache
def _allowance() -> tuple[int, int]:
    """DuckDB reads the container's limits, so it is asked. Its default is a fraction of the memory."""
    import duckdb

    with duckdb.connect() as connection:
        [(threads, limit)] = connection.execute(
            "select current_setting('threads'), parse_formatted_bytes(current_setting('memory_limit'))"
        ).fetchall()
    return threads, int(limit / DUCKDB_FRACTION)


def cores() -> int:
    return _allowance()[0]


def memory() -> int:
    """In bytes."""
    return _allowance()[1]


def return_freed_memory() -> None:
    """Between steps, so that what Arrow has kept does not add to what DuckDB takes next."""
    import pyarrow

    pyarrow.default_memory_pool().release_unused()


# Each task holds a block of rows, so memory must not grow with a big machine's cores.
MOST_THREADS = 8


@dataclass(frozen=True)
class Task(Generic[R]):
    """`size` is about how many rows it goes through, or 0 if that is not known."""

    size: int
    run: Callable[[], R]


def workers() -> int:
    return min(cores(), MOST_THREADS)


@cache
def pool() -> ThreadPoolExecutor:
    """The threads that work on blocks of rows, for all sources. Their jobs never wait on one another.

    Allocators keep freed memory by thread, so the fewer threads ever hold a block, the less memory it takes.
    """
    return ThreadPoolExecutor(workers(), thread_name_prefix="kgmerge-block")


def in_order(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` on the `pool`, for large results: they are made only a little ahead of the reader."""
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool().submit(copy_context().run, work, item))
            if len(pending) > workers():
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        wait([future for future in pending if not future.cancel()])


def read_ahead(items: Iterator[T]) -> Iterator[T]:
    """The items, each made on another thread while the caller uses the one before. No item may be None."""
    context = copy_context()

    def make_next() -> T | None:
        return context.run(lambda: next(items, None))

    with ThreadPoolExecutor(1) as helper:
        coming = helper.submit(make_next)
        while (item := coming.result()) is not None:
            coming = helper.submit(make_next)
            yield item


_interruptions: ContextVar[tuple[threading.Event, ...]] = ContextVar("interruptions", default=())


def is_interrupted() -> bool:
    """Whether the build is being stopped. Only the main thread is told, and it then waits for those of `all_of`."""
    return any(event.is_set() for event in _interruptions.get())


def all_of(work: Callable[[T], R], items: Iterable[T], threads: int | None = None) -> list[R]:
    """`map` on threads, for small results: a slow item holds up no other."""
    # Each thread must know which stage it works for.
    context, interrupted = copy_context(), threading.Event()
    context.run(_interruptions.set, (*_interruptions.get(), interrupted))
    with ThreadPoolExecutor(threads or workers()) as own:
        try:
            started = [own.submit(context.copy().run, work, item) for item in items]
            return [future.result() for future in started]
        except BaseException as error:
            if not isinstance(error, Exception):
                interrupted.set()
            raise
        finally:
            own.shutdown(cancel_futures=True)


def largest_first(tasks: Sequence[Task[R]], threads: int | None = None) -> list[R]:
    """The tasks' results, in their order. Small tasks run last, so that all threads end at about the same time."""
    order = sorted(range(len(tasks)), key=lambda at: -tasks[at].size)
    results = dict(zip(order, all_of(lambda at: tasks[at].run(), order, threads), strict=True))
    return [results[at] for at in range(len(tasks))]


def dealt(tasks: Sequence[Task[R]], count: int) -> list[list[Task[R]]]:
    """The tasks split into `count` shares of about equal size, as `largest_first` would deal them to threads."""
    sizes = [0] * count
    shares: list[list[Task[R]]] = [[] for _ in sizes]
    for task in sorted(tasks, key=lambda task: -task.size):
        smallest = sizes.index(min(sizes))
        sizes[smallest] += task.size
        shares[smallest].append(task)
    return shares


@contextmanager
def now_and_then(action: Callable[[], None], seconds: float) -> Iterator[None]:
    """Call the action on another thread while the block runs. The pauses grow, so a long block does not fill a log."""
    done = threading.Event()

    def repeat() -> None:
        waited = 0.0
        while not done.wait(pause := max(seconds, waited / 10)):
            waited += pause
            action()

    (thread := threading.Thread(target=repeat, daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


_listener: ContextVar[Callable[[int], None] | None] = ContextVar("row_listener", default=None)


def count_rows(rows: int) -> None:
    if listener := _listener.get():
        listener(rows)


@contextmanager
def rows_counted_by(listener: Callable[[int], None]) -> Iterator[None]:
    """Tell the listener of the rows that are read in the block. It may be called from several threads."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
