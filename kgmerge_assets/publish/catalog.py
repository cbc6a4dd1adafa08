"""A project's assets, the files that they read, and which of them are out of date. Nothing here builds."""

import json
import keyword
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from kgmerge_assets.graph.joined_graph import joined_graph
from kgmerge_assets.graph.mappings.id_map import id_map
from kgmerge_assets.graph.raw_sources import raw_sources
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.stage import WHOLE, OutOfDate, PartitionAsset, Stage, lineage
from kgmerge_assets.inputs.input_files import all_locations, find_inputs, fingerprinted, remote_inputs
from kgmerge_assets.model.errors import KgmergeError
from kgmerge_assets.project.discovery import matches, source_locations
from kgmerge_assets.project.project import Project
from kgmerge_assets.publish.release import release
from kgmerge_assets.qc.comparison import published
from kgmerge_assets.read.files.block import InputFile
from kgmerge_assets.read.sssom import companions
from kgmerge_assets.settings.base import Location
from kgmerge_assets.store.cache import Cache
from kgmerge_assets.store.fingerprints import digest, stamp
from kgmerge_assets.system.paths import files_under

# Dagster refuses these as names of a step's inputs and outputs.
_RESERVED = {
    *("context", "conf", "config", "meta", "arg_dict", "dict", "input_arg_dict", "output_arg_dict"),
    *("int", "str", "float", "bool", "input", "output", "type", *keyword.kwlist),
}


@dataclass(frozen=True, eq=False)
class Asset:
    """A whole stage, or one partition of a stage that declares `assets`."""

    name: str
    stage: Stage[Any]
    partition: str
    description: str
    in_python: bool


def asset_stages(project: Project) -> list[Stage[Any]]:
    """The project's stages that have assets, in the order of a build."""
    return [stage for stage in lineage(release) if stage.group and stage.enabled(project)]


def asset_partitions(build: Build) -> dict[Stage[Any], list[str]]:
    return {stage: stage.partitions(build) for stage in asset_stages(build.project)}


def assets_of(project: Project) -> dict[Asset, list[Asset]]:
    """Each asset with those that it reads, which come before it.

    A stage that it reads only through inner steps is left out if another path leads there, or long edges would
    cross the whole picture.
    """
    assets = list(_assets(project))
    read = {asset: _upstream(asset, assets, project) for asset in assets}
    ancestors = ancestors_in(read)

    def is_drawn(asset: Asset, upstream: Asset) -> bool:
        is_direct = upstream.stage in asset.stage.inputs or upstream.stage.assets is not None
        return is_direct or not any(upstream in ancestors[other] for other in read[asset])

    return {asset: [upstream for upstream in read[asset] if is_drawn(asset, upstream)] for asset in ancestors}


def ancestors_in(read: Mapping[Asset, Sequence[Asset]]) -> dict[Asset, set[Asset]]:
    """Each asset with all that lead to it, which come before it."""
    ancestors: dict[Asset, set[Asset]] = {}
    for asset in TopologicalSorter(read).static_order():
        ancestors[asset] = set(read[asset]).union(*(ancestors[upstream] for upstream in read[asset]))
    return ancestors


def _assets(project: Project) -> Iterator[Asset]:
    # Stages that this project lacks count too, so that turning one on renames no table.
    taken = {stage.name for stage in lineage(release) if stage.group and not stage.assets}
    taken |= _RESERVED | {files.name for files in INPUT_FILES.values()}
    for stage in asset_stages(project):
        if not stage.assets:
            yield Asset(stage.name, stage, WHOLE, stage.description, stage.in_python)
            continue
        for partition, declared in stage.assets(project).items():
            taken.add(name := _free_name(declared, stage, taken))
            yield Asset(name, stage, partition, declared.description, declared.in_python)


def _free_name(declared: PartitionAsset, stage: Stage[Any], taken: set[str]) -> str:
    """The declared name or, if Dagster would refuse it or it is taken, a variant that ends in its digest."""
    plain = re.sub(r"[^A-Za-z0-9_]", "_", declared.name)
    if plain == declared.name and plain not in taken:
        return plain
    return f"{stage.name.removesuffix('s')}_{plain}_{digest(declared.name)[:6]}"


def _upstream(asset: Asset, assets: list[Asset], project: Project) -> list[Asset]:
    """The assets that this one reads, itself or through inner steps."""
    reached = list(asset.stage.inputs)
    read: dict[Stage[Any], Iterable[str]] = {}
    for inner in (stage for stage in reached if not stage.group):
        narrowed = inner.partitions_read(project, WHOLE)
        reached += [stage for stage in inner.inputs if stage not in reached and stage not in narrowed]
        read |= narrowed
    read = {stage: names for stage, names in read.items() if stage not in reached}
    read |= asset.stage.partitions_read(project, asset.partition)
    chosen = {stage: set(names) for stage, names in read.items()}
    return [
        other
        for other in assets
        if other is not asset
        and (other.partition in chosen[other.stage] if other.stage in chosen else other.stage in reached)
        # Assets of one stage read each other only where the stage says so.
        and (other.stage in chosen or other.stage is not asset.stage)
    ]


# What is out of date, and why.


@dataclass(frozen=True)
class Status:
    """With neither reasons nor `waits_for`, the output is up to date."""

    stage: str
    partition: str
    reasons: tuple[str, ...] = ()
    # The stage above that is out of date. This one reruns only if that one's content turns out to differ.
    waits_for: str | None = None

    @property
    def is_current(self) -> bool:
        return not self.reasons and not self.waits_for


def statuses(build: Build) -> list[Status]:
    stages = asset_partitions(build)
    outputs: list[Status] = []
    reported: set[str] = set()
    for stage, partitions in stages.items():
        outputs += [
            _status(build, stage, partition, {known.name for known in stages}, reported) for partition in partitions
        ]
    return outputs if all(status.is_current for status in outputs) else [*_vanished_sources(build), *outputs]


def _vanished_sources(build: Build) -> list[Status]:
    """The sources that were removed from the project. No stage reports them, since they have none any more."""
    try:
        manifest = published(build)
    except KgmergeError:
        return []
    released = dict.fromkeys(row.source for row in manifest.ledger) if manifest else {}
    reason = "the release has this source, and the project no longer does"
    return [Status(raw_sources.name, name, (reason,)) for name in released if name not in build.project.sources]


def outdated(outputs: Iterable[Status]) -> dict[str, str]:
    """The reasons of each stage that has some of its own. Partitions with the same reasons are named together."""
    groups: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for status in outputs:
        if status.reasons:
            groups.setdefault((status.stage, status.reasons), []).append(status.partition)
    return {
        f"{stage} [{', '.join(partitions)}]" if any(partitions) else stage: "; ".join(reasons)
        for (stage, reasons), partitions in groups.items()
    }


def waiting_stages(outputs: Iterable[Status]) -> list[str]:
    return list(dict.fromkeys(status.stage for status in outputs if status.waits_for))


def described_status(outputs: Sequence[Status]) -> list[str]:
    """The lines that `kgmerge status` prints, and that the UI shows."""
    lines = [f"  {name}: {reasons}" for name, reasons in outdated(outputs).items()]
    if waiting := waiting_stages(outputs):
        lines.append(f"Rebuilt after those, where their inputs turn out to differ: {', '.join(waiting)}.")
    return ["Out of date:", *lines] if lines else ["Everything is up to date."]


def is_up_to_date(build: Build) -> bool:
    return all(status.is_current for status in statuses(build))


def _status(build: Build, stage: Stage[Any], partition: str, assets: set[str], reported: set[str]) -> Status:
    try:
        stage(build, partition)
    except KgmergeError as error:
        origin = error.key if isinstance(error, OutOfDate) else None
        if origin == (stage.name, partition) and isinstance(error, OutOfDate):
            return Status(stage.name, partition, tuple(error.reasons))
        if origin and origin[0] in assets:
            return Status(stage.name, partition, waits_for=origin[0])
        # A broken input, or a step that is no asset of its own, is reported at the first asset that needs it.
        message = f"{origin[1]}: {error}" if origin and origin[1] not in str(error) else str(error)
        if message in reported:
            return Status(stage.name, partition, waits_for="an earlier stage")
        reported.add(message)
        return Status(stage.name, partition, (message,))
    return Status(stage.name, partition)


# Noticing that a project's files have changed.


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
