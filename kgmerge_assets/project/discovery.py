"""Turning the KGX files of a folder into sources."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import Kind
from kgmerge_assets.read.parsers.detection import kinds_in, source_name
from kgmerge_assets.settings.locations import IsOutput, Location, matches
from kgmerge_assets.settings.source_settings import SourceSettings
from kgmerge_assets.system.paths import AnyPath, children
from kgmerge_assets.system.remote import Remote, is_remote

_TABLE_SUFFIXES = {".tsv", ".csv", ".jsonl", ".parquet", ".xlsx"}


def discover(
    root: Path, folders: Iterable[str], declared: Mapping[str, SourceSettings], is_output: IsOutput
) -> tuple[dict[str, SourceSettings], tuple[str, ...]]:
    """The declared sources followed by the discovered ones, and the tables that were not taken."""
    sources = dict(declared)
    passed_over = []
    for folder in folders:
        named = _named_files(root, sources.values(), is_output)
        found = []
        with _opened(root, folder) as top:
            if not top.is_dir():
                raise DataError(f"{folder}: there is no such folder to look for sources in. Correct the path.")
            for path, label in _entries(root, top, folder, is_output):
                if _resolved(root, label) in named or path.name.endswith(".duckdb"):
                    continue
                if kinds := kinds_in(path):
                    found.append((source_name(path), label, kinds))
                elif (
                    _TABLE_SUFFIXES & set(map(str.lower, PurePath(path.name).suffixes))
                    and "sssom" not in path.name.lower()
                ):
                    passed_over.append(label)
        if not found and not named:
            raise DataError(f"{folder}: no KGX file is there. Name files like NAME_nodes.tsv and NAME_edges.tsv.")
        for name, label, kinds in sorted(found):
            for kind in kinds:
                add_file(sources, name, kind, label)
    return sources, tuple(passed_over)


def add_file(sources: dict[str, SourceSettings], name: str, kind: Kind, label: str) -> None:
    """Let a file join the source of that name, which is added if it is new."""
    name = re.sub(r"\.{3,}", "_", name)
    source = sources.get(name) or SourceSettings.model_construct()
    sources[name] = source.model_copy(update={kind: (*source.inputs(kind), Location.model_validate(label))})


@contextmanager
def _opened(root: Path, folder: str) -> Iterator[AnyPath]:
    if not is_remote(folder):
        yield root / folder
        return
    with Remote(folder).reached():
        yield Remote(folder)


def _label(folder: str, name: str) -> str:
    return (Remote(folder) / name).url if is_remote(folder) else (Path(folder) / name).as_posix()


def _resolved(root: Path, label: str) -> AnyPath:
    """Equal for two names of one file."""
    return Remote(label) if is_remote(label) else (root / label).resolve()


def _entries(root: Path, folder: AnyPath, folder_label: str, is_output: IsOutput) -> Iterator[tuple[AnyPath, str]]:
    """Files at any depth, and folders of Parquet parts, with their labels."""
    for path in children(folder):
        label = _label(folder_label, path.name)
        # The release is not even entered, since another build may be replacing it.
        if path.name.startswith((".", "~$")) or is_output(_resolved(root, label)):
            continue
        if path.is_dir() and not _is_parts_folder(path):
            yield from _entries(root, path, label, is_output)
        else:
            yield path, label


def _is_parts_folder(folder: AnyPath) -> bool:
    parts = [each for each in children(folder) if each.name.endswith(".parquet")]
    return bool(parts) and bool(kinds_in(folder)) and not any(map(kinds_in, parts))


def _named_files(root: Path, sources: Iterable[SourceSettings], is_output: IsOutput) -> set[AnyPath]:
    patterns = [each.file for source in sources for each in source.locations if each.file]
    named = set()
    for pattern in patterns:
        # A missing file is reported when its source is read.
        with suppress(DataError):
            named |= {_resolved(root, path) for path in matches(root, pattern, is_output)}
    return named
