"""The options of `kgmerge merge` as a project."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

from kgmerge_assets.model.errors import DataError, UsageError
from kgmerge_assets.model.schema import KINDS
from kgmerge_assets.project.discovery import add_file, matches
from kgmerge_assets.project.project import Project, validated
from kgmerge_assets.read.parsers.detection import source_name
from kgmerge_assets.settings.source_settings import SourceSettings
from kgmerge_assets.store.layout import Layout
from kgmerge_assets.system.http import is_url

_MAPPING_SUFFIXES = {".tsv", ".csv", ".txt", ".xlsx"}


@dataclass(frozen=True)
class MergeCall:
    nodes: tuple[str, ...]
    edges: tuple[str, ...]
    mappings: tuple[str, ...]
    input_dir: tuple[str, ...]
    mappings_dir: tuple[str, ...]
    output: Path | None
    skip_normalize: bool
    skip_prune: bool
    keep_singletons: bool
    remove_singletons: bool
    use_match: tuple[str, ...]
    ambiguous: str
    required_node_field: tuple[str, ...]
    required_edge_field: tuple[str, ...]
    force_single_valued: tuple[str, ...]
    export: bool
    export_dir: Path | None
    formats: tuple[str, ...]
    archive: bool
    compress: bool
    graph_name: str
    biolink: str | None

    def project(self) -> Project:
        self._check()
        root = Path.cwd()
        database = root / (self.output or f"{self.graph_name}.duckdb")
        layout = Layout.beside(database, root / self.export_dir if self.export_dir else database.parent)
        settings = validated(self._settings() | {"sources": self._sources(root, layout)}, "The command line")
        project = Project.of(root, settings, layout)
        if not self.skip_prune and not any(source.nodes for source in project.sources.values()):
            raise UsageError("There are no node files, so every edge would be dangling. Add -n, or --skip-prune.")
        return project

    def _check(self) -> None:
        if not (self.nodes or self.edges or self.input_dir):
            raise UsageError("There is nothing to merge. Name files with -n and -e, or a folder with -d.")
        if not (self.mappings or self.mappings_dir or self.skip_normalize):
            raise UsageError("No mappings were given. Add --mappings (-m) or --mappings-dir, or pass --skip-normalize.")
        if self.keep_singletons and self.remove_singletons:
            raise UsageError("Give --keep-singletons or --remove-singletons, not both.")

    def _settings(self) -> dict[str, Any]:
        exports = self.export or self.export_dir or self.formats or self.archive or self.compress
        mappings = [] if self.skip_normalize else [*self.mappings, *_mapping_files(self.mappings_dir)]
        required = {"nodes": self.required_node_field, "edges": self.required_edge_field}
        return {
            "name": self.graph_name,
            "discover": self.input_dir,
            "mappings": [{"file": file, "ambiguous": self.ambiguous} for file in mappings],
            **({"match_predicates": self.use_match} if self.use_match else {}),
            **({"biolink": {"model": self.biolink}} if self.biolink else {}),
            "dangling": "keep" if self.skip_prune else "prune",
            "singletons": "remove" if self.remove_singletons else "keep",
            "single_valued": self.force_single_valued,
            **({"gates": {"required_fields": required}} if any(required.values()) else {}),
            "exports": {
                "formats": (self.formats or ("tsv",)) if exports else (),
                "archive": self.archive,
                "compress": self.compress,
            },
        }

    def _sources(self, root: Path, layout: Layout) -> dict[str, SourceSettings]:
        sources: dict[str, SourceSettings] = {}
        for kind in KINDS:
            for pattern in getattr(self, kind):
                if is_url(pattern):
                    add_file(sources, source_name(Path(PurePosixPath(urlsplit(pattern).path))), kind, pattern)
                    continue
                # What is missing is reported when it is read, together with all other broken sources.
                labels = [pattern]
                with suppress(DataError):
                    labels = matches(root, pattern, layout.is_output)
                for label in labels:
                    add_file(sources, source_name(root / label), kind, label)
        return sources


def _mapping_files(folders: tuple[str, ...]) -> list[str]:
    """A folder's `*.sssom.*` files by name, or all its tables if no name says `sssom`."""
    files = []
    for folder in map(Path, folders):
        paths = sorted(folder.iterdir()) if folder.is_dir() else []
        tables = [
            path
            for path in paths
            if _MAPPING_SUFFIXES & set(map(str.lower, path.suffixes)) and not path.name.startswith((".", "~$"))
        ]
        if not tables:
            raise DataError(f"{folder}: no mapping file is there. Name the folder that holds the *.sssom.tsv files.")
        files += [path for path in tables if "sssom" in path.name.lower()] or tables
    return list(map(str, files))
