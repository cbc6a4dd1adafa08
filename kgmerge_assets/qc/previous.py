"""The releases that a build compares itself with."""

from kgmerge_assets.graph.final_graph import graph_of
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.model.errors import UsageError
from kgmerge_assets.model.manifest import Manifest
from kgmerge_assets.project.outputs import named_release
from kgmerge_assets.store.stored_release import StoredRelease


def published_release(build: Build) -> StoredRelease | None:
    """This graph in the release that was current when the build first looked."""

    def find() -> StoredRelease | None:
        current = build.history.readable
        return current and current.part(build.subfolder)

    return build.once("published", find)


def published(build: Build) -> Manifest | None:
    release = published_release(build)
    return release.manifest if release else None


def baseline_digest(build: Build) -> str | None:
    """Names the graph to compare with. Publishing a graph does not change it, so the report stays up to date."""
    manifest = published(build)
    if manifest is None:
        return None
    return manifest.previous_graph_digest if manifest.graph_digest == graph_of(build).content else manifest.graph_digest


def gate_baseline(build: Build) -> StoredRelease | None:
    """The whole release that `gates.drop.baseline` names. One that is missing must not switch the gate off."""
    if not (named := build.settings.gates.drop and build.settings.gates.drop.baseline):
        return None

    def find(text: str) -> StoredRelease:
        is_version = any(each.version == text for each in build.history.all)
        is_path = "/" in text or "@" in text or (build.project.root / text).exists()
        try:
            return (
                named_release(text, build.project.root) if is_path and not is_version else build.history.version(text)
            )
        except UsageError as error:
            raise UsageError(f"`gates.drop.baseline` gives nothing to compare with. {error}") from None

    return build.once("the drop gate's baseline", lambda: find(named))
