"""Copying the last database while the stages still run, so that a small rebuild can patch it without waiting."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from kgmerge_assets.system import durable


class EarlyCopy:
    """One copy of one file, which waits at `path` until it is taken or discarded."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._started: tuple[Path, Future[None], threading.Event] | None = None

    def start(self, source: Path) -> None:
        def copy(stop: threading.Event) -> None:
            durable.clone(source, self._path, stop)
            if not stop.is_set():
                durable.flush(self._path)

        with self._lock:
            if not self._started:
                helper, stop = ThreadPoolExecutor(1), threading.Event()
                self._started = source, helper.submit(copy, stop), stop
                helper.shutdown(wait=False)

    def clone(self, source: Path, target: Path) -> None:
        """Copy a file, unless that has been done already."""
        with self._lock, suppress(OSError):
            if self._started and self._started[0] == source:
                copying, self._started = self._started[1], None
                copying.result()
                self._path.replace(target)
                return
        durable.clone(source, target)

    def discard(self) -> None:
        with self._lock:
            if self._started:
                (_, copying, stop), self._started = self._started, None
                stop.set()
                copying.exception()
            self._path.unlink(missing_ok=True)
