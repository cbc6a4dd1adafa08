"""A project's releases over time: publishing one, going back to one, and removing old ones."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from kgmerge_assets.model.errors import DataError, UsageError, suggestion
from kgmerge_assets.model.manifest import Manifest
from kgmerge_assets.store.bucket_store import BucketStore
from kgmerge_assets.store.folder_store import FolderStore, LooseStore
from kgmerge_assets.store.layout import CACHE, Layout
from kgmerge_assets.store.lease import Lease, leased
from kgmerge_assets.store.release_store import ReleaseStore, newest_first
from kgmerge_assets.store.stored_release import MANIFEST, StoredRelease, dated_version
from kgmerge_assets.store.withdrawals import Withdrawals
from kgmerge_assets.system import durable, records
from kgmerge_assets.system.paths import AnyPath, children, files_under


class History:
    """`store` is the project's output. Files are written and read in `local`, which for a bucket is a working copy,
    unless a cluster works in the bucket itself.
    """

    def __init__(self, layout: Layout, lease: Lease | None = None) -> None:
        self.layout = layout
        self.disk = FolderStore(layout) if layout.folder else LooseStore(layout)
        self.store: ReleaseStore = BucketStore(layout.remote_output, lease) if layout.remote_output else self.disk
        self.local: ReleaseStore = self.store if layout.cluster_cache else self.disk
        self._stores = {self.store, self.local}
        self._withdrawals = Withdrawals(layout)

    @property
    def current(self) -> StoredRelease | None:
        """Its kept copy, if it has one. If not, it has the version and the rank under which it will be kept."""
        live, kept = self.store.live, self.store.kept
        if live is None:
            return None
        if copies := [each for each in kept if each.is_copy_of(live)]:
            return next((each for each in copies if each.version == live.version), copies[-1])
        taken = self._taken()
        version = dated_version(live.manifest.created[:10], taken) if live.version in taken else live.version
        return live.at(live.folder, version=version, sequence=live.manifest.sequence or _next_sequence(kept))

    @property
    def all(self) -> list[StoredRelease]:
        """Newest first."""
        current, kept = self.current, self.store.kept
        return newest_first([*kept, current]) if current and current not in kept else kept

    @property
    def listed(self) -> list[StoredRelease]:
        """Without the dated versions of releases that were later given a name. Those stay for who has their paths."""
        releases, current = self.all, self.current
        named = {(each.manifest.sequence, each.manifest.created) for each in releases if each.manifest.named}
        return [
            each
            for each in releases
            if each.manifest.named or each == current or (each.manifest.sequence, each.manifest.created) not in named
        ]

    @property
    def readable(self) -> StoredRelease | None:
        """The current release where this machine's engine can read it, and where nobody has written to it."""
        return self.current if self.local is self.store or not self.store.live else self.local.live

    def version(self, version: str) -> StoredRelease:
        if found := next((each for each in self.all if each.version == version), None):
            return found
        if self.store.archive and version in self._taken():
            raise DataError(f"{self.store.archive / version / MANIFEST} is missing or was changed.")
        known = [each.version for each in self.listed]
        hint = f" The kept ones are: {', '.join(known)}." if known else " Nothing has been published."
        raise UsageError(f"There is no release with the version {version!r}.{suggestion(version, known)}{hint}")

    def before(self, release: StoredRelease) -> StoredRelease | None:
        """The release that this one replaced, or else the newest kept one that is older."""
        older = [each for each in self.all if each.manifest.sequence < release.manifest.sequence]
        replaced = (each for each in older if each.version == release.manifest.previous_version)
        return next(replaced, older[0] if older else None)

    def next_dated(self, date: str) -> str:
        return dated_version(date, [*self._taken(), *(each.version for each in self.all), *self._withdrawals.origins])

    def next_sequence(self) -> int:
        return _next_sequence(self.all)

    def is_taken(self, version: str) -> bool:
        """Some file systems ignore letter case, and a history may be copied to one of those."""
        return version.lower() in map(str.lower, self._taken())

    def damage(self) -> str | None:
        """What is wrong with the current release where its readers find it."""
        if not (live := self.store.live):
            return f"{MANIFEST} is missing or was changed"
        if logs := live.write_ahead_logs():
            return f"{logs[0].name} was left by a program that wrote to the database"
        return next((f"{name} is missing or was changed" for name in self.store.damaged(live)), None)

    def is_whole(self, release: StoredRelease) -> bool:
        return not self.store.damaged(release)

    def expect_small_change(self) -> None:
        """The current database will probably be patched, which takes a copy of it."""
        release = self.readable
        if release and release.database and isinstance(path := release.path(release.database), Path):
            self.disk.early_copy.start(path)

    def writing(self) -> AbstractContextManager[None]:
        """Files are staged within this block."""
        return durable.flushing_ahead(self.disk.unfinished)

    def publish(self, staged: StoredRelease) -> None:
        """Keep a release that is staged in `local`, and make it current."""
        ready = staged if self.local is self.store else self.store.stage(staged)
        try:
            self.store.keep(ready)
            self.store.switch(ready)
        except (OSError, DataError):
            self._forget_unpublished(ready)
            raise
        with _after_the_fact():
            self._withdrawals.clear()
            if self.local is not self.store:
                self.local.switch(staged)

    def make_current(self, release: StoredRelease) -> None:
        """Put a whole kept release where readers find the current one."""
        self.store.recover()
        if self.store is self.disk and (foreign := self.disk.foreign(release.checksums)):
            raise UsageError(f"{foreign[0]} is not kgmerge's, and {release.version} has a file of that name. Move it.")
        with self.writing():
            staged = self.store.stage(release)
        self.store.switch(staged)
        if self.local.live:
            with _after_the_fact():
                self.refresh_working_copy()

    def roll_back(self, version: str) -> StoredRelease | None:
        """Make a kept release current. Returns the release that is withdrawn, if the one given is older."""
        self.version(version)
        self.adopt()
        target, current = self.version(version), self.current
        if damaged := self.store.damaged(target):
            raise DataError(f"{target.path(damaged[0])} is missing or was changed, so {version} was not made current.")
        if target == current and not self.damage():
            return None
        withdrawn = current if current and current.manifest.sequence > target.manifest.sequence else None
        # Noted first, so that no crash leaves a rollback that the next build would undo.
        if withdrawn:
            self._withdrawals.add(withdrawn)
        self.make_current(target)
        self.tidy(None, ())
        return withdrawn

    def withdrawn_as(self, manifest: Manifest) -> str | None:
        """The version under which this graph from these inputs was withdrawn, unless that rollback was undone."""
        if not (current := self.current):
            return None
        not_newer = {each.version for each in self.all if each.manifest.sequence <= current.manifest.sequence}
        return next((each for each in self._withdrawals.like(manifest) if each not in not_newer), None)

    def adopt(self) -> None:
        """Keep a current release that the history lacks: one of format 1, or one that CI restored on its own."""
        current = self.current
        if self.store.archive and current and current not in self.store.kept and self.is_whole(current):
            self.store.keep(current)

    def keep_for_good(self, kept: StoredRelease) -> None:
        """A date that the user gives as the version is a name like any other."""
        if not kept.manifest.named and kept in self.store.kept:
            records.save(kept.fields | {"named": True}, kept.folder / MANIFEST, flushed=True)
            self.store.look_again()

    def mend(self, staged: StoredRelease) -> None:
        """An export that was edited in `release/` has changed in every kept release that is linked to it."""
        if self.store is self.disk:
            self.disk.mend(staged)

    def tidy(self, keep: int | None, spared: Collection[str]) -> None:
        """Remove all but the newest dated releases. One to which somebody has added files is left to them."""
        current = self.current
        with _after_the_fact():
            self.disk.make_kept_as_private()

        def newest(releases: list[StoredRelease]) -> list[StoredRelease]:
            dated = [each for each in releases if not each.manifest.named]
            return sorted(dated, key=lambda each: each != current)[:keep]

        staying = [*newest(self.all), *newest(self.listed)]
        for each in self.store.kept:
            is_old = not (each in staying or each.manifest.named or each.version in spared)
            if is_old and not _has_added_files(each):
                with _after_the_fact():
                    self.store.remove(each)

    def refresh_working_copy(self) -> None:
        """Make it what the bucket holds."""
        live, held = self.store.live, self.local.live
        if self.local is self.store or not live:
            return
        if held and held.fields == live.fields and not held.write_ahead_logs() and not self.local.damaged(held):
            return
        self.local.recover()
        # A file that the bucket has lost is left out, and is then made again.
        present = live.sizes()
        outputs = [each for each in live.fields["outputs"] if each["path"] in present]
        self.local.stage(live.at(live.folder, outputs=outputs))
        self.local.switch(live.at(self.local.staging))
        self.local.recover()

    def start(self) -> None:
        for store in self._stores:
            # The stamps are read before anything is linked or unlinked.
            _ = store.stamps
            store.recover()

    def finish(self) -> None:
        for store in self._stores:
            with _after_the_fact():
                store.recover()
                store.save_stamps()

    def _forget_unpublished(self, release: StoredRelease) -> None:
        """A release that failed to become current is no part of the history."""
        with _after_the_fact():
            self.store.look_again()
            live = self.store.live
            for kept in self.store.kept:
                if kept.version == release.version != (live and live.version):
                    self.store.remove(kept)

    def _taken(self) -> list[str]:
        return [each.name for each in children(self.store.archive)] if self.store.archive else []


def _next_sequence(releases: list[StoredRelease]) -> int:
    return max((each.manifest.sequence for each in releases), default=0) + 1


def _has_added_files(release: StoredRelease) -> bool:
    ours: set[AnyPath] = {release.path(name) for name in (*release.checksums, MANIFEST)}
    ours.update(release.write_ahead_logs())
    return any(file not in ours and file.name != ".DS_Store" for file in files_under(release.folder))


def _after_the_fact() -> AbstractContextManager[None]:
    """For tidying whose failure changes no outcome. The next build tries again."""
    return suppress(OSError, DataError)


@contextmanager
def open_history(layout: Layout, on_wait: Callable[[], None] = lambda: None) -> Iterator[History]:
    """The history, for one writer at a time. It waits for any other to finish first."""
    layout.cache.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        lock = FileLock(layout.cache / "lock", thread_local=False)
        try:
            stack.enter_context(lock.acquire(blocking=False))
        except Timeout:
            on_wait()
            stack.enter_context(lock)
        lease = stack.enter_context(leased(layout.remote_output / CACHE, on_wait)) if layout.remote_output else None
        history = History(layout, lease)
        history.start()
        stack.callback(history.finish)
        yield history
