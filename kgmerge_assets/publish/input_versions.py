"""Noticing that a project's files have changed, for the sensor and for observing them in Dagster."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kgmerge_assets.graph.joined_graph import joined_graph
from kgmerge_assets.graph.mappings.id_map import id_map
from kgmerge_assets.graph.raw_sources import raw_sources
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.stage import Stage
from kgmerge_assets.inputs.input_files import all_locations, find_inputs, fingerprinted, remote_inputs
from kgmerge_assets.model.errors import KgmergeError
from kgmerge_assets.project.discovery import matches, source_locations
from kgmerge_assets.project.project import Project
from kgmerge_assets.read.files.block import InputFile
from kgmerge_assets.read.sssom import companions
from kgmerge_assets.settings.base import Location
from kgmerge_assets.store.cache import Cache
from kgmerge_assets.store.fingerprints import digest, stamp
from kgmerge_assets.system.paths import files_under


def _source_locations(project: Project, name: str) -> list[Location]:
    """What a source reads, itself and through the tables that it is made from."""
    source = project.sources[name]
    own = source_locations(project.root, [source], project.layout.is_output)
    return [*own, *_table_locations(project, source.tables)]


def _table_locations(project: Project, names: list[str]) -> list[Location]:
    locations: list[Location] = []
    # The list grows as it is read, by the tables that these are made from.
    for table in (project.settings.tables[key] for key in names):
        locations += table.locations
        names += [key for key in table.dataset_keys if key not in names]
    return locations


def _mapping_locations(project: Project) -> list[Location]:
    entries = project.settings.all_mappings
    of_tables = _table_locations(project, [entry.table for entry in entries if entry.table])
    return [*(location for entry in entries for location in entry.locations()), *of_tables]


def _version(build: Build, locations: Iterable[Location], *, with_companions: bool = False) -> str:
    try:
        inputs = find_inputs(build, locations)
        beside = [path for given in inputs for path in companions(given.file.path)] if with_companions else []
        inputs += [fingerprinted(build, InputFile(path, path.name)) for path in beside]
        return digest([(given.file.label, given.sha256) for given in inputs])
    except KgmergeError as error:
        # A missing file is a state too. The build reports it.
        return digest(str(error))


def source_version(build: Build, name: str) -> str:
    """A digest of the content of a source's files."""
    return _version(build, _source_locations(build.project, name))


def mapping_version(build: Build) -> str:
    return _version(build, _mapping_locations(build.project), with_companions=True)


def _local_paths(project: Project, locations: Iterable[Location]) -> Iterator[Path]:
    for pattern in (location.file for location in locations if location.file and "://" not in location.file):
        with suppress(KgmergeError):
            yield from (project.root / path for path in matches(project.root, pattern, project.layout.is_output))


def _read_by_transformers(project: Project) -> Iterator[Path]:
    """The files that transformers read when they last ran."""
    cache = Cache(project.layout.cluster_cache or project.layout.cache)
    for name, source in project.sources.items():
        if source.transformer and (entry := cache.partition(joined_graph.name, name).entry()):
            paths = (project.root / label for label in json.loads(entry.summary).get("reads", {}).get("files", ()))
            # A folder that was listed may hold the release, so only its own files count.
            yield from (file for path in paths for file in (path, *path.glob("*")) if file.is_file())


def stamps_digest(project: Project) -> str:
    """Changes when the settings, the project's Python or any input but a download do. No file is read."""
    root, expectations = project.root, project.settings.gates.qc_expect
    with_commands = [source for source in project.sources.values() if source.command]
    paths = [
        *_local_paths(project, all_locations(project)),
        *_local_paths(project, source_locations(root, with_commands, project.layout.is_output)),
        *(file for path in _local_paths(project, _mapping_locations(project)) for file in companions(path)),
        *([root / expectations] if expectations else []),
        *_read_by_transformers(project),
        *root.glob("*.py"),
        *(file for package in root.glob("*/__init__.py") for file in package.parent.rglob("*.py")),
    ]
    stamps = {}
    for file in (file for path in sorted(paths) for file in files_under(path)):
        with suppress(FileNotFoundError):
            stamps[str(file)] = stamp(file)
    return digest([project.settings, stamps, {remote.url: remote.versions() for remote in remote_inputs(project)}])


@dataclass(frozen=True)
class InputFiles:
    """The files that a stage reads, as an asset that can be observed."""

    name: str
    description: str
    # A digest of the files of one partition of the stage.
    version: Callable[[Build, str], str]


INPUT_FILES: dict[Stage[Any], InputFiles] = {
    raw_sources: InputFiles("source_files", "The source's files.", source_version),
    id_map: InputFiles("mapping_files", "The mapping files.", lambda build, _: mapping_version(build)),
}
