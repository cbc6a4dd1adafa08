"""The UI's job on a cluster that works in a bucket."""

import pytest
from building import write_files, write_project
from dagster_ui import ui_of
from slow_cases import slow

pytestmark = pytest.mark.spark

FILES = {
    "a_nodes.tsv": "id→category\nX:1→biolink:Gene\nX:2→biolink:Gene\n",
    "a_edges.tsv": "subject→predicate→object\nX:1→biolink:related_to→X:2\nX:1→biolink:related_to→Y:9\n",
}


@slow
def test_the_job_runs_on_spark_with_previews_and_a_report(tmp_path, spark, bucket):
    write_files(bucket.folder, FILES)
    sources = {"a": {kind: f"{bucket.url}/a_{kind}.tsv" for kind in ("nodes", "edges")}}
    write_project(tmp_path, {}, sources=sources, engine=bucket.engine, output=f"{bucket.url}/out")
    with ui_of(tmp_path) as ui:
        run = ui.rebuild()
        assert run.success, ui.errors(run)
        assert "Y:9" in ui.metadata("pruned_graph", "a")["preview"]
        assert ui.metadata("release")["edges"] == 1 and b"Y:9" in ui.page(ui.metadata("release")["report"])
        assert ui.launch("source_files").success
        assert ui.not_green() == {} and ui.checks("release")["up_to_date"]["status"] == "SUCCEEDED"
