"""Fills the columns that say where a row came from."""

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets.model.schema import ITEM_SEPARATOR, Column
from kgmerge_assets.read.files import naming
from kgmerge_assets.read.files.block import Block
from kgmerge_assets.read.files.input_file import Target
from kgmerge_assets.read.kgx.shaping import NESTED_SOURCES, PRIMARY, ShapedColumn, is_awkward
from kgmerge_assets.system import arrays


def add(fields: dict[str, ShapedColumn], block: Block, target: Target) -> None:
    if target.kind == "edges" and NESTED_SOURCES in fields:
        _add_primary_source(fields)
    provided = fields.get("provided_by")
    name = arrays.texts([target.source])
    column = Column("text", "provided_by" not in target.single_valued, is_awkward(name, may_be_list=True))
    if provided is None or provided.column.item == "none":
        fields["provided_by"] = ShapedColumn(arrays.constant(target.source, len(block.rows)), column)
    else:
        text = pc.coalesce(provided.text, name[0]) if provided.text.null_count else provided.text
        fields["provided_by"] = ShapedColumn(text, column.unify(provided.column))
    files = block.files()
    stems = arrays.texts([naming.stem(label) for label in files.dictionary.to_pylist()])
    text = pa.DictionaryArray.from_arrays(files.indices, stems, safe=False)
    text = text if len(stems) == 1 else text.dictionary_decode()
    fields["file_source"] = ShapedColumn(text, Column(needs_escaping=is_awkward(stems)))


def _add_primary_source(fields: dict[str, ShapedColumn]) -> None:
    sources = fields[NESTED_SOURCES].text
    own = fields.get(PRIMARY, ShapedColumn(pa.nulls(len(sources), pa.string()), Column("none")))
    if not own.text.null_count or not arrays.holds(sources, "{"):
        return
    distinct = arrays.only(sources, own.text.is_null()).dictionary_encode()
    named = arrays.trimmed(arrays.texts(list(map(_primary_source, distinct.dictionary.to_pylist()))))
    named = arrays.without_empty(named)
    if named.null_count < len(named):
        column = own.column.unify(Column(needs_escaping=is_awkward(named)))
        fields[PRIMARY] = ShapedColumn(pc.coalesce(own.text, named.take(distinct.indices)), column)


def _primary_source(sources: str) -> str:
    found = {}
    for item in sources.split(ITEM_SEPARATOR):
        try:
            source = orjson.loads(item) if PRIMARY in item else None
        except orjson.JSONDecodeError:
            continue
        if isinstance(source, dict) and str(source.get("resource_role")).removeprefix("biolink:") == PRIMARY:
            found[str(source.get("resource_id") or "")] = True
    return "|".join(filter(None, found))
