"""The installed package works away from the checkout. It borrows this environment's dependencies."""

import os
import subprocess
import sys

import pytest
from building import REPOSITORY, query_database

pytestmark = pytest.mark.package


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
