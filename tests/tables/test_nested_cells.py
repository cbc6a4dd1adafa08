"""Nested JSON reaches a transformer as it was written."""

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
