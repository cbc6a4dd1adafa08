"""The folders for files that last no longer than one build."""

from pathlib import Path

from kgmerge_assets.store.layout import Layout
from kgmerge_assets.system.paths import AnyPath


def scratch_folder(layout: Layout) -> Path:
    return layout.cache / "scratch"


def shared_scratch(layout: Layout) -> AnyPath:
    """One that the engine can reach."""
    return layout.cluster_cache / "scratch" if layout.cluster_cache else scratch_folder(layout)
