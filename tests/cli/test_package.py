"""The installed package works away from the checkout. It borrows this environment's dependencies."""

import os
import subprocess
import sys
import tomllib

import pytest
from building import REPOSITORY, query_database
from dagster_runs import example
from packaging.requirements import Requirement

pytestmark = pytest.mark.package

A_USERS_DEFINITIONS = """
import dagster as dg
from kgmerge_assets import KgmergeComponent, build_definitions

@dg.asset(deps=[["kg", "release"]], backfill_policy=dg.BackfillPolicy.single_run())
def search_index() -> None: ...

defs = dg.Definitions.merge(dg.Definitions(assets=[search_index]), build_definitions(".", key_prefix="kg"))
dg.Definitions.validate_loadable(defs)
with dg.instance_for_test() as instance:
    job = defs.resolve_job_def("kg_rebuild")
    result = job.execute_in_process(instance=instance, partition_key="genes")
    own = defs.resolve_implicit_global_asset_job_def()
    own.execute_in_process(instance=instance, asset_selection=[search_index.key])
    assert instance.get_latest_materialization_event(search_index.key)
    assert "ledger_balances" in {check.check_name for check in result.get_asset_check_evaluations() if check.passed}
    assert len(instance.fetch_materializations(dg.AssetKey(["kg", "release"]), limit=9).records) == 1
    print(dg.__version__, len(instance.get_materialized_partitions(dg.AssetKey(["kg", "exports"]))))
"""


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def pip(*arguments):
    run(sys.executable, "-m", "pip", *arguments, "--no-deps")


def wheel(folder):
    pip("wheel", REPOSITORY, "--wheel-dir", folder)
    return next(folder.glob("*.whl"))


def git_url(folder):
    if not (REPOSITORY / ".git").exists():
        pytest.skip("needs a git checkout")
    return f"git+{REPOSITORY.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installed_package_builds_its_example(tmp_path, package):
    site = tmp_path / "site"
    pip("install", package(tmp_path), "--target", site)
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert str(site) in run(sys.executable, "-c", "import kgmerge_assets; print(kgmerge_assets.__file__)", **outside)
    run(site / "bin/kgmerge", "init", "demo", **outside)
    run(site / "bin/kgmerge", "build", "demo", **outside)
    assert query_database(tmp_path / "demo/build/release/example.duckdb", "from edges")


def oldest_allowed(package):
    dependencies = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["dependencies"]
    [requirement] = [given for given in map(Requirement, dependencies) if given.name == package]
    return next(bound.version for bound in requirement.specifier if bound.operator == ">=")


def test_the_oldest_dagster_allowed_builds_the_assets_in_a_users_definitions(tmp_path):
    site, oldest = tmp_path / "site", oldest_allowed("dagster")
    pins = [f"{package}=={oldest}" for package in ("dagster", "dagster-shared", "dagster-pipes")]
    pip("install", *pins, f"dagster-duckdb=={oldest_allowed('dagster-duckdb')}", "--target", site, "--no-compile")
    project = example(tmp_path / "project")
    path = os.pathsep.join([str(site), str(REPOSITORY)])
    shown = run(sys.executable, "-c", A_USERS_DEFINITIONS, cwd=project, env=os.environ | {"PYTHONPATH": path})
    assert shown.split()[-2:] == [oldest, "5"]
    assert query_database(project / "build/release/example.duckdb", "from edges")
