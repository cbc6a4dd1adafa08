"""The human example, built cold and after two small changes. KGMERGE_HUMAN names the folder of its published files."""

import os
import shutil
import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path

from measuring import BIN, measure, median

PROJECT = Path(__file__).parents[2] / "data/human/kgmerge.yaml"
GENES = "published/org.Hs.eg.sqlite"
# Each gives the table that loses a row, and the rows of it that become edges.
CHANGES = {
    "one KEGG row gone": ("kegg", "_id in (select _id from ensembl)"),
    "one GO annotation gone": ("go_bp", "true"),
}


def _delete_row(database, table, condition, random):
    with closing(sqlite3.connect(database)) as connection, connection:
        rows = connection.execute(f"select rowid from {table} where {condition}").fetchall()
        connection.execute(f"delete from {table} where rowid = ?", random.choice(rows))


def _one_run(published, folder, random):
    """Yields what was measured, with its measure."""
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(published, folder / "published", copy_function=shutil.copyfile)
    shutil.copyfile(PROJECT, folder / PROJECT.name)
    build = [BIN / "kgmerge", "build", "-q"]
    yield "cold", measure(build, folder)
    for name, (table, condition) in CHANGES.items():
        _delete_row(folder / GENES, table, condition, random)
        yield name, measure(build, folder)
    shutil.rmtree(folder)


def human(work, runs, random):
    """It has no peer, and so prints a table of its own."""
    published = Path(os.environ.get("KGMERGE_HUMAN", "absent"))
    if not published.is_dir():
        print("The job 'human' is skipped: KGMERGE_HUMAN names no folder. See data/human/README.md.\n")
        return
    times = defaultdict(list)
    for _ in range(runs):
        for what, took in _one_run(published, work / "human", random):
            times[what].append(took)
    print("| The human graph | Time | Peak | One core alone |\n|---|---|---|---|")
    for what, measures in times.items():
        took = median(measures)
        print(f"| {what} | {took.seconds:.1f} s | {took.gigabytes:.2f} GB | {took.alone:.0%} |")
    print(flush=True)
