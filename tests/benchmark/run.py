"""Time kgmerge beside koza, cat-merge and kgx, and print the ratios: `make bench`."""

import argparse
import compileall
import shutil
import subprocess
import venv
from pathlib import Path
from random import Random

from alone import growth, history, scale
from beside_kgx import SIZES, beside_kgx, beside_kgx_validate
from beside_peers import JOBS, Job, compare
from features import features
from formats import formats
from human import human

PEERS = ("koza==2.7.0", "cat-merge==1.0.2")
ONLY_IF_NAMED = {job.__name__: job for job in (history, features, formats, growth, scale)}
WITH_KGX = {"kgx": beside_kgx, "check": beside_kgx_validate}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    usual, others = ["human", *JOBS, "check"], ["kgx", *ONLY_IF_NAMED]
    parser.add_argument("jobs", nargs="*", help=f"of {', '.join(usual)}; only if named, {', '.join(others)}")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--work", type=Path, default=Path("build/bench"), help="a folder for graphs and results")
    parser.add_argument("--keep", action="store_true", help="keep the generated graphs for the next time")
    parser.add_argument("--peers", type=Path, help="an environment that has the peers already")
    parser.add_argument("--graph", type=Path, help="time a graph of your own: a folder with sources/ and mappings/")
    parser.add_argument("--kgx", type=Path, help="an environment that has kgx already")
    parser.add_argument("--kgx-edges", type=int, nargs="+", help="the sizes for the jobs kgx and check")
    given = parser.parse_args()
    work, peers = (given.work / "graphs").absolute(), (given.peers or given.work / "peers").absolute()
    jobs = given.jobs or ([] if given.graph else usual)
    if (given.graph or set(jobs) - {"human", *WITH_KGX}) and not (peers / "bin/koza").exists():
        venv.create(peers, with_pip=True)
        subprocess.run([peers / "bin/pip", "install", "-q", *PEERS], check=True)
    # pip has compiled the peers. In a checkout, PYTHONDONTWRITEBYTECODE would have each run compile kgmerge anew.
    compileall.compile_dir(Path(__file__).parents[2] / "kgmerge_assets", quiet=1)

    if "human" in jobs:
        jobs.remove("human")
        human(work, given.runs, Random(given.seed))
    if jobs or given.graph:
        print("| Job | kgmerge | Peer | Ratio | kgmerge's peak | Peer's peak |\n|---|---|---|---|---|---|")
    random = Random(given.seed)
    if given.graph:
        shutil.rmtree(folder := work / "own", ignore_errors=True)
        for part in ("sources", "mappings"):
            shutil.copytree(given.graph / part, folder / part)
        compare(given.graph.name, Job(), folder, peers, given.runs, random)
    for name in jobs:
        if name in WITH_KGX:
            environment = (given.kgx or given.work / "kgx").absolute()
            WITH_KGX[name](work, environment, given.kgx_edges or SIZES[name], given.runs, given.seed)
        elif name in ONLY_IF_NAMED:
            ONLY_IF_NAMED[name](work, given.seed)
        else:
            compare(name, JOBS[name], JOBS[name].graph.made_in(work, given.seed), peers, given.runs, random)
    if not given.keep:
        shutil.rmtree(work, ignore_errors=True)


if __name__ == "__main__":
    main()
