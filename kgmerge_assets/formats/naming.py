"""What a file's name says: its format, the kind of rows it holds, and the source it belongs to."""

import re
from pathlib import Path

from kgmerge_assets.schema import KINDS, Kind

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
# JSON files that lie beside graphs without being graphs.
_SIDECAR = re.compile(r"manifest|meta|stats|summary|schema|report|config|package|context|(?<![a-z])qc(?![a-z])", re.I)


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
    """The kinds that a file or archive member holds, going by its name alone."""
    base, form = stem(name), extension(name)
    if is_hidden(name) or form not in TABLES or base.lower().endswith(".sssom"):
        return frozenset()
    folder = name.rpartition("/")[0]
    if kind := marked_kind(base) or marked_kind(stem(folder)):
        return frozenset({kind})
    return frozenset(KINDS if form in DATABASE or (form == "json" and not _SIDECAR.search(base)) else ())


def kinds_in(path: Path) -> frozenset[Kind]:
    """The kinds of rows in a file found in a folder; none if it is no KGX input."""
    if is_hidden(path.name):
        return frozenset()
    marked = marked_kind(stem(path.name))
    if path.is_dir():
        holds_parts = marked and any(extension(each.name) == "parquet" or "=" in each.name for each in path.iterdir())
        return frozenset({marked} if marked and holds_parts else ())
    form = extension(path.name)
    if form in ARCHIVE:
        return _kinds_archived(path)
    if form == "db":
        with path.open("rb") as handle:
            if handle.read(12)[8:] != b"DUCK":
                return frozenset()
    if form in WORKBOOK and not marked:
        from kgmerge_assets.formats.workbook import kinds_of_sheets

        return kinds_of_sheets(path)
    return kinds_named(path.name)


def _kinds_archived(path: Path) -> frozenset[Kind]:
    from kgmerge_assets.formats.streams import member_names

    found: frozenset[Kind] = frozenset()
    for name in member_names(path):
        found |= kinds_named(name)
        if len(found) == len(KINDS):
            break
    return found


def source_name(path: Path) -> str:
    """The file's name without its marker and extensions, or its folder's name if nothing else is left."""
    name = stem(path.name)
    if marker := _last_marker(name):
        before, after = name[: marker.start()], name[marker.end() :]
        name = (before.rstrip("_-. ") + after).strip("_-. ")
    return name or path.absolute().parent.name
