"""What a file's name says: its format, and whether it holds nodes or edges."""

import re

from kgmerge_assets.model.schema import Kind

WORKBOOK = frozenset({"xlsx", "xlsm", "xlsb", "xls", "ods"})
ARCHIVE = frozenset({"tar", "tgz", "tbz2", "txz", "zip"})
METADATA = frozenset({"yml", "yaml"})
COMPRESSED = frozenset({"gz", "gzip", "bgz", "zst", "zstd", "bz2", "xz", "snappy"})

# The plural may follow a lower-case word if it is capitalised (GeneNodes), but `knowledges` is no marker.
MARKER = re.compile(r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[NE]))(?i:(nodes|edges)(?![a-z]))|(?i:(?<![a-z])(node|edge)$)")


def base_name(name: str) -> str:
    return name.replace("\\", "/").rstrip("/").rpartition("/")[2]


def extension(name: str) -> str:
    """The last extension under any compression, in lower case; empty if there is none."""
    suffixes = base_name(name).lower().lstrip(".").split(".")[1:]
    return next((suffix for suffix in reversed(suffixes) if suffix not in COMPRESSED), "")


def is_hidden(name: str) -> bool:
    """Whether a path is one that operating systems and Office leave behind."""
    parts = [part for part in name.replace("\\", "/").split("/") if part not in (".", "..")]
    return any(part.startswith((".", "~$", "__MACOSX", "Thumbs.db")) for part in parts)


def last_marker(text: str) -> re.Match[str] | None:
    return next(reversed(list(MARKER.finditer(text))), None)


def marked_kind(text: str) -> Kind | None:
    """The kind that a name's last nodes or edges marker gives."""
    marker = last_marker(text)
    return marker and ("nodes" if marker[0][0] in "nN" else "edges")
