"""The record of rollbacks: which releases they withdrew, and which release should be the current one."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Self

from pydantic import Field

from kgmerge_assets.model.manifest import Manifest
from kgmerge_assets.model.schema import KINDS
from kgmerge_assets.store.layout import CACHE, WITHDRAWN, Layout
from kgmerge_assets.store.stored_release import StoredRelease
from kgmerge_assets.system import records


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
    # See `publish/withdrawn_graphs.py`. None until the release has been read.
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
    """The first copy outlives the cache, and the second a CI job that keeps only the cache and `release/`."""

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
