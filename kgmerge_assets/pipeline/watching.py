"""Noticing that a project's files have changed."""

from collections.abc import Iterable
from contextlib import suppress

from kgmerge_assets.errors import KgmergeError
from kgmerge_assets.pipeline.build import Build
from kgmerge_assets.pipeline.inputs import find_inputs, remote_inputs
from kgmerge_assets.project.locations import Location, matches
from kgmerge_assets.project.project import Project
from kgmerge_assets.schema import KINDS
from kgmerge_assets.store.fingerprints import digest, files_under, stamp


def _source_locations(project: Project, name: str) -> list[Location]:
    return [location for kind in KINDS for location in project.sources[name].inputs(kind)]


def _mapping_locations(project: Project) -> list[Location]:
    return [location for entry in project.settings.mappings for location in entry.locations()]


def _version(build: Build, locations: Iterable[Location]) -> str:
    try:
        return digest([(each.file.label, each.sha256) for each in find_inputs(build, locations)])
    except KgmergeError as error:
        # A missing file is a state too. The build reports it.
        return digest(str(error))


def source_version(build: Build, name: str) -> str:
    """A digest of the content of a source's files."""
    return _version(build, _source_locations(build.project, name))


def mapping_version(build: Build) -> str:
    return _version(build, _mapping_locations(build.project))


def stamps_digest(project: Project) -> str:
    """Changes when an input other than a download, a transformer or the settings do. No file is read."""
    locations = [each for name in project.sources for each in _source_locations(project, name)]
    locations += _mapping_locations(project)
    paths = [
        *project.root.glob("*.py"),
        *(file for package in project.root.glob("*/__init__.py") for file in package.parent.rglob("*.py")),
    ]
    for pattern in (location.file for location in locations if location.file and "://" not in location.file):
        with suppress(KgmergeError):
            paths += [project.root / path for path in matches(project.root, pattern, project.layout.is_output)]
    stamps = {}
    with suppress(FileNotFoundError):
        stamps = {str(file): stamp(file) for path in sorted(paths) for file in files_under(path)}
    return digest([project.settings, stamps, {each.url: each.versions() for each in remote_inputs(project)}])
