"""Inputs of a cluster that shares no folder with this machine: it reads URLs in place, and is sent local files."""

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
from kgmerge_assets.inputs.downloads import Copy, Download, keep_copies, keep_only, require_checksum
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.secrets import without_folders
from kgmerge_assets.project.project import Project
from kgmerge_assets.read.files.block import InputFile
from kgmerge_assets.settings.base import Location, matches
from kgmerge_assets.store.fingerprints import checksum, digest, folder_checksum, stamp
from kgmerge_assets.system.parallel import all_of
from kgmerge_assets.system.paths import AnyPath, copy_all, files_under, remove
from kgmerge_assets.system.remote import Remote, is_remote


def _urls_looked_at(build: Build) -> list[str]:
    return [url for stage, url in build.outputs if stage == input_checksums.name]


@partitioned(str, _urls_looked_at, enabled=lambda _: True)
def input_checksums(build: Build, url: str) -> Recipe[str]:
    versions = Remote(url).versions()

    def make(_: object) -> str:
        tasks = [partial(checksum, Remote(url) / name if name else Remote(url), "sha256") for name in versions]
        found = dict(zip(versions, all_of(build.engine.call, tasks, build.engine.cluster_tasks), strict=True))
        return found.get("") or folder_checksum(found)

    return Recipe(
        make, {url: versions}, lambda _: None if all(each.tag for each in versions.values()) else "no version"
    )


def remote_checksum(build: Build, path: Remote, stand_in: str) -> str:
    """What `Checksums.of` gives for a copy. A build that only looks reads nothing, and may get the stand-in."""
    try:
        # The checksum itself goes into the fingerprint of the stage that asks.
        return unchecked(lambda: input_checksums(build, path.url).summary)
    except OutOfDate:
        return stand_in


@contextmanager
def within_reach(build: Build, files: Sequence[InputFile]) -> Iterator[list[InputFile]]:
    """The files, or copies of them for the block. Those that lie side by side still do."""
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


# FOLDED Finding the files that settings name, and making sure that what is read is what was fingerprinted.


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
    found: dict[AnyPath, Input] = {}
    for location in locations:
        # Editions ask the project's build, so that all graphs of a release see one version of a URL.
        for each in [_downloaded(build.main, location)] if location.url else _local(build.main, location):
            require_checksum(each.file.label, each.sha256, location.sha256)
            found.setdefault(each.file.path.resolve(), each)
    return list(found.values())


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
        [each.closure.file for each in settings.editions.values() if each.closure and each.closure.file],
        [settings.closure.file] if settings.closure and settings.closure.file else [],
    ]
    return [each for group in groups for each in group if each.file]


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
    found = build.once(f"download {download.folder.name}", obtain)
    if isinstance(found, DataError):
        raise found
    return found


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
        stored = {each.url: each.url for each in remote_inputs(project)} if _has_editions(build) else {}
        return {each.url: each.shown for each in all_locations(project) if each.url} | stored

    return build.main.once("URLs", shown)


def _numbered(shown: dict[str, str]) -> dict[str, str]:
    """URLs that differ only in what is not shown are told apart by a number."""
    labels: dict[str, str] = {}
    uses: Counter[str] = Counter()
    for url, text in shown.items():
        uses[text] += 1
        labels[url] = text if uses[text] == 1 else f"({uses[text]}) {text}"
    return labels


def remove_old_downloads(project: Project) -> None:
    """Remove the copies of URLs that the project no longer names."""
    keep_only(project.layout.cache, (download_of(project, each) for each in all_locations(project) if each.url))


def remote_inputs(project: Project) -> Iterator[Copy]:
    """Each file at an fsspec URL that the project names and that is there now."""
    for pattern in (each.file for each in all_locations(project) if each.file and is_remote(each.file)):
        with suppress(DataError):
            yield from (
                Copy(project.layout.cache, url) for url in matches(project.root, pattern, project.layout.is_output)
            )


def remove_old_copies(project: Project) -> None:
    keep_copies(project.layout.cache, remote_inputs(project))


def fingerprinted(build: Build, file: InputFile) -> Input:
    if isinstance(file.path, Remote):
        versions = digest(file.path.versions())
        return Input(file, remote_checksum(build.main, file.path, versions), (versions,))
    try:
        stamps = tuple(map(stamp, files_under(file.path)))
        return Input(file, build.main.checksums.of(file.path), stamps)
    except OSError as error:
        raise DataError(f"{file.label}: cannot be read: {error.strerror}.") from None


def input_needs(inputs: Sequence[Input], role: str = "") -> Needs:
    """Inputs as a recipe's needs."""
    order = {f"the list of {role or 'input'} files": [each.file.label for each in inputs]}
    return {**{each.file.label: each.sha256 for each in inputs}, **order}


def input_records(inputs: Iterable[Input], rows_by_file: dict[str, int]) -> tuple[InputRecord, ...]:
    """Inputs with their row counts. An archive's count is that of its members."""

    def rows(label: str) -> int:
        return sum(count for file, count in rows_by_file.items() if file == label or file.startswith(f"{label}/"))

    return tuple(InputRecord(each.file.label, each.sha256, rows(each.file.label)) for each in inputs)


@contextmanager
def reading(build: Build, inputs: Sequence[Input]) -> Iterator[list[InputFile]]:
    """The files, where the engine can read them.

    Fails if one was written while the block read it, so that it is not cached under the wrong fingerprint.
    """
    try:
        with within_reach(build, [each.file for each in inputs]) as files:
            yield files
    finally:
        for each in inputs:
            if fingerprinted(build, each.file) != each:
                raise DataError(f"{each.file.label}: changed while it was being read. Build again once it is complete.")


# FOLDED Removing what the cache holds for sources, tables and files that the project no longer has.


def sweep(build: Build, stages: Sequence[Stage[Any]]) -> None:
    """Call it once all inputs have been looked at."""
    for stage in (*stages, *(previews_of(each) for each in stages if each.preview), input_checksums):
        build.cache.keep_only(stage.name, stage.partitions(build))
    if not build.project.edition:
        build.cache.keep_editions(build.project.settings.editions)
        remove_old_downloads(build.project)
        remove_old_copies(build.project)
