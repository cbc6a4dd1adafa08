"""The columns of Parquet tables, with plain types that may all hold nulls."""

from collections.abc import Sequence

import pyarrow as pa

from kgmerge_assets.system.paths import AnyPath, parquet_schema


def united_schema(paths: Sequence[AnyPath]) -> pa.Schema:
    """The columns of all the tables. Spark would need a job to find them, and fail on names that differ in case."""
    fields: dict[str, pa.Field] = {}
    for path in paths:
        for field in parquet_schema(path):
            fields.setdefault(field.name.lower(), pa.field(field.name, _plain(field.type)))
    return pa.schema(fields.values())


def _plain(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_list(kind):
        return pa.list_(_plain(kind.value_type))
    return pa.string() if pa.types.is_dictionary(kind) or isinstance(kind, pa.JsonType) else kind
