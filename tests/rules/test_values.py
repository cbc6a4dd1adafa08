"""A row means the same whatever else is in the build, and its values come out as they went in."""

import csv
import json
import tempfile
from decimal import Decimal
from pathlib import Path

import odd_values
import pytest
import rdflib
from building import build, rebuild, write_files
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from odd_values import source
from small_graphs import edge, files_of, mapping, node

from kgmerge_assets import open_release
from kgmerge_assets.graph.joined_graph import widened_columns

JSONL = {"formats": ["jsonl"]}


def exported(built, kind):
    lines = (built.folder / f"g_{kind}.jsonl").read_bytes().splitlines()
    return [json.loads(line, parse_float=Decimal) for line in lines]


def exactly(value):
    """Equal only for equal values, types, shapes and orders of keys."""
    if isinstance(value, dict):
        return [(key, exactly(each)) for key, each in value.items()]
    if isinstance(value, list):
        return tuple(map(exactly, value))
    return Decimal(repr(value)) if isinstance(value, float) else value, isinstance(value, int), isinstance(value, bool)


def fields(record):
    return {name: exactly(value) for name, value in record.items() if name not in ("file_source", "provided_by")}


TEXTS = st.sampled_from(["1", "true", "null", "inf", '{"a":1}', "[1]", "},{", '","']) | st.text(
    'a1 |,"\\\t\x1e\x1fǂ{[', min_size=1, max_size=3
)
SCALARS = TEXTS | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
NESTED = st.recursive(
    SCALARS | st.none() | st.just(""),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=2),
    max_leaves=4,
)
KINDS = [TEXTS, SCALARS, st.integers(-9, 9), st.lists(TEXTS), st.lists(st.none() | st.floats(-9, 9)), NESTED]
VALUES = [st.sampled_from(["", []]) | each.filter(lambda value: value is not None) for each in KINDS]
RECORDS = st.fixed_dictionaries({}, optional={f"c{number}": each for number, each in enumerate(VALUES)})


@given(st.lists(RECORDS, min_size=8, max_size=20))
@settings(max_examples=6, phases=[Phase.generate])
def test_json_lines_come_back_with_equal_values_types_and_shapes(records):
    nodes = [node(f"A:{number}") | record for number, record in enumerate(records)]
    edges = [edge(f"A:0 affects A:{number}", id=f"e{number}") | record for number, record in enumerate(records)]
    with tempfile.TemporaryDirectory() as folder:
        built = build(Path(folder), files_of(a_nodes=nodes, a_edges=edges), exports=JSONL)
        assert list(map(fields, exported(built, "nodes"))) == list(map(fields, nodes))
        assert list(map(fields, exported(built, "edges"))) == list(map(fields, edges))


COLUMNS = ["own", "other", "p_value", "publications", "has_attribute", "qualifiers", "my_qualifier", "sources", "xref"]
FEW = [
    *(
        "",
        [],
        [None],
        "a",
        "b",
        "1",
        1,
        1.0,
        2.5,
        True,
        "a\x1fb",
        ["a"],
        ["a", "a"],
        ["b", "a"],
        ["1", "1"],
        [1, 1],
        [None, "a"],
    ),
    *({"a": 1, "b": 2}, {"b": 2, "a": 1}, [{"a": 1}], [source("p", urls=["u"])], [source("p")], 2**60),
]


@st.composite
def small_source(draw, prefix):
    """Rows about two ids, with a few values in each of a few columns, so that many of them merge."""
    names = draw(st.lists(st.sampled_from(COLUMNS), min_size=2, max_size=len(COLUMNS), unique=True))
    values = {name: st.sampled_from(draw(st.lists(st.sampled_from(FEW), min_size=1, max_size=2))) for name in names}
    rows = [{name: draw(values[name])} for name in names for _ in range(3)] + draw(
        st.lists(st.fixed_dictionaries({}, optional=values), max_size=4)
    )
    ids = [f"{prefix}:{draw(st.integers(1, 2))}" for _ in rows]
    nodes = [node(f"{prefix}:1"), node(f"{prefix}:2"), *(node(each) | row for each, row in zip(ids, rows, strict=True))]
    return nodes, [edge(f"{prefix}:1 affects {prefix}:2") | row for row in rows]


@given(small_source("A"), small_source("B"), st.sampled_from(["all", "all", "triple"]))
@settings(max_examples=6, phases=[Phase.generate])
def test_a_source_about_other_ids_changes_no_row(ours, theirs, key):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = files_of(z_nodes=ours[0], z_edges=ours[1])
        alone = build(folder, files, exports=JSONL, edge_merge={"key": key})
        before = [list(map(fields, exported(alone, kind))) for kind in ("nodes", "edges")]
        write_files(folder, files_of(a_nodes=theirs[0], a_edges=theirs[1]))
        together = rebuild(folder)
        after = [
            [fields(row) for row in exported(together, kind) if row["provided_by"] == ["z"]]
            for kind in ("nodes", "edges")
        ]
        assert after == before


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    exports = {"formats": ["jsonl", "tsv", "parquet", "neo4j", "nt"]}
    return build(tmp_path_factory.mktemp("odd"), odd_values.FILES, exports=exports)


def test_nodes_unite_only_lists_of_text(odd):
    one, two, three, four = exported(odd, "nodes")
    assert [one[name] for name in ("tags", "label", "vector", "flags")] == [["x", "x"], "one", [0, 0, 1], [True, True]]
    assert [two[name] for name in ("tags", "label", "gaps")] == [["t", "u"], "two", [None, 2.5]]
    assert [three[name] for name in ("xref", "parts", "tiny", "big")] == [["X:1"], [{"a": 1}], Decimal("1e-400"), "inf"]
    assert [four[name] for name in ("label", "shape", "parts", "xref")] == [["four"], "plain", {"a": 3}, ["X:4", None]]


def test_each_value_that_loses_is_reported_and_no_equal_one(odd):
    tables = json.loads(odd.layout.report_data.read_bytes())["tables"]
    lost = {row["column"] for row in tables["lost_node_values"]["rows"]}
    assert lost == {"label", "vector", "flags", "gaps", "deprecated", "xref", "parts", "tiny", "big"}


def test_edges_merge_by_value(odd):
    edges = exported(odd, "edges")
    assert [each["provided_by"] for each in edges] == [
        *(["a", "b"], ["a"], ["a", "b"], ["a"], ["a", "b"], ["a"], ["a", "b"]),
        *(["b"], ["c"], ["c"]),
    ]
    assert edges[0]["publications"] == ["PMID:1", "PMID:3"]
    assert (edges[4]["pages"], edges[4]["primary_knowledge_source"]) == (["12", "13"], "infores:p")
    assert edges[4]["sources"] == [
        source("p", urls=["u1", "u2"], score=Decimal("1e-400")),
        source("x", "supporting_data_source"),
    ]
    assert edges[6]["has_supporting_studies"] == {"S:1": {"name": "trial"}}
    names = ("p_value", "has_count", "log_odds_ratio_95_ci", "has_supporting_studies", "sources")
    assert [edges[8][name] for name in names] == ["NA", 3, [None, 2.5], ["S:2", "S:3"], ["InterPro"]]
    assert (edges[9]["p_value"], edges[9]["log_odds_ratio_95_ci"]) == (Decimal("0.00001"), [1, 1])


def test_the_database_and_parquet_hold_each_column_in_one_type(odd):
    query = "select label, gaps, odd, odds, shape::text, parts::text, tiny, big from {} order by id"
    assert odd.rows(query.format("nodes")) == [
        (["one"], None, None, None, '{"b":1,"a":[1.0,null]}', None, None, None),
        (["two"], [None, 2.5], "a\x1fb", ["a\x1fb", None, ""], None, None, None, None),
        (None, None, None, None, None, '[{"a":1}]', "1e-400", float("inf")),
        (["four"], None, None, None, '"plain"', '{"a":3}', None, None),
    ]
    assert odd.rows(query.format(f"'{odd.folder}/g_nodes.parquet'")) == odd.rows(query.format("nodes"))


def test_the_build_names_each_widened_column_and_the_first_value_that_did_not_fit(odd):
    said = {warning.split("'")[1]: warning for warning in widened_columns(odd.build)}
    assert said.keys() == {"shape", "xref", "tiny", "dose", "p_value", "has_supporting_studies", "sources"}
    assert "is JSON" in said["shape"] and "b_nodes.jsonl, line 4 has text, and a_nodes.jsonl, line 1" in said["shape"]
    assert "is text" in said["p_value"] and "c_edges.tsv, line 2" in said["p_value"]
    assert "a_nodes.jsonl, line 3 has a number that a double cannot hold" in said["tiny"]


def test_no_export_shows_how_values_are_stored(odd):
    for path in (*odd.folder.glob("g_*.tsv"), *odd.folder.glob("g_*.csv"), *odd.folder.glob("g_*.nt")):
        assert "\x1e" not in path.read_text(), path.name
    with (odd.folder / "g_nodes.tsv").open(newline="") as file:
        one, two, *_ = csv.DictReader(file, delimiter="\t")
    assert (one["tags"], one["vector"], two["gaps"]) == ("x|x", "0|0|1", "[null,2.5]")
    assert json.loads(two["odds"]) == ["a\x1fb", None, ""]
    with (odd.folder / "g_nodes.csv").open(newline="") as file:
        one, two, three, _ = csv.DictReader(file)
    assert (one["vector:long[]"], two["gaps:string"], three["big:double"]) == ("0\x1f0\x1f1", "[null,2.5]", "Infinity")
    triples = rdflib.Graph().parse(data=(odd.folder / "g_nodes.nt").read_bytes(), format="nt")
    assert {str(value) for _, name, value in triples if name.endswith("/odds")} == {"a\x1fb", ""}


def test_a_diff_sees_values_and_not_their_spelling(tmp_path):
    def graph(shape, tiny, order):
        nodes = [node("A:1", shape=shape, score=1.0), node("A:2", p_value=tiny), node("A:3", gaps=[None, 1])]
        edges = [edge("A:1 affects A:2", id="e", tissue=order)]
        return odd_values.with_long_numbers(files_of(a_nodes=nodes, a_edges=edges))

    old = build(tmp_path / "old", graph({"a": 1, "b": 2}, "#1e-400#", ["x", "y"]))
    new = build(tmp_path / "new", graph({"b": 2.0, "a": 1}, "#3e-512#", ["y", "x"]))
    with open_release(new.layout.database) as release:
        changes = release.changes_since(old.layout.database)
    assert (changes.nodes.changed, changes.edges.changed) == (1, 1)


def test_an_empty_text_or_array_counts_as_null_but_for_json_lines(tmp_path):
    nodes = [node("A:1", n="", tags=[], never=[]), node("A:1", n=1, tags=["x"]), node("A:2", n="", tags=[None])]
    edges = [edge("A:1 affects A:2", tags=[], note=""), edge("A:1 affects A:2")]
    exports = {"formats": ["jsonl", "tsv", "neo4j", "nt"]}
    built = build(tmp_path, files_of(a_nodes=nodes, a_edges=edges), exports=exports)
    assert built.rows("select n, tags, never from nodes order by id") == [(1, ["x"], None), (None, [None], None)]
    assert built.rows("select tags, note from edges") == [(None, None)]
    assert [(each["n"], each.get("never")) for each in exported(built, "nodes")] == [(1, []), ("", None)]
    assert not any("[ ]" in path.read_text() for path in built.folder.glob("g_nodes.*"))
    assert not json.loads(built.layout.report_data.read_bytes())["tables"].get("lost_node_values", {}).get("rows")


def test_an_ignored_column_is_united(tmp_path):
    edges = [
        edge("A:1 affects A:1", attributes=[{"a": 1, "b": 2}], tags=["x"], ci=[1, 2], sources=[source("p")]),
        edge("A:1 affects A:1", attributes=[{"b": 2, "a": 1}, {"c": 3}], tags=["y"], ci=[3, 4], sources=[source("q")]),
    ]
    ignore = ["attributes", "tags", "ci", "primary_knowledge_source"]
    built = build(
        tmp_path, files_of(a_nodes=[node("A:1")], a_edges=edges), edge_merge={"ignore": ignore}, exports=JSONL
    )
    [merged] = exported(built, "edges")
    assert (merged["attributes"], merged["tags"], merged["ci"]) == ([{"a": 1, "b": 2}, {"c": 3}], ["x", "y"], [1, 2])
    assert merged["sources"] == [source("p"), source("q", "supporting_data_source")]


def test_a_filter_finds_typed_values_however_they_are_spelt(tmp_path):
    files = {
        "a_nodes.tsv": "id→deprecated→p_value→code\nA:1→yes\nA:2→→5E-2\nA:3→→2.0\nA:4→no→0.5→2.0\n",
        **files_of(b_nodes=[node("B:1", code=[2]), node("B:2", code=["two"])]),
    }
    wanted = {"deprecated": ["True"], "p_value": ["0.050", "2"], "code": ["2", "two"]}
    rules = [{"name": name, "drop_nodes": {"column": name, "values": values}} for name, values in wanted.items()]
    assert build(tmp_path, files, filters=rules).column("select id from nodes") == ["A:4"]


def test_a_single_category_is_chosen_after_merging(tmp_path):
    files = {
        "a_nodes.tsv": "id→category\nA:1→biolink:GeneOrGeneProduct\nA:2→biolink:Gene\nA:3\n",
        "b_nodes.tsv": "id→category\nA:1→biolink:NamedThing|biolink:Protein\nA:2→biolink:Disease\n",
        "c_nodes.tsv": "id→category\nA:9→biolink:Entity|biolink:Gene\n",
    }
    rules = [{"name": "f", "drop_nodes": {"source": "c"}}]
    built = build(tmp_path, files, single_valued=["category"], filters=rules)
    assert built.column("select category from nodes order by id") == [
        f"biolink:{each}" for each in ("Protein", "Gene", "NamedThing")
    ]
    assert built.column("select category from filtered_nodes") == ["biolink:Gene"]
    assert built.column("select category from duplicate_nodes where _source = 'b' and id = 'A:1'") == [
        "biolink:Protein"
    ]


def test_values_keep_their_types_through_a_transformer_and_through_id_columns(tmp_path):
    nodes = [
        node("A:1", tiny="#1e-400#", serial=2**53 + 1, gaps=[1, None], about=["B:1"]),
        node("A:2", tiny=0.5, serial=0.5, about="B:1"),
    ]
    files = odd_values.with_long_numbers(files_of(nodes=nodes)) | mapping("A:2 B:1")
    sources = {"a": {"nodes": "nodes.jsonl", "transform_nodes": {"constants": {"batch": 1}}}}
    one, two = exported(build(tmp_path, files, sources=sources, id_columns=["about"], exports=JSONL), "nodes")
    assert [one[name] for name in ("tiny", "serial", "gaps", "about")] == [
        Decimal("1e-400"),
        2**53 + 1,
        [1, None],
        ["A:2"],
    ]
    assert [two[name] for name in ("tiny", "serial", "about")] == [0.5, 0.5, "A:2"]


def test_an_array_in_a_single_valued_slot_is_joined_except_in_json_lines(tmp_path):
    nodes = [node("A:1", description=["a|b", "c"]), node("A:2", description=["d"]), node("A:3", description="e")]
    edges = [edge("A:1 affects A:2", object_aspect_qualifier=each) for each in (["x", "y"], "x|y", "x")]
    built = build(tmp_path, files_of(a_nodes=nodes, a_edges=edges), exports={"formats": ["jsonl", "tsv"]})
    assert [row["description"] for row in exported(built, "nodes")] == [["a|b", "c"], "d", "e"]
    assert [row["object_aspect_qualifier"] for row in exported(built, "edges")] == [["x", "y"], "x"]
    with open_release(built.folder) as release:
        assert sorted(release.nodes()["description"]) == ["a|b|c", "d", "e"]
    assert "\ta|b|c\t" in (built.folder / "g_nodes.tsv").read_text()
