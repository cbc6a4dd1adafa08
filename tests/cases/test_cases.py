"""Small inputs with their right results, run through the command line.

Files are passed to `kgmerge merge` in the order listed, with -n, -e or -m as their names contain "nodes", "edges" or
"sssom". A file whose text is null is named but not created. A case with a `project` is built by `kgmerge build`
instead, from that text. `expect` maps a query to its rows; a query finds the published files by name. `fails` lists
words that the error must contain. With both, either outcome is right.
"""

from pathlib import Path

import duckdb
import pytest
import yaml
from building import kgmerge, write_files

FLAGS = {"sssom": "-m", "nodes": "-n", "edges": "-e"}
CASES = {
    name: case
    for file in sorted(Path(__file__).parent.glob("*.yaml"))
    for name, case in yaml.safe_load(file.read_bytes()).items()
}


def run(case):
    """Returns the command's result, and where its database belongs."""
    if "project" in case:
        Path("kgmerge.yaml").write_text("name: out\n" + case["project"])
        return kgmerge("build"), Path("build/release/out.duckdb")
    named = [word for name in case["files"] for word in (next(FLAGS[key] for key in FLAGS if key in name), name)]
    named += [] if "-m" in named else ["--skip-normalize"]
    return kgmerge("merge", *named, *case.get("args", []), "-o", "out.duckdb"), Path("out.duckdb")


def answers(database, queries):
    with duckdb.connect(str(database), read_only=True) as connection:
        connection.execute("set file_search_path = ?", [str(database.parent.resolve())])
        return {query: list(map(list, connection.execute(query).fetchall())) for query in queries}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_case(case, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path, {name: text for name, text in case["files"].items() if text is not None})
    done, database = run(case)

    if done.exit_code:
        assert done.exit_code == 1 and "fails" in case, done.output
        assert [word for word in case["fails"] if word.lower() not in done.output.lower()] == []
        assert not database.exists()
    else:
        assert answers(database, case["expect"]) == case["expect"]
