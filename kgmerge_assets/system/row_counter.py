"""Counting rows as they are read, for whoever shows a build's progress."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_listener: ContextVar[Callable[[int], None] | None] = ContextVar("row_listener", default=None)


def count_rows(rows: int) -> None:
    if listener := _listener.get():
        listener(rows)


@contextmanager
def rows_counted_by(listener: Callable[[int], None]) -> Iterator[None]:
    """The listener may be called from several threads."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
