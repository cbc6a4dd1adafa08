"""Fills the columns that say where a row came from."""

import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets.model import sql
from kgmerge_assets.model.schema import JSON_MARK, Column
from kgmerge_assets.model.slots import NESTED_SOURCES, PRIMARY_SOURCE
from kgmerge_assets.read.files.block import Block
from kgmerge_assets.read.files.input_file import Target
from kgmerge_assets.read.kgx.inferred import needs_escaping
from kgmerge_assets.read.kgx.shaping import ShapedColumn
from kgmerge_assets.read.parsers import json_columns
from kgmerge_assets.read.parsers.detection import stem
from kgmerge_assets.system import arrays

# Only the entries that mention the role are parsed.
_ENTRIES = f"""[
    json_extract_string(substr(item, 2), ['$.resource_role', '$.resource_id']) for item in {sql.items("value")}
    if starts_with(item, {sql.text(JSON_MARK + "{")}) and contains(item, '{PRIMARY_SOURCE}')]"""
_PRIMARY_IDS = f"""[
    trim(entry[2]) for entry in {_ENTRIES} if entry[1] in ('{PRIMARY_SOURCE}', 'biolink:{PRIMARY_SOURCE}')]"""

# An edge should have one. Several are joined, as in any single-valued slot.
_JOINED = f"""[
    list_aggr(list_filter(ids, lambda x, i: x <> '' and list_position(ids, x) = i), 'string_agg', '|')
    for ids in [{_PRIMARY_IDS}]][1]"""


def add(fields: dict[str, ShapedColumn], block: Block, target: Target) -> None:
    if target.kind == "edges" and NESTED_SOURCES in fields:
        _add_primary_source(fields)
    provided = fields.get("provided_by")
    name = arrays.texts([target.source])
    column = Column("text", "provided_by" not in target.single_valued, needs_escaping(name, may_be_list=True))
    if provided is None or provided.column.item == "none":
        fields["provided_by"] = ShapedColumn(arrays.constant(target.source, len(block.rows)), column)
    else:
        text = pc.coalesce(provided.text, name[0]) if provided.text.null_count else provided.text
        fields["provided_by"] = ShapedColumn(text, column.unify(provided.column))
    files = block.files()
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
    named = arrays.mapped(sources.text, lacking, lambda each: json_columns.select(_JOINED, each)[0].cast(pa.string()))
    if named.null_count < len(named):
        column = own.column.unify(Column(needs_escaping=needs_escaping(named)))
        fields[PRIMARY_SOURCE] = ShapedColumn(pc.coalesce(own.text, named), column)
