import io

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgmerge_assets.write.parquet import JoinedParquet

SCHEMA = pa.schema({"id": pa.string(), "items": pa.list_(pa.string()), "score": pa.float64(), "flag": pa.bool_()})
ROW = st.fixed_dictionaries(
    {
        "id": st.sampled_from(["a", "b", None]),
        "items": st.none() | st.lists(st.text(max_size=3), max_size=2),
        "score": st.none() | st.floats(allow_nan=False),
        "flag": st.none() | st.booleans(),
    }
)


def by_arrow(table, path):
    pq.write_table(table, path, row_group_size=3, write_page_index=True)


def by_duckdb(table, path):
    duckdb.from_arrow(table).write_parquet(str(path))


@pytest.mark.parametrize("write", [by_arrow, by_duckdb])
@settings(max_examples=20, derandomize=True, deadline=None)
@given(parts=st.lists(st.lists(ROW, max_size=8), min_size=1, max_size=4))
def test_joined_files_hold_all_rows_in_order_for_both_readers(tmp_path_factory, write, parts):
    folder = tmp_path_factory.mktemp("parts")
    paths = [folder / f"{number}.parquet" for number in range(len(parts))]
    for rows, path in zip(parts, paths, strict=True):
        write(pa.Table.from_pylist(rows, SCHEMA), path)
    joined, target = JoinedParquet(paths), io.BytesIO()
    joined.write(target)
    (whole := folder / "whole.parquet").write_bytes(target.getvalue())
    rows = [row for part in parts for row in part]
    assert joined.size == whole.stat().st_size
    assert pq.read_table(whole).to_pylist() == rows
    # A filter makes DuckDB use each row group's statistics and Bloom filter.
    found = duckdb.read_parquet(str(whole)).filter("id = 'b'").to_arrow_table().to_pylist()
    assert found == [row for row in rows if row["id"] == "b"]
