"""Both engines give one graph. With KGMERGE_ALL_CASES=1, every merge case and more random graphs are run."""

import tempfile
from pathlib import Path

import odd_values
import pytest
import yaml
from building import build, kgmerge, write_files
from hypothesis import Phase, assume, given, settings
from random_graphs import random_graphs
from releases import report_of, tables_of
from slow_cases import EVERYTHING, slow

from kgmerge_assets.project import command_line

pytestmark = [pytest.mark.spark, pytest.mark.usefixtures("spark")]

CASES = yaml.safe_load((Path(__file__).parents[2] / "cases" / "merge.yaml").read_bytes())
FLAGS = {"sssom": "-m", "nodes": "-n", "edges": "-e"}


def merged(case, folder, engine, monkeypatch):
    write_files(folder, {name: text for name, text in case["files"].items() if text is not None})
    named = [word for name in case["files"] for word in (next(FLAGS[key] for key in FLAGS if key in name), name)]
    named += [] if "-m" in named else ["--skip-normalize"]
    with monkeypatch.context() as patch:
        patch.chdir(folder)
        # `kgmerge merge` has no option for the engine.
        validated = command_line.validated
        patch.setattr(command_line, "validated", lambda given, origin: validated(given | {"engine": engine}, origin))
        done = kgmerge("merge", *named, *case.get("args", []), "-o", "g.duckdb", "--quiet")
    if done.exit_code:
        assert "fails" in case, done.output
        return done.output.replace(str(folder), "")
    return tables_of(folder / "g.duckdb"), report_of(folder / "g.qc.json")


@pytest.mark.parametrize("name", CASES)
@slow
def test_a_merge_case_gives_the_same_tables_and_report(name, tmp_path, monkeypatch):
    duck, spark = (merged(CASES[name], tmp_path / kind, {"kind": kind}, monkeypatch) for kind in ("duckdb", "spark"))
    assert spark == duck


@slow
@given(random_graphs())
@settings(max_examples=6, phases=[Phase.generate])
def test_a_random_graph_gives_the_same_tables_and_report(graph):
    assume(len(graph.sources) > 2 and sum(map(len, graph.mappings)) > 3)
    files, project = graph.project()
    with tempfile.TemporaryDirectory() as folder:
        duck, spark = (
            build(Path(folder, kind), files, **project, engine={"kind": kind}, exports={"formats": []}).layout
            for kind in ("duckdb", "spark")
        )
        assert tables_of(spark.database) == tables_of(duck.database)
        assert report_of(spark.report_data) == report_of(duck.report_data)


def test_every_kind_of_value_gives_the_same_tables_report_and_exports(tmp_path):
    formats = ["jsonl", "tsv", "neo4j", "nt"] if EVERYTHING else ["jsonl"]
    settings = {"exports": {"formats": formats}, "single_valued": ["category"]}
    duck, spark = (
        build(tmp_path / kind, odd_values.FILES, **settings, engine={"kind": kind}) for kind in ("duckdb", "spark")
    )
    assert tables_of(spark.layout.database) == tables_of(duck.layout.database)
    assert report_of(spark.layout.report_data) == report_of(duck.layout.report_data)
    for path in (*duck.folder.glob("g_nodes.*"), *duck.folder.glob("g_edges.*")):
        # The engines differ in the letter case of an escape such as `\\u001f`.
        assert (spark.folder / path.name).read_text().lower() == path.read_text().lower()
