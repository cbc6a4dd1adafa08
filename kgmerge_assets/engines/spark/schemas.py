"""The columns of Parquet tables, with plain types that may all hold nulls."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from kgmerge_assets.system.paths import AnyPath, parquet_files


def united_schema(paths: Sequence[AnyPath]) -> pa.Schema:
    """The columns of all the tables. Spark would need a job to find them, and fail on names that differ in case."""
    fields: dict[str, pa.Field] = {}
    for path in paths:
        with parquet_files(path)[0].open("rb") as file:
            schema = pq.read_schema(file)
        for field in schema:
            fields.setdefault(field.name.lower(), pa.field(field.name, _plain(field.type)))
    return pa.schema(fields.values())


def _plain(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_list(kind):
        return pa.list_(_plain(kind.value_type))
    return pa.string() if pa.types.is_dictionary(kind) or isinstance(kind, pa.JsonType) else kind
