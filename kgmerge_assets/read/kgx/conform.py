"""Gives a block its KGX meaning.

It names the columns, sets aside the rows that cannot be used, shapes the rest, adds the columns that say where a row
came from, and counts the ids' prefixes, which decide how each prefix is spelt.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets.model import sql
from kgmerge_assets.model.attribution import Attribution
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import ID_COLUMNS, ITEM_SEPARATOR, JSON_MARK, REQUIRED, Column, Kind, ValueKind
from kgmerge_assets.model.slots import LISTS, NESTED_SOURCES, PRIMARY_SOURCE
from kgmerge_assets.read.files import naming
from kgmerge_assets.read.files.block import Block, Target
from kgmerge_assets.read.kgx import columns, values
from kgmerge_assets.read.kgx.columns import Heading
from kgmerge_assets.read.kgx.declared import needs_escaping
from kgmerge_assets.read.kgx.parts import StoredRows
from kgmerge_assets.read.kgx.shaping import ShapedColumn, Shaper
from kgmerge_assets.read.kgx.values import Stored
from kgmerge_assets.read.parsers import json_lines
from kgmerge_assets.read.parsers.detection import stem
from kgmerge_assets.settings.source_settings import FILE_MARK, ProvenanceColumn, ReadOptions
from kgmerge_assets.system import arrays

# Of an edge's `sources`, only the entries that mention the primary role are parsed.
_ENTRIES = f"""[
    json_extract_string(substr(item, 2), ['$.resource_role', '$.resource_id']) for item in {sql.items("value")}
    if starts_with(item, {sql.text(JSON_MARK + "{")}) and contains(item, '{PRIMARY_SOURCE}')]"""
_PRIMARY_IDS = f"""[
    trim(entry[2]) for entry in {_ENTRIES} if entry[1] in ('{PRIMARY_SOURCE}', 'biolink:{PRIMARY_SOURCE}')]"""

# An edge should have one primary source. Several are joined, as in any single-valued slot.
_JOINED = f"""[
    list_aggr(list_filter(ids, lambda x, i: x <> '' and list_position(ids, x) = i), 'string_agg', '|')
    for ids in [{_PRIMARY_IDS}]][1]"""

REJECTED = {"reason": Column(), "content": Column(needs_escaping=True)}
_COMMENT = r"^#+(?: |$)"
_BREAK = r"[\t\n\v\f\r\x1c-\x1e]"
_TOTAL = r"(?i)^(?:grand |sub)?totals?:?$"
# Words where an identifier should be. `Source: HGNC` is a note, and `MESH:D01 (old)` is not.
_NOTE = r"^[^\s:]+:? "

Given = dict[Heading, Stored]


@dataclass(frozen=True)
class Conformed:
    """A block's rows, and what the checks on the whole file need to know of it."""

    label: str
    keyed: bool
    names: Sequence[str]
    missing: Sequence[str]
    accepted: StoredRows
    rejected: StoredRows
    rows_by_file: Counter[str]
    first_seen: dict[str, dict[ValueKind, str]]
    prefixes: Counter[str]
    stated: Attribution | None
    case_variants: tuple[str, ...]


def conform(block: Block, target: Target, options: ReadOptions) -> Conformed:
    given = _named(block, target)
    if target.kind == "nodes":
        _refuse_edges(block, given)
    elif target.drops_edge_ids:
        given = {heading: stored for heading, stored in given.items() if "id" not in (heading.name, heading.second_to)}
    # Unusable rows go first, so that a repeated header cannot spoil a column's type.
    reasons = _unusable(block, given, target.kind)
    rejected, counts = _rejected(block, given, reasons), _rows_by_file(block)
    if reasons:
        block, given = _without(list(reasons), block, given)
    given = {heading: stored for heading, stored in given.items() if not (heading.is_unnamed and stored.is_empty)}
    shaper = Shaper(block, target, options, given)
    fields = {heading.name: shaper.shape(heading, stored) for heading, stored in given.items()}
    missing = [name for name in REQUIRED[target.kind] if name not in fields]
    fields |= dict.fromkeys(missing, ShapedColumn(pa.nulls(len(block.rows), pa.string()), Column("text")))
    _add_provenance(fields, block, target, options.provenance)
    accepted = StoredRows(
        block.rows,
        block.files(),
        {name: field.text for name, field in fields.items() if field.column.item != "none"},
        {name: field.column for name, field in fields.items()},
    )
    seen = {
        name.lower(): {kind: block.location(row) for kind, row in field.first_rows.items()}
        for name, field in fields.items()
    }
    used = _count_prefixes({name: fields[name].text for name in ID_COLUMNS[target.kind]})
    about_file = block.origin.label, block.keyed, block.names, missing
    return Conformed(*about_file, accepted, rejected, counts, seen, used, block.stated, columns.case_variants(given))


def _rows_by_file(block: Block) -> Counter[str]:
    counts = Counter({block.origin.label: len(block.rows)} if block.labels is None else {})
    if block.labels is not None:
        counts.update({tally["values"]: tally["counts"] for tally in pc.value_counts(block.labels).to_pylist()})
    counts.update(row.label or block.origin.label for row in block.malformed)
    return counts


def _named(block: Block, target: Target) -> Given:
    """The block's columns. An alias, or a record's other spelling of a key, fills the gaps of its main column."""
    headings = columns.headings_beside(target.case_variants, block.names, target.kind)
    given = {
        heading: values.stored(cells, len(block.rows), heading.is_slot)
        for heading, cells in zip(headings, block.columns, strict=True)
    }
    by_name = {heading.name: heading for heading in headings}
    are_records = block.keyed and block.labels is None
    for heading in headings:
        main = by_name.get(heading.alias_of or (heading.second_to if are_records else None) or "")
        if not main:
            continue
        first, second = given[main].text(), given[heading].text()
        if not main.is_slot and (
            heading.unnumbered in target.case_variants or pc.equal(first, second).null_count < len(first)
        ):
            # Keys such as `p` and `P` that stand in one record are two columns.
            continue
        filling = given[heading]
        if heading.is_list and filling.written is not None:
            # Neo4j's labels get the separator that a KGX column has.
            filling = replace(filling, written=pc.replace_substring(filling.written, ";", "|"))
        given[main] = values.combined(given[main], _only(filling, first.is_null()))
        if are_records or heading.is_neo4j_copy:
            # What differs from the main column stays under its own name.
            given[heading] = _only(given[heading], pc.not_equal(_as_set(first, heading), _as_set(second, heading)))
            if given[heading].is_empty:
                del given[heading]
    return given


def _as_set(text: pa.Array, heading: Heading) -> pa.Array:
    """Text in a form that is equal for equal values, or for equal sets of labels."""
    if not heading.is_list:
        return text
    distinct = text.dictionary_encode()
    labels = (sorted(set(re.findall(r"[^\s;|ǂ]+", labels))) for labels in distinct.dictionary.to_pylist())
    return arrays.texts(list(map("|".join, labels))).take(distinct.indices)


def _only(stored: Stored, keep: pa.Array) -> Stored:
    return stored.changed(lambda cells: arrays.only(cells, keep))


def _without(positions: list[int], block: Block, given: Given) -> tuple[Block, Given]:
    keep = np.ones(len(block.rows), np.bool_)
    keep[positions] = False
    chosen = arrays.numbers(keep)
    kept = {heading: stored.changed(lambda cells: cells.filter(chosen)) for heading, stored in given.items()}
    return replace(block, rows=block.rows[keep], labels=block.files().filter(chosen)), kept


def _refuse_edges(block: Block, given: Given) -> None:
    """Edges often have an `id`, so they would pass for nodes."""
    full = {
        heading.name for heading in given if heading.name in REQUIRED["edges"] and not given[heading].text().null_count
    }
    is_marked = block.labels is not None or naming.marked_kind(stem(block.origin.label)) == "nodes"
    if len(block.rows) and full >= set(REQUIRED["edges"]) and not is_marked:
        cause = "is given as nodes, but its rows have a subject, predicate and object"
        raise DataError(f"{block.origin.label} {cause}. Give it as edges, or put `nodes` in its name.")


def _unusable(block: Block, given: Given, kind: Kind) -> dict[int, str]:
    """The reason for each row that is to be set aside, by position."""
    required = {heading.name: heading for heading in given if heading.name in REQUIRED[kind]}
    if not len(block.rows):
        return {}
    if absent := [name for name in REQUIRED[kind] if name not in required]:
        return dict.fromkeys(range(len(block.rows)), f"no {absent[0]}")
    ids = {required[name]: arrays.trimmed(given[required[name]].text()) for name in REQUIRED[kind]}
    reasons: dict[int, str] = {}
    for heading, stored in given.items():
        # A TSV export could not tell such an id from another.
        if heading.name in (*REQUIRED[kind], "id") and arrays.content(stored.text()).min(initial=255) < ord(" "):
            broken = arrays.matches(arrays.trimmed(stored.text()), _BREAK)
            reasons |= dict.fromkeys(np.flatnonzero(broken).tolist(), f"a tab or line break in its {heading.name}")
    for heading, cells in reversed(ids.items()):
        if cells.null_count:
            reasons |= dict.fromkeys(arrays.where(cells.is_null()).tolist(), f"no {heading.name}")
    first = next(iter(ids.values()))
    if arrays.holds(first, "# ") or (kind == "nodes" and arrays.holds(first, "lL")):
        reasons |= _not_data(first, given, kind)
    return reasons | _headers(ids)


def _headers(ids: Mapping[Heading, pa.Array]) -> dict[int, str]:
    # Only a cell as short as its column's name can repeat it, and few identifiers are that short.
    heading, cells = next(iter(ids.items()))
    positions = np.flatnonzero(np.diff(arrays.offsets(cells)) <= max(map(len, _spellings(heading))))
    for heading, cells in ids.items():
        if len(positions):
            written = pc.ascii_lower(cells.take(arrays.numbers(positions)))
            positions = positions[arrays.mask(pc.is_in(written, arrays.texts(_spellings(heading))))]
    return dict.fromkeys(positions.tolist(), "repeats the header")


def _spellings(heading: Heading) -> list[str]:
    return [heading.name, heading.written.strip().lower()]


def _not_data(first: pa.Array, given: Given, kind: Kind) -> dict[int, str]:
    """Comments between the rows, and the totals and notes that end a sheet."""
    reasons = dict.fromkeys(arrays.where(pc.match_substring_regex(first, _COMMENT)).tolist(), "a comment")
    if kind == "nodes":
        others = {heading.name: stored for heading, stored in given.items() if heading.name != "id"}
        described = [others[name] for name in ("category", "name") if name in others]
        for pattern, empty, reason in ((_TOTAL, described, "a total"), (_NOTE, [*others.values()], "a note")):
            matching = arrays.matches(first, pattern)
            for stored in empty if matching.any() else ():
                matching = matching & arrays.mask(stored.text().is_null())
            reasons = dict.fromkeys(np.flatnonzero(matching).tolist() if described else (), reason) | reasons
    return reasons


def _rejected(block: Block, given: Given, reasons: dict[int, str]) -> StoredRows:
    rows = [(row.row, row.label or block.origin.label, row.reason, row.content) for row in block.malformed]
    if reasons:
        positions = arrays.numbers(np.fromiter(reasons, np.int64))
        contents: list[dict[str, str]] = [{} for _ in reasons]
        for heading, stored in given.items():
            cells = stored.changed(lambda cells: cells.take(positions)).text()
            for at, cell in zip(arrays.where(cells.is_valid()).tolist(), cells.drop_null().to_pylist(), strict=True):
                contents[at][heading.name] = cell.replace(ITEM_SEPARATOR, "|")
        labels = block.files().take(positions).dictionary_decode().to_pylist()
        texts = [orjson.dumps(content).decode() for content in contents]
        rows += zip(block.rows[list(reasons)].tolist(), labels, reasons.values(), texts, strict=True)
    rows.sort()
    label, reason, content = (arrays.texts([str(row[at]) for row in rows]) for at in (1, 2, 3))
    return StoredRows(
        np.array([row[0] for row in rows], np.int64), label, {"reason": reason, "content": content}, REJECTED
    )


def _add_provenance(
    fields: dict[str, ShapedColumn], block: Block, target: Target, given: Mapping[ProvenanceColumn, str] | None
) -> None:
    """`given` is the source's `provenance` setting."""
    if target.kind == "edges" and NESTED_SOURCES in fields:
        _add_primary_source(fields)
    files = block.files()
    # kgx fills `provided_by` for nodes, and the other columns for edges.
    own: dict[str, str] = {
        name: value for name, value in (given or {}).items() if (name == "provided_by") == (target.kind == "nodes")
    }
    filling = {"provided_by": target.source} if given is None else own
    for name, value in (filling | dict(target.provenance)).items():
        by_file = [_file_name(label) if value == FILE_MARK else value for label in files.dictionary.to_pylist()]
        fields[name] = _filled(fields.get(name), files, by_file, name in LISTS and name not in target.single_valued)
    stems = arrays.texts([stem(label) for label in files.dictionary.to_pylist()])
    text = pa.DictionaryArray.from_arrays(files.indices, stems, safe=False)
    text = text if len(stems) == 1 else text.dictionary_decode()
    fields["file_source"] = ShapedColumn(text, Column(needs_escaping=needs_escaping(stems)))


def _add_primary_source(fields: dict[str, ShapedColumn]) -> None:
    sources = fields[NESTED_SOURCES]
    own = fields.get(PRIMARY_SOURCE, ShapedColumn(pa.nulls(len(sources.text), pa.string()), Column("none")))
    if not own.text.null_count or sources.column.item != "json":
        return
    lacking = arrays.mask(own.text.is_null())
    named = arrays.mapped(sources.text, lacking, lambda lists: json_lines.select(_JOINED, lists)[0].cast(pa.string()))
    if named.null_count < len(named):
        column = own.column.unify(Column(needs_escaping=needs_escaping(named)))
        fields[PRIMARY_SOURCE] = ShapedColumn(pc.coalesce(own.text, named), column)


def _count_prefixes(ids: Mapping[str, pa.Array]) -> Counter[str]:
    """How many ids have each `COLUMN:PREFIX`, in order of first sight, row by row."""
    prefixes = [
        (first, position, f"{column}:{prefix}", uses)
        for position, (column, cells) in enumerate(ids.items())
        for prefix, first, uses in _prefixes(cells)
    ]
    return Counter({key: uses for _, _, key, uses in sorted(prefixes)})


def _prefixes(cells: pa.Array) -> list[tuple[str, int, int]]:
    """Each prefix, with its first position and its number of ids."""
    if not len(cells):
        return []
    # Each id is cut in two where its prefix ends, and the second half is made null. That copies no text.
    ends = np.repeat(arrays.offsets(cells), 2)[:-1]
    ends[1::2] += np.maximum(arrays.view(pc.find_substring(cells, ":"), np.int32), 0)
    every_other = pa.py_buffer(b"\x55" * (len(cells) // 4 + 1))
    halves = pa.Array.from_buffers(pa.string(), 2 * len(cells), [every_other, pa.py_buffer(ends), cells.buffers()[2]])
    encoded = halves.dictionary_encode()
    codes = arrays.view(encoded.indices, np.int32)[::2]
    firsts = np.searchsorted(np.maximum.accumulate(codes), np.arange(len(encoded.dictionary)))
    return list(zip(encoded.dictionary.to_pylist(), firsts.tolist(), np.bincount(codes).tolist(), strict=True))


def _filled(given: ShapedColumn | None, files: pa.Array, by_file: list[str], is_list: bool) -> ShapedColumn:
    """The column, with its file's value in each row that has none."""
    texts = arrays.texts(by_file)
    column = Column("text", is_list, needs_escaping(texts, may_be_list=True))
    filling = pa.DictionaryArray.from_arrays(files.indices, texts, safe=False)
    if given is None or given.column.item == "none":
        return ShapedColumn(filling if len(texts) == 1 else filling.dictionary_decode(), column)
    text = pc.coalesce(given.text, filling.dictionary_decode()) if given.text.null_count else given.text
    return ShapedColumn(text, column.unify(given.column))


def _file_name(label: str) -> str:
    """For a member of an archive, the archive's name."""
    parts = label.split("/")
    return next((part for part in parts if naming.extension(part) in naming.ARCHIVE), parts[-1])
