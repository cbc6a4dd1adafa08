"""A reader from another installed package is found through its entry point."""

import gzip
import shutil
import sys

import pytest
from building import build, rebuild

from kgmerge_assets.model.errors import DataError, UsageError
from kgmerge_assets.model.plugins import plugins

CODE = """
from pydantic import BaseModel
from kgmerge_assets import RecordReader

class SifReader(RecordReader):
    class Options(BaseModel):
        prefix: str = "A"

    def records(self, file, kind, options):
        for line in file:
            subject, predicate, target = line.decode().split()
            ends = {"subject": f"{options.prefix}:{subject}", "object": f"{options.prefix}:{target}"}
            yield ends | {"predicate": f"biolink:{predicate}"}
"""
FILES = {"s_nodes.tsv": "id\nA:1\nA:2\nB:1\nB:2\n", "s_edges.sif": "1 affects 2\n"}
EDGES = "select subject, predicate, object from edges"


@pytest.fixture
def install(tmp_path_factory, monkeypatch):
    site = tmp_path_factory.mktemp("site")
    monkeypatch.syspath_prepend(site)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def install(code=CODE, version="1.0", entry="sif = kg_sif:SifReader", package="kg_sif"):
        info = f"{package}-1.dist-info"
        shutil.rmtree(site / info, ignore_errors=True)
        (site / info).mkdir()
        (site / info / "METADATA").write_text(f"Name: {package}\nVersion: {version}\n")
        (site / info / "entry_points.txt").write_text(f"[kgmerge.readers]\n{entry}\n")
        (site / f"{package}.py").write_text(code)
        sys.modules.pop(package, None)
        plugins.cache_clear()

    yield install
    sys.modules.pop("kg_sif", None)
    plugins.cache_clear()


def sources(**options):
    return {"n": {"nodes": "s_nodes.tsv"}, "e": {"edges": "s_edges.sif", "format": "sif", "options": options}}


def test_its_files_are_discovered_and_unpacked(tmp_path, install):
    install()
    (tmp_path / "s_edges.sif.gz").write_bytes(gzip.compress(b"1 affects 2\n"))
    assert build(tmp_path, {"s_nodes.tsv": FILES["s_nodes.tsv"]}).rows(EDGES) == [("A:1", "biolink:affects", "A:2")]


def test_new_options_or_a_new_version_read_the_file_again(tmp_path, install):
    install()
    assert build(tmp_path, FILES, sources=sources()).rows(EDGES) == [("A:1", "biolink:affects", "A:2")]
    assert build(tmp_path, {}, sources=sources(prefix="B")).rows(EDGES) == [("B:1", "biolink:affects", "B:2")]
    install(CODE.replace("subject, predicate, target =", "target, predicate, subject ="), "2.0")
    assert rebuild(tmp_path).rows(EDGES) == [("B:2", "biolink:affects", "B:1")]


@pytest.mark.parametrize(
    ("plugin", "options", "message"),
    [
        ({}, {"prefx": "B"}, "`options` of 'e': unknown key 'prefx'. Did you mean 'prefix'"),
        ({}, {"prefix": ["B"]}, "`options` of 'e': prefix: Input should be a valid string"),
        ({"code": "import absent"}, {}, "'sif' of kg_sif 1.0 cannot be loaded: ModuleNotFoundError"),
        ({"code": "SifReader = dict"}, {}, "no subclass of RecordReader"),
        ({"code": CODE.replace("def records", "def rows")}, {}, "does not define records"),
        ({"entry": "tsv = kg_sif:SifReader"}, {}, "'tsv' of kg_sif 1.0 has the name of one of kgmerge's own"),
    ],
)
def test_a_broken_plugin_or_wrong_options_get_a_clear_error(tmp_path, install, plugin, options, message):
    install(**plugin)
    with pytest.raises(UsageError, match=message):
        build(tmp_path, FILES, sources=sources(**options))


def test_two_packages_may_not_offer_one_name(tmp_path, install):
    install()
    install(package="other", entry="sif = other:SifReader")
    with pytest.raises(UsageError, match=r"of other 1\.0 has the same name as one of kg_sif 1\.0"):
        build(tmp_path, FILES)


def test_options_need_the_format_of_a_plugin(tmp_path):
    with pytest.raises(UsageError, match="Name that reader in `format`"):
        build(tmp_path, FILES, sources={"n": {"nodes": "s_nodes.tsv", "options": {"prefix": "B"}}})


def test_a_failure_names_the_plugin_the_file_and_the_record(read, install):
    install()
    with pytest.raises(DataError, match=r"kg_sif 1\.0 failed on e\.sif, record 2: ValueError"):
        read.edges("1 affects 2\n3\n", "e.sif")


def test_a_plugin_is_not_imported_for_other_formats(read, install):
    install("raise RuntimeError")
    assert read.nodes("id\nA:1\n")["id"] == ["A:1"]
