"""Gives a block its KGX meaning: stored names, lists and types, provenance, and the rows that cannot be used."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets import biolink
from kgmerge_assets.formats import arrays, columns, declared, lists, naming, values
from kgmerge_assets.formats.block import Block
from kgmerge_assets.formats.columns import Heading
from kgmerge_assets.formats.contract import Target
from kgmerge_assets.formats.parts import Rows
from kgmerge_assets.formats.values import Stored
from kgmerge_assets.project.reading import ReadOptions
from kgmerge_assets.schema import ITEM_SEPARATOR, REQUIRED, Column

_IDENTIFIERS = ("id", "subject", "predicate", "object")
_TRIMMED = (*_IDENTIFIERS, "original_subject", "original_object", "original_id", "primary_knowledge_source")
_PRIMARY = "primary_knowledge_source"


@dataclass(frozen=True)
class Conformed:
    """A block's rows, and what the checks on the whole file need to know of it."""

    label: str
    keyed: bool
    names: Sequence[str]
    missing: Sequence[str]
    accepted: Rows
    rejected: Rows
    rows_by_file: Counter[str]
    # The columns that hold an integer that a float would round.
    long: Sequence[str]


@dataclass(frozen=True)
class _Field:
    text: pa.Array
    column: Column
    long: bool = False


def conform(block: Block, target: Target, options: ReadOptions) -> Conformed:
    given = _named(block, target)
    shaper = _Shaper(block, target, options, given)
    fields = {name: shaper.shape(heading, stored) for name, (heading, stored) in given.items()}
    required = REQUIRED[target.kind]
    missing = [name for name in required if name not in fields]
    fields |= dict.fromkeys(missing, _Field(pa.nulls(len(block.rows), pa.string()), Column("text")))
    reasons = _unusable(fields, {name: given[name][0].written for name in required if name in given}, required)
    rejected = _rejected(block, given, reasons)
    _add_provenance(fields, block, target)

    accepted = Rows(
        block.rows,
        block.files(),
        {name: field.text for name, field in fields.items() if field.column.item != "none"},
        {name: field.column for name, field in fields.items()},
    )
    if reasons:
        keep = np.ones(len(block.rows), np.bool_)
        keep[list(reasons)] = False
        accepted = accepted.only(keep)
    long = [name for name, field in fields.items() if field.long]
    return Conformed(block.origin.label, block.keyed, block.names, missing, accepted, rejected, _count(block), long)


def _count(block: Block) -> Counter[str]:
    files = block.files()
    counts = np.bincount(arrays.view(files.indices, np.int32), minlength=len(files.dictionary)).tolist()
    found = Counter(dict(zip(files.dictionary.to_pylist(), counts, strict=True)))
    found.update(each.label or block.origin.label for each in block.malformed)
    return found


def _named(block: Block, target: Target) -> dict[str, tuple[Heading, Stored]]:
    """The block's columns by stored name. An alias, or a record's other spelling of a key, fills the gaps."""
    headings = columns.headings(tuple(block.names), target.kind)
    given = {}
    for heading, cells in zip(headings, block.columns, strict=True):
        stored = values.stored(cells, len(block.rows))
        if heading.written or stored.column.item != "none":
            given[heading.name] = heading, stored
    for heading in headings:
        main = heading.alias_of or (heading.second_to if block.keyed else None)
        if main is None or heading.is_list or main not in given:
            continue
        first, second = given[main][1], given[heading.name][1]
        gaps = first.text().is_null()
        given[main] = given[main][0], values.overlaid(first, _only(second, gaps))
        if block.keyed:
            given[heading.name] = heading, _only(second, pc.not_equal(first.text(), second.text()))
            if given[heading.name][1].column.item == "none":
                del given[heading.name]
    return given


def _only(stored: Stored, keep: pa.Array) -> Stored:
    typed, loose = (each if each is None else arrays.only(each, keep) for each in (stored.typed, stored.loose))
    kept = replace(stored, typed=typed, loose=loose)
    return kept if kept.text().null_count < len(keep) else replace(kept, column=Column("none"))


class _Shaper:
    """Makes each column of a block a list or a single value, of the type that it is declared to have."""

    def __init__(
        self, block: Block, target: Target, options: ReadOptions, given: dict[str, tuple[Heading, Stored]]
    ) -> None:
        self._block = block
        self._separator = options.list_separator
        self._types = {name.lower(): declared.COLUMNS[kind] for name, kind in options.column_types.items()}
        self._single_valued = {name.lower() for name in target.single_valued}
        ids = (given[name][1].text() for name in REQUIRED[target.kind] if name in given and name != "predicate")
        self._piped_ids = [arrays.trimmed(each) for each in ids if arrays.content(each).max(initial=0) >= ord("|")]
        self._piped_ids = [each for each in self._piped_ids if arrays.holds(each, "|")]
        listed = (stored.loose for name, (_, stored) in given.items() if name in biolink.LIST_SLOTS)
        self._bare = any(lists.is_written_in_brackets(each) for each in listed if each is not None)

    def shape(self, heading: Heading, stored: Stored) -> _Field:
        name = heading.name
        setting = self._types.get(name.lower()) or self._types.get(heading.written.lower())
        first_only = name.lower() in self._single_valued
        single = first_only or name in biolink.SINGLE_SLOTS
        splits = name in biolink.LIST_SLOTS or (setting.is_list if setting else heading.is_list)
        is_list = splits or stored.column.is_list
        if stored.text().null_count == len(self._block.rows):
            return _Field(stored.text(), Column("text" if name in _IDENTIFIERS else "none", is_list and not single))

        if stored.loose is not None:
            has_separator = arrays.holds(stored.loose, ITEM_SEPARATOR)
            is_list |= has_separator
            if splits or (first_only and name not in biolink.SINGLE_SLOTS) or self._is_bracketed(name, stored):
                stored, is_list = self._split(heading, stored), True
            elif is_list:
                stored = replace(stored, loose=lists.tidied(stored.loose))
        field = self._typed(
            heading, setting, _Field(stored.text(), replace(stored.column, is_list=is_list), stored.long)
        )
        if is_list and (single or (setting and not splits)):
            field = _single(field, first_only)
        text = arrays.trimmed(field.text) if name in _TRIMMED else field.text
        item = "text" if name in _IDENTIFIERS else field.column.item if text.null_count < len(text) else "none"
        # Another source may make this column a list, and these values its items.
        awkward = arrays.holds(text, "\t\r\n" if name in biolink.SINGLE_SLOTS else "\t\r\n|")
        return _Field(text, Column(item, field.column.is_list, awkward), field.long)

    def _is_bracketed(self, name: str, stored: Stored) -> bool:
        return name == _PRIMARY and arrays.holds(stored.loose, "[")

    def _split(self, heading: Heading, stored: Stored) -> Stored:
        cells = stored.loose
        assert cells is not None
        # Neo4j's own separator, where it cannot be part of an item.
        if heading.is_list and (heading.item != "text" or heading.name == "category") and not self._separator:
            cells = pc.replace_substring(cells, ";", "|")
        loose, item = lists.split(cells, self._separator, self._piped_ids, self._bare)
        return replace(stored, loose=loose, column=Column(item) if stored.typed is None else stored.column)

    def _typed(self, heading: Heading, setting: Column | None, field: _Field) -> _Field:
        name, column = heading.name, field.column
        if name == "negated":
            text = declared.insist(field.text, "boolean", name, self._block, negation=True)
            return _Field(text, replace(column, item="boolean"))
        if setting and setting != declared.COLUMNS["list"]:
            text, item = declared.insist(field.text, setting.item, name, self._block), setting.item
            return _Field(text, replace(column, item=item), item == "integer" and declared.has_long_integer(text))
        if heading.item and column.item == "text":
            checked = declared.check(field.text, heading.item)
            if checked.fault is None:
                long = heading.item in ("integer", "float") and declared.has_long_integer(checked.text)
                return _Field(checked.text, replace(column, item=heading.item), long)
        return field


def _single(field: _Field, first_only: bool) -> _Field:
    text, item = field.text, field.column.item
    if arrays.holds(text, ITEM_SEPARATOR):
        if first_only:
            text = pc.replace_substring_regex(text, r"(?s)\x1f.*", "")
        elif item == "json":
            text = pc.replace_substring_regex(text, r"(?s)^.*\x1f.*$", r"[\0]")
            text = pc.replace_substring(text, ITEM_SEPARATOR, ",")
        else:
            text, item = pc.replace_substring(text, ITEM_SEPARATOR, "|"), "text"
    return _Field(text, Column(item), field.long)


def _unusable(fields: dict[str, _Field], written: dict[str, str], required: Sequence[str]) -> dict[int, str]:
    """The reason for each row that is to be set aside, by position."""
    reasons: dict[int, str] = {}
    for name in reversed(required):
        if fields[name].text.null_count:
            reasons |= dict.fromkeys(arrays.where(fields[name].text.is_null()).tolist(), f"no {name}")
    first = fields[required[0]].text
    if len(written) == len(required):
        spellings = arrays.texts([required[0], written[required[0]].strip()])
        for at in arrays.where(pc.is_in(first, spellings)).tolist():
            if all(fields[name].text[at].as_py() in (name, written[name].strip()) for name in required):
                reasons[at] = "repeats the header"
    if arrays.holds(first, "#"):
        for at in arrays.where(pc.match_substring_regex(first, "^#+(?: |$)")).tolist():
            reasons[at] = "a comment"
    return reasons


def _rejected(block: Block, given: dict[str, tuple[Heading, Stored]], reasons: dict[int, str]) -> Rows:
    found = [(each.row, each.label or block.origin.label, each.reason, each.content) for each in block.malformed]
    if reasons:
        positions = arrays.numbers(np.fromiter(reasons, np.int64))
        contents: list[dict[str, str]] = [{} for _ in reasons]
        for name, (_, stored) in given.items():
            cells = stored.text().take(positions)
            for at, cell in zip(arrays.where(cells.is_valid()).tolist(), cells.drop_null().to_pylist(), strict=True):
                contents[at][name] = cell.replace(ITEM_SEPARATOR, "|")
        labels = block.files().take(positions).to_pylist()
        texts = [orjson.dumps(each).decode() for each in contents]
        found += zip(block.rows[list(reasons)].tolist(), labels, reasons.values(), texts, strict=True)
    found.sort()
    label, reason, content = (arrays.texts([each[at] for each in found]) for at in (1, 2, 3))
    cells = {"reason": reason, "content": content}
    return Rows(np.array([each[0] for each in found], np.int64), label, cells, REJECTED)


REJECTED = {"reason": Column(), "content": Column(awkward=True)}


def _add_provenance(fields: dict[str, _Field], block: Block, target: Target) -> None:
    if target.kind == "edges" and "sources" in fields:
        _add_primary_source(fields)
    provided = fields.get("provided_by")
    name = arrays.texts([target.source])
    column = Column("text", "provided_by" not in target.single_valued, arrays.holds(name, "\t\r\n|"))
    if provided is None or provided.column.item == "none":
        fields["provided_by"] = _Field(arrays.constant(target.source, len(block.rows)), column)
    else:
        text = pc.coalesce(provided.text, name[0]) if provided.text.null_count else provided.text
        fields["provided_by"] = _Field(text, column.unify(provided.column))
    files = block.files()
    stems = arrays.texts([naming.stem(label) for label in files.dictionary.to_pylist()])
    text = pa.DictionaryArray.from_arrays(files.indices, stems, safe=False)
    text = text if len(stems) == 1 else text.dictionary_decode()
    fields["file_source"] = _Field(text, Column(awkward=arrays.holds(stems, "\t\r\n")))


def _add_primary_source(fields: dict[str, _Field]) -> None:
    sources = fields["sources"].text
    own = fields.get(_PRIMARY, _Field(pa.nulls(len(sources), pa.string()), Column("none")))
    if not own.text.null_count or not arrays.holds(sources, "{"):
        return
    distinct = arrays.only(sources, own.text.is_null()).dictionary_encode()
    named = arrays.trimmed(arrays.texts(list(map(_primary_source, distinct.dictionary.to_pylist()))))
    named = arrays.without_empty(named)
    if named.null_count < len(named):
        column = own.column.unify(Column(awkward=arrays.holds(named, "\t\r\n")))
        fields[_PRIMARY] = _Field(pc.coalesce(own.text, named.take(distinct.indices)), column)


def _primary_source(sources: str) -> str:
    found = {}
    for item in sources.split(ITEM_SEPARATOR):
        try:
            source = orjson.loads(item) if _PRIMARY in item else None
        except orjson.JSONDecodeError:
            continue
        if isinstance(source, dict) and str(source.get("resource_role")).removeprefix("biolink:") == _PRIMARY:
            found[str(source.get("resource_id") or "")] = True
    return "|".join(filter(None, found))
