"""Finding the files that settings name, and making sure that what is read is what was fingerprinted.

A cluster that shares no folder with this machine reads URLs in place, and is sent copies of local files.
"""

import os
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from kgmerge_assets.incremental.build import Build, unchecked
from kgmerge_assets.incremental.stage import Needs, OutOfDate, Recipe, Stage, partitioned, previews_of
from kgmerge_assets.inputs.downloads import COPIES, DOWNLOADS, Copy, Download, require_checksum
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.secrets import without_folders
from kgmerge_assets.project.discovery import matches
from kgmerge_assets.project.project import Project
from kgmerge_assets.read.files.block import InputFile
from kgmerge_assets.settings.base import Location
from kgmerge_assets.store.fingerprints import checksum, digest, folder_checksum, stamp
from kgmerge_assets.system.parallel import all_of
from kgmerge_assets.system.paths import AnyPath, copy_all, files_under, remove, remove_all_but
from kgmerge_assets.system.remote import Remote, is_remote


@dataclass(frozen=True)
class Input:
    file: InputFile
    sha256: str
    stamps: tuple[str, ...]


@dataclass(frozen=True)
class InputRecord:
    """What the manifest says of an input."""

    path: str
    sha256: str
    rows: int


def find_inputs(build: Build, locations: Iterable[Location]) -> list[Input]:
    """The files at these locations, in order and each once. URLs are fetched; tables are passed over."""
    inputs: dict[tuple[AnyPath, str | None], Input] = {}
    queries: Counter[AnyPath] = Counter()
    for location in locations:
        # Editions ask the project's build, so that all graphs of a release see one version of a URL.
        for given in [_downloaded(build.main, location)] if location.url else _local(build.main, location):
            require_checksum(given.file.label, given.sha256, location.sha256)
            path = given.file.path.resolve()
            if (path, location.query) not in inputs:
                queries[path] += 1
                file = replace(given.file, query=location.query, query_number=queries[path])
                inputs[path, location.query] = replace(given, file=file)
    return list(inputs.values())


def _local(build: Build, location: Location) -> Iterator[Input]:
    project = build.project
    for label in matches(project.root, location.file, project.layout.is_output) if location.file else []:
        if is_remote(label) and not project.layout.cluster_cache:
            yield _copied(build, label)
        else:
            path = Remote(label) if is_remote(label) else project.root / label
            yield fingerprinted(build, InputFile(path, _label(build, label)))


def _copied(build: Build, url: str) -> Input:
    from kgmerge_assets.read.sssom import companion_names

    def obtain() -> Input:
        copy = Copy(build.project.layout.cache, url, companion_names(url.rpartition("/")[2]))
        file = InputFile(copy.path, _label(build, url))
        return fingerprinted(build, file) if copy.update(build.only_look) else Input(file, digest(copy.versions()), ())

    return build.once(f"copy of {url}", obtain)


def all_locations(project: Project) -> list[Location]:
    """Every file, glob and URL that the project names."""
    settings = project.settings
    groups = [
        *(source.locations for source in project.sources.values()),
        *(table.locations for table in settings.tables.values()),
        *(entry.locations() for entry in settings.all_mappings),
        [edition.closure.file for edition in settings.editions.values() if edition.closure and edition.closure.file],
        [settings.closure.file] if settings.closure and settings.closure.file else [],
        settings.rule_files,
    ]
    return [location for group in groups for location in group if location.file]


def download_of(project: Project, location: Location) -> Download:
    return Download(project.layout.cache, location.url or "", location.sha256)


def _downloaded(build: Build, location: Location) -> Input:
    download = download_of(build.project, location)
    label = _labels(build).get(download.url, location.shown)

    def obtain() -> Input | DataError:
        try:
            path = download.current() if build.only_look else download.fetch()
        except DataError as error:
            return error
        if path is None:
            return Input(InputFile(download.folder / "absent", label), (location.sha256 or "").lower(), ())
        return fingerprinted(build, InputFile(path, label))

    # Asking once keeps a build's stages on one version of the file, and a dead server to one round of retries.
    outcome = build.once(f"download {download.folder.name}", obtain)
    if isinstance(outcome, DataError):
        raise outcome
    return outcome


def _labels(build: Build) -> dict[str, str]:
    """Each URL's label, as rows have it in `_file`.

    Editions share the project's parsed rows, and show no URL's folders. So a project with editions leaves them out.
    """

    def labels() -> dict[str, str]:
        shown = _shown_urls(build)
        if _has_editions(build):
            shown = {url: without_folders(text) for url, text in shown.items()}
        return _numbered(shown)

    return build.main.once("URL labels", labels)


def _label(build: Build, path: str) -> str:
    return _labels(build).get(path, without_folders(path)) if is_remote(path) and _has_editions(build) else path


def _has_editions(build: Build) -> bool:
    return bool(build.main.project.settings.editions)


def full_label(build: Build, label: str) -> str:
    """An input's label with the folders of its URL, for the project's own manifest."""

    def full_labels() -> dict[str, str]:
        return dict(zip(_labels(build).values(), _numbered(_shown_urls(build)).values(), strict=True))

    return build.main.once("full URL labels", full_labels).get(label, label)


def _shown_urls(build: Build) -> dict[str, str]:
    def shown() -> dict[str, str]:
        project = build.main.project
        stored = {copy.url: copy.url for copy in remote_inputs(project)} if _has_editions(build) else {}
        return {location.url: location.shown for location in all_locations(project) if location.url} | stored

    return build.main.once("URLs", shown)


def _numbered(shown: dict[str, str]) -> dict[str, str]:
    """URLs that differ only in what is not shown are told apart by a number."""
    labels: dict[str, str] = {}
    uses: Counter[str] = Counter()
    for url, text in shown.items():
        uses[text] += 1
        labels[url] = text if uses[text] == 1 else f"({uses[text]}) {text}"
    return labels


def remote_inputs(project: Project) -> Iterator[Copy]:
    """Each file at an fsspec URL that the project names and that is there now."""
    for pattern in (location.file for location in all_locations(project) if location.file and is_remote(location.file)):
        with suppress(DataError):
            yield from (
                Copy(project.layout.cache, url) for url in matches(project.root, pattern, project.layout.is_output)
            )


def fingerprinted(build: Build, file: InputFile) -> Input:
    if isinstance(file.path, Remote):
        versions = digest(file.path.versions())
        return Input(file, _remote_checksum(build.main, file.path, versions), (versions,))
    try:
        _require_no_log(file.path, file.label)
        stamps = tuple(map(stamp, files_under(file.path)))
        return Input(file, build.main.checksums.of(file.path), stamps)
    except OSError as error:
        raise DataError(f"{file.label}: cannot be read: {error.strerror}.") from None


def _require_no_log(path: Path, label: str) -> None:
    """SQLite and DuckDB may keep a database's latest rows in a log beside it, which its checksum does not cover."""
    for log in (Path(f"{path.resolve()}{ending}") for ending in ("-wal", ".wal")):
        if os.path.isfile(log) and log.stat().st_size:  # noqa: PTH113 (`Path` raises if the name is too long)
            raise DataError(
                f"{label} is in use, or was not closed: its latest changes are still in {log.name}. "
                "Close the program that has it open, or open and close it once in SQLite or DuckDB."
            )


def input_needs(inputs: Sequence[Input], role: str = "") -> Needs:
    """Inputs as a recipe's needs."""
    needs: Needs = {given.file.label: given.sha256 for given in inputs}
    needs[f"the list of {role or 'input'} files"] = [given.file.label for given in inputs]
    if any(queries := [given.file.query for given in inputs]):
        needs[f"a query on its {role or 'input'} files"] = queries
    return needs


def input_records(inputs: Iterable[Input], rows_by_file: dict[str, int]) -> tuple[InputRecord, ...]:
    """Inputs with their row counts. An archive's count is that of its members, and a database's that of its queries."""

    def rows(label: str) -> int:
        parts = (f"{label}/", f"{label} (query ")
        return sum(count for file, count in rows_by_file.items() if file == label or file.startswith(parts))

    checksums = {given.file.label: given.sha256 for given in inputs}
    return tuple(InputRecord(label, sha256, rows(label)) for label, sha256 in checksums.items())


@contextmanager
def reading(build: Build, inputs: Sequence[Input]) -> Iterator[list[InputFile]]:
    """The files, where the engine can read them.

    Fails if one was written while the block read it, so that it is not cached under the wrong fingerprint.
    """
    try:
        with _within_reach(build, [given.file for given in inputs]) as files:
            yield files
    finally:
        for given in inputs:
            if fingerprinted(build, given.file) != given:
                raise DataError(
                    f"{given.file.label}: changed while it was being read. Build again once it is complete."
                )


def _urls_looked_at(build: Build) -> list[str]:
    return [url for stage, url in build.outputs if stage == input_checksums.name]


@partitioned(str, _urls_looked_at, enabled=lambda _: True)
def input_checksums(build: Build, url: str) -> Recipe[str]:
    versions = Remote(url).versions()

    def make(_: object) -> str:
        tasks = [partial(checksum, Remote(url) / name if name else Remote(url), "sha256") for name in versions]
        checksums = dict(zip(versions, all_of(build.engine.call, tasks, build.engine.cluster_tasks), strict=True))
        return checksums.get("") or folder_checksum(checksums)

    return Recipe(
        make, {url: versions}, lambda _: None if all(version.tag for version in versions.values()) else "no version"
    )


def _remote_checksum(build: Build, path: Remote, stand_in: str) -> str:
    """The checksum that a local copy would have. A build that only looks reads nothing, so it may get `stand_in`."""
    try:
        # The checksum itself goes into the fingerprint of the stage that asks.
        return unchecked(lambda: input_checksums(build, path.url).summary)
    except OutOfDate:
        return stand_in


@contextmanager
def _within_reach(build: Build, files: Sequence[InputFile]) -> Iterator[list[InputFile]]:
    """The files, or for a cluster copies that last for the block. Files of one folder are copied into one folder."""
    layout = build.project.layout
    if not layout.cluster_cache:
        yield list(files)
        return
    folder = layout.shared_scratch / uuid.uuid4().hex

    def sent(file: InputFile) -> InputFile:
        if not isinstance(file.path, Path):
            return file
        copy_all(file.path, copy := folder / digest(str(file.path.parent)) / file.path.name)
        return replace(file, path=copy)

    yield all_of(sent, files)
    remove(folder)


def sweep(build: Build, stages: Sequence[Stage[Any]]) -> None:
    """Remove what the cache holds for sources, tables and URLs that are gone. Call it once all inputs were found."""
    for stage in (*stages, *(previews_of(shown) for shown in stages if shown.preview), input_checksums):
        build.cache.keep_only(stage.name, stage.partitions(build))
    if not (project := build.project).edition:
        build.cache.keep_editions(project.settings.editions)
        remove_old_downloads(project)
        remove_all_but(project.layout.cache / COPIES, {copy.folder.name for copy in remote_inputs(project)})


def remove_old_downloads(project: Project) -> None:
    downloads = [download_of(project, location) for location in all_locations(project) if location.url]
    remove_all_but(project.layout.cache / DOWNLOADS, {download.folder.name for download in downloads})
