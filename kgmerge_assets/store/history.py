"""A project's releases over time: publishing one, going back to one, and removing old ones."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any, Self

from filelock import FileLock, Timeout
from pydantic import Field

from kgmerge_assets.model.errors import DataError, UsageError, suggestion
from kgmerge_assets.model.manifest import Manifest
from kgmerge_assets.model.schema import KINDS
from kgmerge_assets.store.bucket_store import BucketStore, Lease, leased
from kgmerge_assets.store.folder_store import FolderStore, ScatteredStore
from kgmerge_assets.store.layout import CACHE, WITHDRAWN, Layout
from kgmerge_assets.store.stored_release import (
    MANIFEST,
    ReleaseStore,
    StoredRelease,
    dated_version,
    newest_first,
    read_release,
)
from kgmerge_assets.system import durable, records
from kgmerge_assets.system.paths import AnyPath, children, files_under


@dataclass(frozen=True)
class Withdrawal:
    """Enough to know a withdrawn release again, even after its files are gone."""

    version: str
    # None if an earlier kgmerge noted only the version, and the release was gone before this one could read it.
    sequence: int | None = None
    rolled_back_to: str = ""
    # The numbers of nodes and edges. A graph with other numbers is told apart without reading it.
    size: list[int] = field(default_factory=list)
    # From its manifest. Each is empty unless it tells this release from the one that was rolled back to.
    graph_digest: str = ""
    content_digest: str = ""
    # See `publish/rollbacks.py`. None until the release has been read.
    digests: list[str] | None = None

    def has_digests_of(self, manifest: Manifest) -> bool:
        """Proof that a release is this one, which needs no reading. Unequal digests prove nothing."""
        pairs = (self.graph_digest, manifest.graph_digest), (self.content_digest, manifest.content_digest)
        return any(own and own == other for own, other in pairs)

    @classmethod
    def of(cls, release: StoredRelease, target: StoredRelease) -> Self:
        bad, good = release.manifest, target.manifest
        return cls(
            release.version,
            bad.sequence,
            target.version,
            graph_size(bad),
            bad.graph_digest if bad.graph_digest != good.graph_digest else "",
            bad.content_digest if bad.content_digest != good.content_digest else "",
        )


@dataclass(frozen=True)
class Rollbacks:
    withdrawn: list[Withdrawal]
    # The version that was made current last, and the one that was current before it.
    current: str | None = None
    replaced: str | None = None
    # The current version for which it was last checked that no withdrawal describes it.
    checked: str | None = None


def graph_size(manifest: Manifest) -> list[int]:
    return [manifest.tables.get(kind, 0) for kind in KINDS]


class RollbackFile:
    """The record of rollbacks, in two copies: the cache may be deleted, or CI may keep only it and `release/`."""

    def __init__(self, layout: Layout) -> None:
        output = layout.remote_output or layout.cache.parent
        self._copies = [output / WITHDRAWN, output / CACHE / WITHDRAWN] if layout.folder else []

    def load(self, releases: list[StoredRelease], current: StoredRelease | None) -> Rollbacks:
        """`releases` are newest first."""
        shape: Any = Annotated[Rollbacks | dict[str, str], Field(union_mode="left_to_right")]
        stored = next(filter(None, (records.load(shape, path) for path in self._copies)), Rollbacks([]))
        return stored if isinstance(stored, Rollbacks) else _from_versions(list(stored), releases, current)

    def save(self, rollbacks: Rollbacks) -> None:
        for path in self._copies:
            if records.load(Rollbacks, path) != rollbacks:
                records.save(rollbacks, path, flushed=True)


def _from_versions(versions: list[str], releases: list[StoredRelease], current: StoredRelease | None) -> Rollbacks:
    """An earlier kgmerge noted the version that each rollback left, and kept that note if it was taken back."""
    sequences = {release.version: release.manifest.sequence for release in releases}
    left = {sequences[version] for version in versions if version in sequences}
    gone = [Withdrawal(version, digests=[]) for version in versions if version not in sequences]
    target = current or next((release for release in releases if release.manifest.sequence not in left), None)
    if not target:
        return Rollbacks(gone)
    return Rollbacks([*gone, *withdrawals(releases, target, max(left, default=0))], target.version)


def withdrawals(releases: list[StoredRelease], target: StoredRelease, last: int) -> list[Withdrawal]:
    """One for each publication after the target, up to the sequence number `last`. `releases` are newest first."""
    by_sequence = {release.manifest.sequence: release for release in reversed(releases)}
    passed = (release for sequence, release in by_sequence.items() if target.manifest.sequence < sequence <= last)
    return [Withdrawal.of(release, target) for release in passed]


class History:
    """The releases in `store`, which is the project's output.

    Files are written and read in `local`. For a bucket that is a working copy, unless a cluster works in the bucket.
    """

    def __init__(self, layout: Layout, lease: Lease | None = None) -> None:
        self.layout = layout
        self.disk = FolderStore(layout) if layout.folder else ScatteredStore(layout)
        self.store: ReleaseStore = BucketStore(layout.remote_output, lease) if layout.remote_output else self.disk
        self.local: ReleaseStore = self.store if layout.cluster_cache else self.disk
        self._stores = {self.store, self.local}
        self._rollback_file = RollbackFile(layout)

    @property
    def current(self) -> StoredRelease | None:
        """The current release's kept copy or, if it has none yet, itself under the version that it will be kept as."""
        live, kept = self.store.live, self.store.kept
        if live is None:
            return None
        if copies := [release for release in kept if release.is_copy_of(live)]:
            return next((copy for copy in copies if copy.version == live.version), copies[-1])
        taken = self._taken()
        version = dated_version(live.manifest.created[:10], taken) if live.version in taken else live.version
        return live.at(live.folder, version=version, sequence=live.manifest.sequence or _next_sequence(kept))

    @property
    def last_current(self) -> StoredRelease | None:
        """The current release or, if `release/` or its manifest is lost, the kept one that belongs there."""
        if current := self.current:
            return current
        withdrawn = {withdrawal.sequence for withdrawal in self.rollbacks.withdrawn}
        standing = [release for release in self.store.kept if release.manifest.sequence not in withdrawn]
        noted = [release for release in standing if release.version == self.rollbacks.current]
        return next(iter(noted or standing), None)

    @cached_property
    def rollbacks(self) -> Rollbacks:
        return self._rollback_file.load(self.all, self.current)

    @property
    def withdrawn(self) -> list[Withdrawal]:
        """The current release is never one of them."""
        noted, current = self.rollbacks.withdrawn, self.current
        own = [withdrawal for withdrawal in noted if current and withdrawal.sequence == current.manifest.sequence]
        if any(withdrawal.digests is None for withdrawal in own):
            # The rollback was noted, and stopped before it took effect.
            return [withdrawal for withdrawal in noted if withdrawal.digests is not None]
        return [withdrawal for withdrawal in noted if withdrawal not in own]

    def is_withdrawn(self, version: str) -> bool:
        sequences = {withdrawal.sequence for withdrawal in self.withdrawn}
        return any(release.version == version and release.manifest.sequence in sequences for release in self.all)

    def note(self, **changes: Any) -> None:
        """Change the record of rollbacks. A history that has only ever moved forward needs none."""
        changed, newest = replace(self.rollbacks, **changes), [release.version for release in self.all[:1]]
        if self.rollbacks != Rollbacks([]) or changed.withdrawn or changed.current not in (None, *newest):
            self._rollback_file.save(changed)
            self.rollbacks = changed

    @property
    def all(self) -> list[StoredRelease]:
        """Newest first."""
        current, kept = self.current, self.store.kept
        return newest_first([*kept, current]) if current and current not in kept else kept

    @property
    def listed(self) -> list[StoredRelease]:
        """The releases to show. A dated one that was later named is hidden, but stays for those who use its path."""
        releases, current = self.all, self.current
        named = {
            (release.manifest.sequence, release.manifest.created) for release in releases if release.manifest.named
        }
        return [
            release
            for release in releases
            if release.manifest.named
            or release == current
            or (release.manifest.sequence, release.manifest.created) not in named
        ]

    @property
    def readable(self) -> StoredRelease | None:
        """The current release where this machine's engine can read it, and where nobody has written to it."""
        return self.last_current if self.local is self.store or not self.store.live else self.local.live

    def version(self, version: str) -> StoredRelease:
        if match := next((release for release in self.all if release.version == version), None):
            return match
        if self.store.archive and version in self._taken():
            raise DataError(f"{self.store.archive / version / MANIFEST} is missing or was changed.")
        known = [release.version for release in self.listed]
        hint = f" The kept ones are: {', '.join(known)}." if known else " Nothing has been published."
        raise UsageError(f"There is no release with the version {version!r}.{suggestion(version, known)}{hint}")

    def before(self, release: StoredRelease) -> StoredRelease | None:
        """The release that this one replaced, or else the newest kept one that is older."""
        older = [other for other in self.all if other.manifest.sequence < release.manifest.sequence]
        replaced = (other for other in older if other.version == release.manifest.previous_version)
        return next(replaced, older[0] if older else None)

    def next_dated(self, date: str) -> str:
        used = [*self._taken(), *(release.version for release in self.all)]
        return dated_version(date, [*used, *(withdrawal.version for withdrawal in self.rollbacks.withdrawn)])

    def next_sequence(self) -> int:
        """Withdrawals refer to sequence numbers, so a withdrawn release's is never used again."""
        return max([_next_sequence(self.all), *((gone.sequence or 0) + 1 for gone in self.rollbacks.withdrawn)])

    def is_taken(self, version: str) -> bool:
        """Some file systems ignore letter case, and a history may be copied to one of those."""
        return version.lower() in map(str.lower, self._taken())

    def damage(self) -> str | None:
        """What is wrong with the current release where its readers find it."""
        if not (live := self.store.live):
            return f"{MANIFEST} is missing or was changed"
        if logs := live.write_ahead_logs():
            return f"{logs[0].name} was left by a program that wrote to the database"
        if damaged := self.store.damaged(live):
            return f"{damaged[0]} is missing or was changed"
        return next((f"{name} is a link to a file of a kept release" for name in self.disk.exposed()), None)

    def is_whole(self, release: StoredRelease) -> bool:
        return not self.store.damaged(release)

    def writing(self) -> AbstractContextManager[None]:
        """Files are staged within this block."""
        return durable.flushing_ahead(self.disk.unfinished, self.disk.is_held_by_duckdb)

    def publish(self, staged: StoredRelease) -> None:
        """Keep a release that is staged in `local`, and make it current."""
        ready = staged if self.local is self.store else self.store.stage(staged)
        replaced = self.last_current
        try:
            self.store.keep(ready)
            self.store.switch(ready)
        except (OSError, DataError):
            self._forget_unpublished(ready)
            raise
        with _after_the_fact():
            self._note_switch(replaced)
            if self.local is not self.store:
                self.local.switch(staged)

    def make_current(self, release: StoredRelease) -> None:
        """Put a whole kept release where readers find the current one."""
        self.store.recover()
        if self.store is self.disk and (foreign := self.disk.foreign(release.checksums)):
            raise UsageError(f"{foreign[0]} is not kgmerge's, and {release.version} has a file of that name. Move it.")
        with self.writing():
            staged = self.store.stage(release)
        replaced = self.last_current
        self.store.switch(staged)
        with _after_the_fact():
            self._note_switch(replaced)
            if self.local.live:
                self.refresh_working_copy()

    def roll_back(self, version: str) -> list[str]:
        """Make a kept release current. Returns the versions that are withdrawn: all from there to the current one."""
        self.version(version)
        self.adopt()
        target, current = self.version(version), self.last_current
        if damaged := self.store.damaged(target):
            raise DataError(f"{target.path(damaged[0])} is missing or was changed, so {version} was not made current.")
        if target == current and not self.damage():
            return []
        earlier = {withdrawal.sequence for withdrawal in self.withdrawn}
        passed = withdrawals(self.all, target, current.manifest.sequence if current else 0)
        added = [withdrawal for withdrawal in passed if withdrawal.sequence not in earlier]
        # Noted first, so that no crash leaves a rollback that the next build would undo.
        self.note(withdrawn=[*self.withdrawn, *added])
        self.make_current(target)
        self.tidy(None, ())
        return [withdrawal.version for withdrawal in added]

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

    def repair(self, source: StoredRelease | None = None) -> None:
        """Give kept releases their lost files back, from a staged release or else from the current one."""
        if source and self.local is self.store:
            self.store.repair(source)
        elif not source and self.store.live:
            self.store.repair(self.store.live)

    def tidy(self, keep: int | None, spared: Collection[str]) -> None:
        """Remove all but so many dated releases. One to which somebody has added files is left to them."""
        with _after_the_fact():
            self.disk.protect()
        if not (current := self.last_current):
            return
        noted, withdrawn = self.rollbacks, {withdrawal.sequence for withdrawal in self.withdrawn}
        replaced = noted.replaced if noted.current == current.version else current.manifest.previous_version

        def precedence(release: StoredRelease) -> tuple[bool, ...]:
            sequence = release.manifest.sequence
            return sequence != current.manifest.sequence, release.version != replaced, sequence in withdrawn

        def newest(releases: list[StoredRelease]) -> list[StoredRelease]:
            return sorted((release for release in releases if not release.manifest.named), key=precedence)[:keep]

        staying = [*newest(self.all), *newest(self.listed)]
        for kept in self.store.kept:
            is_old = not (kept in staying or kept.manifest.named or kept.version in spared)
            if is_old and not _has_added_files(kept):
                with _after_the_fact():
                    self.store.remove(kept)

    def refresh_working_copy(self) -> None:
        """Bring the working copy in line with the bucket's current release."""
        live, held = self.store.live, self.local.live
        if self.local is self.store or not live:
            return
        if held and held.fields == live.fields and not held.write_ahead_logs() and not self.local.damaged(held):
            return
        self.local.recover()
        # A file that the bucket has lost is left out, and is then made again.
        present = live.sizes()
        outputs = [output for output in live.fields["outputs"] if output["path"] in present]
        self.local.stage(live.at(live.folder, outputs=outputs))
        self.local.switch(live.at(self.local.staging))
        self.local.recover()

    def start(self) -> None:
        for store in self._stores:
            # The stamps are read before anything is linked or unlinked.
            _ = store.stamps
            store.recover()
        # An earlier kgmerge's record is read against the release that is current now.
        _ = self.rollbacks

    def finish(self) -> None:
        for store in self._stores:
            with _after_the_fact():
                store.recover()
                store.save_stamps()

    def _note_switch(self, replaced: StoredRelease | None) -> None:
        if not (current := self.current):
            return
        sequence, noted = current.manifest.sequence, self.rollbacks
        # Restoring the current release, or giving it a name, replaces nothing.
        is_other = replaced and replaced.manifest.sequence != sequence
        before = replaced.version if replaced and is_other else noted.replaced or current.manifest.previous_version
        remaining = [withdrawal for withdrawal in noted.withdrawn if withdrawal.sequence != sequence]
        self.note(current=current.version, replaced=before, withdrawn=remaining)

    def _forget_unpublished(self, release: StoredRelease) -> None:
        """A release that failed to become current is no part of the history."""
        with _after_the_fact():
            self.store.look_again()
            live = self.store.live
            for kept in self.store.kept:
                if kept.version == release.version != (live and live.version):
                    self.store.remove(kept)

    def _taken(self) -> list[str]:
        return [folder.name for folder in children(self.store.archive)] if self.store.archive else []


def _next_sequence(releases: list[StoredRelease]) -> int:
    return max((release.manifest.sequence for release in releases), default=0) + 1


def _has_added_files(release: StoredRelease) -> bool:
    ours: set[AnyPath] = {release.path(name) for name in (*release.checksums, MANIFEST)}
    ours.update(release.write_ahead_logs())
    return any(file not in ours and file.name != ".DS_Store" for file in files_under(release.folder))


def _after_the_fact() -> AbstractContextManager[None]:
    """For tidying whose failure changes no outcome. The next build tries again."""
    return suppress(OSError, DataError)


def _require_outside_kept_releases(layout: Layout) -> None:
    # A project's `release/` may be a link to one, since the link is replaced.
    for path in [layout.cache] if layout.folder else [layout.database, layout.exports / MANIFEST]:
        for folder in path.resolve().parents:
            kept = read_release(folder / MANIFEST) if folder.parent.name == "releases" else None
            if kept:
                raise UsageError(f"{folder} is a kept release, which never changes. Choose another output.")


@contextmanager
def open_history(layout: Layout, on_wait: Callable[[], None] = lambda: None) -> Iterator[History]:
    """The history, for one writer at a time. It waits for any other to finish first."""
    _require_outside_kept_releases(layout)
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
