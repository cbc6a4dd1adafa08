"""Turning the KGX files of a folder into sources."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import Kind
from kgmerge_assets.read.files import naming
from kgmerge_assets.read.parsers.detection import is_table, kinds_in, source_name
from kgmerge_assets.read.parsers.registry import GRAPH_EXTENSIONS, extensions
from kgmerge_assets.settings.base import IsOutput, Location, matches
from kgmerge_assets.settings.source_settings import SourceSettings
from kgmerge_assets.system.paths import AnyPath, children
from kgmerge_assets.system.remote import Remote, is_remote

# JSON that describes a graph, and often lies beside it.
_DESCRIPTION = re.compile(r"(?i)(manifest|meta|qc|report|stats|summary|config|schema|context|package).*\.json")


def discover(
    root: Path,
    folders: Iterable[str],
    declared: Mapping[str, SourceSettings],
    is_output: IsOutput,
    other_inputs: Iterable[Location] = (),
) -> tuple[dict[str, SourceSettings], tuple[str, ...]]:
    """The declared sources followed by the discovered ones, and the data files that the project does not read."""
    sources = dict(declared)
    passed_over: list[str] = []
    for folder in folders:
        named = _files_at(root, (each for source in sources.values() for each in source.locations), is_output)
        found, others = [], []
        with _opened(root, folder) as top:
            if not top.is_dir():
                raise DataError(f"{folder}: there is no such folder to look for sources in. Correct the path.")
            for path, label in _entries(root, top, folder, is_output):
                if _resolved(root, label) in named:
                    continue
                if not path.name.endswith(".duckdb") and (kinds := kinds_in(path)):
                    found.append((source_name(path), label, kinds))
                elif _is_data(path.name):
                    others.append(label)
        if not found and not named:
            seen = f" It passed over {', '.join(others[:5])}{' and more' * (len(others) > 5)}." if others else ""
            raise DataError(f"{folder}: no KGX file is there.{seen} Name files like NAME_nodes.tsv and NAME_edges.tsv.")
        for name, label, kinds in sorted(found):
            for kind in kinds:
                add_file(sources, name, kind, label)
        passed_over += others
    used = _files_at(root, other_inputs, is_output) if passed_over else set()
    return sources, tuple(label for label in dict.fromkeys(passed_over) if _resolved(root, label) not in used)


def _is_data(name: str) -> bool:
    """Also a file whose format is not read, such as `a_nodes.dat` or `a_edges.tsv.7z`."""
    extension = naming.extension(name)
    if "sssom" in name.lower() or _DESCRIPTION.search(name) or extension in (*naming.METADATA, "py", "sh", "md", "log"):
        return False
    return bool(naming.marked_kind(name)) or extension in naming.ARCHIVE or is_table(name)


def why_passed_over(label: str) -> str:
    extension = naming.extension(label)
    if extension == "duckdb":
        return "a database is read only if a source names it"
    if extension not in extensions() | naming.ARCHIVE:
        return "its extension is that of no input format"
    if extension in GRAPH_EXTENSIONS | naming.ARCHIVE:
        return "neither its name nor its content says that it holds nodes or edges"
    return "its name does not say whether it holds nodes or edges"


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


def _files_at(root: Path, locations: Iterable[Location], is_output: IsOutput) -> set[AnyPath]:
    patterns = [each.file for each in locations if each.file]
    named = set()
    for pattern in patterns:
        # A missing file is reported when its source is read.
        with suppress(DataError):
            named |= {_resolved(root, path) for path in matches(root, pattern, is_output)}
    return named
