"""Reads SSSOM mapping sets: their metadata, and from each row what decides whether it applies."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets.model.attribution import Attribution
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import Column
from kgmerge_assets.read.files import limits, naming, streams
from kgmerge_assets.read.files.block import Block, Request, finished
from kgmerge_assets.read.files.input_file import InputFile, MappingSet
from kgmerge_assets.read.kgx import declared, values
from kgmerge_assets.read.kgx.parts import PartWriter, StoredRows
from kgmerge_assets.read.parsers import reader
from kgmerge_assets.settings.read_options import ReadOptions
from kgmerge_assets.system import arrays
from kgmerge_assets.system.paths import AnyPath, P

BUILT_IN = {
    "owl": "http://www.w3.org/2002/07/owl#",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "semapv": "https://w3id.org/semapv/vocab/",
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "sssom": "https://w3id.org/sssom/",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
    "linkml": "https://w3id.org/linkml/",
}
_SIDES = ("subject", "object")
_IDS = ("subject_id", "predicate_id", "object_id")
_COLUMNS = {
    **dict.fromkeys(_IDS, Column()),
    "confidence": Column("float"),
    "negated": Column("boolean"),
    "literal": Column("boolean"),
}
_LITERAL = r"(?i)^rdfs[ :_]?literal$"
_PAIR = re.compile(r"""(\s*)["']?([\w.-]+)["']?:(?:\s+["']?(.*?)["']?)?""")


@dataclass(frozen=True)
class _Metadata:
    curie_map: dict[str, str]
    literal_sides: frozenset[str]
    stated: Attribution


def companions(path: P) -> list[P]:
    """The file beside a mapping file that holds its metadata, if there is one."""
    return [path.parent / name for name in companion_names(path.name) if (path.parent / name).is_file()][:1]


def companion_names(name: str) -> tuple[str, ...]:
    base = naming.stem(name)
    names = [f"{each}.{form}" for each in (base, f"{base}.sssom") for form in ("yml", "yaml")]
    return tuple(name for name in names if ".sssom." in name)


def ingest_mappings(file: InputFile, folder: AnyPath) -> MappingSet:
    """Write every row of a mapping file, or of each one in an archive, as parts into `folder`."""
    request = Request(ReadOptions(quoting="csv"), is_header=_is_header)
    curie_map: dict[str, str] = {}
    any_predicates, stated = False, Attribution()
    with PartWriter(folder, "mappings", dict(_COLUMNS)) as writer:
        for rows, metadata, has_predicates in finished(reader.jobs([file], request), partial(_rows, _external(file))):
            writer.add(rows)
            curie_map = metadata.curie_map | curie_map
            stated = Attribution.of_files([stated, metadata.stated])
            any_predicates |= has_predicates
        return MappingSet(writer.finish(), any_predicates, curie_map, stated)


def _column_name(written: str) -> str:
    return re.sub(r"[\s-]+", "_", written.lower().lstrip("#").strip())


def _is_header(names: Sequence[str]) -> bool:
    return len(names) > 1 and not {"subject_id", "object_id"}.isdisjoint(map(_column_name, names))


def _external(file: InputFile) -> Callable[[str], str]:
    """A way to find the external metadata for the mapping file or member with a given label."""
    beside = "".join(_text(each.read_bytes(), each.name) for each in companions(file.path))
    packed = {}
    if naming.extension(file.path.name) in naming.ARCHIVE:
        for member in streams.members(file, lambda name: naming.extension(name) in naming.METADATA):
            packed[_base(member.label)] = _text(member.stream.read(limits.LINE_BYTES), member.label)
    return lambda label: packed.get(_base(label), beside)


def _base(label: str) -> tuple[str, str]:
    return label.rpartition("/")[0], naming.stem(label).removesuffix(".sssom")


def _text(data: bytes, label: str) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise DataError(f"{label} is not UTF-8 text. Save it as UTF-8.") from None


@lru_cache(maxsize=8)
def _metadata(preamble: tuple[str, ...], external: str) -> _Metadata:
    # A spreadsheet pads the metadata's lines with delimiters, and may put them in quotes.
    lines = [line.rstrip("\t\r ,;") for line in preamble]
    lines = [line[1:-1].replace('""', '"') if line.startswith('"#') else line for line in lines]
    slots = _slots(external) | _slots("\n".join(line[1:] for line in lines if line.startswith("#")))
    declared_map = slots.get("curie_map")
    prefixes = declared_map.items() if isinstance(declared_map, dict) else ()
    stated = map(slots.get, ("mapping_set_version", "license", "mapping_set_id"))
    types = {side: slots.get(f"{side}_type") for side in _SIDES}
    return _Metadata(
        {prefix: stem for prefix, stem in prefixes if isinstance(stem, str) and stem},
        frozenset(side for side, kind in types.items() if isinstance(kind, str) and re.match(_LITERAL, kind)),
        Attribution(*(each if isinstance(each, str) and each else None for each in stated)),
    )


def _slots(text: str) -> dict[str, Any]:
    if not text:
        return {}
    import yaml

    try:
        # Brackets nest without limit in libyaml, and no metadata needs so many.
        shallow = text.count("[") + text.count("{") + text.count("- -") + text.count("? ?") < 10 * limits.NESTING
        slots = yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)) if shallow else None
    except (yaml.YAMLError, RecursionError):
        slots = None
    return slots if isinstance(slots, dict) else _slots_by_line(text)


def _slots_by_line(text: str) -> dict[str, Any]:
    """What can be made of metadata that is not valid YAML, such as a block with free comments in it."""
    slots: dict[str, Any] = {"curie_map": {}}
    map_indent = None
    for pair in filter(None, map(_PAIR.fullmatch, text.splitlines())):
        indent, key, value = len(pair[1]), pair[2], pair[3]
        if map_indent is not None and indent > map_indent:
            slots["curie_map"][key] = value
        elif key == "curie_map":
            map_indent = indent
        else:
            slots[key], map_indent = value, None
    return slots if slots["curie_map"] else {key: value for key, value in slots.items() if key != "curie_map"}


class _Cells:
    """A block's columns as trimmed text, by SSSOM name. An absent column is all null."""

    def __init__(self, block: Block) -> None:
        self._length = len(block.rows)
        self._given = dict(zip(map(_column_name, reversed(block.names)), reversed(block.columns), strict=True))

    def __contains__(self, name: str) -> bool:
        return name in self._given

    def __getitem__(self, name: str) -> pa.Array:
        return arrays.trimmed(values.stored(self._given.get(name, pa.nulls(self._length)), self._length).text())


def _rows(external: Callable[[str], str], block: Block) -> tuple[StoredRows, _Metadata, bool]:
    metadata = _metadata(tuple(block.preamble), external(block.origin.label))
    cells = _Cells(block)
    literal = np.zeros(len(block.rows), np.bool_)
    for side in _SIDES:
        types = cells[f"{side}_type"]
        is_literal = arrays.mask(pc.match_substring_regex(types, _LITERAL))
        if side in metadata.literal_sides:
            is_literal = is_literal | arrays.mask(types.is_null())
        literal |= is_literal
        if f"{side}_id" not in cells and not (is_literal.any() or side in metadata.literal_sides) and block.names:
            raise DataError(
                f"{block.origin.label} is not an SSSOM file: it needs the columns subject_id and object_id, and has "
                f"{', '.join(name[:40] for name in block.names[:20])}. Rename its columns."
            )
    stems = {stem: prefix for prefix, stem in reversed([*BUILT_IN.items(), *metadata.curie_map.items()])}
    found = {name: _contracted(cells[name], stems) for name in _IDS}
    # A repeated header, as where files were joined end to end, maps nothing.
    repeated = arrays.mask(pc.equal(found["subject_id"], arrays.text("subject_id")))
    if repeated.any():
        found = {name: arrays.only(each, arrays.numbers(~repeated)) for name, each in found.items()}
    found |= {
        "confidence": _confidence(cells["confidence"], block),
        "negated": arrays.numbers(_negated(cells["predicate_modifier"], block)),
        "literal": arrays.numbers(literal),
    }
    return StoredRows(block.rows, block.files(), found, _COLUMNS), metadata, "predicate_id" in cells


def _contracted(ids: pa.Array, stems: Mapping[str, str]) -> pa.Array:
    """IRIs as CURIEs, by the longest stem that fits."""
    if not arrays.holds(ids, "/#") and all("/" in stem for stem in stems):
        return ids
    longest_first = sorted(stems, key=len, reverse=True)
    pattern = f"^<?(?P<stem>{'|'.join(map(_escaped, longest_first))})(?P<local>[^>]+)>?$"
    parts = pc.extract_regex(ids, pattern)
    stem, local = parts.flatten()
    prefixes = arrays.texts([stems[each] for each in longest_first]).take(
        pc.index_in(stem, arrays.texts(longest_first))
    )
    return pc.coalesce(pc.binary_join_element_wise(prefixes, local, arrays.text(":")), ids)


def _escaped(text: str) -> str:
    return "".join(each if each.isalnum() else f"\\x{{{ord(each):x}}}" for each in text)


def _confidence(text: pa.Array, block: Block) -> pa.Array:
    is_number = pc.match_substring_regex(text, f"^{declared.NUMBER}$")
    numbers = arrays.only(text, is_number).cast(pa.float64())
    found = arrays.view(numbers, np.float64)
    faults = arrays.mask(text.is_valid()) & ~(arrays.mask(is_number) & (found >= 0) & (found <= 1))
    _refuse(faults, text, block, "confidence", "Write a number from 0 to 1 with a decimal point")
    return numbers


def _negated(modifiers: pa.Array, block: Block) -> arrays.Mask:
    negated = arrays.mask(pc.match_substring_regex(modifiers, "(?i)^not$"))
    _refuse(arrays.mask(modifiers.is_valid()) & ~negated, modifiers, block, "predicate_modifier", "Write Not")
    return negated


def _refuse(faults: arrays.Mask, text: pa.Array, block: Block, name: str, advice: str) -> None:
    for at in np.flatnonzero(faults).tolist():
        if (value := text[at].as_py()) != name:
            raise DataError(f"{block.place(at)}: '{name}' is {value[:80]!r}. {advice}, or leave it empty.")
