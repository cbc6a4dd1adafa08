"""The record of the releases that rollbacks have withdrawn since the last publication."""

from kgmerge_assets.model.manifest import Manifest
from kgmerge_assets.store.fingerprints import digest
from kgmerge_assets.store.layout import CACHE, WITHDRAWN, Layout
from kgmerge_assets.store.stored_release import StoredRelease
from kgmerge_assets.system import records
from kgmerge_assets.system.paths import remove

# Changing one of these is no reason to undo a rollback.
_OPERATING_SETTINGS = ("output", "schedule", "watch")


class Withdrawals:
    def __init__(self, layout: Layout) -> None:
        output = layout.remote_output or layout.cache.parent
        # The first copy outlives the cache, and the second a CI job that keeps only the cache and `release/`.
        self._copies = [output / WITHDRAWN, output / CACHE / WITHDRAWN] if layout.folder else []

    @property
    def origins(self) -> dict[str, str]:
        """What each was made from, by version."""
        return next(filter(None, (records.load(dict[str, str], each) for each in self._copies)), {})

    def like(self, manifest: Manifest) -> list[str]:
        """The versions that have this manifest's graph, from the same inputs and settings."""
        return [version for version, origin in self.origins.items() if origin == _origin(manifest)]

    def add(self, release: StoredRelease) -> None:
        origins = self.origins | {release.version: _origin(release.manifest)}
        for path in self._copies:
            records.save(origins, path, flushed=True)

    def clear(self) -> None:
        for path in self._copies:
            remove(path)


def _origin(manifest: Manifest) -> str:
    settings = {key: value for key, value in manifest.settings.items() if key not in _OPERATING_SETTINGS}
    return digest([manifest.graph_digest, manifest.inputs, settings])
