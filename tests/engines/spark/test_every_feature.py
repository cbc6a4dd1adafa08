"""One project with filters, Biolink options, tables, a batched transformer and every export format."""

import hashlib
import json
import sqlite3
from contextlib import closing

import duckdb
import pytest
from building import build, kgmerge, rebuild
from releases import parquet_tables_of, report_of, tables_of
from slow_cases import EVERYTHING, slow

from kgmerge_assets.model.export_formats import EXPORT_FORMATS

pytestmark = [pytest.mark.spark, pytest.mark.usefixtures("spark")]

SECRET = "hunter2-hunter2"
NODES = [
    {"id": "G:1", "category": ["biolink:NamedThing", "biolink:Gene"], "name": '"one"', "same_as": ["X:1"], "n": 1},
    {"id": "G:2", "category": ["biolink:Gene"], "name": "tab\there \\ ${x} é😀", "a.b `c`": ["p|q", "r"], "n": 0.25},
    {"id": "D:1 <5%>", "category": ["biolink:Disease"], "nested": {"k": [1, None]}, "flag": True},
    {"id": "x:1", "name": "former", "xref": ["Y:2", "Y:1"]},
    *({"id": each, "category": ["biolink:Gene"]} for each in ("G:8", "G:9", "BAD:1")),
]
FILES = {
    "one.jsonl": "".join(json.dumps(each) + "\n" for each in NODES),
    "two.tsv": "id→NAME→category\nG:3→three→biolink:Gene\n→no id\nY:2→two→biolink:Protein\n",
    "left.csv": "gene,predicate,object,id\n1,affects,G:2,e\n2,affected_by,G:1,e\n1,related_to,G:2,\n"
    "2,interacts_with,G:3,\n3,interacts_with,G:2,\n3,causes,D:1 <5%>,\n8,affects,G:9,\n1,affects,BAD:1,\n"
    "7,affects,G:1,\n3,treats,G:1,\n4,causes,G:2,\n",
    "xref.csv": "gene,old\n1,G:4\n3,G:4\n3,G:5\n",
    "right.csv": "gene,score\n1,1\n1,2\n3,0.5\n",
    "m.sssom.tsv": "subject_id→object_id→confidence\nG:2→Y:2→0.9\nG:3→Y:2→0.5\nY:2→G:2→0.7\n",
    "more/nodes.tsv": "id\nG:1\nM:1\nM:2\nG:3\n",
    "more/edges.tsv": "id→subject→predicate→object\nr1→G:1→biolink:affects→M:1\nr2→M:1→biolink:affects→M:2\n",
    "lab.py": """
from kgmerge_assets import GraphTransformer

class Lab(GraphTransformer):
    def transform_edges(self, edges_df, **kwargs):
        return edges_df.assign(subject="G:" + edges_df["gene"], predicate="biolink:" + edges_df["predicate"]).drop(
            columns="gene"
        )
""",
}
STEPS = {"rename": {"gene": "subject_id", "old": "object_id"}, "add_prefix": {"subject_id": "G"}}
SETTINGS = {
    "sources": {
        "_things": {"nodes": ["one.jsonl", "two.tsv"]},
        "lab": {"edges": {"table": "scored"}, "transformer": {"object": "lab.Lab", "batch_size": 4}},
        "more": {"command": ["cp", "-r", "more", "{output}"], "inputs": "more", "edge_ids": "derive", "attach": True},
    },
    "tables": {
        "left": "left.csv",
        "right": "right.csv",
        "xref": "xref.csv",
        "scored": {
            "dataset_keys": ["left", "right"],
            "join_on": "gene",
            "join_how": "left",
            "handle_one_to_many": "aggregate",
            "aggregate_func": "mean",
            "export": "tsv",
        },
    },
    "mappings": [
        "m.sssom.tsv",
        {"table": "xref", "transform": STEPS, "ambiguous": "each"},
        {"from_nodes": {"columns": ["same_as"]}},
    ],
    "leaders": {"biolink": True},
    "id_columns": ["xref"],
    "dangling": "placeholders",
    "singletons": "remove",
    "edge_merge": {"key": "statement"},
    "biolink": {"specific_category_first": True, "canonical_predicates": True, "merge_symmetric": True},
    "filters": [
        {"name": "bad", "drop_nodes": {"prefix": "BAD"}},
        {"name": "it's ${low}", "drop_edges": {"sql": "score < 1 and predicate like '%treats' -- why"}},
        {"name": "vague", "drop_less_specific": True},
        {"name": "islands", "min_component_size": 3},
    ],
    # This graph is too small to split. test_editions_and_bundles.py compares `training`.
    "exports": {"formats": [name for name in EXPORT_FORMATS if name != "training"]},
}


def exported(folder):
    """Each export's content. Engines spell JSON differently, and Parquet has no one form."""
    found = {path.name: path.read_bytes() for path in (*folder.glob("g_*"), folder / "tables/scored.tsv")}
    for kind in ("nodes", "edges"):
        found[f"g_{kind}.jsonl"] = list(map(json.loads, found[f"g_{kind}.jsonl"].splitlines()))
        table = duckdb.read_parquet(str(folder / f"g_{kind}.parquet"))
        found[f"g_{kind}.parquet"] = table.columns, table.order("id").fetchall()
        with closing(sqlite3.connect(folder / "g.sqlite")) as database:
            found[f"{kind} in SQLite"] = database.execute(f"select * from {kind}").fetchall()
    return found


@slow
def test_both_engines_publish_the_same_release(tmp_path, bucket):
    """Spark works in a bucket alone, and each of its builds starts on a new machine. One input is there too."""
    (bucket.folder / "two.tsv").write_text(FILES["two.tsv"].replace("→", "\t"))
    sources = SETTINGS["sources"] | {"_things": {"nodes": ["one.jsonl", f"{bucket.url}/two.tsv"]}}
    cluster = {"engine": bucket.engine | {"conf": {"spark.hadoop.token": SECRET}}, "output": f"{bucket.url}/kg"}
    changed = FILES | {"right.csv": FILES["right.csv"] + "2,4\n"}
    for number, files in enumerate([FILES, changed] if EVERYTHING else [FILES]):
        duck = build(tmp_path / "duckdb", files, **SETTINGS | {"sources": sources})
        spark = build(driver := tmp_path / f"driver{number}", files, **SETTINGS | {"sources": sources} | cluster)
        release = max((bucket.folder / "kg/release/builds").iterdir())
        tables = tables_of(duck.layout.database)
        assert duck.column("select subject from edges where original_subject = 'G:4' order by 1") == ["G:1", "G:3"]
        empty = [name for name, (_, rows) in tables.items() if not rows]
        assert empty == ["dangling_edges", "singleton_nodes", "unused_mappings"]
        assert tables_of(release / "g.duckdb") == tables
        assert {name: rows for name, (_, rows) in parquet_tables_of(release).items()} == {
            name: rows for name, (_, rows) in tables.items()
        }
        assert exported(release) == exported(duck.folder)
        assert report_of(release / "qc_report.json") == report_of(duck.layout.report_data)
        manifest = json.loads((bucket.folder / "kg/release/manifest.json").read_bytes())
        assert manifest["inputs"] == json.loads(duck.layout.manifest.read_bytes())["inputs"]
        for each in manifest["outputs"]:
            assert (
                hashlib.sha256((bucket.folder / "kg/release" / each["path"]).read_bytes()).hexdigest() == each["sha256"]
            )
        assert {path.name for path in (driver / "build").rglob("*") if path.is_file()} <= {"lock", "inputs.json"}

    if EVERYTHING:
        assert report_of(release / "qc_report.json")["previous"]["edges"]["changed"]
        assert ("merged_nodes", "") not in spark.rebuilt
    assert rebuild(driver).rebuilt == set() and "up to date" in kgmerge("status", driver).output
    assert not any(SECRET.encode() in path.read_bytes() for path in bucket.folder.rglob("*") if path.is_file())
    changes = json.loads(kgmerge("diff", duck.folder, f"{bucket.url}/kg", "--json").output)
    assert [changes[kind][what] for kind in ("nodes", "edges") for what in ("added", "removed", "changed")] == [0] * 6

    (release / "g_edges.tsv").chmod(0o644)
    (release / "g_edges.tsv").write_text("damaged")
    assert rebuild(driver).rebuilt == {("release", "")}
    mended = max((bucket.folder / "kg/release/builds").glob("*/g_edges.tsv"))
    assert mended.read_bytes() == (duck.folder / "g_edges.tsv").read_bytes()
