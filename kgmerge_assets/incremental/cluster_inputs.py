"""Inputs of a cluster that shares no folder with this machine: it reads URLs in place, and is sent local files."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.declared_inputs import unchecked
from kgmerge_assets.incremental.stage import OutOfDate, Recipe, partitioned
from kgmerge_assets.read.files.block import InputFile
from kgmerge_assets.store.checksums import folder_checksum
from kgmerge_assets.store.fingerprints import checksum, digest
from kgmerge_assets.system.parallel import all_of
from kgmerge_assets.system.paths import copy_all, remove
from kgmerge_assets.system.remote import Remote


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
