"""The jobs that koza can do too. Runs alternate, and kgmerge's result is checked against koza's."""

import shutil
import sys
from collections import defaultdict
from dataclasses import dataclass, field

from changes import CHANGES, changing
from graphs import Graph, new_project
from measuring import BIN, Measure, check_against_koza, measure, median
from shapes import SHAPES

CAT_MERGE = (
    "import glob; from cat_merge.duckdb_merge import merge_duckdb; "
    "merge_duckdb(name='g', source='sources', mappings=sorted(glob.glob('mappings/*')), output_dir='peer/cat')"
)
READ_DENORMALIZED = """
import duckdb, sys
with duckdb.connect(sys.argv[1], read_only=True) as db:
    for table in ("denormalized_edges", "denormalized_nodes"):
        for batch in db.sql(f"from {table}").to_arrow_reader(100_000):
            pass
"""
OURS, KOZAS = "out/release/g.duckdb", "peer/koza.duckdb"
# koza fails to trim padded ids and does not follow chains, so there its graph is not the right one.
KOZA_IS_WRONG = ("messy", "chains")


@dataclass(frozen=True)
class Job:
    graph: Graph = field(default_factory=Graph)
    export: str = "tsv"
    compress: bool = False
    rebuilds: bool = False
    closure: bool = False


JOBS = {
    "cold": Job(rebuilds=True),
    "tar.gz": Job(compress=True),
    "jsonl": Job(Graph(format="jsonl"), "jsonl"),
    "parquet": Job(Graph(format="parquet"), "parquet"),
    "120-sources": Job(Graph(sources=120)),
    "tiny": Job(Graph(1000)),
    "translator": Job(Graph(2_000_000, shape="translator"), "jsonl"),
    "overlap": Job(Graph(2_000_000, shape="overlap")),
    "no-ids": Job(Graph(2_000_000, shape="no-ids")),
    "ontology": Job(Graph(shape="ontology"), closure=True),
    **{shape: Job(Graph(1_000_000, shape=shape)) for shape in SHAPES},
}


def _koza(job, folder, peers):
    koza = peers / "bin/koza"
    exports = ["--export", "--export-dir", "peer/koza", "-f", job.export, *["--archive", "--compress"] * job.compress]
    inputs = ["-n", "sources/*_nodes.*", "-e", "sources/*_edges.*", "--mappings-dir", "mappings"]
    commands = [[koza, "merge", *inputs, "-o", KOZAS, *exports, "-q"]]
    if job.closure:
        asserted = ["--additional-node-constraints", "e.negated IS NULL OR e.negated = false"]
        commands.append([koza, "closurize", KOZAS, "-c", "closure.tsv", "--node-field", "has_phenotype", *asserted])
        commands.append([koza, "information-content", KOZAS])
    steps = [measure(command, folder) for command in commands]
    shutil.rmtree(folder / "peer/koza")
    return Measure(sum(each.seconds for each in steps), max(each.gigabytes for each in steps))


def show(name, ours, peer, peer_name="koza"):
    ratios = f"{peer.seconds / ours.seconds:.1f}x | {ours.gigabytes:.2f} GB | {peer.gigabytes:.2f} GB"
    print(f"| {name} | {ours.seconds:.1f} s | {peer.seconds:.1f} s ({peer_name}) | {ratios} |", flush=True)


def _one_run(job, folder, peers, random):
    """Yields what was measured, with its measure."""
    shutil.rmtree(folder / "peer", ignore_errors=True)
    (folder / "peer").mkdir()
    new_project(folder, exports={"formats": job.export, "compress": job.compress}, closure=job.closure)
    if job.compress:
        yield "cat-merge", measure([peers / "bin/python", "-c", CAT_MERGE], folder)
    yield "koza", _koza(job, folder, peers)
    build = [BIN / "kgmerge", "build", "-q"]
    yield "cold", measure(build, folder)
    if job.graph.shape not in KOZA_IS_WRONG:
        check_against_koza(folder / OURS, folder / KOZAS, ids_repeat=job.graph.shape == "overlap")
    yield "sizes", [(folder / each).stat().st_size / 1e6 for each in (OURS, KOZAS)]
    for database in (OURS, KOZAS) if job.closure else ():
        # A release leaves the page cache when it is published, so both databases are timed on their second read.
        measure(read := [sys.executable, "-c", READ_DENORMALIZED, database], folder)
        yield database, measure(read, folder)
    if job.rebuilds:
        yield "nothing changed", measure(build, folder)
        with changing(folder, random) as change:
            for name in CHANGES:
                change(name)
                yield name, measure(build, folder)


def compare(name, job, folder, peers, runs, random):
    times = defaultdict(list)
    for _ in range(runs):
        for what, took in _one_run(job, folder, peers, random):
            times[what].append(took)
    sizes = times.pop("sizes")[0]
    middle = {what: median(each) for what, each in times.items()}
    peer = min(middle.keys() & {"koza", "cat-merge"}, key=lambda key: middle[key].seconds)
    show(f"{name} (database {sizes[0]:.0f} MB, koza's {sizes[1]:.0f} MB)", middle["cold"], middle[peer], peer)
    for what in (*CHANGES, "nothing changed") if job.rebuilds else ():
        show(what, middle[what], middle[peer])
    if job.closure:
        show("reading both denormalized tables", middle[OURS], middle[KOZAS])
    for results in ("peer", "out"):
        shutil.rmtree(folder / results)
