"""Time each input and export format, and the ways to reshape rows."""

import sys

from graphs import Graph
from interfaces import HEADER, show, through_each_interface
from measuring import measure
from other_formats import converted

TRANSFORMER = """
from kgmerge_assets import GraphTransformer

class Scored(GraphTransformer):
    def transform_edges(self, edges_df, **kwargs):
        return edges_df.assign(score=edges_df.subject.str.len())
"""
LARGEST = ["sources/assoc00_edges.tsv", "sources/hgnc_nodes.tsv"]
PANDAS_JOIN = f"""
import pandas as pd
edges, nodes = (pd.read_csv(file, sep="\\t", dtype=str) for file in {LARGEST})
edges.merge(nodes, left_on="subject", right_on="id", how="left").to_csv("joined.tsv", sep="\\t", index=False)
"""
JOIN = {"dataset_keys": ["a", "b"], "join_columns": {"a": "subject", "b": "id"}, "join_how": "left", "export": "tsv"}
PROJECTS = {
    "filters": {
        "filters": [
            {"name": "pattern", "drop_patterns": {"subject": "Disease", "predicate": "has_phenotype"}},
            {"name": "sql", "drop_edges": {"sql": "len(publications) > 2"}},
            {"name": "specific", "drop_less_specific": True},
            {"name": "small", "min_component_size": 3},
        ]
    },
    "a transformer": {"sources": {"assoc00": {"edges": LARGEST[0], "transformer": {"object": "scoring.Scored"}}}},
    **{f"{name} export": {"exports": {"formats": name}} for name in ("jsonl", "parquet", "neo4j", "nt", "meta_kg")},
    "table join": {
        "discover": [],
        "mappings": [],
        "tables": {"a": {"file": LARGEST[0]}, "b": {"file": LARGEST[1]}, "joined": JOIN},
    },
}


def formats(work, seed):
    print(HEADER)
    for edges in (1000, 1_000_000):
        folder = Graph(edges).made_in(work, seed)
        (folder / "scoring.py").write_text(TRANSFORMER)
        alone = {"discover": [], "mappings": [], "dangling": "keep"}
        readers = {
            f"the largest source alone, from {form}": {"sources": {"one": {"edges": str(file)}}, **alone}
            for form, file in converted(folder / LARGEST[0], folder / "converted").items()
        }
        for name, settings in (PROJECTS | readers).items():
            show(name, edges, *through_each_interface(folder, settings))
        show("the table join in pandas", edges, measure([sys.executable, "-c", PANDAS_JOIN], folder).seconds)
