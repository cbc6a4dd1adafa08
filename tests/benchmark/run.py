"""Time kgmerge beside koza and cat-merge, and print the ratios: `make bench`."""

import argparse
import compileall
import shutil
import subprocess
import venv
from pathlib import Path
from random import Random

from alone import growth, history, scale
from beside_kgx import SIZES, beside_kgx
from beside_peers import JOBS, Job, compare
from features import features
from formats import formats

PEERS = ("koza==2.7.0", "cat-merge==1.0.2")
ONLY_IF_NAMED = {job.__name__: job for job in (history, features, formats, growth, scale)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"of {', '.join(JOBS)}; only if named, kgx, {', '.join(ONLY_IF_NAMED)}")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--work", type=Path, default=Path("build/bench"), help="a folder for graphs and results")
    parser.add_argument("--keep", action="store_true", help="keep the generated graphs for the next time")
    parser.add_argument("--peers", type=Path, help="an environment that has the peers already")
    parser.add_argument("--graph", type=Path, help="time a graph of your own: a folder with sources/ and mappings/")
    parser.add_argument("--kgx", type=Path, help="an environment that has kgx already")
    parser.add_argument("--kgx-edges", type=int, nargs="+", default=SIZES, help="the sizes for the job kgx")
    given = parser.parse_args()
    work, peers = (given.work / "graphs").absolute(), (given.peers or given.work / "peers").absolute()
    if given.jobs != ["kgx"] and not (peers / "bin/koza").exists():
        venv.create(peers, with_pip=True)
        subprocess.run([peers / "bin/pip", "install", "-q", *PEERS], check=True)
    # pip has compiled the peers. In a checkout, PYTHONDONTWRITEBYTECODE would have each run compile kgmerge anew.
    compileall.compile_dir(Path(__file__).parents[2] / "kgmerge_assets", quiet=1)

    print("| Job | kgmerge | Peer | Ratio | kgmerge's peak | Peer's peak |\n|---|---|---|---|---|---|")
    random = Random(given.seed)
    if given.graph:
        shutil.rmtree(folder := work / "own", ignore_errors=True)
        for part in ("sources", "mappings"):
            shutil.copytree(given.graph / part, folder / part)
        compare(given.graph.name, Job(), folder, peers, given.runs, random)
    for name in given.jobs or ([] if given.graph else JOBS):
        if name == "kgx":
            environment = (given.kgx or given.work / "kgx").absolute()
            beside_kgx(work, environment, given.kgx_edges, given.runs, given.seed)
        elif name in ONLY_IF_NAMED:
            ONLY_IF_NAMED[name](work, given.seed)
        else:
            compare(name, JOBS[name], JOBS[name].graph.made_in(work, given.seed), peers, given.runs, random)
    if not given.keep:
        shutil.rmtree(work)


if __name__ == "__main__":
    main()
