"""An export format from another package, found through real entry points."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from building import build, rebuild, write_files

from kgmerge_assets.model.errors import UsageError
from kgmerge_assets.model.plugins import plugins

FILES = {
    "a_nodes.tsv": "id→category→synonym\nA:1→biolink:Gene→x|y\nA:2→biolink:Gene→\n",
    "a_edges.tsv": "subject→predicate→object\nA:1→biolink:related_to→A:2\n",
}
CODE = """
from pydantic import BaseModel

from kgmerge_assets import ExportFormat, LineFormat, ReleaseFile

ENDING = ""


class PairOptions(BaseModel):
    separator: str = " "


class Pairs(ExportFormat):
    options_model = PairOptions

    def files(self, graph):
        def text():
            pairs = self.engine.rows(f"select subject, object from ({graph.typed('edges')}) as t order by 1, 2")
            return "".join(self.options.separator.join(pair) + ENDING + "\\n" for pair in pairs)

        yield ReleaseFile.of_text(f"{graph.settings.name}_pairs.txt", graph.digest, text)


class IdOptions(BaseModel):
    width: int


class Ids(LineFormat):
    extension = "ids"
    options_model = IdOptions

    def lines(self, part):
        return f"select _row, left(id, {self.options.width}) || '{ENDING}' || chr(10) as line from ({part.typed}) as t"


class Astray(ExportFormat):
    def files(self, graph):
        yield ReleaseFile.of_text("../astray.txt", "", str)
"""
ENTRY_POINTS = """[kgmerge.export_formats]
pairs = lab_formats:Pairs
ids = lab_formats:Ids
astray = lab_formats:Astray
broken = lab_formats:Missing
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    def forget():
        plugins.cache_clear()
        sys.modules.pop("lab_formats", None)

    def install(version="1.0", code=CODE):
        shutil.rmtree(tmp_path / "site", ignore_errors=True)
        files = {
            "lab_formats.py": code,
            f"lab_formats-{version}.dist-info/METADATA": f"Name: lab-formats\nVersion: {version}\n",
            f"lab_formats-{version}.dist-info/entry_points.txt": ENTRY_POINTS,
        }
        write_files(tmp_path / "site" / version, files)
        monkeypatch.syspath_prepend(tmp_path / "site" / version)
        forget()

    install()
    yield install
    forget()


def exported(built):
    return [(built.folder / name).read_text() for name in ("g_pairs.txt", "g_nodes.ids")]


def test_its_files_follow_its_options_and_its_version(tmp_path, install):
    def built_with(**options):
        return build(tmp_path / "p", FILES, exports={"formats": ["pairs", "ids"], "options": options})

    assert exported(built_with(ids={"width": 1})) == ["A:1 A:2\n", "A\nA\n"]
    assert not rebuild(tmp_path / "p").rebuilt
    assert exported(built_with(ids={"width": 3}, pairs={"separator": ";"})) == ["A:1;A:2\n", "A:1\nA:2\n"]
    install("2.0", CODE.replace('ENDING = ""', 'ENDING = "."'))
    assert exported(rebuild(tmp_path / "p")) == ["A:1;A:2.\n", "A:1.\nA:2.\n"]


def test_the_merge_command_takes_it(tmp_path, install):
    write_files(tmp_path, FILES)
    command = "-m kgmerge_assets merge -n a_nodes.tsv -e a_edges.tsv --skip-normalize -o out/g.duckdb -f pairs"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, *command.split()], cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "out/merged_graph_pairs.txt").read_text() == "A:1 A:2\n"
    assert "options" not in json.loads((tmp_path / "out/g.manifest.json").read_text())["settings"]["exports"]


@pytest.mark.parametrize(
    ("exports", "message"),
    [
        ({"formats": "pair"}, "Input should be 'tsv', .* or 'pairs'"),
        ({"formats": "ids"}, r"options\.ids\.width: Field required"),
        ({"options": {"ids": {"width": "wide"}}}, r"options\.ids\.width: Input should be a valid integer"),
        ({"options": {"pairs": {"seperator": ";"}}}, "has no option 'seperator'.*separator"),
        ({"options": {"tsv": {}}}, "'tsv', which no installed plug-in adds"),
        ({"formats": "broken"}, "'broken' of lab-formats 1.0 cannot be loaded"),
        ({"formats": "astray"}, "outside the release"),
    ],
)
def test_a_mistake_is_named(tmp_path, install, exports, message):
    with pytest.raises(UsageError, match=message):
        build(tmp_path / "p", FILES, exports=exports)
