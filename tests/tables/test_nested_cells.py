"""A table's values keep their types, and nested JSON reaches a transformer as it was written."""

import json

from building import build

RECORDING = """
import json
from kgmerge_assets import GraphTransformer
class Record(GraphTransformer):
    def transform_nodes(self, nodes_df, **kwargs):
        cells = nodes_df[["mixed", "object", "items"]].to_dict("records")
        return nodes_df[["id"]].assign(description=[json.dumps(each) for each in cells])
"""
CELLS = [
    {"mixed": '["text"]', "object": {"a": None, "b": 1}, "items": [1, None]},
    {"mixed": ["x", "y"], "object": {"c": "z"}, "items": [2.5]},
    {"mixed": None, "object": {}, "items": []},
]


def test_nested_cells_reach_a_transformer_unaltered(tmp_path):
    lines = "".join(json.dumps({"id": f"A:{place}"} | cells) + "\n" for place, cells in enumerate(CELLS))
    source = {"nodes": "t.jsonl", "transformer": "recording.Record"}
    built = build(tmp_path, {"t.jsonl": lines, "recording.py": RECORDING}, sources={"a": source})
    assert built.column("select description from nodes order by id") == list(map(json.dumps, CELLS))


def test_values_keep_their_types_through_stacking_and_joining(tmp_path):
    given = [
        1,
        "1",
        True,
        "true",
        1.0,
        2.5,
        10**30,
        "",
        [],
        [1, "1", None],
        [[1], 2],
        {"a": None},
        "\x1e1",
        "a\x1f",
        None,
    ]
    rows = [json.dumps({"id": at, "v": value}, separators=(",", ":")) for at, value in enumerate(given)]
    files = {"a.jsonl": "\n".join(rows[:4]), "b.jsonl": "\n".join(rows[4:])}
    files["keys.tsv"] = "id\n" + "".join(f"{at}\n" for at in range(len(given)))
    tables = {name.partition(".")[0]: {"file": name} for name in files}
    tables["a"]["export"] = ["tsv", "parquet"]
    tables["both"] = {"dataset_keys": ["a", "b"]}
    join = {"merge_strategy": "join", "join_on": "id"}
    tables["joined"] = {"dataset_keys": ["both", "keys"], "export": "jsonl", **join}
    build(tmp_path, files, tables=tables)
    folder = tmp_path / "build/release/tables"
    assert (folder / "joined.jsonl").read_text().split("\n")[:-1] == rows
    assert (folder / "a.tsv").read_text() == "id\tv\n0\t1\n1\t1\n2\ttrue\n3\ttrue\n"


def test_a_source_gets_the_types_of_its_table(tmp_path):
    given = [1, "1", True]
    files = {"t.jsonl": "".join(json.dumps({"id": f"A:{at}", "v": value}) + "\n" for at, value in enumerate(given))}
    source = {"nodes": {"table": "t"}}
    build(tmp_path, files, tables={"t": {"file": "t.jsonl"}}, sources={"s": source}, exports={"formats": ["jsonl"]})
    lines = (tmp_path / "build/release/g_nodes.jsonl").read_text().splitlines()
    assert repr([json.loads(line)["v"] for line in lines]) == repr(given)
