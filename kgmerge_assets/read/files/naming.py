"""What a file's name says: its format, the kind of rows it holds, and the source it belongs to."""

import re
from pathlib import Path

from kgmerge_assets.model.schema import KINDS, Kind
from kgmerge_assets.read.files.input_file import InputFile
from kgmerge_assets.system.paths import AnyPath

TEXT = frozenset({"tsv", "csv", "txt", "tab"})
JSON = frozenset({"json", "jsonl", "ndjson"})
WORKBOOK = frozenset({"xlsx", "xlsm", "xlsb", "xls", "ods"})
DATABASE = frozenset({"duckdb", "ddb", "db"})
ARCHIVE = frozenset({"tar", "tgz", "tbz2", "txz", "zip"})
METADATA = frozenset({"yml", "yaml"})
TABLES = TEXT | JSON | WORKBOOK | DATABASE | {"parquet", "pq"}
_COMPRESSED = frozenset({"gz", "gzip", "bgz", "zst", "zstd", "bz2", "xz", "snappy"})
_KNOWN = TABLES | ARCHIVE | METADATA | _COMPRESSED

# The plural may follow a lower-case word if it is capitalised (GeneNodes), but `knowledges` is no marker.
_MARKER = re.compile(r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[NE]))(?i:(nodes|edges)(?![a-z]))|(?i:(?<![a-z])(node|edge)$)")
# What tells KGX JSON from a manifest or a report that lies beside it.
GRAPH_KEY = re.compile(rb'"(nodes|edges)"\s*:\s*\[\s*[{\]]', re.I)


def _split(name: str) -> tuple[str, list[str]]:
    base = name.replace("\\", "/").rstrip("/").rpartition("/")[2]
    extensions: list[str] = []
    while (parts := base.rpartition("."))[0] and parts[2].lower() in _KNOWN:
        base = parts[0]
        extensions.append(parts[2].lower())
    return base, extensions


def stem(name: str) -> str:
    """A file's name without its folders and its format and compression extensions."""
    return _split(name)[0]


def extension(name: str) -> str:
    """The extension that names the format, under any compression; empty if there is none."""
    return next((each for each in _split(name)[1] if each not in _COMPRESSED), "")


def is_hidden(name: str) -> bool:
    """Whether a path is one that operating systems and Office leave behind."""
    parts = [part for part in name.replace("\\", "/").split("/") if part not in (".", "..")]
    return any(part.startswith((".", "~$", "__MACOSX")) for part in parts)


def _last_marker(text: str) -> re.Match[str] | None:
    return next(reversed(list(_MARKER.finditer(text))), None)


def marked_kind(text: str) -> Kind | None:
    """The kind that a name's last nodes or edges marker gives."""
    marker = _last_marker(text)
    return marker and ("nodes" if marker[0][0] in "nN" else "edges")


def kinds_named(name: str) -> frozenset[Kind]:
    """The kinds that a file or archive member may hold, going by its name alone."""
    base, form = stem(name), extension(name)
    if is_hidden(name) or form not in TABLES or base.lower().endswith(".sssom"):
        return frozenset()
    folder = name.rpartition("/")[0]
    if kind := marked_kind(base) or marked_kind(stem(folder)):
        return frozenset({kind})
    return frozenset(KINDS if form in DATABASE or form == "json" else ())


def kinds_held(name: str, start: bytes) -> frozenset[Kind]:
    """The kinds that a file holds, going by its name and its first bytes."""
    kinds = kinds_named(name)
    if len(kinds) < len(KINDS):
        return kinds
    is_graph = start[8:12] == b"DUCK" if extension(name) in DATABASE else _has_graph_key(start)
    return kinds if is_graph else frozenset()


def _has_graph_key(start: bytes) -> bool:
    """At the top level. A manifest has such keys further in."""
    from kgmerge_assets.read.parsers.outline import outline

    shape = outline(start)
    return any(shape.steps[shape.offsets < key.start()].sum() == 1 for key in GRAPH_KEY.finditer(start))


def kinds_in(path: AnyPath) -> frozenset[Kind]:
    """The kinds of rows in a file found in a folder; none if it is no KGX input."""
    if is_hidden(path.name):
        return frozenset()
    form, marked = extension(path.name), marked_kind(stem(path.name))
    if path.is_dir():
        holds_parts = marked and any(extension(each.name) == "parquet" or "=" in each.name for each in path.iterdir())
        return frozenset({marked} if marked and holds_parts else ())
    if form in WORKBOOK and not marked:
        from kgmerge_assets.read.parsers.workbook import kinds_of_sheets

        return kinds_of_sheets(path)
    named = kinds_named(path.name)
    if form not in ARCHIVE and len(named) < len(KINDS):
        return named
    # An archive named for one kind is taken at its word, which spares unpacking all of it to look for the other.
    if marked and len({each[0][0].lower() for each in _MARKER.finditer(stem(path.name))}) == 1:
        return frozenset({marked})
    return _kinds_inside(path)


def _kinds_inside(path: AnyPath) -> frozenset[Kind]:
    from kgmerge_assets.read.files.streams import members

    found: frozenset[Kind] = frozenset()
    for member in members(InputFile(path, path.name), lambda name: bool(kinds_named(name))):
        found |= kinds_held(member.name, member.start())
        if len(found) == len(KINDS):
            break
    return found


def source_name(path: AnyPath) -> str:
    """The file's name without its marker and extensions, or its folder's name if nothing else is left."""
    name = stem(path.name)
    if marker := _last_marker(name):
        before, after = name[: marker.start()], name[marker.end() :]
        name = (before.rstrip("_-. ") + after).strip("_-. ")
    return name or (path.absolute() if isinstance(path, Path) else path).parent.name
