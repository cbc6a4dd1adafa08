"""Time the features that have no peer, one at a time."""

import subprocess
import sys

from graphs import Graph, new_project
from measuring import BIN, measure
from other_formats import converted
from ui_job import seconds_for_the_job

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


def features(work, seed):
    for edges in (1000, 1_000_000):
        time_features(Graph(edges).made_in(work, seed), edges)


def time_features(folder, edges):
    """Each project through the three ways to build it, and then the commands that only `kgmerge` has."""

    def show(name, *seconds):
        print(f"| {name}, {edges:,} edges | {' | '.join(f'{each:.1f} s' for each in seconds)} |", flush=True)

    kgmerge = BIN / "kgmerge"
    (folder / "scoring.py").write_text(TRANSFORMER)
    alone = {"discover": [], "mappings": [], "dangling": "keep"}
    readers = {
        f"the largest source alone, from {form}": {"sources": {"one": {"edges": str(file)}}, **alone}
        for form, file in converted(folder / LARGEST[0], folder / "converted").items()
    }
    print("\n| Project | kgmerge build | dagster asset materialize | The UI's job |\n|---|---|---|---|")
    for name, settings in (PROJECTS | readers | {"default settings": {}}).items():
        new_project(folder, **settings)
        asked = subprocess.run([kgmerge, "partition-range"], cwd=folder, capture_output=True, text=True, check=False)
        ends = asked.stdout.strip().split("...") if "..." in asked.stdout else []
        assets = [
            "-m",
            "kgmerge_assets.definitions",
            "--select",
            "*",
            *["--partition-range", "...".join(ends)] * bool(ends),
        ]
        in_the_ui = seconds_for_the_job(folder, ends)
        new_project(folder, **settings)
        materialized = measure([BIN / "dagster", "asset", "materialize", *assets], folder).seconds
        new_project(folder, **settings)
        show(name, measure([kgmerge, "build"], folder).seconds, materialized, in_the_ui)
    for name, command in {
        "status": [kgmerge, "status"],
        "explain": [kgmerge, "explain", "HGNC:00000002", "--db", "."],
        "diff": [kgmerge, "diff", ".", "."],
        "the table join in pandas": [sys.executable, "-c", PANDAS_JOIN],
    }.items():
        show(name, measure(command, folder).seconds)
    with (folder / "kgmerge.yaml").open("a") as project:
        project.write("gates: {drop: 0.5}\n")
    show("a build that makes only the report anew", measure([kgmerge, "build"], folder).seconds)
