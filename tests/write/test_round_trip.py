import hashlib
import io
import json
import tarfile
import zlib

import duckdb
import pandas
import pytest
from building import build, kgmerge, query_database, rebuild, write_project
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from snapshots import file_bytes

KGX = ["tsv", "jsonl", "parquet"]
TRICKY = [
    *('"quoted"', '"a""b"', '"open', 'close"', '""', '"', "a|b", "|", "a\tb", "a\nb", "a\r\nb"),
    *('"a\tb"', "\\", "\\n", '\\"'),
    *("[Fe]", "[1]", "[]", "[true, 2]", '["a", "b"]', "['a']", "[a, b]", '{"a": 1}'),
    *("{a}", "aǂb", "ǂa", "[", "]", "['x"),
    *("NA", "null", "007", "1e5", "#x", "é😀\u2028x", "a\x00b", "a  b", "'", "x;y", "x,y"),
]  # fmt: skip
TEXTS = st.sampled_from(TRICKY) | st.text("\"'\\|\t\n\r[]{},: aǂ1é", min_size=1, max_size=6)
NESTED = st.fixed_dictionaries({"k": TEXTS, "n": st.lists(st.integers(-5, 5), max_size=2)})
NODES = st.fixed_dictionaries(
    {},
    optional={
        "name": TEXTS,
        "synonym": st.lists(TEXTS, max_size=3),
        "note": TEXTS,
        "tags": st.lists(TEXTS, max_size=2),
        "count": st.integers(-(2**63), 2**63 - 1),
        "score": st.floats(allow_nan=False, allow_infinity=False),
        "flag": st.booleans(),
        "extra": NESTED,
        "parts": st.lists(NESTED, min_size=1, max_size=2),
    },
)


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def graph_of(nodes):
    """Nodes with these values, and an edge with each one's name and synonyms."""
    edges = [
        {"subject": f"A:{n}", "predicate": "biolink:affects", "object": "A:0", "negated": n % 2 == 1 or None}
        | {"description": node.get("name"), "publications": node.get("synonym")}
        for n, node in enumerate(nodes)
    ]
    return {
        "a_nodes.jsonl": jsonl({"id": f"A:{n}"} | node for n, node in enumerate(nodes)),
        "a_edges.jsonl": jsonl(edges),
    }


def records(database, kind):
    """Each row's values by id, without what tells only where it was read."""
    rows = (json.loads(text) for (text,) in query_database(database, f"select to_json(t) from {kind} as t"))
    return {
        row["id"]: {name: value for name, value in row.items() if value is not None and name[0] != "_"}
        | {"file_source": None}
        for row in rows
    }


def spaced(value):
    if isinstance(value, list):
        return list(map(spaced, value))
    return value.translate({9: " ", 10: " ", 13: " "}) if isinstance(value, str) else value


def assert_same_graph(built, database, form):
    """TSV may differ only as the manifest says."""
    manifest = json.loads(built.layout.manifest.read_text())
    for kind in ("nodes", "edges"):
        before, after = records(built.layout.database, kind), records(database, kind)
        if form != "tsv":
            assert after == before
            continue
        assert after.keys() == before.keys()
        for name in {name for row in before.values() for name in row} - set(manifest["tsv_untyped_columns"][kind]):
            pairs = [(row.get(name), after[key].get(name)) for key, row in before.items()]
            changed = [(old, new) for old, new in pairs if old != new]
            assert [new or "" for _, new in changed] == [spaced(old) for old, _ in changed]
            assert len(changed) == manifest["tsv_changes"].get(f"{kind}, {name}: a tab or line break became a space", 0)


def assert_reads_back(folder, files, **settings):
    built = build(folder / "first", files, exports={"formats": KGX}, **settings)
    for form in KGX:
        source = {kind: str(built.folder / f"g_{kind}.{form}") for kind in ("nodes", "edges")}
        again = build(folder / form, {}, sources={"again": source}, exports={"formats": []})
        assert_same_graph(built, again.layout.database, form)
    return built


# Each example takes four builds, so it holds many values and is not shrunk.
@settings(max_examples=4, phases=[Phase.generate])
@given(st.lists(NODES, min_size=20, max_size=40))
def test_awkward_values_read_back(tmp_path_factory, nodes):
    assert_reads_back(tmp_path_factory.mktemp("trip"), graph_of(nodes))


def test_each_known_awkward_value_reads_back(tmp_path):
    nodes = [{"name": each, "synonym": [each]} for each in TRICKY] + [
        {"synonym": ["[a", "b'c]"]},
        {"synonym": ['"a', 'b"']},
    ]
    assert_reads_back(tmp_path, graph_of(nodes))


def test_a_column_is_guarded_for_a_leading_quote_or_bracket_alone(tmp_path):
    node = {"name": '"quoted"', "synonym": ["[1]"], "xref": ['{"a": 1}'], "same_as": ["aǂb"], "has_attribute": ["[Fe]"]}
    built = assert_reads_back(tmp_path, graph_of([node]))
    assert "\t[Fe]\t" in (built.folder / "g_nodes.tsv").read_text()


def test_an_object_stays_one_beside_another_sources_text(tmp_path):
    files = graph_of([{"extra": {"k": "v"}, "path": "a\\b", "note": 'say "hi"', "bell": "a\x07b"}])
    built = build(tmp_path, files | {"b_nodes.tsv": "id→extra\nB:1→plain\n"}, exports={"formats": ["jsonl"]})
    node = json.loads((built.folder / "g_nodes.jsonl").read_text().splitlines()[0])
    assert [node[name] for name in ("extra", "path", "note", "bell")] == [{"k": "v"}, "a\\b", 'say "hi"', "a\x07b"]


def test_odd_ids_from_mappings_and_placeholders_shift_no_row(tmp_path):
    files = {
        "a_nodes.tsv": "id\nA:1|2\nA:3\n",
        "a_edges.tsv": "subject→predicate→object\nA:1|2→biolink:affects→A:3\n",
        "m.sssom.tsv": 'subject_id→object_id\nB:1→A:1|2\nB:"3"→A:3\n',
    }
    built = assert_reads_back(tmp_path, files)
    assert built.rows("select id, equivalent_identifiers from nodes order by 1") == [
        ('B:"3"', ["A:3"]),
        ("B:1", ["A:1|2"]),
    ]
    files = {"a_edges.jsonl": jsonl([{"subject": 'A:"1', "predicate": "biolink:affects", "object": "A:2"}])}
    loose = build(tmp_path / "loose", files, dangling="placeholders")
    assert len({line.count("\t") for line in (loose.folder / "g_nodes.tsv").read_text().splitlines()}) == 1


@pytest.mark.parametrize(("form", "packing"), [("tsv", "compress"), ("jsonl", "archive"), ("parquet", "compress")])
def test_an_archive_reads_back_through_the_command_line(tmp_path, form, packing):
    files = graph_of([{"name": "a\tb", "synonym": ["x|y", "z"], "count": 3}, {"name": "two"}])
    built = build(tmp_path / "first", files, exports={"formats": [form], packing: True})
    [archive] = built.folder.glob("g.tar*")
    with tarfile.open(archive) as opened:
        assert opened.getnames() == [f"g_nodes.{form}", f"g_edges.{form}"]
    result = kgmerge("merge", "-n", archive, "-e", archive, "--skip-normalize", "-o", tmp_path / "again.duckdb", "-q")
    assert result.exit_code == 0, result.output
    assert_same_graph(built, tmp_path / "again.duckdb", form)


def test_the_tsv_suits_kgx(tmp_path):
    files = graph_of([{"name": 'say "a"\r\nb', "synonym": ["x", "y"]}, {}])
    files["b_edges.tsv"] = "subject→predicate→object→negated\nA:0→biolink:treats→A:1→False\n"
    folder = build(tmp_path, files).folder
    head, *rows = (line.split("\t") for line in (folder / "g_edges.tsv").read_bytes().decode().split("\n")[:-1])
    edges = [dict(zip(head, row, strict=True)) for row in rows]
    assert head[:4] == ["id", "subject", "predicate", "object"]
    assert [edge["negated"] for edge in edges] == ["", "True", ""]
    assert (edges[0]["description"], edges[0]["publications"]) == ('say "a"  b', "x|y")


def test_cells_that_start_with_a_quote_cost_other_readers_no_row(tmp_path):
    names = ['"abc', "plain", 'def"', '"a" b', '"']
    files = graph_of([{"name": name, "synonym": [name, "x"], '"odd': "v"} for name in names])
    path = str(build(tmp_path, files).folder / "g_nodes.tsv")
    for table in (pandas.read_csv(path, sep="\t"), duckdb.read_csv(path, sep="\t").df()):
        assert list(table["name"]) == names
        assert list(table["synonym"]) == [f"{name}|x" for name in names]


def many_rows(source, count):
    ends = ((n % 300, n * 7 % 211) for n in range(count))
    return "subject→predicate→object→publications\n" + "".join(
        f"X:{subject}→biolink:affects→A:{target}→{source}:{subject}\n" for subject, target in ends
    )


def test_a_compressed_archive_is_one_gzip_member_that_holds_the_plain_exports(tmp_path):
    files = {
        "a_nodes.tsv": "id\n" + "".join(f"A:{n}\nX:{n}\n" for n in range(290)),
        "a_edges.tsv": many_rows("a", 5000),
        "b_edges.tsv": "subject→predicate→object\nA:1→biolink:treats→Z:1\n",
        "c_edges.tsv": many_rows("c", 9000).replace("affects", "causes"),
    }
    exports = {"formats": ["tsv", "jsonl", "nt"], "per_source": True}
    plain = file_bytes(build(tmp_path, files, exports=exports).folder)
    packed = file_bytes(build(tmp_path, files, exports=exports | {"compress": True}).folder)
    unpacker = zlib.decompressobj(wbits=31)
    with tarfile.open(fileobj=io.BytesIO(unpacker.decompress(packed.pop("g.tar.gz")))) as archive:
        members = {each.name: archive.extractfile(each).read() for each in archive}
    assert unpacker.eof and not unpacker.unused_data
    assert len(members) == 4
    texts = {name: data for name, data in plain.items() if name.endswith((".tsv", ".jsonl", ".nt"))}
    assert {name: (packed | members)[name] for name in texts} == texts


def test_exports_are_the_same_bytes_whatever_the_threads_and_history(tmp_path):
    files = {
        "a_nodes.tsv": "id→name\n" + "".join(f"A:{n}→n{n}\nX:{n}→x{n}\n" for n in range(290)),
        "a_edges.tsv": many_rows("a", 5000),
        "b_edges.tsv": many_rows("b", 9000),
        "m.sssom.tsv": "subject_id→object_id\n" + "".join(f"A:{n}→X:{n}\n" for n in range(0, 300, 2)),
    }
    exports = {"formats": ["tsv", "jsonl", "neo4j", "nt", "meta_kg"]}
    fresh = build(tmp_path / "fresh", files, exports=exports, engine={"threads": 1})
    build(
        tmp_path / "used", files | {"b_edges.tsv": 'subject→predicate→object→odd\nA:1→p→A:2→"""x"""\n'}, exports=exports
    )
    used = rebuild(write_project(tmp_path / "used", files, exports=exports, engine={"threads": 4}))
    sums = [
        {path.name: hashlib.sha256(path.read_bytes()).digest() for path in each.folder.glob("g_*")}
        for each in (fresh, used)
    ]
    assert sums[0] == sums[1] and len(sums[0]) == 11


def test_the_sources_shares_add_up_to_the_whole(tmp_path):
    files = graph_of([{}, {}]) | {"b_nodes.tsv": "id→name\nA:1→one\nB:1→two\n"}
    built = build(tmp_path, files, exports={"formats": ["tsv", "parquet"], "per_source": True})
    whole, first, second = (
        (built.folder / f"{name}_nodes.tsv").read_text().splitlines() for name in ("g", "sources/a", "sources/b")
    )
    assert whole == first + second[1:] and first[0] == second[0] and len(second) == 2
    outputs = {each["path"]: each for each in json.loads(built.layout.manifest.read_text())["outputs"]}
    assert outputs["sources/a_nodes.parquet"]["rows"] == 2 and "sources/b_edges.tsv" not in outputs
    assert all(
        hashlib.sha256((built.folder / path).read_bytes()).hexdigest() == outputs[path]["sha256"] for path in outputs
    )
