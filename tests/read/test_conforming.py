import datetime
import json
from decimal import Decimal

import pyarrow as pa
import pytest

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.typed import sql_type

EDGE = "subject→predicate→object→{}\nA:1→biolink:affects→A:2→{}\n"


@pytest.mark.parametrize(
    ("cell", "items"),
    [
        ("X:1|Y:1", ["X:1", "Y:1"]),
        ("|X:1||Y:1|", ["X:1", "Y:1"]),
        ("X:1|", ["X:1"]),
        ("a b | c\xa0", ["a b", "c"]),
        ("|", None),
        ("X|1ǂY:1", ["X|1", "Y:1"]),
        ("San|ǂKhomani", ["San", "ǂKhomani"]),
        ("X|1\x1fY:1", ["X|1", "Y:1"]),
        ("['X:1', 'Y|1']", ["X:1", "Y|1"]),
        ("[p53, 'it\\'s, so', \"5'\"]", ["p53", "it's, so", "5'"]),
        ('["a", "b, c", 1.50]', ["a", "b, c", "1.50"]),
        ("[]", None),
        ("[Fe]", ["[Fe]"]),
        ("[3H]a|b[2]", ["[3H]a", "b[2]"]),
    ],
)
def test_lists_are_read_as_producers_write_them(read, cell, items):
    found = read.nodes(f"id→synonym\nA:1→{cell}\n")
    assert found["synonym"] == [items]
    assert found.columns["synonym"].needs_escaping == any("|" in item or item[0] in "[ǂ" for item in items or ())


def test_kozas_unquoted_items_are_lists_beside_its_quoted_ones(read):
    assert read.nodes("id→category→synonym\nA:1→['biolink:Gene']→[p53, LFS1]\n")["synonym"] == [["p53", "LFS1"]]


def test_an_id_with_a_pipe_stays_whole_in_its_own_lists(read):
    assert read.nodes("id→xref\nV:1|2→X:1|V:1|2\nV:3→V:1|2\n")["xref"] == [["X:1", "V:1|2"], ["V:1", "2"]]


def test_a_pipe_splits_only_columns_called_lists(read):
    found = read.nodes("id→name→a→b:string[]→c\nA:1→x|y→x|y→x|y→x|y\n", column_types={"c": "list"})
    assert [found[name][0] for name in ("name", "a", "b", "c")] == ["x|y", "x|y", ["x", "y"], ["x", "y"]]


def test_single_slots_never_become_lists(read):
    found = read.edges(EDGE.format("p_value:float[]→description→primary_knowledge_source", "0.1|0.2→a\x1fb→['i:a']"))
    assert (found.values("p_value"), sql_type(found.columns["p_value"])) == ([[Decimal("0.1"), Decimal("0.2")]], "text")
    assert (found["description"], found["primary_knowledge_source"]) == (["a|b"], ["i:a"])


def test_a_forced_column_keeps_its_first_item(read):
    assert read.nodes("id→xref\nA:1→a|b\n", single_valued=("xref",))["xref"] == ["a"]


def test_neo4j_headers_give_names_and_types(read):
    found = read.nodes(":ID(g),:LABEL,n:int,ok:boolean,big:long,bad:float\nA:1,a;b,007,TRUE,9223372036854775808,x\n")
    assert (found["id"], found["category"], found["ok"]) == (["A:1"], [["a", "b"]], ["true"])
    assert [found.columns[name].item for name in ("n", "ok", "big", "bad")] == ["integer", "boolean", "text", "text"]
    assert read.edges(":START_ID,:TYPE,:END_ID\nA:1,p,A:2\n")["object"] == ["A:2"]


def test_edge_label_stands_in_for_the_predicate(read):
    assert read.edges("subject→edge_label→object\nA:1→p→A:2\n")["predicate"] == ["p"]
    assert read.edges("subject→predicate→edge_label→object\nA→→p→B\nA→q→p→B\n")["predicate"] == ["p", "q"]


def test_clashing_names_are_kept_under_others(read):
    found = read.nodes("ID→id→x→X→→_row→__a→x_2→file_source\n0→A:1→1→2→3→4→5→6→7\n")
    expected = {"id": "A:1", "id_2": "0", "x": "1", "X_3": "2", "column_5": "3", "input_row": "4", "input__a": "5"}
    assert {name: found[name][0] for name in expected} == expected
    assert found["file_source"] == ["a_nodes"]


def test_a_column_is_spelt_one_way_in_all_files(read):
    found = read.ingest([read.file("id→Note\nA:1→a\n", "a.tsv"), read.file("id→NOTE\nA:2→b\n", "b.tsv")], "nodes")
    assert found["Note"] == ["a", "b"]


@pytest.mark.parametrize(("cell", "stored"), [("NOT", "true"), ("Yes", "true"), ("0", "false"), (" ", None)])
def test_negated_is_a_boolean(read, cell, stored):
    assert read.edges(EDGE.format("negated", cell))["negated"] == [stored]


@pytest.mark.parametrize(("name", "types"), [("negated", {}), ("n", {"n": "integer"}), ("n", {"n": "json"})])
def test_a_value_not_of_its_required_type_names_its_line(read, name, types):
    with pytest.raises(DataError, match=f"a_edges.tsv, line 2: '{name}' is 'maybe'"):
        read.edges(EDGE.format(name, "maybe"), column_types=types)


@pytest.mark.parametrize("write", [json.dumps, repr])
def test_the_primary_source_comes_from_sources_in_a_cell(read, write):
    sources = [{"resource_id": "i:a|b", "resource_role": "primary_knowledge_source"}, {"resource_id": "i:c"}]
    found = read.edges(EDGE.format("sources", write(sources)))
    assert found["primary_knowledge_source"] == ["i:a|b"]
    assert [json.loads(item) for item in found["sources"][0]] == sources
    assert found.columns["sources"].item == "json"


def test_arrow_tables_of_any_types_are_stored_as_text(read):
    table = pa.table(
        {
            "_row": [1, 2, 3],
            "_file": ["x.csv", "x.csv", "y.csv"],
            "id": [0, 7, 8],
            "f": [0.0, 1.0, float("nan")],
            "u": pa.array([0, 2**64 - 1, 1], pa.uint64()),
            "d": [None, Decimal("1.50"), None],
            "t": [None, datetime.datetime(2024, 3, 1, 12), None],
            "l": pa.array([["z"], [" a", None, ""], []], pa.large_list(pa.large_string())),
            "s": [None, {"a": 1, "b": None}, {"a": None, "b": "x"}],
            "o": [None, [{"a": 'x"', "b": [1.5, None]}, None, {"a": "y", "b": None}], []],
            "c": pa.array(["z", "", "q"]).dictionary_encode(),
            "m": pa.array([None, [("k", 1)], None], pa.map_(pa.string(), pa.int8())),
        }
    )
    found = read.from_tables([table[1:]])
    assert {name: (found[name], column.item) for name, column in found.columns.items()} == {
        "id": (["7", "8"], "text"),
        "f": (["1.0", None], "float"),
        "u": ([str(2**64 - 1), "1"], "text"),
        "d": (["1.5", None], "float"),
        "t": (["2024-03-01T12:00:00", None], "text"),
        "l": ([[" a", "null", '""'], None], "text"),
        "s": (['{"a":1}', '{"b":"x"}'], "json"),
        "o": ([['{"a":"x\\"","b":[1.5,null]}', "null", '{"a":"y"}'], None], "json"),
        "c": ([None, "q"], "text"),
        "m": (['{"k":1}', None], "json"),
        "provided_by": ([["lab"], ["lab"]], "text"),
        "file_source": (["x", "y"], "text"),
    }
    assert found.ingested.rows_by_file == {"x.csv": 1, "y.csv": 1}


def test_a_tables_malformed_rows_reach_the_rejected_ones(read):
    found = read.from_tables(read.blocks("id,name\nA:1,a\nA:2,b,c\nA:3,d\n", malformed="reject"))
    assert found["id"] == ["A:1", "A:3"]
    assert [(row["_file"], row["_row"], row["content"]) for row in found.rejected] == [("t.csv", 3, "A:2,b,c")]


@pytest.mark.parametrize(
    ("name", "cells", "expected", "column_type"),
    [
        ("has_count", ["3", " +007 ", "3.0", "1e3", "NaN"], [3, 7, 3, 1000, None], "bigint"),
        ("has_count", ["3", "3.5"], [3, "3.5"], "text"),
        ("p_value", ["1", ".5", "-Inf"], [1, Decimal("0.5"), Decimal("-inf")], "double"),
        ("p_value", ["1E-400", "NA", "<0.001"], [Decimal("1e-400"), "NA", "<0.001"], "text"),
        ("p_value", [str(2**53 + 1)], [2**53 + 1], "text"),
        ("deprecated", ["TRUE", "no", "1"], [True, False, True], "boolean"),
        ("deprecated", ["True", "soon"], [True, "soon"], "text"),
        ("log_odds_ratio_95_ci", ["1|1", "|2", "[NaN, 2]"], [[1, 1], [None, 2], [None, 2]], "double[]"),
        ("own", ["1", "true", "a\x1eb"], ["1", "true", "a\x1eb"], "text"),
    ],
)
def test_biolink_types_its_slots_and_no_others(read, name, cells, expected, column_type):
    found = read.nodes(f"id→{name}\n" + "".join(f"A:1→{cell}\n" for cell in cells))
    assert (found.values(name), sql_type(found.columns[name])) == (expected, column_type)


def test_column_types_outrank_biolink(read):
    assert read.nodes("id→p_value\nA:1→0.50\n", column_types={"p_value": "text"}).values("p_value") == ["0.50"]


@pytest.mark.parametrize(
    ("cell", "items"),
    [
        ("A:1|V:HG38|17|C||T|B:2|", ["A:1", "V:HG38|17|C||T", "B:2"]),
        ("A:1||B:2", ["A:1", "B:2"]),
        ('["A:1", "bare"]', ["A:1", "bare"]),
    ],
)
def test_a_fragment_without_a_colon_belongs_to_the_id_before_it(read, cell, items):
    assert read.nodes(f"id→same_as\nX:1→{cell}\n")["same_as"] == [items]


def test_neo4j_columns_stay_only_where_they_say_more(read):
    found = read.nodes("id,category,:ID,:LABEL\nA:1,a|b,A:1,b;a\nA:2,,A:2,c;d\nA:3,a,A:3,a;e\n")
    assert found["category"] == [["a", "b"], ["c", "d"], ["a"]]
    assert found["neo4j_label"] == [None, None, ["a", "e"]]
    assert set(found.columns) == {"id", "category", "neo4j_label", "provided_by", "file_source"}


def test_keys_that_differ_in_case_keep_their_own_values(read):
    found = read.nodes('{"id": "A:1", "P": 1, "p": 1}\n{"id": "A:2", "P": 2}\n{"id": "A:3", "p": 3}\n', "n.jsonl")
    assert (found.values("p"), found.values("P_2")) == ([1, None, 3], [1, 2, None])


@pytest.mark.parametrize("name", ["id", "subject", "predicate", "object"])
@pytest.mark.parametrize("character", "\t\n\r")
def test_an_edge_with_a_tab_or_line_break_in_an_id_is_rejected(read, name, character):
    edge = {"id": "e", "subject": "A:1", "predicate": "p", "object": "A:2"}
    rows = [edge | {name: f"X:a{character}b"}, edge | {name: f"X:a{character}"}]
    found = read.edges("\n".join(map(json.dumps, rows)), "e.jsonl")
    assert (found[name], [row["reason"] for row in found.rejected]) == (["X:a"], [f"a tab or line break in its {name}"])


@pytest.mark.parametrize("both_first", [True, False])
def test_keys_that_stand_together_in_one_record_are_apart_in_the_whole_file(read, small_blocks, both_first):
    both = [{"id": "A:0", "P": 1, "p": 2}]
    alone = [{"id": f"A:{number}", "pP"[number % 2]: number} for number in range(1, 12)]
    rows = both + alone if both_first else alone + both
    found = read.nodes("\n".join(map(json.dumps, rows)), "n.jsonl")
    assert (found.values("p"), found.values("P_2")) == tuple([row.get(name) for row in rows] for name in "pP")
    assert sorted(each.name for each in found.folder.iterdir()) == [each.name for each in found.ingested.accepted.parts]


def test_columns_that_stand_together_in_one_header_are_apart_in_the_sources_other_files(read):
    texts = ["ID→P:int\nA:1→1\n", "id→p→P→ID\nA:2→2→3→x\n", "id→p\nA:3→4\n"]
    found = read.ingest([read.file(text, f"{at}_nodes.tsv") for at, text in enumerate(texts)], "nodes")
    assert (found["id"], found["p"], found["P_2"]) == (["A:1", "A:2", "A:3"], [None, "2", "4"], ["1", "3", None])
