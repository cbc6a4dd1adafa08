"""The states that the UI shows are those of the project."""

import pytest
import yaml
from building import kgmerge, write_files, write_project
from dagster_runs import change_settings, materializations
from dagster_ui import METADATA, ui_of, values_of

from kgmerge_assets import build_definitions
from kgmerge_assets.orchestration.resources import range_over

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
    assert ui.checks("release")["up_to_date"]["merged_edges"].startswith("singletons changed")

    (ui.folder / "b_edges.tsv").unlink()
    ui.launch("source_files")
    assert "no longer" in ui.checks("release")["up_to_date"]["raw_sources [b]"]
    ui.rebuild()
    assert ui.checks("release")["up_to_date"]["status"] == "SUCCEEDED"


def test_the_launchpad_opens_on_the_projects_settings_alone(tmp_path):
    with ui_of(write_project(tmp_path, FILES, dangling="keep", engine={"threads": 1})) as ui:
        (code,) = ui.workspace.create_request_context().code_location_names
        job = (
            f'selector: {{repositoryLocationName: "{code}", repositoryName: "__repository__", pipelineName: "rebuild"}}'
        )
        schema = ui.ask(f"{{ runConfigSchemaOrError({job}) {{ ... on RunConfigSchema {{ rootDefaultYaml }} }} }}")
        shown = yaml.safe_load(schema["runConfigSchemaOrError"]["rootDefaultYaml"])["resources"]
        assert {name for name, each in shown.items() if each} == {"kgmerge"}
        assert shown["kgmerge"]["config"]["dangling"] == "keep" and "duckdb" not in shown["kgmerge"]["config"]
        assert ui.run("rebuild", {"resources": shown}, partition_key="a").success
        for asset in ("pruned_graph", "merged_edges", "qc_report", "exports", "release"):
            source = "a" if asset in ("pruned_graph", "qc_report", "exports") else None
            assert ui.metadata(asset, source)["dangling_edges"] == 1, "a kept edge still dangles"


def test_a_release_is_named_held_back_and_rolled_back(ui):
    def rebuild(**options):
        return ui.run("rebuild", {"resources": {"kgmerge": {"config": options}}}, partition_key="a")

    def state():
        return ui.metadata("release")["version"], ui.checks("release")["up_to_date"]["status"]

    assert rebuild(version="one").success and state() == ("one", "SUCCEEDED")
    write_files(ui.folder, {"a_edges.tsv": EDGES})
    assert ("release", None) not in materializations(rebuild(publish=False))
    assert state() == ("one", "FAILED")
    assert rebuild(version="two").success and state() == ("two", "SUCCEEDED")

    def roll_back(version):
        job = build_definitions(ui.folder).resolve_job_def("rollback")
        return job.execute_in_process({"version": version}, ui.instance, raise_on_error=False)

    assert "one" in ui.errors(roll_back("ome"))[-1]["message"]
    assert roll_back("one").success and state() == ("one", "FAILED")
    run = rebuild()
    assert run.success, ui.errors(run)
    assert ("release", None) not in materializations(run)
    assert "withdrawn" in ui.checks("release")["up_to_date"]["release"]


def two_releases(ui):
    for version, edges in (("one", EDGES), ("two", EDGES + "X:1→biolink:affects→X:2\n")):
        write_files(ui.folder, {"b_edges.tsv": edges})
        options = {"resources": {"kgmerge": {"config": {"version": version}}}}
        assert ui.run("rebuild", options, partition_key="a").success


def roll_back_in(ui, version):
    job = build_definitions(ui.folder).resolve_job_def("rollback")
    return job.execute_in_process({"version": version}, ui.instance).success


ROLLBACKS = {
    "the job": roll_back_in,
    "observing": lambda ui, version: kgmerge("rollback", version, ui.folder) and ui.launch("source_files").success,
    "a run": lambda ui, version: kgmerge("rollback", version, ui.folder) and ui.rebuild().success,
}


@pytest.mark.parametrize("roll_back", ROLLBACKS.values(), ids=ROLLBACKS)
def test_after_a_rollback_release_describes_the_current_one_and_the_withdrawn_report_says_so(tmp_path, roll_back):
    notice = "version two, which a rollback has withdrawn"
    with ui_of(write_project(tmp_path, FILES)) as ui:
        two_releases(ui)
        newer, checks = ui.metadata("release"), ui.checks("release_report")
        assert "| two | current |" in newer["releases"] and "| one |  |" in newer["releases"]

        assert roll_back(ui, "one")
        shown, report = ui.metadata("release"), ui.metadata("release_report")
        assert (shown["version"], shown["edges"], newer["edges"]) == ("one", 2, 3) and "g.duckdb" in shown["files"]
        assert "| two | withdrawn |" in shown["releases"] and "| one | current |" in shown["releases"]
        assert ui.page(shown["report"]) == (tmp_path / "build/releases/one/qc_report.html").read_bytes()
        assert ui.not_green() == {} and ui.checks("release")["up_to_date"]["status"] == "FAILED"
        assert notice in report["withdrawn"]
        assert all(notice.encode() in ui.page(each["report"]) for each in (report, newer))
        assert [each["status"] for each in ui.checks("release_report").values()] == ["SUCCEEDED"] * len(checks)

        assert roll_back_in(ui, "two")
        report = ui.metadata("release_report")
        assert ui.metadata("release")["version"] == "two" and "withdrawn" not in report
        assert not any(notice.encode() in ui.page(each["report"]) for each in (report, newer))


def test_a_run_that_is_refused_at_its_start_blames_no_source(ui):
    bad_version = {"resources": {"kgmerge": {"config": {"version": "2027 spring"}}}}
    run = ui.run("rebuild", bad_version, tags=range_over(["a", "b"]))
    assert "cannot be a version" in ui.errors(run)[0]["message"] and ui.red_partitions() == set()

    change_settings(ui.folder, lambda given: given.update(output="taken"))
    write_files(ui.folder, {"taken/release/manifest.json": '{"of": "another tool"}'})
    assert "not written by kgmerge" in ui.errors(ui.rebuild("b"))[0]["message"] and ui.red_partitions() == set()


def test_the_input_files_have_metadata_after_a_rebuild(ui):
    ui.launch("source_files")
    write_files(ui.folder, {"b_edges.tsv": EDGES + DANGLING})
    ui.rebuild()
    shown = {
        asset: values_of(ui.node(asset, f"assetObservations(limit: 1) {{ {METADATA} }}")["assetObservations"][0])
        for asset in ("source_files", "mapping_files")
    }
    assert {values["status"] for values in shown.values()} == {"Read by the last build"}
    assert r"| b\_edges.tsv | 3 |" in shown["source_files"]["files"]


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


def test_a_blocked_run_that_is_not_to_be_published_still_writes_its_preview(tmp_path):
    write_project(tmp_path, FILES, gates={"dangling": {"share": 0.1, "severity": "block"}})
    result = kgmerge("build", tmp_path, "--no-publish")
    assert result.exit_code == 1 and result.output.count("A blocking check failed") == 1
    assert list((tmp_path / "build/preview").iterdir())


def test_the_report_is_linked_from_the_qc_assets_the_checks_and_the_release(ui):
    assert ui.page(ui.metadata("release")["report"]) == (ui.folder / "build/release/qc_report.html").read_bytes()
    link, own = ui.metadata("release_report")["report"], ui.metadata("qc_report", "b")["report"]
    assert {each["report"] for each in ui.checks("release_report").values()} == {link}
    assert f'id="{own.partition("#")[2]}"'.encode() in ui.page(own)
    series = {name: count for name, count in ui.metadata("release_report").items() if name.startswith("dangling_edges")}
    assert series == {"dangling_edges": 1, "dangling_edges in a": 1, "dangling_edges in b": 0}

    write_files(ui.folder, {"a_edges.tsv": EDGES + DANGLING.replace("Y:9", "Z:7")})
    ui.launch("release")
    assert b"Z:7" in ui.page(own) and b"Z:7" not in ui.page(link), "an old build's link opens that build's report"
