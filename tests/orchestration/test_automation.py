import dagster as dg
import pytest
from building import opened, rebuild, write_files, write_project
from dagster._core.definitions.data_version import CachingStaleStatusResolver, StaleStatus
from dagster._core.loader import LoadingContextForTest
from dagster_runs import SOURCES, WHOLE_RANGE, add_an_edge, add_source, change_settings, example, materializations, run

from kgmerge_assets import build_definitions
from kgmerge_assets.model.errors import UsageError
from kgmerge_assets.publish.input_versions import mapping_version, source_version, stamps_digest


def ticking(definitions):
    """A function that evaluates the sensor once, and gives the tags of the runs that it asks for."""
    sensor, cursors = definitions.resolve_sensor_def("rebuild_on_change"), [None]

    def tick():
        result = sensor.evaluate_tick(dg.build_sensor_context(cursor=cursors[-1], definitions=definitions))
        cursors.append(result.cursor)
        return [request.tags for request in result.run_requests]

    return tick


def test_the_schedule_follows_the_project_and_includes_a_new_source(tmp_path):
    folder = example(tmp_path, schedule={"cron": "5 4 * * 1", "timezone": "Europe/Berlin"})
    schedule = build_definitions(folder).resolve_schedule_def("scheduled_rebuild")
    assert (schedule.cron_schedule, schedule.execution_timezone) == ("5 4 * * 1", "Europe/Berlin")
    assert schedule.default_status == dg.DefaultScheduleStatus.RUNNING
    add_source(folder, "extra")
    (request,) = schedule.evaluate_tick(dg.build_schedule_context()).run_requests
    assert ("exports", "extra") in materializations(run(build_definitions(folder), request.tags))


def test_nothing_runs_by_itself_unless_the_project_asks(tmp_path):
    definitions = build_definitions(example(tmp_path))
    assert definitions.resolve_schedule_def("scheduled_rebuild").default_status == dg.DefaultScheduleStatus.STOPPED
    assert definitions.resolve_sensor_def("rebuild_on_change").default_status == dg.DefaultSensorStatus.STOPPED


@pytest.mark.parametrize("schedule", [{"cron": "nightly"}, {"cron": "0 3 * * *", "timezone": "Mars/Base"}])
def test_a_wrong_schedule_is_explained(tmp_path, schedule):
    with pytest.raises(UsageError, match="five cron fields"):
        build_definitions(example(tmp_path, schedule=schedule))


def test_the_sensor_launches_one_run_once_files_have_stopped_changing(tmp_path):
    rebuild(example(tmp_path))
    tick = ticking(build_definitions(tmp_path))
    (tmp_path / "sources/genes_nodes.tsv").touch()
    assert [tick(), tick(), tick()] == [[], [], []]
    for _ in range(3):
        add_an_edge(tmp_path)
        assert tick() == []
    (tags,) = tick()
    assert tags.items() >= WHOLE_RANGE.items()
    assert [tick(), tick()] == [[], []]


def test_the_sensor_needs_no_reload_to_build_a_new_source(tmp_path):
    tick = ticking(build_definitions(example(tmp_path)))
    add_source(tmp_path, "extra")
    assert tick() == []
    (tags,) = tick()
    assert tags.items() >= WHOLE_RANGE.items(), "the daemon refuses a partition that it has not loaded"
    assert ("exports", "extra") in materializations(run(build_definitions(tmp_path), tags))


def test_the_sensor_builds_a_project_whose_sources_were_all_replaced(tmp_path):
    tick = ticking(build_definitions(example(tmp_path)))
    change_settings(tmp_path, lambda given: given["sources"].clear())
    add_source(tmp_path, "extra")
    assert tick() == []
    (tags,) = tick()
    assert ("exports", "extra") in materializations(run(build_definitions(tmp_path), tags))


def test_the_sensor_outlasts_a_half_edited_project_file(tmp_path):
    tick, file = ticking(build_definitions(example(tmp_path))), tmp_path / "kgmerge.yaml"
    whole = file.read_text()
    file.write_text("sources: [")
    assert [tick(), tick()] == [[], []]
    file.write_text(whole)
    assert [len(tick()), len(tick())] == [0, 1]


def stale_after_observing(definitions, instance):
    graph = definitions.resolve_asset_graph()
    job = definitions.resolve_implicit_global_asset_job_def()
    for name, partition in [("source_files", SOURCES[0]), ("mapping_files", None)]:
        job.execute_in_process(instance=instance, asset_selection=[dg.AssetKey(name)], partition_key=partition)
    resolver = CachingStaleStatusResolver(instance, graph, LoadingContextForTest(instance))
    return {
        (key.path[0], partition)
        for key in graph.materializable_asset_keys
        for partition in (SOURCES if graph.get(key).is_partitioned else [None])
        if resolver.get_status(key, partition) != StaleStatus.FRESH
    }


def test_observing_marks_only_what_reads_a_changed_file(tmp_path):
    definitions = build_definitions(example(tmp_path))
    with dg.DagsterInstance.ephemeral() as instance:
        run(definitions, instance=instance)
        assert stale_after_observing(definitions, instance) == set()
        add_an_edge(tmp_path)
        assert stale_after_observing(definitions, instance) == {("raw_sources", "literature")}
        run(definitions, instance=instance)
        assert stale_after_observing(definitions, instance) == set()
        (tmp_path / "mappings/genes.sssom.yml").write_text("license: CC0\n")
        assert stale_after_observing(definitions, instance) == {("id_map", None)}


@pytest.mark.parametrize("tags", [WHOLE_RANGE, {"dagster/partition": "genes"}])
def test_a_build_of_changes_that_nobody_observed_leaves_nothing_stale(tmp_path, tags):
    definitions = build_definitions(example(tmp_path))
    with dg.DagsterInstance.ephemeral() as instance:
        run(definitions, instance=instance)
        add_an_edge(tmp_path)
        run(definitions, tags, instance=instance)
        assert stale_after_observing(definitions, instance) == set()
        add_an_edge(tmp_path)
        assert stale_after_observing(definitions, instance) == {("raw_sources", "literature")}


@pytest.mark.parametrize(
    ("file", "changed"),
    [
        ("table.csv", {"a"}),
        ("lookup.csv", {"b"}),
        ("b.tsv", {"b"}),
        ("m.sssom.yml", {"mappings"}),
        ("exported.csv", set()),
        ("expect.yaml", set()),
        ("mine.py", set()),
    ],
)
def test_every_kind_of_input_is_watched(tmp_path, file, changed):
    names = ["table.csv", "lookup.csv", "b.tsv", "m.sssom.tsv", "m.sssom.yml", "exported.csv", "expect.yaml", "mine.py"]
    write_project(
        tmp_path,
        dict.fromkeys(names, "before"),
        tables={"t": {"file": "table.csv"}, "u": {"dataset_keys": ["t"]}, "v": {"file": "exported.csv"}},
        sources={
            "a": {"nodes": {"table": "u"}},
            "b": {"nodes": "b.tsv", "transformer": {"object": "mine.Mine", "files": {"lookup": "lookup.csv"}}},
        },
        gates={"qc_expect": "expect.yaml"},
    )

    def versions():
        with opened(tmp_path) as build:
            sources = {name: source_version(build, name) for name in "ab"}
            return sources | {"mappings": mapping_version(build), "stamps": stamps_digest(build.project)}

    before = versions()
    write_files(tmp_path, {file: "afterwards"})
    assert {name for name, version in versions().items() if version != before[name]} == changed | {"stamps"}
