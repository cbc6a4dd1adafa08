"""Makes each column of a block a list or a single value, of the type that it is declared to have."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets import biolink
from kgmerge_assets.model.schema import ID_COLUMNS, ITEM_SEPARATOR, REQUIRED, Column, ItemType
from kgmerge_assets.read.files.block import Block
from kgmerge_assets.read.files.input_file import Target
from kgmerge_assets.read.kgx import declared, lists
from kgmerge_assets.read.kgx.columns import Heading
from kgmerge_assets.read.kgx.values import Stored
from kgmerge_assets.settings.read_options import ReadOptions
from kgmerge_assets.system import arrays

PRIMARY = "primary_knowledge_source"
NESTED_SOURCES = "sources"
_IDENTIFIERS = ("id", "subject", "predicate", "object")
# The steps after shaping look at each value of these.
_READ_AGAIN = (*ID_COLUMNS["nodes"], *ID_COLUMNS["edges"], NESTED_SOURCES)
_TRIMMED = (*_IDENTIFIERS, "original_subject", "original_object", "original_id", PRIMARY)


@dataclass(frozen=True)
class ShapedColumn:
    """A column in its final stored form."""

    text: pa.Array
    column: Column
    # Whether it holds an integer that a float would round.
    long: bool = False


class Shaper:
    def __init__(self, block: Block, target: Target, options: ReadOptions, given: Mapping[Heading, Stored]) -> None:
        self._block = block
        self._separator = options.list_separator
        self._types = {name.lower(): declared.COLUMNS[kind] for name, kind in options.column_types.items()}
        self._single_valued = {name.lower() for name in target.single_valued}
        ids = (stored.text() for heading, stored in given.items() if heading.name in REQUIRED[target.kind])
        self._piped_ids = [arrays.trimmed(each) for each in ids if arrays.holds(each, "|")]
        listed = (stored.loose for heading, stored in given.items() if heading.name in biolink.LIST_SLOTS)
        self._bare = any(lists.is_written_in_brackets(each) for each in listed if each is not None)

    def shape(self, heading: Heading, stored: Stored) -> ShapedColumn:
        """Many columns hold one value throughout. That is shaped once, and given as an `arrays.constant`."""
        is_mixed = stored.typed is not None and stored.loose is not None
        if not (is_mixed or self._piped_ids or heading.name in _READ_AGAIN) and arrays.is_constant(stored.text()):
            first = self._shaped(heading, stored.changed(lambda each: each[:1]))
            if value := first.text[0].as_py():
                return replace(first, text=arrays.constant(value, len(self._block.rows)))
        return self._shaped(heading, stored)

    def _shaped(self, heading: Heading, stored: Stored) -> ShapedColumn:
        name = heading.name
        setting = self._types.get(name.lower()) or self._types.get(heading.written.lower())
        first_only = name.lower() in self._single_valued
        splits = name in biolink.LIST_SLOTS or (setting.is_list if setting else heading.is_list)
        single = first_only or name in biolink.SINGLE_SLOTS or bool(setting and not splits)
        if stored.column.item == "none":
            is_list = (splits or stored.column.is_list) and not single
            return ShapedColumn(stored.text(), Column("text" if name in _IDENTIFIERS else "none", is_list))
        stored = self._listed(heading, stored, splits or (first_only and name not in biolink.SINGLE_SLOTS))
        field = self._typed(heading, setting, ShapedColumn(stored.text(), stored.column, stored.long))
        if single and field.column.is_list:
            field = _single(field, first_only)
        text = arrays.trimmed(field.text) if name in _TRIMMED else field.text
        item = "text" if name in _IDENTIFIERS else field.column.item if text.null_count < len(text) else "none"
        # Another source may make this column a list, and these values its items.
        needs_escaping = is_awkward(text, item, may_be_list=name not in biolink.SINGLE_SLOTS)
        return ShapedColumn(text, Column(item, field.column.is_list, needs_escaping), field.long)

    def _listed(self, heading: Heading, stored: Stored, splits: bool) -> Stored:
        """The column with its plain text split into items, or tidied as items, if it is a list."""
        cells, column = stored.loose, replace(stored.column, is_list=True)
        if cells is None:
            return replace(stored, column=column) if splits else stored
        if splits or (heading.name == PRIMARY and arrays.holds(cells, "[")):
            # Neo4j's own separator, where it cannot be part of an item.
            if heading.is_list and (heading.item != "text" or heading.name == "category") and not self._separator:
                cells = pc.replace_substring(cells, ";", "|")
            cells, item = lists.split(cells, self._separator, self._piped_ids, self._bare)
            return replace(stored, loose=cells, column=Column(item, True) if stored.typed is None else column)
        if stored.column.is_list or arrays.holds(cells, ITEM_SEPARATOR):
            return replace(stored, loose=lists.tidied(cells), column=column)
        return stored

    def _typed(self, heading: Heading, setting: Column | None, field: ShapedColumn) -> ShapedColumn:
        name, column = heading.name, field.column
        if name == "negated":
            text = declared.insist(field.text, "boolean", name, self._block, negation=True)
            return ShapedColumn(text, replace(column, item="boolean"))
        if setting and setting != declared.COLUMNS["list"]:
            text, item = declared.insist(field.text, setting.item, name, self._block), setting.item
            return ShapedColumn(text, replace(column, item=item), item == "integer" and declared.has_long_integer(text))
        if heading.item and column.item == "text":
            checked = declared.check(field.text, heading.item)
            if checked.fault is None:
                long = heading.item in ("integer", "float") and declared.has_long_integer(checked.text)
                return ShapedColumn(checked.text, replace(column, item=heading.item), long)
        return field


def is_awkward(text: pa.Array, item: ItemType = "text", may_be_list: bool = False) -> bool:
    """Whether some value cannot go into TSV or JSON as it stands. Either byte of `ǂ` counts for it."""
    data = arrays.content(text)
    if not len(data):
        return False
    # Nested values are JSON already, and are meant to read back as JSON.
    marks = ("|ǂ" if may_be_list else "") + ("" if item == "json" else '"\\')
    lowest = ord(ITEM_SEPARATOR) + (not may_be_list)
    if data.min() < lowest or (marks and arrays.holds(text, marks)):
        return True
    ends = arrays.offsets(text)
    firsts = data.take(ends[:-1] - ends[0], mode="clip")
    return any((firsts == code).any() for code in (b'"' if item == "json" else b"[{" if may_be_list else b""))


def _single(field: ShapedColumn, first_only: bool) -> ShapedColumn:
    text, item = field.text, field.column.item
    if arrays.holds(text, ITEM_SEPARATOR):
        if first_only:
            text = pc.replace_substring_regex(text, r"(?s)\x1f.*", "")
        elif item == "json":
            text = pc.replace_substring_regex(text, r"(?s)^.*\x1f.*$", r"[\0]")
            text = pc.replace_substring(text, ITEM_SEPARATOR, ",")
        else:
            text, item = pc.replace_substring(text, ITEM_SEPARATOR, "|"), "text"
    return ShapedColumn(text, Column(item), field.long)
