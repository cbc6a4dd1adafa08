"""Turning the KGX files of a folder into sources."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from kgmerge_assets.errors import DataError
from kgmerge_assets.formats.naming import kinds_in, source_name
from kgmerge_assets.project.locations import Location, matches
from kgmerge_assets.project.sources import SourceSettings
from kgmerge_assets.schema import KINDS, Kind

_TABLE_SUFFIXES = {".tsv", ".csv", ".jsonl", ".parquet", ".xlsx"}


def discover(
    root: Path, folders: Iterable[str], declared: Mapping[str, SourceSettings], is_output: Callable[[Path], bool]
) -> tuple[dict[str, SourceSettings], tuple[str, ...]]:
    """The declared sources followed by the discovered ones, and the tables that were not taken."""
    sources = dict(declared)
    passed_over = []
    for folder in folders:
        if not (root / folder).is_dir():
            raise DataError(f"{folder}: there is no such folder to look for sources in. Correct the path.")
        named = _named_files(root, sources.values(), is_output)
        found = []
        for path in _entries(root / folder):
            if is_output(path) or path.resolve() in named or path.suffix == ".duckdb":
                continue
            label = (Path(folder) / path.relative_to(root / folder)).as_posix()
            if kinds := kinds_in(path):
                found.append((source_name(path), label, kinds))
            elif _TABLE_SUFFIXES & {suffix.lower() for suffix in path.suffixes} and "sssom" not in path.name.lower():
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
    sources[name] = source.model_copy(update={kind: (*source.inputs(kind), Location(file=label))})


def _entries(folder: Path) -> Iterator[Path]:
    """Files at any depth, and folders of Parquet parts."""
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "~$")):
            continue
        if path.is_dir() and not _is_parts_folder(path):
            yield from _entries(path)
        else:
            yield path


def _is_parts_folder(folder: Path) -> bool:
    parts = list(folder.glob("*.parquet"))
    return bool(parts) and bool(kinds_in(folder)) and not any(map(kinds_in, parts))


def _named_files(root: Path, sources: Iterable[SourceSettings], is_output: Callable[[Path], bool]) -> set[Path]:
    patterns = [each.file for source in sources for kind in KINDS for each in source.inputs(kind) if each.file]
    named = set()
    for pattern in patterns:
        # A missing file is reported when its source is read.
        with suppress(DataError):
            named |= {(root / path).resolve() for path in matches(root, pattern, is_output)}
    return named
