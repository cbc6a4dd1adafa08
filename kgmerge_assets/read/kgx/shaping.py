"""Makes each column of a block a list or a single value, of the type that it is declared to have."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets import biolink
from kgmerge_assets.model import slots
from kgmerge_assets.model.schema import ID_COLUMNS, ITEM_SEPARATOR, JSON_MARK, REQUIRED, Column, ItemType, ValueKind
from kgmerge_assets.read.files.block import Block, Target
from kgmerge_assets.read.kgx import declared, lists, values
from kgmerge_assets.read.kgx.columns import Heading
from kgmerge_assets.read.kgx.values import Stored
from kgmerge_assets.settings.source_settings import ReadOptions
from kgmerge_assets.system import arrays

_REQUIRED = (*REQUIRED["nodes"], *REQUIRED["edges"])
# The steps after shaping look at each value of these.
_READ_AGAIN = (*ID_COLUMNS["nodes"], *ID_COLUMNS["edges"], slots.NESTED_SOURCES)
_TRIMMED = (*slots.IDENTIFIERS, slots.PRIMARY_SOURCE)
_CONVERTED = ("boolean", "integer", "float")


@dataclass(frozen=True)
class ShapedColumn:
    """A column in its final stored form, with the position of its first value of each kind."""

    text: pa.Array
    column: Column
    first_rows: dict[ValueKind, int] = field(default_factory=dict)


@dataclass(frozen=True)
class _Rule:
    """What Biolink, the header and the project say about a column."""

    name: str
    # Whether text in it is split into items.
    splits: bool
    is_single: bool
    keeps_first_item: bool
    item: ItemType | None
    # Whether a value that is not of the type `item` fails the build.
    is_strict: bool


class Shaper:
    def __init__(self, block: Block, target: Target, options: ReadOptions, given: Mapping[Heading, Stored]) -> None:
        self._block, self._kind = block, target.kind
        self._only_checked = target.only_checked
        self._separator = options.list_separator
        self._types = {name.lower(): declared.COLUMNS[kind] for name, kind in options.column_types.items()}
        self._single_valued = {name.lower() for name in target.single_valued}
        ids = (stored.text() for heading, stored in given.items() if heading.name in REQUIRED[target.kind])
        self._piped_ids = [arrays.trimmed(column) for column in ids if arrays.holds(column, "|")]
        listed = (stored.written for heading, stored in given.items() if heading.name in slots.LISTS)
        self._bare = any(lists.is_written_in_brackets(column) for column in listed if column is not None)

    def shape(self, heading: Heading, stored: Stored) -> ShapedColumn:
        """Many columns hold one value throughout. That is shaped once, and given as an `arrays.constant`."""
        if stored.blanks is not None:
            shaped = self._shaped(heading, stored)
            column = shaped.column.unify(Column("blank", marked=True, has_blanks=True))
            return replace(shaped, text=pc.coalesce(shaped.text, stored.blanks), column=column)
        cells = [column for column in (stored.typed, stored.written) if column is not None]
        if len(cells) == 1 and not (self._piped_ids or heading.name in _READ_AGAIN) and arrays.is_constant(cells[0]):
            first = self._shaped(heading, stored.changed(lambda column: column[:1]))
            if value := first.text[0].as_py():
                return replace(first, text=arrays.constant(value, len(self._block.rows)))
        return self._shaped(heading, stored)

    def _rule(self, heading: Heading) -> _Rule:
        name = heading.name
        setting = self._types.get(name.lower()) or self._types.get(heading.written.lower())
        first_only = name.lower() in self._single_valued
        splits = name in slots.LISTS or (setting.is_list if setting else heading.is_list)
        is_single = (
            first_only or name in biolink.SINGLE_SLOTS or name in slots.IDENTIFIERS or bool(setting and not splits)
        )
        splits = splits or (first_only and name not in biolink.SINGLE_SLOTS)
        item: ItemType | None = heading.item if heading.item in _CONVERTED else biolink.SLOT_TYPES.get(name)
        is_strict = setting is not None and setting != declared.COLUMNS["list"]
        if setting and is_strict:
            item = setting.item
        if name in slots.ALWAYS_TEXT:
            item, is_strict = "text", True
        elif name == "negated":
            item, is_strict = "boolean", not self._only_checked
        return _Rule(name, splits, is_single, first_only, item, is_strict)

    def _shaped(self, heading: Heading, stored: Stored) -> ShapedColumn:
        rule = self._rule(heading)
        if stored.is_empty:
            is_list = (rule.splits or stored.is_list) and not rule.is_single
            is_own_list = is_list and rule.name not in slots.LISTS
            return ShapedColumn(
                stored.text(), Column("text" if rule.name in _REQUIRED else "none", is_list, marked=is_own_list)
            )
        text = self._typed(rule, values.coalesced(stored.typed, self._from_text(heading, rule, stored)))
        if rule.is_single and arrays.holds(text, ITEM_SEPARATOR):
            text = self._single(rule, text, stored.is_json)
        if rule.name == "negated" and rule.is_strict:
            return self._negated(text)
        return _described(rule, arrays.trimmed(text) if rule.name in _TRIMMED else text)

    def _from_text(self, heading: Heading, rule: _Rule, stored: Stored) -> pa.Array | None:
        """The column's plain text in its stored form, split into items if it is a list."""
        cells = stored.written
        if cells is None:
            return None
        if rule.item == "json" and not stored.is_json:
            return declared.parsed_json(cells, rule.name, self._block)
        if rule.splits or (rule.name == slots.PRIMARY_SOURCE and arrays.holds(cells, "[")):
            cells = self._split(heading, rule, cells)
        elif not stored.is_json and arrays.holds(cells, ITEM_SEPARATOR):
            cells = lists.tidied(cells)
        else:
            return values.escaped(arrays.trimmed(cells) if rule.item in _CONVERTED else cells)
        return cells if rule.name in slots.LISTS or rule.is_single else lists.as_lists(cells)

    def _split(self, heading: Heading, rule: _Rule, cells: pa.Array) -> pa.Array:
        separator = self._separator or (self._block.list_separator if heading.is_list else None)
        # Neo4j's own separator, where it cannot be part of an item.
        if heading.is_list and (heading.item != "text" or rule.name == "category") and not separator:
            cells = pc.replace_substring(cells, ";", "|")
        if rule.item in _CONVERTED and not separator:
            cells = lists.with_gaps_as_null(cells)
        return lists.split(cells, separator, self._piped_ids, self._bare, rule.name in slots.ID_LISTS)

    def _typed(self, rule: _Rule, text: pa.Array) -> pa.Array:
        is_list_slot = rule.name in slots.LISTS
        if rule.item == "text":
            return _only_text(text, keeps_escapes=rule.name not in slots.ALWAYS_TEXT)
        if rule.item is not None and rule.item in _CONVERTED:
            if rule.is_strict:
                text = declared.insist(text, rule.item, rule.name, self._block, negation=rule.name == "negated")
            else:
                text = declared.converted(text, rule.item, negation=rule.name == "negated")
        if is_list_slot and arrays.holds(text, JSON_MARK):
            # In these slots only an object stands on its own, and not even that in `sources`.
            is_object = arrays.mask(pc.starts_with(text, JSON_MARK + "{")) & (rule.name != slots.NESTED_SOURCES)
            is_array = arrays.mask(pc.starts_with(text, JSON_MARK + "["))
            is_open = ~(is_object | is_array | arrays.mask(pc.ends_with(text, ITEM_SEPARATOR)))
            text = arrays.changed(text, is_open, lambda unended: values.terminated(unended, always=False))
        return text

    def _single(self, rule: _Rule, text: pa.Array, is_json: bool) -> pa.Array:
        """Lists in a single-valued column. Several values stay a list if typed or from JSON, and are joined if not."""
        if rule.keeps_first_item and rule.name == "category":
            # A node's category is chosen after merging.
            return text if self._kind == "nodes" else lists.most_specific(text)
        if rule.keeps_first_item:
            text = pc.replace_substring_regex(text, r"(?s)\x1f.*", "")
            return arrays.only(text, pc.not_equal(text, arrays.text(values.NULL_ITEM)))
        several = r"|(?s)\x1f." if is_json and not rule.is_strict else ""
        stays = arrays.matches(text, r"\x1e[\[{n]|\x1e.*\x1f.|\x1f\x1e" + several)
        text = arrays.changed(text, ~stays, _joined_by_pipes)
        return arrays.changed(text, stays & arrays.matches(text, r"\x1f[^\x1f]+$"), lists.as_lists)

    def _negated(self, text: pa.Array) -> ShapedColumn:
        """`negated` can hold nothing but a boolean, so it is stored without marks."""
        text = declared.insist(_joined_by_pipes(text), "boolean", "negated", self._block)
        return ShapedColumn(values.as_text(text), Column("boolean" if text.null_count < len(text) else "none"))


def _joined_by_pipes(text: pa.Array) -> pa.Array:
    return pc.replace_substring(pc.ascii_rtrim(text, ITEM_SEPARATOR), ITEM_SEPARATOR, "|")


def _only_text(text: pa.Array, keeps_escapes: bool) -> pa.Array:
    if not arrays.holds(text, JSON_MARK):
        return text
    is_escaped = arrays.mask(pc.match_substring(text, JSON_MARK + '"'))
    return arrays.changed(text, ~(is_escaped & keeps_escapes), values.as_text)


def _described(rule: _Rule, text: pa.Array) -> ShapedColumn:
    first_rows = declared.first_rows(text, rule.item)
    column = declared.with_shape(declared.item_type(first_rows), text, rule.name in slots.LISTS, rule.is_single)
    if rule.item == "json" and column.item != "none":
        # Values of any type are what the project asked for here, so none is worth a warning.
        column, first_rows = column.unify(Column("json", column.is_list, marked=True)), {}
    elif rule.is_single and column.ragged:
        first_rows.setdefault("misfit", int(arrays.where(pc.ends_with(text, ITEM_SEPARATOR))[0]))
    if column.item == "text" and not column.needs_escaping:
        # Another source may make this column a list, and these values its items. Merging lists the primary sources.
        may_be_list = rule.name not in biolink.SINGLE_SLOTS or rule.name == slots.PRIMARY_SOURCE
        column = replace(column, needs_escaping=declared.needs_escaping(text, may_be_list))
    return ShapedColumn(text, replace(column, item="text") if rule.name in _REQUIRED else column, first_rows)
