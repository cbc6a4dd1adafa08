"""Finding files: those that a path or glob names, and the KGX files of a folder, which become sources."""

import glob
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from kgmerge_assets.model.errors import DataError, suggestion
from kgmerge_assets.model.schema import Kind
from kgmerge_assets.read.files import naming
from kgmerge_assets.read.parsers.detection import is_table, kinds_in, source_name
from kgmerge_assets.read.parsers.registry import GRAPH_EXTENSIONS, extensions
from kgmerge_assets.settings.base import Location
from kgmerge_assets.settings.source_settings import SourceSettings
from kgmerge_assets.system.paths import AnyPath, children
from kgmerge_assets.system.remote import Remote, is_remote

# JSON that describes a graph, and often lies beside it.
_DESCRIPTION = re.compile(r"(?i)(manifest|meta|qc|report|stats|summary|config|schema|context|package).*\.json")


IsOutput = Callable[[AnyPath], bool]


def is_glob(root: Path, pattern: str) -> bool:
    return glob.has_magic(pattern) and not (root / pattern).exists()


def matches(root: Path, pattern: str, is_output: IsOutput) -> list[str]:
    """The existing paths that a path or glob names, spelt as it spells them. A glob passes over kgmerge's outputs."""
    if is_remote(pattern):
        return _remote_matches(pattern, is_output)
    pattern = str(Path(pattern).expanduser()) if pattern.startswith("~") else pattern
    if is_glob(root, pattern):
        paths = sorted(path for path in glob.glob(pattern, root_dir=root, recursive=True) if not is_output(root / path))  # noqa: PTH207
        return _require_matches(pattern, paths)
    path = root / pattern
    if not path.exists():
        neighbours = [file.name for file in path.parent.iterdir()] if path.parent.is_dir() else []
        raise DataError(f"{pattern}: there is no such file.{suggestion(path.name, neighbours) or ' Correct the path.'}")
    return [pattern]


def _remote_matches(pattern: str, is_output: IsOutput) -> list[str]:
    if Remote(pattern).version():
        return [pattern]
    if not glob.has_magic(pattern):
        if not Remote(pattern).files():
            raise DataError(f"{pattern}: there is no such file. Correct the URL.")
        return [pattern]
    return _require_matches(pattern, [url for url in Remote(pattern).glob() if not is_output(Remote(url))])


def _require_matches(pattern: str, paths: list[str]) -> list[str]:
    if not paths:
        raise DataError(f"{pattern}: no file matches this pattern. Correct it, or remove it.")
    return paths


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
        named = _files_at(root, source_locations(root, sources.values(), is_output), is_output)
        with _opened(root, folder) as top:
            if not top.is_dir():
                raise DataError(f"{folder}: there is no such folder to look for sources in. Correct the path.")
            kgx_files, others = graph_files(root, top, folder, is_output, named)
        if not kgx_files and not named:
            seen = f" It passed over {', '.join(others[:5])}{' and more' * (len(others) > 5)}." if others else ""
            raise DataError(f"{folder}: no KGX file is there.{seen} Name files like NAME_nodes.tsv and NAME_edges.tsv.")
        for name, label in sorted((source_name(_path(root, label)), label) for label in kgx_files):
            for kind in kgx_files[label]:
                add_file(sources, name, kind, label)
        passed_over += others
    used = _files_at(root, other_inputs, is_output) if passed_over else set()
    return sources, tuple(label for label in dict.fromkeys(passed_over) if _resolved(root, label) not in used)


def graph_files(
    root: Path, folder: AnyPath, folder_label: str, is_output: IsOutput, named: Collection[AnyPath] = ()
) -> tuple[dict[str, frozenset[Kind]], list[str]]:
    """A folder's KGX files with the kinds of rows that each holds, and its other data files. None is among `named`."""
    kgx_files, others = {}, []
    for path, label in _entries(root, folder, folder_label, is_output):
        if _resolved(root, label) in named:
            continue
        if not path.name.endswith(".duckdb") and (kinds := kinds_in(path)):
            kgx_files[label] = kinds
        elif _is_data(path.name):
            others.append(label)
    return kgx_files, others


def command_inputs(root: Path, source: SourceSettings, is_output: IsOutput) -> Iterator[Location]:
    """A command's `inputs`, file by file. What running it leaves in hidden folders and `__pycache__` is no input."""
    for location in source.command_inputs:
        if not location.file or "://" in location.file:
            yield location
            continue
        labels = set(matches(root, location.file, is_output))
        # The matches of `**` already include what its folders hold.
        for folder in [label for label in labels if (root / label).is_dir() and not location.file.endswith("**")]:
            labels.update(glob.glob(f"{glob.escape(folder)}/**", root_dir=root, recursive=True))  # noqa: PTH207
        for label in sorted(labels):
            if (path := root / label).is_file() and path.parent.name != "__pycache__" and not is_output(path):
                yield location.model_copy(update={"file": label})


def source_locations(root: Path, sources: Iterable[SourceSettings], is_output: IsOutput) -> Iterator[Location]:
    """What the sources and their commands read. A missing file is reported when its source is read."""
    for source in sources:
        yield from source.locations
        with suppress(DataError):
            yield from command_inputs(root, source, is_output)


def _is_data(name: str) -> bool:
    """Whether a file looks like data, even if its format is not read, as with `a_nodes.dat` or `a_edges.tsv.7z`."""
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


def _path(root: Path, label: str) -> AnyPath:
    return Remote(label) if is_remote(label) else root / label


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
    parts = [child for child in children(folder) if child.name.endswith(".parquet")]
    return bool(parts) and bool(kinds_in(folder)) and not any(map(kinds_in, parts))


def _files_at(root: Path, locations: Iterable[Location], is_output: IsOutput) -> set[AnyPath]:
    patterns = [location.file for location in locations if location.file]
    named = set()
    for pattern in patterns:
        # A missing file is reported when its source is read.
        with suppress(DataError):
            named |= {_resolved(root, path) for path in matches(root, pattern, is_output)}
    return named
