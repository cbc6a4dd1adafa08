"""The states that the UI shows are those of the project."""

import pytest
from building import kgmerge, write_files, write_project
from dagster_runs import change_settings
from dagster_ui import ui_of

NODES = "id→category→name\nX:1→biolink:Gene→one\nX:2→biolink:Gene→two\n"
EDGES = "subject→predicate→object\nX:1→biolink:related_to→X:2\nX:2→biolink:related_to→X:1\n"
DANGLING = "X:1→biolink:related_to→Y:9\n"
FILES = {"a_nodes.tsv": NODES, "a_edges.tsv": EDGES + DANGLING, "b_edges.tsv": EDGES}


@pytest.fixture
def ui(tmp_path):
    with ui_of(write_project(tmp_path, FILES)) as ui:
        assert ui.rebuild().success
        yield ui


def test_observing_names_what_is_out_of_date_and_why(ui):
    assert ui.launch("source_files").success
    assert ui.checks("release")["up_to_date"]["status"] == "SUCCEEDED"
    assert ui.not_green() == {}

    write_files(ui.folder, {"a_edges.tsv": EDGES})
    ui.launch("source_files")
    check = ui.checks("release")["up_to_date"]
    assert (check["status"], check["severity"]) == ("FAILED", "WARN")
    assert check["raw_sources [a]"] == "a_edges.tsv changed"
    assert ui.not_green() == {"raw_sources[a]": "STALE"}

    write_files(ui.folder, FILES)
    change_settings(ui.folder, lambda given: given.update(singletons="remove"))
    ui.launch("mapping_files")
    assert ui.checks("release")["up_to_date"]["merged_edges"] == "singletons changed"

    (ui.folder / "b_edges.tsv").unlink()
    ui.launch("source_files")
    assert "no longer" in ui.checks("release")["up_to_date"]["raw_sources [b]"]
    ui.rebuild()
    assert ui.checks("release")["up_to_date"]["status"] == "SUCCEEDED"


def test_a_partial_run_leaves_everything_in_sync(ui):
    for number, run in enumerate(
        [
            lambda: ui.rebuild("a"),
            lambda: ui.launch("release"),
            lambda: kgmerge("build", ui.folder) and ui.launch("release"),
        ]
    ):
        write_files(ui.folder, {"a_nodes.tsv": f"{NODES}Z:{number}→biolink:Gene→more\n"})
        assert run().success
        assert ui.not_green() == {}
    assert kgmerge("status", ui.folder).output == "Everything is up to date.\n"
    assert [each.asset_key.path for each in ui.launch("release").get_asset_materialization_events()] == [["release"]]


def test_only_a_broken_source_is_red_until_it_is_mended(ui):
    for source in (None, "a"):
        write_files(ui.folder, {"b_edges.tsv": "subject→object\nX:1→X:2\n"})
        run = ui.rebuild(source)
        assert not run.success and "b_edges.tsv has no 'predicate' column" in ui.errors(run)[-1]["message"]
        red = ui.red_partitions()
        assert "raw_sources[b]" in red and all(name.endswith("[b]") for name in red)
        write_files(ui.folder, FILES)
        assert ui.rebuild("b").success
        assert ui.not_green() == {}


def test_checks_have_results_and_a_block_ends_the_run_with_its_reason(tmp_path):
    gates = {"dangling": 0.1, "least_counts": {"sources": {"b": {"edges": 2}}}}
    with ui_of(
        write_project(tmp_path, FILES | {"b_edges.tsv": EDGES.replace("related_to", "affects")}, gates=gates)
    ) as ui:
        assert ui.launch("release").success
        checks = ui.checks("release_report")
        warning = checks.pop("dangling_share")
        assert (warning["status"], warning["severity"], warning["blocking"]) == ("FAILED", "WARN", False)
        assert ui.metadata("pruned_graph", "a")["resolved_share"] == 0.8333
        assert {each["status"] for each in checks.values()} == {"SUCCEEDED"} and checks["least_counts"]["blocking"]

        write_files(tmp_path, {"b_edges.tsv": "subject→predicate→object\nX:1→biolink:affects→X:2\n"})
        for run in (lambda: ui.launch("release"), ui.rebuild):
            errors = ui.errors(run())
            assert errors and all(not each["stack"] and not each["errorChain"] for each in errors)
            assert errors[-1]["message"].startswith(
                "A blocking check failed, so nothing was published.\n  least_counts"
            )
            blocked = ui.checks("release_report")["least_counts"]
            assert (blocked["status"], blocked["severity"]) == ("FAILED", "ERROR")
            assert [name for name, state in ui.not_green().items() if state == "FAILED"] == ["release"]
