"""Reads SSSOM mapping sets: from each row what decides whether it applies, and the set's metadata.

The metadata is the commented YAML above the header, or a file of YAML beside the mappings.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import yaml

from kgmerge_assets.model.attribution import Attribution
from kgmerge_assets.model.curies import BUILT_IN, IRREGULAR, Contraction
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import Column
from kgmerge_assets.read.files import limits, naming, streams
from kgmerge_assets.read.files.block import Block, InputFile, Job, MappingSet, Origin, Request, finished
from kgmerge_assets.read.kgx import values
from kgmerge_assets.read.kgx.ingest import table_jobs
from kgmerge_assets.read.kgx.parts import PartWriter, StoredRows
from kgmerge_assets.read.parsers import detection
from kgmerge_assets.read.parsers.numbers import NUMBER
from kgmerge_assets.settings.source_settings import ReadOptions
from kgmerge_assets.system import arrays
from kgmerge_assets.system.paths import AnyPath, P
from kgmerge_assets.system.yaml_text import parse_as_text

ENDS = ("subject", "object")
LITERAL = r"(?i)^rdfs[ :_]?literal$"
_ATTRIBUTION_KEYS = ("mapping_set_version", "license", "mapping_set_id")
_KEYS = ("curie_map", "mapping_set_confidence", "subject_type", "object_type", *_ATTRIBUTION_KEYS)
# A key with its value. Only a value that is empty or opened on this line goes on in the indented lines below.
_ENTRY = re.compile(
    r"""^(?P<indent>\ *)["']?(?P<key>[\w.-]+)["']?\ *:
    (?:\ *(?:[|>{\["'&\#].*)?\n+(?P<inner>(?P=indent)\ +)\S.*(?:\n+(?:(?P=inner).*|\ *[\]}]))*|.*)""",
    re.MULTILINE | re.VERBOSE,
)
# What sssom-py writes where a set states no licence or id.
_PLACEHOLDER = re.compile(r"https?://w3id\.org/sssom/(license/unspecified|mappings/)")

_IDS = ("subject_id", "predicate_id", "object_id")
_COLUMNS = {
    **dict.fromkeys(_IDS, Column()),
    "confidence": Column("float"),
    **dict.fromkeys(("negated", "literal", "disputed", "irregular"), Column("boolean")),
}


@dataclass(frozen=True)
class SetMetadata:
    curie_map: dict[str, str]
    # Stands in for a row's absent `confidence`.
    confidence: float | None
    # `subject` or `object`, if the whole set has literals there.
    literal_ends: frozenset[str]
    stated: Attribution


# Takes the lines above a file's header, and its label.
MetadataOf = Callable[[tuple[str, ...], str], SetMetadata]


def ingest_mappings(file: InputFile, folder: AnyPath, options: ReadOptions | None = None) -> MappingSet:
    """Write every row of a mapping file, or of each one in an archive, as parts into `folder`."""
    external = _external_metadata(file)
    metadata_of = cache(lambda preamble, label: _read_metadata(preamble, external(label), label))
    options = options or ReadOptions()
    if options.quoting == "auto":
        options = options.model_copy(update={"quoting": "csv"})
    return _store(detection.jobs([file], Request(options, is_header=_is_header)), metadata_of, folder)


def ingest_mapping_tables(tables: Iterable[pa.Table], title: str, metadata: SetMetadata, folder: AnyPath) -> MappingSet:
    """As `ingest_mappings`, for tables that have a rising `_row` and a `_file`."""
    return _store(table_jobs(tables, Origin(title, 0)), lambda *_: metadata, folder)


def set_metadata(file: InputFile | None, options: ReadOptions) -> SetMetadata:
    """What a file says of its mappings, which still holds after steps have reshaped them."""
    if file is None or file.query:
        return _read_metadata((), "", "")
    block = next(detection.jobs([file], Request(options)))()
    return _read_metadata(block.preamble, _external_metadata(file)(block.origin.label), block.origin.label)


def _store(jobs: Iterable[Job], metadata_of: MetadataOf, folder: AnyPath) -> MappingSet:
    curie_map: dict[str, str] = {}
    any_predicates, stated = False, list[Attribution]()
    with PartWriter(folder, "mappings", dict(_COLUMNS)) as writer:
        for parts, metadata, has_predicates in finished(jobs, partial(_rows, metadata_of)):
            for rows in parts:
                writer.add(rows)
            curie_map = metadata.curie_map | curie_map
            stated.append(metadata.stated)
            any_predicates |= has_predicates
        return MappingSet(writer.finish(), any_predicates, curie_map, Attribution.of_files(stated))


def _column_name(written: str) -> str:
    return re.sub(r"[\s-]+", "_", written.lower().lstrip("#").strip())


def _is_header(names: Sequence[str]) -> bool:
    return len(names) > 1 and not {"subject_id", "object_id"}.isdisjoint(map(_column_name, names))


class _Cells:
    """A block's columns as trimmed text, by SSSOM name. Absent columns, comments and repeated headers are null."""

    def __init__(self, block: Block) -> None:
        self._length = len(block.rows)
        self._given = dict(zip(map(_column_name, reversed(block.names)), reversed(block.columns), strict=True))
        self._is_data: pa.Array = None
        # A header is repeated where files were joined end to end.
        no_data = arrays.mask(pc.equal(self["subject_id"], arrays.text("subject_id")))
        if block.names:
            # An id may start with `#`. It is then irregular, and applies only if the graph holds it.
            first = _column_name(block.names[0])
            is_comment = arrays.mask(pc.starts_with(self[first], "# " if first in _IDS else "#"))
            no_data = no_data | is_comment
        self._is_data = arrays.numbers(~no_data) if no_data.any() else None

    def __contains__(self, name: str) -> bool:
        return name in self._given

    def __getitem__(self, name: str) -> pa.Array:
        text = arrays.trimmed(values.stored(self._given.get(name, pa.nulls(self._length)), self._length).text())
        return text if self._is_data is None else arrays.only(text, self._is_data)


def _rows(metadata_of: MetadataOf, block: Block) -> tuple[list[StoredRows], SetMetadata, bool]:
    metadata = metadata_of(tuple(block.preamble), block.origin.label)
    parts = [_stored(block, metadata)]
    if block.malformed:
        # Stored without ids, these rows are listed among the unused.
        rows = np.array([row.row for row in block.malformed], np.int64)
        labels = arrays.texts([row.label or block.origin.label for row in block.malformed]).dictionary_encode()
        parts.append(_stored(Block(block.origin, rows, (), (), labels=labels), metadata))
    return parts, metadata, "predicate_id" in map(_column_name, block.names)


def _stored(block: Block, metadata: SetMetadata) -> StoredRows:
    cells = _Cells(block)
    contraction = Contraction([*BUILT_IN.items(), *metadata.curie_map.items()])
    columns = {name: _contracted(cells[name], contraction) for name in _IDS}
    irregular = [arrays.mask(pc.match_substring_regex(columns[f"{end}_id"], IRREGULAR)) for end in ENDS]
    confidence = _numbers(cells, block, "confidence", 0)
    if metadata.confidence is not None:
        confidence = pc.coalesce(confidence, arrays.numbers(np.full(len(confidence), metadata.confidence)))
    agreement = _numbers(cells, block, "reviewer_agreement", -1)
    columns |= {
        "confidence": confidence,
        "negated": arrays.numbers(_negated(cells["predicate_modifier"], block)),
        "literal": arrays.numbers(_literal(cells, block, metadata)),
        "disputed": arrays.numbers(arrays.mask(agreement.is_valid()) & (arrays.view(agreement, np.float64) < 0)),
        "irregular": arrays.numbers(irregular[0] | irregular[1]),
    }
    return StoredRows(block.rows, block.files(), columns, _COLUMNS)


def _literal(cells: _Cells, block: Block, metadata: SetMetadata) -> arrays.Mask:
    """The rows that map a literal. Only a set of those may lack a column of ids."""
    literal = np.zeros(len(block.rows), np.bool_)
    for end in ENDS:
        types = cells[f"{end}_type"]
        is_literal = arrays.matches(types, LITERAL)
        if end in metadata.literal_ends:
            is_literal = is_literal | arrays.mask(types.is_null())
        literal |= is_literal
        if f"{end}_id" not in cells and not (is_literal.any() or end in metadata.literal_ends) and block.names:
            raise DataError(
                f"{block.origin.label} is not an SSSOM file: it needs the columns subject_id and object_id, and has "
                f"{', '.join(name[:40] for name in block.names[:20])}. Name them with `transform: {{rename: ...}}`."
            )
    return literal


def _contracted(ids: pa.Array, contraction: Contraction) -> pa.Array:
    if not arrays.holds(ids, "/#") and all("/" in stem for stem in contraction.prefixes):
        return ids
    stem, local = pc.extract_regex(ids, f"^<?(?P<stem>{contraction.pattern})(?P<local>[^>]+)>?$").flatten()
    stems, prefixes = (arrays.texts(part) for part in zip(*contraction.prefixes.items(), strict=True))
    curies = pc.binary_join_element_wise(prefixes.take(pc.index_in(stem, stems)), local, arrays.text(":"))
    return pc.coalesce(curies, ids)


def _numbers(cells: _Cells, block: Block, name: str, lowest: int) -> pa.Array:
    text = cells[name]
    is_number = pc.match_substring_regex(text, f"^{NUMBER}$")
    numbers = arrays.only(text, is_number).cast(pa.float64())
    floats = arrays.view(numbers, np.float64)
    faults = arrays.mask(text.is_valid()) & ~(arrays.mask(is_number) & (floats >= lowest) & (floats <= 1))
    _refuse(faults, text, block, name, f"Write a number from {lowest} to 1 with a decimal point")
    return numbers


def _negated(modifiers: pa.Array, block: Block) -> arrays.Mask:
    negated = arrays.matches(modifiers, "(?i)^not$")
    _refuse(arrays.mask(modifiers.is_valid()) & ~negated, modifiers, block, "predicate_modifier", "Write Not")
    return negated


def _refuse(faults: arrays.Mask, text: pa.Array, block: Block, name: str, advice: str) -> None:
    if faults.any():
        at = int(faults.argmax())
        raise DataError(f"{block.location(at)}: '{name}' is {text[at].as_py()[:80]!r}. {advice}, or leave it empty.")


def companions(path: P) -> list[P]:
    """The file beside a mapping file that holds its metadata, if there is one."""
    return [path.parent / name for name in companion_names(path.name) if (path.parent / name).is_file()][:1]


def companion_names(name: str) -> tuple[str, ...]:
    base = detection.stem(name)
    names = [f"{start}.{form}" for start in (base, f"{base}.sssom") for form in ("yml", "yaml")]
    return tuple(name for name in names if ".sssom." in name)


def _external_metadata(file: InputFile) -> Callable[[str], str]:
    """A way to find the text of the external metadata for the mapping file, or its member, with a given label."""
    beside = "".join(_text(path.read_bytes(), path.name) for path in companions(file.path))
    packed = {}
    if naming.extension(file.path.name) in naming.ARCHIVE:
        for member in streams.members(file, lambda name: naming.extension(name) in naming.METADATA):
            packed[_base(member.label)] = _text(member.stream.read(limits.LINE_BYTES), member.label)
    return lambda label: packed.get(_base(label), beside)


def _base(label: str) -> tuple[str, str]:
    return label.rpartition("/")[0], detection.stem(label).removesuffix(".sssom")


def _text(data: bytes, label: str) -> str:
    try:
        return data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig")
    except UnicodeDecodeError:
        raise DataError(f"{label} is not UTF-8 text. Save it as UTF-8.") from None


def _read_metadata(preamble: Sequence[str], external: str, label: str) -> SetMetadata:
    """The metadata in the lines above the header and in the external file. The lines above the header win."""
    # A spreadsheet pads the metadata's lines with delimiters, and may put them in quotes.
    lines = [line.rstrip("\t\r ,;") for line in preamble]
    lines = [line[1:-1].replace('""', '"') if line.startswith('"#') else line for line in lines]
    embedded = [line[1:] if line.startswith("#") else "" for line in lines]
    entries = dict([*_entries(external.splitlines(), f"The metadata file of {label}"), *_entries(embedded, label)])
    texts = {key: value for key, value in entries.items() if isinstance(value, str) and value}
    curie_map = entries.get("curie_map") or {}
    if not isinstance(curie_map, dict):
        raise DataError(f"{label}: its curie_map is not a list of `PREFIX: stem` lines. Put a space after each colon.")
    stated = (texts.get(key) for key in _ATTRIBUTION_KEYS)
    return SetMetadata(
        {prefix: stem for prefix, stem in curie_map.items() if isinstance(stem, str) and stem},
        _confidence(entries.get("mapping_set_confidence"), label),
        frozenset(end for end in ENDS if re.match(LITERAL, texts.get(f"{end}_type", ""))),
        Attribution(*(None if _PLACEHOLDER.match(value or "") else value for value in stated)),
    )


def _entries(lines: Sequence[str], label: str) -> Iterator[tuple[str, Any]]:
    """The keys that kgmerge uses, each parsed alone. Published files have free comments and invalid YAML in others."""
    text = "\n".join(line.expandtabs(2).rstrip() for line in lines)
    for entry in _ENTRY.finditer(text):
        if (key := entry["key"]) in _KEYS:
            try:
                yield key, _value(entry[0], key)
            except yaml.YAMLError as error:
                line = text.count("\n", 0, entry.start()) + 1
                problem = getattr(error, "problem", None) or "it holds a control character"
                raise DataError(
                    f"{label}, line {line}: `{key}` cannot be read as YAML: {problem}. Correct it."
                ) from None


def _value(entry: str, key: str) -> Any:
    try:
        parsed = parse_as_text(entry)
    except yaml.YAMLError:
        # A version or a licence is only shown, so an unquoted colon in it is no reason to stop.
        if key not in _ATTRIBUTION_KEYS:
            raise
        parsed = None
    return parsed.get(key) if isinstance(parsed, dict) else entry.partition(":")[2].strip()[:500]


def _confidence(given: object, label: str) -> float | None:
    if given in (None, "", "~", "null"):
        return None
    if not (isinstance(given, str) and re.fullmatch(r"[0-9]*\.?[0-9]+([eE]-?[0-9]+)?", given) and float(given) <= 1):
        raise DataError(f"{label}: mapping_set_confidence is {str(given)[:80]!r}. Write a number from 0 to 1.")
    return float(given)
