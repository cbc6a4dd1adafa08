"""Time the features that have no peer, one at a time."""

import shutil
import subprocess
import sys

import yaml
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
    **{f"{name} export": {"exports": {"formats": name}} for name in ("neo4j", "nt", "meta_kg")},
    "table join": {
        "discover": [],
        "mappings": [],
        "tables": {"a": {"file": LARGEST[0]}, "b": {"file": LARGEST[1]}, "joined": JOIN},
    },
}


def write_project(folder, **settings):
    project = {"output": "out", "discover": "sources", "mappings": "mappings/*", **settings}
    (folder / "kgmerge.yaml").write_text(yaml.safe_dump(project))
    shutil.rmtree(folder / "out", ignore_errors=True)


def time_features(folder, edges):
    def show(name, command):
        took = measure(command, folder)
        print(f"| {name}, {edges:,} edges | {took.seconds:.1f} s | | | {took.gigabytes:.2f} GB | |", flush=True)

    kgmerge = BIN / "kgmerge"
    (folder / "scoring.py").write_text(TRANSFORMER)
    write_project(folder)
    whole = subprocess.run([kgmerge, "partition-range"], cwd=folder, capture_output=True, text=True, check=True).stdout
    assets = ["-m", "kgmerge_assets.definitions", "--select", "*", "--partition-range", whole.strip()]
    show("dagster asset materialize", [BIN / "dagster", "asset", "materialize", *assets])
    write_project(folder)
    seconds = seconds_for_the_job(folder, *whole.strip().split("..."))
    print(f"| the UI's job, {edges:,} edges | {seconds:.1f} s | | | | |", flush=True)
    write_project(folder)
    show("kgmerge build", [kgmerge, "build"])
    show("status", [kgmerge, "status"])
    show("explain", [kgmerge, "explain", "HGNC:00000002", "--db", "."])
    show("diff", [kgmerge, "diff", ".", "."])
    for name, settings in PROJECTS.items():
        write_project(folder, **settings)
        show(f"build with {name}", [kgmerge, "build"])
    show("the same join in pandas", [sys.executable, "-c", PANDAS_JOIN])
    for form, file in converted(folder / LARGEST[0], folder / "converted").items():
        write_project(folder, sources={"one": {"edges": str(file)}}, discover=[], mappings=[], dangling="keep")
        show(f"build of the largest source alone, from {form}", [kgmerge, "build"])
