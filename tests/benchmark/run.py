"""Time kgmerge beside koza and cat-merge, and print the ratios: `make bench`.

Each job generates a graph, alternates whole-process runs, and checks kgmerge's result against koza's.
"""

import argparse
import compileall
import shutil
import subprocess
import sys
import venv
from dataclasses import dataclass
from pathlib import Path

from features import time_features, write_project
from measuring import BIN, check_against_koza, measure, median
from shapes import SHAPES

PEERS = ("koza==2.7.0", "cat-merge==1.0.2")
CAT_MERGE = (
    "import glob; from cat_merge.duckdb_merge import merge_duckdb; "
    "merge_duckdb(name='g', source='sources', mappings=sorted(glob.glob('mappings/*')), output_dir='out/cat')"
)


@dataclass(frozen=True)
class Job:
    edges: int = 5_000_000
    sources: int = 20
    format: str = "tsv"
    shape: str | None = None
    compress: bool = False
    rebuilds: bool = False


JOBS = {
    "cold": Job(rebuilds=True),
    "tar.gz": Job(compress=True),
    "jsonl": Job(format="jsonl"),
    "parquet": Job(format="parquet"),
    "120-sources": Job(sources=120),
    "tiny": Job(edges=1000),
    **{shape: Job(edges=1_000_000, shape=shape) for shape in SHAPES},
}
# koza fails to trim padded ids and does not follow chains, so there its graph is not the right one.
KOZA_IS_WRONG = ("messy", "chains")


def generate(job, folder, seed):
    shutil.rmtree(folder, ignore_errors=True)
    sizes = ["--edges", job.edges, "--sources", job.sources, "--format", job.format, "--seed", seed]
    subprocess.run([sys.executable, Path(__file__).with_name("make_graph.py"), folder, *map(str, sizes)], check=True)
    if job.shape:
        SHAPES[job.shape](folder)


def merge(program, job, name):
    exports = ["--export", "--export-dir", f"out/{name}", "-f", job.format, *["--archive", "--compress"] * job.compress]
    inputs = ["-n", "sources/*_nodes.*", "-e", "sources/*_edges.*", "--mappings-dir", "mappings"]
    return [program, "merge", *inputs, "-o", f"out/{name}.duckdb", *exports, "-q"]


def clear(folder):
    shutil.rmtree(folder / "out", ignore_errors=True)
    (folder / "out").mkdir()


def drop_a_row(folder):
    smallest = sorted(folder.glob("sources/*_edges.*"))[-1]
    smallest.write_bytes(b"".join(smallest.read_bytes().splitlines(keepends=True)[:-1]))


def show(name, ours, peer, peer_name="koza"):
    ratios = f"{peer.seconds / ours.seconds:.1f}x | {ours.gigabytes:.2f} GB | {peer.gigabytes:.2f} GB"
    print(f"| {name} | {ours.seconds:.1f} s | {peer.seconds:.1f} s ({peer_name}) | {ratios} |", flush=True)


def compare(name, job, folder, peers, runs):
    times = {"koza": [], "cat-merge": [], "cold": [], "nothing changed": [], "one small source changed": []}
    ours = merge(BIN / "kgmerge", job, "ours")
    for _ in range(runs):
        if job.compress:
            clear(folder)
            times["cat-merge"].append(measure([peers / "bin/python", "-c", CAT_MERGE], folder))
        clear(folder)
        times["koza"].append(measure(merge(peers / "bin/koza", job, "koza"), folder))
        shutil.rmtree(folder / "out/koza")
        times["cold"].append(measure(ours, folder))
        if job.shape not in KOZA_IS_WRONG:
            check_against_koza(folder / "out/ours.duckdb", folder / "out/koza.duckdb")
        sizes = [(folder / f"out/{each}.duckdb").stat().st_size / 1e6 for each in ("ours", "koza")]
        if job.rebuilds:
            times["nothing changed"].append(measure(ours, folder))
            drop_a_row(folder)
            times["one small source changed"].append(measure(ours, folder))
    middle = {key: median(each) for key, each in times.items() if each}
    peer = min(middle.keys() & {"koza", "cat-merge"}, key=lambda key: middle[key].seconds)
    show(f"{name} (database {sizes[0]:.0f} MB, koza's {sizes[1]:.0f} MB)", middle["cold"], middle[peer], peer)
    for key in ("one small source changed", "nothing changed") if job.rebuilds else ():
        show(key, middle[key], middle[peer])


def scale(folder, seed):
    """Ten times the edges within a memory limit. No peer runs: they would not fit."""
    for edges in (5_000_000, 50_000_000):
        generate(Job(edges=edges), folder, seed)
        write_project(folder, engine={"memory_limit": "4GB"})
        took = measure([BIN / "kgmerge", "build", "-p"], folder)
        print(
            f"| {edges:,} edges, memory_limit 4GB | {took.seconds:.1f} s | | | {took.gigabytes:.2f} GB | |", flush=True
        )


def growth(folder, seed):
    """Each hard shape at one size and at four times that. No peer runs."""
    for shape in SHAPES:
        for edges in (500_000, 2_000_000):
            generate(job := Job(edges=edges, shape=shape), folder, seed)
            clear(folder)
            took = measure(merge(BIN / "kgmerge", job, "ours"), folder)
            print(f"| {shape}, {edges:,} edges | {took.seconds:.1f} s | | | {took.gigabytes:.2f} GB | |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"of {', '.join(JOBS)}; or features, growth or scale, only if named")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--work", type=Path, default=Path("build/bench"), help="a folder for graphs and results")
    parser.add_argument("--peers", type=Path, help="an environment that has the peers already")
    parser.add_argument("--graph", type=Path, help="time a graph of your own: a folder with sources/ and mappings/")
    given = parser.parse_args()
    folder, peers = (given.work / "graph").absolute(), (given.peers or given.work / "peers").absolute()
    if not (peers / "bin/koza").exists():
        venv.create(peers, with_pip=True)
        subprocess.run([peers / "bin/pip", "install", "-q", *PEERS], check=True)
    # pip has compiled the peers. In a checkout, PYTHONDONTWRITEBYTECODE would have each run compile kgmerge anew.
    compileall.compile_dir(Path(__file__).parents[2] / "kgmerge_assets", quiet=1)

    print("| Job | kgmerge | Peer | Ratio | kgmerge's peak | Peer's peak |\n|---|---|---|---|---|---|")
    if given.graph:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        for part in ("sources", "mappings"):
            (folder / part).symlink_to((given.graph / part).absolute())
        compare(given.graph.name, Job(), folder, peers, given.runs)
    for name in given.jobs or ([] if given.graph else JOBS):
        if name in ("growth", "scale"):
            (growth if name == "growth" else scale)(folder, given.seed)
        elif name == "features":
            for edges in (1000, 1_000_000):
                generate(Job(edges=edges), folder, given.seed)
                time_features(folder, edges)
        else:
            generate(JOBS[name], folder, given.seed)
            compare(name, JOBS[name], folder, peers, given.runs)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
