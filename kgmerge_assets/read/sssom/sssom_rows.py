"""Reads from each row of an SSSOM file what decides whether it applies."""

import re
from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets.model.attribution import Attribution
from kgmerge_assets.model.curies import BUILT_IN, IRREGULAR, Contraction
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import Column
from kgmerge_assets.read.files.block import Block, Request, finished
from kgmerge_assets.read.files.input_file import InputFile, MappingSet
from kgmerge_assets.read.kgx import values
from kgmerge_assets.read.kgx.parts import PartWriter, StoredRows
from kgmerge_assets.read.parsers import dispatch
from kgmerge_assets.read.parsers.numbers import NUMBER
from kgmerge_assets.read.sssom.set_metadata import ENDS, LITERAL, SetMetadata, external_metadata, read_metadata
from kgmerge_assets.settings.read_options import ReadOptions
from kgmerge_assets.system import arrays
from kgmerge_assets.system.paths import AnyPath

_IDS = ("subject_id", "predicate_id", "object_id")
_COLUMNS = {
    **dict.fromkeys(_IDS, Column()),
    "confidence": Column("float"),
    **dict.fromkeys(("negated", "literal", "disputed", "irregular"), Column("boolean")),
}


def ingest_mappings(file: InputFile, folder: AnyPath) -> MappingSet:
    """Write every row of a mapping file, or of each one in an archive, as parts into `folder`."""
    request, external = Request(ReadOptions(quoting="csv"), is_header=_is_header), external_metadata(file)
    metadata_of = cache(lambda preamble, label: read_metadata(preamble, external(label), label))
    curie_map: dict[str, str] = {}
    any_predicates, stated = False, list[Attribution]()
    with PartWriter(folder, "mappings", dict(_COLUMNS)) as writer:
        for rows, metadata, has_predicates in finished(dispatch.jobs([file], request), partial(_rows, metadata_of)):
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


def _rows(
    metadata_of: Callable[[tuple[str, ...], str], SetMetadata], block: Block
) -> tuple[StoredRows, SetMetadata, bool]:
    metadata, cells = metadata_of(tuple(block.preamble), block.origin.label), _Cells(block)
    contraction = Contraction([*BUILT_IN.items(), *metadata.curie_map.items()])
    found = {name: _contracted(cells[name], contraction) for name in _IDS}
    irregular = [arrays.mask(pc.match_substring_regex(found[f"{end}_id"], IRREGULAR)) for end in ENDS]
    confidence = _numbers(cells, block, "confidence", 0)
    if metadata.confidence is not None:
        confidence = pc.coalesce(confidence, arrays.numbers(np.full(len(confidence), metadata.confidence)))
    agreement = _numbers(cells, block, "reviewer_agreement", -1)
    found |= {
        "confidence": confidence,
        "negated": arrays.numbers(_negated(cells["predicate_modifier"], block)),
        "literal": arrays.numbers(_literal(cells, block, metadata)),
        "disputed": arrays.numbers(arrays.mask(agreement.is_valid()) & (arrays.view(agreement, np.float64) < 0)),
        "irregular": arrays.numbers(irregular[0] | irregular[1]),
    }
    return StoredRows(block.rows, block.files(), found, _COLUMNS), metadata, "predicate_id" in cells


def _literal(cells: _Cells, block: Block, metadata: SetMetadata) -> arrays.Mask:
    """The rows that map a literal. Only a set of those may lack a column of ids."""
    literal = np.zeros(len(block.rows), np.bool_)
    for end in ENDS:
        types = cells[f"{end}_type"]
        is_literal = arrays.mask(pc.match_substring_regex(types, LITERAL))
        if end in metadata.literal_ends:
            is_literal = is_literal | arrays.mask(types.is_null())
        literal |= is_literal
        if f"{end}_id" not in cells and not (is_literal.any() or end in metadata.literal_ends) and block.names:
            raise DataError(
                f"{block.origin.label} is not an SSSOM file: it needs the columns subject_id and object_id, and has "
                f"{', '.join(name[:40] for name in block.names[:20])}. Rename its columns."
            )
    return literal


def _contracted(ids: pa.Array, contraction: Contraction) -> pa.Array:
    if not arrays.holds(ids, "/#") and all("/" in stem for stem in contraction.prefixes):
        return ids
    stem, local = pc.extract_regex(ids, f"^<?(?P<stem>{contraction.pattern})(?P<local>[^>]+)>?$").flatten()
    stems, prefixes = (arrays.texts(each) for each in zip(*contraction.prefixes.items(), strict=True))
    curies = pc.binary_join_element_wise(prefixes.take(pc.index_in(stem, stems)), local, arrays.text(":"))
    return pc.coalesce(curies, ids)


def _numbers(cells: _Cells, block: Block, name: str, lowest: int) -> pa.Array:
    text = cells[name]
    is_number = pc.match_substring_regex(text, f"^{NUMBER}$")
    numbers = arrays.only(text, is_number).cast(pa.float64())
    found = arrays.view(numbers, np.float64)
    faults = arrays.mask(text.is_valid()) & ~(arrays.mask(is_number) & (found >= lowest) & (found <= 1))
    _refuse(faults, text, block, name, f"Write a number from {lowest} to 1 with a decimal point")
    return numbers


def _negated(modifiers: pa.Array, block: Block) -> arrays.Mask:
    negated = arrays.mask(pc.match_substring_regex(modifiers, "(?i)^not$"))
    _refuse(arrays.mask(modifiers.is_valid()) & ~negated, modifiers, block, "predicate_modifier", "Write Not")
    return negated


def _refuse(faults: arrays.Mask, text: pa.Array, block: Block, name: str, advice: str) -> None:
    if faults.any():
        at = int(faults.argmax())
        raise DataError(f"{block.location(at)}: '{name}' is {text[at].as_py()[:80]!r}. {advice}, or leave it empty.")
