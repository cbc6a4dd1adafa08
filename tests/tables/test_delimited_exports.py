import csv
import io

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgmerge_assets.tables import typed_cells
from kgmerge_assets.tables.plain import write_blocks
from kgmerge_assets.tables.table_files import export

CELL = st.none() | st.text('a,\t"\r\n é', max_size=4)


@pytest.mark.parametrize(("form", "delimiter"), [("csv", ","), ("tsv", "\t")])
@settings(max_examples=40, derandomize=True, deadline=None)
@given(data=st.data(), names=st.sampled_from([["one"], ['a,"b"', "c\td"]]))
def test_pythons_csv_reader_gets_every_cell_back(tmp_path_factory, form, delimiter, data, names):
    folder = tmp_path_factory.mktemp("table")
    rows = data.draw(st.lists(st.tuples(*[CELL for _ in names]), max_size=5))
    columns = {name: typed_cells.from_python([row[at] for row in rows]) for at, name in enumerate(names)}
    places = pa.array(range(1, len(rows) + 1), pa.int64()), pa.array(["file"] * len(rows), pa.string())
    export(write_blocks([typed_cells.block_of(*places, columns)], folder, "t"), folder, form, True, folder / "out")
    read = csv.reader(io.StringIO((folder / "out").read_bytes().decode(), newline=""), delimiter=delimiter)
    assert list(read) == [names, *([cell or "" for cell in row] for row in rows)]
