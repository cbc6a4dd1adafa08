import json
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.typed import sql_type
from kgmerge_assets.read.parsers import documents, json_lines

GRAPH = {"meta": {"x": "]"}, "edges": [], "nodes": [{"id": "A:1", "n": 1.5, "o": {"a": 2.5}}, {"id": "A:2", "n": 2}]}


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def by_python_alone(patch):
    """Sends every line down the path that otherwise takes only the unusual ones."""
    fields = json_lines.field_texts
    patch.setattr(json_lines, "parsed", lambda *_: None)
    patch.setattr(json_lines, "field_texts", lambda lines: (fields(lines[:0])[0], np.arange(len(lines))))


@pytest.mark.parametrize(
    ("written", "column_type"),
    [
        (["1", "2.5", "1.0", "1E-5", "0.30000000000000004", "5e-324", "1.7e308"], "double"),
        ([str(2**63 - 1), str(-(2**63))], "bigint"),
        ([str(10**30), "1"], "text"),
        ([str(2**53 + 1), "0.5"], "text"),
        (["9007199254740993.0"], "text"),
        (["1e-400", "1e400", "0.12345678901234567890123", "0.5"], "text"),
        (["true", "null"], "boolean"),
        (["1", '"a"', "false", '"1"', '"true"'], "text"),
        (['"2024-03-01"', '"2024-03-01 10:00"'], "text"),
        (['["a|b", " c", ""]', '"d|e"', '["f"]', '[",", ","]'], "text[]"),
        (["[1, 2]", "3", "[4]", "[null, 0, 0]"], "bigint[]"),
        (["[1.5, 1e-400]"], "text[]"),
        (['[null, "a"]', "[null]", '["a", 1, true]'], "text[]"),
        (['{"b": 1, "a": null, "c": [1e-400, 1.0]}', "{}"], "json"),
        (['[{"a": 1}, {"b": 1000000000000000000000000}]', '[{"a": "},{"}]', '[{"a": [{}, {}]}, null]'], "json[]"),
        (["[[1], [2]]", '[1, {"a": 2}]', "[[]]"], "json"),
        (['{"a": 1}', '[{"a": 1}]', '"text"', "3"], "json"),
        (['"a\\tb"', '"a\\u001fb"', '"\\u001e1"', '"{\\"a\\": 1}"'], "text"),
        (['["a\\u001fb", "\\u001enull"]'], "text[]"),
    ],
)
def test_a_field_keeps_its_values_and_gets_the_type_that_fits_them_all(read, written, column_type):
    found = read.nodes("".join(f'{{"id": "A:1", "x": {each}}}\n' for each in written), "n.jsonl")
    expected = [json.loads(each, parse_float=Decimal) for each in written]
    assert (found.values("x"), sql_type(found.columns["x"])) == (expected, column_type)
    assert list(map(type, found.values("x"))) == list(map(type, expected))


def test_nan_is_null_and_keeps_its_place_in_an_array(read):
    nan, inf = float("nan"), float("inf")
    found = read.nodes(lines({"id": "A:1", "x": each} for each in [nan, [nan, 1], -inf, [inf]]), "n.jsonl")
    assert found.values("x") == [None, [None, 1], -inf, [inf]]
    assert sql_type(found.columns["x"]) == "double[]"


def test_a_double_written_with_seventeen_digits_is_that_double(read):
    found = read.nodes('{"id": "A:1", "x": 0.10000000000000001}\n', "n.jsonl")
    assert (found["x"], found.columns["x"].item) == (["0.1"], "float")


def test_a_long_integer_makes_floats_in_other_blocks_text(read, small_blocks):
    found = read.nodes(lines({"id": "A:1", "x": each} for each in [2**53 + 1] * 9 + [None] * 9 + [0.5]), "n.jsonl")
    assert found.columns["x"].item == "text"


def test_spellings_of_one_key_are_one_column(read):
    records = [{"id": 7, "name": ["a"]}, {"ID": "A:2", "biolink:name": ["b", "c"], "category": "x|y"}]
    found = read.nodes(lines(records), "n.jsonl")
    assert (found["id"], found["category"]) == (["7", "A:2"], [None, ["x", "y"]])
    assert found.values("name") == ["a", ["b", "c"]]
    assert len(found.columns) == 5


@pytest.mark.parametrize(
    "line",
    [
        '{"id": "A',
        "[1]",
        '{"id": "A:1"} {"id": "A:2"}',
        '{"id": "\\udc00"}',
        '{"id": "A:1",}',
        '{"id": "A:1", "x": nan}',
        '{"id": "A:1", "id": "A:2"}',
        '{"id": "A:1", "x": ' + "[" * 101 + "]" * 101 + "}",
    ],
)
def test_a_broken_line_is_named_or_set_aside(read, line):
    content = lines([{"id": "A:1"}]) + line + "\n"
    with pytest.raises(DataError, match=r"n\.jsonl, line 2: "):
        read.nodes(content, "n.jsonl")
    assert [row["content"] for row in read.nodes(content, "n.jsonl", malformed="reject").rejected] == [line]


def test_a_required_key_may_first_appear_late_but_must_appear(read, small_blocks):
    assert read.nodes(lines([{"name": "a"}] * 20 + [{"id": "A:1"}]), "n.jsonl")["id"] == ["A:1"]
    with pytest.raises(DataError, match="no 'id' column"):
        read.nodes(lines([{"name": "a"}] * 20), "n.jsonl")


@pytest.mark.parametrize("block_bytes", [3, 1 << 20])
def test_the_records_of_a_document_are_found_whatever_its_size(read, monkeypatch, block_bytes):
    monkeypatch.setattr(documents, "BLOCK_BYTES", block_bytes)
    rows = [{"id": "A:1", "x": float("-inf")}, {"id": "A:2", "x": "é"}]
    for document in [{"data": rows}, {"tags": ["a"], "data": rows, "n": 2}, {"about": [{"id": "B:1"}], "Nodes": rows}]:
        assert read.nodes(json.dumps(document), "g.json")["id"] == ["A:1", "A:2"]
    assert len(read.table(json.dumps({"tags": ["a"], "data": rows}), "t.json")) == 2
    assert read.nodes(json.dumps({"parts": [{"a": 1}, {"a": 2}], "id": "B:1"}), "g.json").values("parts") == [
        [{"a": 1}, {"a": 2}]
    ]
    for text, message in [
        (json.dumps({"a": rows, "b": rows}), "holds no nodes"),
        (json.dumps({"data": rows, "edges": []}), "holds no nodes"),
        ('{"nodes": [], "nodes": []}', "appears twice"),
        ('[\n{"id": "A:1"},\n]', "line 3: the JSON is broken"),
        ('[\n{"id": "A:1"},\n{"id":\n A:2, "name": "long enough"}]', "line 4: the JSON is broken"),
        (b'[\n{"id": "A:1"},\n{"id": "\xe9"}]', "line 3: the byte 0xE9"),
    ]:
        with pytest.raises(DataError, match=message):
            read.nodes(text, "g.json")


def test_a_document_of_several_blocks_is_read_like_a_small_one(read):
    document = {"data": [{"id": f"J:{number}", "name": "x" * 1000} for number in range(9000)]}
    assert read.nodes(json.dumps(document), "j.json").ingested.accepted.rows == 9000


def test_kgx_json_gives_the_kind_asked_for(read):
    found = read.nodes(json.dumps(GRAPH, indent=1), "g.json")
    assert (found["_row"], found["n"], found["o"]) == ([1, 2], ["1.5", "2"], ['{"a":2.5}', None])
    assert read.edges(json.dumps(GRAPH), "g.json").rows == []
    with pytest.raises(DataError, match="holds no edges"):
        read.edges(json.dumps({"nodes": GRAPH["nodes"]}), "g.json")
    with pytest.raises(DataError, match="JSON is broken"):
        read.nodes(json.dumps(GRAPH)[:-9], "g.json")


@pytest.mark.parametrize("name", ["n.json", "n.jsonl", "n.txt"])
@pytest.mark.parametrize("write", [lines, json.dumps, lambda records: json.dumps(records, indent=2)])
def test_the_content_decides_between_lines_and_an_array(read, name, write):
    assert read.nodes(write(GRAPH["nodes"]), name)["id"] == ["A:1", "A:2"]


OBJECTS = st.dictionaries(
    st.text('a"\\', max_size=2), st.text('}["\\é', max_size=3) | st.lists(st.integers()), max_size=2
)
SCALARS = st.sampled_from([st.text("a é|\t", max_size=3), st.integers(), st.floats(), st.booleans(), OBJECTS])


@settings(derandomize=True, deadline=None, max_examples=60)
@given(SCALARS.flatmap(lambda each: st.lists(st.none() | each, min_size=1) | st.lists(st.lists(each), min_size=1)))
def test_both_parsers_give_the_same_rows(read, values):
    content = lines([{"id": "A:1", "x": each} for each in values])
    fast = read.nodes(content, "n.jsonl")
    with pytest.MonkeyPatch.context() as patch:
        by_python_alone(patch)
        careful = read.nodes(content, "n.jsonl")
    assert (fast.values("x"), fast.columns) == (careful.values("x"), careful.columns)


@pytest.mark.parametrize(
    "fields",
    [
        '"p": 2',
        '"p":9007199254740993.0',
        '"p" : 1E-400 ',
        '"t": ",\\"p\\":7,", "p": 0.12345678901234567890123',
        '"s": [{"n": null, "a": "\\u00e9"}, null, {}], "p": null',
        '"s": [], "t": ""',
        '"\\u0070": 2.5',
        '"p": NaN',
        '"p": "2.5"',
        '"s": [{"n": 1.00000000000000000001}]',
        '"s": [{"n": 10000000000000000000000}]',
        '"s": [{"p": 3}], "p": 4',
    ],
)
def test_a_record_after_many_regular_ones_is_read_as_on_its_own(read, fields):
    content = (
        lines([{"id": "A:1", "t": "x", "s": [{"a": "b", "n": 1}], "p": 0.5}] * 70) + f'{{"id": "A:2", {fields}}}\n'
    )
    together, alone = read.nodes(content, "n.jsonl"), read.nodes(content.splitlines()[-1], "n.jsonl")
    written = json.loads(f"{{{fields}}}", parse_float=Decimal, parse_constant=lambda _: None)
    for name, value in written.items():
        assert together.values(name)[-1] == alone.values(name)[0]
        assert value in ("", []) or together.values(name)[-1] == value
    assert together.values("p")[:-1] == [Decimal("0.5")] * 70


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(OBJECTS, max_size=6), st.integers(1, 40), st.sampled_from([None, 1]), st.booleans())
def test_a_document_reads_the_same_in_pieces_of_any_size(read, objects, size, indent, bare):
    nodes = [{"id": "A:1", "x": each} for each in objects]
    graph = {"about": {"nodes": [1, 2], "a": 1}, "edges": nodes[:1], "nodes": nodes, "z": [3]}
    content = json.dumps(nodes if bare else graph, indent=indent) + "\n"
    whole = read.nodes(content, "g.json")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(documents, "BLOCK_BYTES", size)
        assert read.nodes(content, "g.json").rows == whole.rows


@pytest.mark.parametrize(
    "line",
    [
        '{"id":"A:1","s":[{"a":"b"},{"c":[1]}],"l":["x"],"o":{"k":2}}',
        '{"id":"A:1","l":["x}"],"k":2}',
        '{"id":"A:1","l":["p"],"p":1.5,"q": 0.25 ,"o":{"k":2}}',
        '{"id":"A:1","p":1.5,"o":{"p":2.5},"m":[1,"a"]}',
    ],
)
@settings(derandomize=True, deadline=None, max_examples=100)
@given(at=st.integers(0, 60), removed=st.integers(0, 2), inserted=st.text('{}[]":,\\1\n', max_size=2))
def test_both_parsers_agree_on_which_line_is_broken(read, line, at, removed, inserted):
    content = f"{line}\n" * 2 + line[:at] + inserted + line[at + removed :] + f"\n{line}\n"
    fast = read.nodes(content, "n.jsonl", malformed="reject")
    with pytest.MonkeyPatch.context() as patch:
        by_python_alone(patch)
        careful = read.nodes(content, "n.jsonl", malformed="reject")
    assert (fast.rows, fast.rejected) == (careful.rows, careful.rejected)
