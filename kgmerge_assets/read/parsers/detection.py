"""Which files of a folder or an archive hold nodes or edges, and which source they belong to."""

import re
from pathlib import Path

from kgmerge_assets.model.schema import KINDS, Kind
from kgmerge_assets.read.files import naming
from kgmerge_assets.read.files.input_file import InputFile
from kgmerge_assets.read.files.streams import Member, members
from kgmerge_assets.read.parsers import registry
from kgmerge_assets.system.paths import AnyPath

_SUFFIXES = registry.EXTENSIONS | naming.ARCHIVE | naming.METADATA | naming.COMPRESSED
_NOTE = re.compile(r"(?i)(readme|licen[cs]e|changelog)(\.\w+|.*\.txt)?")


def stem(name: str) -> str:
    """A file's name without its folders and its format and compression extensions."""
    base = naming.base_name(name)
    while (parts := base.rpartition("."))[0] and parts[2].lower() in _SUFFIXES:
        base = parts[0]
    return base


def is_table(name: str, any_extension: bool = False) -> bool:
    """Whether a name is that of a data file, and not of a note or of something that a program left behind."""
    is_note = _NOTE.fullmatch(naming.base_name(name))
    return (any_extension or naming.extension(name) in registry.EXTENSIONS) and not (naming.is_hidden(name) or is_note)


def kinds_named(name: str, any_extension: bool = False) -> frozenset[Kind]:
    """The kinds that a file or archive member may hold, going by its name alone."""
    base, extension = stem(name), naming.extension(name)
    is_known = any_extension or extension in registry.EXTENSIONS
    if naming.is_hidden(name) or not is_known or base.lower().endswith(".sssom"):
        return frozenset()
    if kind := naming.marked_kind(base) or naming.marked_kind(stem(name.rpartition("/")[0])):
        return frozenset({kind})
    return frozenset(KINDS if extension in registry.GRAPH_EXTENSIONS else ())


def kinds_held(member: Member, chosen_format: str | None = None) -> frozenset[Kind]:
    """The kinds that a file holds, going by its name or, if that does not tell, by its content."""
    kinds = kinds_named(member.name, bool(chosen_format))
    return kinds if len(kinds) < len(KINDS) else registry.reader_of(member, chosen_format).kinds(member)


def kinds_in(path: AnyPath) -> frozenset[Kind]:
    """The kinds of rows in a file found in a folder; none if it is no graph."""
    if naming.is_hidden(path.name):
        return frozenset()
    base = stem(path.name)
    marked = naming.marked_kind(base)
    if path.is_dir():
        return frozenset({marked} if marked and any(map(_is_parquet_part, path.iterdir())) else ())
    named = kinds_named(path.name)
    if naming.extension(path.name) not in naming.ARCHIVE and len(named) < len(KINDS):
        return named
    # An archive named for one kind is taken at its word, which spares unpacking all of it to look for the other.
    if marked and len({each[0][0].lower() for each in naming.MARKER.finditer(base)}) == 1:
        return frozenset({marked})
    return _kinds_inside(path)


def _is_parquet_part(path: AnyPath) -> bool:
    return naming.extension(path.name) == "parquet" or "=" in path.name


def _kinds_inside(path: AnyPath) -> frozenset[Kind]:
    found: frozenset[Kind] = frozenset()
    for member in members(InputFile(path, path.name), lambda name: bool(kinds_named(name))):
        found |= kinds_held(member)
        if len(found) == len(KINDS):
            break
    return found


def source_name(path: AnyPath) -> str:
    """The file's name without its marker and extensions, or its folder's name if nothing else is left."""
    name = stem(path.name)
    if marker := naming.last_marker(name):
        before, after = name[: marker.start()], name[marker.end() :]
        name = (before.rstrip("_-. ") + after).strip("_-. ")
    return name or (path.absolute() if isinstance(path, Path) else path).parent.name
