import datetime

import openpyxl
import pyarrow as pa
import pytest

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.read.parsers.detection import kinds_in

TABLE = "gene,level\nTP53,007\nBRCA1,\nCFTR,3\n"
ROWS = [{"gene": "TP53", "level": "007"}, {"gene": "BRCA1", "level": None}, {"gene": "CFTR", "level": "3"}]


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.txt"])
@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize(
    "above", ["", "# Made by hand, in March\n", "Our results\n", "Results,\n,\n", "Results\nof March\n\n"]
)
def test_the_header_is_found_below_titles_and_comments(read, name, delimiter, above):
    above = above if above.startswith("#") else above.replace(",", delimiter)
    assert read.table(above + TABLE.replace(",", delimiter), name) == ROWS


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("#version: 1\n#gene→the level\nTP53→1\n", ["#gene", "the level"]),
        ("#,gene\n1,TP53\n", ["#", "gene"]),
        ("# a,b\n1,2\n", ["# a", "b"]),
        (",gene\n0,TP53\n", ["column_1", "gene"]),
        ("name\na|b\nc|d\ne|f\n", ["name"]),
        ("Date:,today\n\na,b,c\n1,2,3\n", ["a", "b", "c"]),
        ("ID:int,Category,category,_row\n1,2,3,4\n", ["ID:int", "Category", "category_2", "input_row"]),
    ],
)
def test_names_are_as_written_where_they_can_be(read, content, names):
    assert list(read.table(content)[0]) == names


def test_a_header_alone_gives_one_empty_table(read):
    (table,) = read.blocks("a,b\n")
    assert (table.column_names, len(table)) == (["a", "b", "_row", "_file"], 0)


def test_a_column_whose_types_vary_is_json(read):
    content = '{"n": 1, "l": ["a"], "v": 1, "w": ["a"], "o": {"a": 1}}\n{"n": 2, "v": "x", "w": "b"}\n'
    assert read.table(content, "t.jsonl") == [
        {"n": 1, "l": '["a"]', "v": "1", "w": '["a"]', "o": '{"a":1}'},
        {"n": 2, "l": None, "v": '"x"', "w": '"b"', "o": None},
    ]


def test_column_types_apply_to_tables(read):
    (table,) = read.blocks("a,b,c\n+1,1.5|2,yes\n", column_types={"a": "integer", "b": "float[]", "c": "boolean"})
    assert table.schema.types[:3] == [pa.int64(), pa.list_(pa.float64()), pa.bool_()]
    assert table["b"].to_pylist() == [[1.5, 2.0]]


def workbook(read, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    path = read.folder() / "lab.xlsx"
    book.save(path)
    return path


def test_a_sheet_keeps_its_types_and_row_numbers(read):
    day = datetime.date(2024, 3, 1)
    path = workbook(read, data=[["Title"], [], ["id", "n", "day", "mixed"], [7, 1.5, day, 1], [], [8, 2, None, "x"]])
    assert read.table(path) == [
        {"id": 7, "n": "1.5", "day": day, "mixed": "1"},
        {"id": 8, "n": "2", "day": None, "mixed": '"x"'},
    ]
    found = read.nodes(path)
    assert (found["_row"], found["id"], found["day"]) == ([4, 6], ["7", "8"], ["2024-03-01", None])


def test_a_sheet_is_chosen_by_setting_or_kind_and_never_guessed(read):
    path = workbook(read, Nodes=[["id", "name"], ["A:1", "a"]], Edges=[["subject", "predicate", "object"], [1, 2, 3]])
    assert (read.edges(path)["object"], kinds_in(path)) == (["3"], {"nodes", "edges"})
    assert read.table(path, sheet="Nodes") == [{"id": "A:1", "name": "a"}]
    with pytest.raises(DataError, match="several sheets: Nodes, Edges"):
        read.table(path)
    with pytest.raises(DataError, match="Did you mean 'Nodes'"):
        read.table(path, sheet="node")
