"""Releases at a URL, where nothing can be renamed. A release exists once its manifest does, so that is written last.

The current release is staged under a new prefix in `release/builds/`, and `release/manifest.json` points there.

A bucket has no locks, so a writer takes a lease. Leases are numbered files, and the highest number counts. A number is
claimed by a write that fails if the file exists, and the file holds the time at which the lease runs out.
"""

import json
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.store.layout import CACHE
from kgmerge_assets.store.stored_release import IN_A_PREFIX, MANIFEST, ReleaseStore, StoredRelease
from kgmerge_assets.system import durable
from kgmerge_assets.system.parallel import all_of
from kgmerge_assets.system.paths import AnyPath, copy, files_under, remove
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


class BucketStore(ReleaseStore):
    """Without a lease it can only be read."""

    def __init__(self, output: Remote, lease: Lease | None) -> None:
        self._folder, self._archive, self._lease = output / "release", output / "releases", lease
        super().__init__(self._folder / MANIFEST, self._archive, output / CACHE)
        # Has an empty file for each version whose folder is being filled or emptied.
        self._unfinished = output / CACHE / "unfinished"
        self._outdated: list[Remote] = []
        self._next_prefix()

    def put(self, source: AnyPath, target: AnyPath, sha256: str) -> None:
        copy(source, target)
        self.stamps.vouch(target, sha256)

    def keep(self, release: StoredRelease) -> None:
        folder = self._archive / release.version

        def bring(name: str) -> None:
            # Unlike a prefix, this folder may be the very one that a build that has taken over is filling.
            self._require_lease()
            self.put(release.path(name), folder / name, release.checksums[name])

        self._require_lease()
        (self._unfinished / release.version).write_bytes(b"")
        all_of(bring, release.checksums)
        _flush(folder)
        self._require_lease()
        (folder / MANIFEST).write_bytes(json.dumps(release.fields, indent=1).encode())
        _flush(folder / MANIFEST)
        self.look_again()
        remove(self._unfinished / release.version)

    def switch(self, staged: StoredRelease) -> None:
        assert self._lease
        files, pointer, replaced = self._folder.files(), self._folder / MANIFEST, self.live
        outputs = [output | {"path": f"{self._prefix}/{output['path']}"} for output in staged.fields["outputs"]]
        data = json.dumps(staged.fields | {"outputs": outputs}, indent=1).encode()
        self._require_lease()
        _flush(staged.folder)
        if not pointer.write_if(files.get(MANIFEST), data):
            raise DataError(f"Another build has just published {self._folder}. Build again.")
        _flush(pointer)
        self.look_again()
        # Someone may be downloading the release that was replaced, and a later lease may be about to publish its files.
        spared = {str(staged.folder), replaced and str(replaced.folder)}
        prefixes = {(match[1], int(match[2])) for match in map(IN_A_PREFIX.fullmatch, files) if match}
        self._outdated = [
            self._folder / prefix
            for prefix, number in prefixes
            if number <= self._lease.number and str(self._folder / prefix) not in spared
        ]
        self._next_prefix()

    def remove(self, kept: StoredRelease) -> None:
        self._require_lease()
        (self._unfinished / kept.version).write_bytes(b"")
        remove(kept.folder / MANIFEST)
        self.look_again()
        self.recover()

    def recover(self) -> None:
        for version in self._unfinished.files():
            self._require_lease()
            if not (self._archive / version / MANIFEST).is_file():
                remove(self._archive / version)
            remove(self._unfinished / version)
        while self._outdated:
            remove(self._outdated.pop())

    def _next_prefix(self) -> None:
        self._prefix = f"builds/{self._lease.number if self._lease else 0:08}-{uuid.uuid4().hex[:8]}"
        self.staging = self._folder / self._prefix

    def _require_lease(self) -> None:
        assert self._lease
        self._lease.require()


def _flush(path: AnyPath) -> None:
    """A store has made a file durable by the time it answers, unless it is this machine's own disk."""
    if isinstance(path, Remote) and path.scheme == "file":
        with path.reached() as (_, local):
            durable.flush_all(files_under(Path(local)), Path(local).parents[1])
