"""A lock for a store that has none. Leases are numbered files, and the highest number is the one that counts.

A number is claimed by a write that fails if the file exists. The file holds the time at which the lease runs out.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.system.remote import Remote

# How long a killed build holds up the next. A live one renews its lease four times as often.
SECONDS = 60.0
POLL_SECONDS = 2.0


@dataclass(frozen=True)
class Lease:
    folder: Remote
    number: int

    @property
    def file(self) -> Remote:
        return self.folder / f"{self.number:08}"

    def require(self) -> None:
        if _numbers(self.folder)[-1:] != [self.number]:
            raise DataError(
                f"Another build took over at {self.folder.url}, since this one was out of touch for {SECONDS:.0f} "
                "seconds. Nothing was published. Build again."
            )

    def has_run_out(self) -> bool:
        try:
            return float(self.file.read_bytes()) < time.time()
        except (ValueError, FileNotFoundError):
            return True


@contextmanager
def leased(home: Remote, on_wait: Callable[[], None]) -> Iterator[Lease]:
    """Hold the lease of a folder for the block, once any other holder has let it go."""
    folder = home / "leases"
    if not (lease := _claim(folder)):
        on_wait()
    while not lease:
        time.sleep(POLL_SECONDS)
        lease = _claim(folder)
    done = threading.Event()
    renewing = threading.Thread(target=_renew, args=(lease, done), daemon=True)
    renewing.start()
    try:
        yield lease
    finally:
        done.set()
        renewing.join()
        # It runs out by itself if the store cannot be reached.
        with suppress(DataError):
            lease.file.write_bytes(b"0")


def _numbers(folder: Remote) -> list[int]:
    return sorted(int(name) for name in folder.files() if name.isdecimal())


def _expiry() -> bytes:
    return str(time.time() + SECONDS).encode()


def _claim(folder: Remote) -> Lease | None:
    taken = _numbers(folder)
    if taken and not Lease(folder, taken[-1]).has_run_out():
        return None
    lease = Lease(folder, max(taken, default=0) + 1)
    # The number may be free only because a later holder has removed it.
    if not lease.file.write_if(None, _expiry()) or _numbers(folder)[-1] != lease.number:
        return None
    for number in taken:
        Lease(folder, number).file.remove()
    return lease


def _renew(lease: Lease, done: threading.Event) -> None:
    while not done.wait(SECONDS / 4):
        with suppress(DataError):
            lease.file.write_bytes(_expiry())
