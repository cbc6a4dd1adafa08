"""A local release as plain values, to compare it with an earlier one or with a clean build's."""

import hashlib
import json
import shutil
import tempfile
from pathlib import Path

import pyarrow.parquet as pq
from building import rebuild
from releases import tables_of


def file_bytes(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def manifest_of(project):
    return json.loads((project / "build/release/manifest.json").read_bytes())


def is_whole(project):
    """Whether the release folder holds just the files of its manifest."""
    found = {name: hashlib.sha256(data).hexdigest() for name, data in file_bytes(project / "build/release").items()}
    del found["manifest.json"]
    return found == {each["path"]: each["sha256"] for each in manifest_of(project)["outputs"]}


def content(project):
    """Every table and export. The report is left out, since it compares with the release before."""
    folder, manifest = project / "build/release", manifest_of(project)
    found = {key: manifest[key] for key in ("graph_digest", "inputs", "tables", "ledger", "source_digests")}
    for name, data in file_bytes(folder).items():
        edition, _, file = name.rpartition("/")
        if name.endswith(".duckdb"):
            found |= {f"{edition}table {table}": rows for table, rows in tables_of(folder / name).items()}
        elif name.endswith(".parquet"):
            found[name] = sorted(map(repr, pq.ParquetFile(folder / name).read().to_pylist()))
        elif not file.startswith(("qc_report", "manifest")):
            found[name] = data
    return found


def clean_content(project):
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(project, Path(scratch, "clean"), ignore=shutil.ignore_patterns("build"))
        rebuild(copy)
        return content(copy)
