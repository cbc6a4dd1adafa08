"""Small inputs with their right results, run through `kgmerge merge`.

Files are passed in the order listed, with -n, -e or -m as their names contain "nodes", "edges" or "sssom". A file
whose text is null is named but not created. `expect` maps a query to its rows. `fails` lists words that the error
must contain. With both, either outcome is right.
"""

from pathlib import Path

import pytest
import yaml
from building import kgmerge, query_database, write_files

FLAGS = {"sssom": "-m", "nodes": "-n", "edges": "-e"}
CASES = {
    name: case
    for file in sorted(Path(__file__).parent.glob("*.yaml"))
    for name, case in yaml.safe_load(file.read_bytes()).items()
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_case(case, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path, {name: text for name, text in case["files"].items() if text is not None})
    named = [word for name in case["files"] for word in (next(FLAGS[key] for key in FLAGS if key in name), name)]
    done = kgmerge(
        "merge", *named, *([] if "-m" in named else ["--skip-normalize"]), *case.get("args", []), "-o", "g.duckdb"
    )

    if done.exit_code:
        assert done.exit_code == 1 and "fails" in case, done.output
        assert [word for word in case["fails"] if word.lower() not in done.output.lower()] == []
        assert not Path("g.duckdb").exists()
    else:
        assert {query: list(map(list, query_database("g.duckdb", query))) for query in case["expect"]} == case["expect"]
