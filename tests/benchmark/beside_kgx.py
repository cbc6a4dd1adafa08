"""kgmerge beside kgx: one merge.yaml with statistics and a tar.gz, whose counts must be equal, and validation."""

import re
import shutil
import subprocess
import venv
from collections import defaultdict

import duckdb
import yaml
from beside_peers import show
from graphs import Graph
from measuring import BIN, measure, median

KGX = "kgx==2.6.0"
SIZES = {"kgx": (500_000, 2_000_000), "check": (500_000,)}
# kgx downloads the Biolink model and its prefixes as it starts. This gives it those of the installed `biolink-model`.
OFFLINE_KGX = """
import importlib.resources, json, types, bmt, requests
model = importlib.resources.files("biolink_model")
prefixes = (model / "prefixmaps/biolink_model_prefix_map.json").read_text()
requests.get = lambda *_, **__: types.SimpleNamespace(json=lambda: {"@context": json.loads(prefixes)})
bmt.Toolkit.__init__.__defaults__ = (str(model / "schema/biolink_model.yaml"), {"predicate mappings": []})
import kgx.cli
kgx.cli.cli()
"""


def _write_config(folder):
    sources = {
        file.stem: {"input": {"format": "tsv", "filename": [f"sources/{file.name}"]}}
        for file in sorted((folder / "sources").iterdir())
    }
    facets = {"node_facet_properties": ["provided_by"], "edge_facet_properties": ["provided_by"]}
    statistics = {
        "name": "kgx.graph_operations.summarize_graph.generate_graph_stats",
        "args": {"graph_name": "g", "filename": "stats.yaml", **facets},
    }
    destination = {"tsv": {"format": "tsv", "compression": "tar.gz", "filename": "merged-kg"}}
    graph = {"name": "g", "source": sources, "operations": [statistics], "destination": destination}
    config = {"configuration": {"output_directory": "merged"}, "merged_graph": graph}
    (folder / "merge.yaml").write_text(yaml.safe_dump(config))


def _counts(folder):
    """The nodes' statistics and the number of triples. kgmerge has more edges, as it keeps negated ones apart."""
    statistics = yaml.safe_load((folder / "stats.yaml").read_text())
    # The order of these lists depends on the order in which a tool meets the nodes.
    del statistics["node_stats"]["node_id_prefixes_by_category"]
    triples = statistics["edge_stats"]["total_edges"]
    if (database := folder / "merged/merged-kg.duckdb").exists():
        with duckdb.connect(database, read_only=True) as db:
            [(triples,)] = db.execute("select count(distinct (subject, predicate, object)) from edges").fetchall()
    return statistics["node_stats"], triples


def kgx_command(environment):
    """The words that start kgx, which is installed first if need be. It cannot share koza's environment, or ours."""
    if not (environment / "bin/kgx").exists():
        venv.create(environment, with_pip=True)
        subprocess.run([environment / "bin/pip", "install", "-q", KGX], check=True)
    return [environment / "bin/python", "-c", OFFLINE_KGX]


def beside_kgx(work, environment, sizes, runs, seed):
    tools = {"kgx": kgx_command(environment), "kgmerge": [BIN / "kgmerge"]}
    for edges in sizes:
        _write_config(folder := Graph(edges).made_in(work, seed))
        times, statistics = defaultdict(list), {}
        for _ in range(runs):
            for tool, command in tools.items():
                times[tool].append(measure([*command, "merge", "--merge-config", "merge.yaml"], folder))
                statistics[tool] = _counts(folder)
                shutil.rmtree(folder / "merged")
                (folder / "stats.yaml").unlink()
        show(f"merge.yaml, {edges:,} edges", median(times["kgmerge"]), median(times["kgx"]), "kgx")
        if statistics["kgx"] != statistics["kgmerge"]:
            raise SystemExit(f"The counts of kgx and kgmerge differ at {edges:,} edges.")


def _validation(command, folder, sign):
    """Both tools exit with 1 if they find an error, as after a crash. So their output must show that they finished."""
    took = measure(command, folder, worst_status=1)
    if not re.search(sign, (folder / "last.log").read_text()):
        raise SystemExit(f"{command[0]} did not finish validating. See {folder / 'last.log'}.")
    return took


def beside_kgx_validate(work, environment, sizes, runs, seed):
    """At each size, and then kgmerge alone on ten times the largest."""
    kgx, check = kgx_command(environment), [BIN / "kgmerge", "check", "sources"]
    for edges in sizes:
        folder = Graph(edges).made_in(work, seed)
        files = [*sorted(folder.glob("sources/*_nodes.*")), *sorted(folder.glob("sources/*_edges.*"))]
        ours, theirs = [], []
        for _ in range(runs):
            ours.append(_validation(check, folder, "by Biolink"))
            # kgx ends by printing its findings as JSON.
            theirs.append(_validation([*kgx, "validate", "-i", "tsv", *files], folder, r"\}\s*\Z"))
        show(f"check, {edges:,} edges", median(ours), median(theirs), "kgx validate")
    edges = 10 * max(sizes)
    alone = _validation(check, Graph(edges).made_in(work, seed), "by Biolink")
    print(f"| check, {edges:,} edges | {alone.seconds:.1f} s | | | {alone.gigabytes:.2f} GB | |", flush=True)
