"""Noticing that a project's files have changed."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from kgmerge_assets.graph.joined_graph import joined_graph
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.inputs import all_locations, find_inputs, fingerprinted, remote_inputs
from kgmerge_assets.model.errors import KgmergeError
from kgmerge_assets.project.project import Project
from kgmerge_assets.read.files.input_file import InputFile
from kgmerge_assets.read.sssom.set_metadata import companions
from kgmerge_assets.settings.locations import Location, matches
from kgmerge_assets.store.cache import Cache
from kgmerge_assets.store.fingerprints import digest, stamp
from kgmerge_assets.system.paths import files_under


def _source_locations(project: Project, name: str) -> list[Location]:
    """What a source reads, itself and through the tables that it is made from."""
    source = project.sources[name]
    locations, names = list(source.locations), source.tables
    # The list grows as it is read, by the tables that these are made from.
    for table in (project.settings.tables[each] for each in names):
        locations += table.locations
        names += [each for each in table.dataset_keys if each not in names]
    return locations


def _mapping_locations(project: Project) -> list[Location]:
    return [location for entry in project.settings.all_mappings for location in entry.locations()]


def _version(build: Build, locations: Iterable[Location], *, with_companions: bool = False) -> str:
    try:
        inputs = find_inputs(build, locations)
        beside = [path for each in inputs for path in companions(each.file.path)] if with_companions else []
        inputs += [fingerprinted(build, InputFile(path, path.name)) for path in beside]
        return digest([(each.file.label, each.sha256) for each in inputs])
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
            yield from (each for path in paths for each in (path, *path.glob("*")) if each.is_file())


def stamps_digest(project: Project) -> str:
    """Changes when the settings, the project's Python or any input but a download do. No file is read."""
    root, expectations = project.root, project.settings.gates.qc_expect
    paths = [
        *_local_paths(project, all_locations(project)),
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
    return digest([project.settings, stamps, {each.url: each.versions() for each in remote_inputs(project)}])
