"""The settings of a Dagster home, and mounting a project in YAML."""

import os
import subprocess
import sys

import dagster as dg
import pytest
from building import write_files, write_project
from dagster.components.testing import create_defs_folder_sandbox
from dagster_runs import materializations, run

from kgmerge_assets import build_definitions
from kgmerge_assets.orchestration.running import open_home

FILES = {"a_nodes.tsv": "id→category\nX:1→biolink:Gene\n"}


@pytest.mark.parametrize(
    ("settings", "is_on"),
    [(None, False), ("", False), ("run_retries: {enabled: true}", False), ("telemetry: {enabled: true}", True)],
)
def test_telemetry_is_off_unless_the_home_turns_it_on(tmp_path, settings, is_on):
    write_files(tmp_path, {} if settings is None else {"dagster.yaml": settings})
    with open_home(tmp_path) as instance:
        assert instance.telemetry_enabled is is_on
    assert settings is None or (tmp_path / "dagster.yaml").read_text() == settings


def test_a_build_in_a_new_home_prints_and_logs_nothing_for_telemetry(tmp_path):
    (home := tmp_path / "home").mkdir()
    command = [sys.executable, "-m", "kgmerge_assets", "build", "-q", str(write_project(tmp_path, FILES))]
    environment = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    done = subprocess.run(command, env=environment | {"DAGSTER_HOME": str(home)}, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert not (home / "logs").exists() and not (home / ".telemetry").exists()


def test_a_run_without_logger_settings_prints_no_event_of_a_step(tmp_path, capfd):
    job = build_definitions(write_project(tmp_path, FILES)).resolve_job_def("rebuild")
    assert job.execute_in_process(partition_key="a").success
    shown = capfd.readouterr().err
    assert "Published version" in shown and "STEP_START" not in shown


def test_a_component_mounts_a_project_beside_its_yaml():
    with create_defs_folder_sandbox() as sandbox:
        folder = sandbox.defs_folder_path / "graph"
        mount = "type: kgmerge_assets.KgmergeComponent\nattributes: {project: main, key_prefix: kg}\n"
        write_files(folder, {"defs.yaml": mount})
        write_project(folder / "main", FILES)
        with sandbox.build_all_defs() as definitions:
            dg.Definitions.validate_loadable(definitions)
            made = materializations(run(definitions, {"dagster/partition": "a"}, job="kg_rebuild"))
        assert made["kg/release", None]["nodes"] == 1
