"""Reading settings and discovery, as a project uses them."""

import json
import zipfile

import pytest
from building import build, kgmerge, rebuild, write_files, write_project

from kgmerge_assets.model.errors import DataError, UsageError
from kgmerge_assets.project.project import load_project

BIOCYPHER = {
    "Gene-header.csv": ":ID;name;:LABEL",
    "Gene-part000.csv": "G:1;'alpha; one';'Gene|Entity'\n",
    "Gene-part001.csv": "G:2;'beta';'Gene|Entity'\n",
    "Affects-header.csv": ":START_ID;:END_ID;:TYPE",
    "Affects-part000.csv": "G:1;G:2;biolink:affects\n",
}


def test_each_kind_has_its_own_header_file_and_an_edit_to_one_is_seen(tmp_path):
    columns = {"nodes": "Gene-header.csv", "edges": "Affects-header.csv"}
    source = {"nodes": "Gene-part*.csv", "edges": "Affects-part*.csv", "columns": columns, "quote": "'"}
    built = build(tmp_path, BIOCYPHER, sources={"s": source})
    assert built.column("select name from nodes order by id") == ["alpha; one", "beta"]
    assert built.rows("select subject, object from edges") == [("G:1", "G:2")]
    assert "Affects-header.csv" in json.dumps(json.loads((built.folder / "manifest.json").read_text())["inputs"])
    write_files(tmp_path, {"Affects-header.csv": ":END_ID;:START_ID;:TYPE"})
    assert rebuild(tmp_path).rows("select subject, object from edges") == [("G:2", "G:1")]


def test_a_later_part_of_a_table_is_not_taken_to_have_a_header(tmp_path):
    files = {"h.csv": "drug,tissue\n", "p.csv": "aspirin,liver\ncodeine,lung\n"}
    with pytest.raises(DataError, match=r"p\.csv has as many columns.*`columns`"):
        build(tmp_path, files, tables={"t": {"file": ["h.csv", "p.csv"]}})
    built = build(tmp_path, files, tables={"t": {"file": "p.csv", "columns": "h.csv", "export": "csv"}})
    assert (built.folder / "tables/t.csv").read_text().split() == ["drug,tissue", "aspirin,liver", "codeine,lung"]


def test_an_unknown_format_is_a_mistake_in_the_project_file(tmp_path):
    write_project(tmp_path, {}, sources={"s": {"nodes": "n.dat", "format": "jsonll"}})
    with pytest.raises(UsageError, match=r"no input format\. Did you mean 'jsonl'"):
        load_project(tmp_path)


def test_discovery_names_each_data_file_that_nothing_reads(tmp_path):
    unread = {
        "genes.txt": "its name does not say",
        "genes.json": "neither its name nor its content",
        "b_nodes.dat": "its extension is that of no input format",
        "old.duckdb": "only if a source names it",
    }
    quiet = ["README.txt", "metadata.json", "make_nodes.py", "table.csv"]
    files = dict.fromkeys(["a_nodes.tsv", *unread, *quiet], "id\nA:1\n")
    write_project(tmp_path, files, discover=".", tables={"t": "table.csv"})
    with zipfile.ZipFile(tmp_path / "c.zip", "w") as archive:
        for name in ("c_nodes.tsv", "more.tsv", "README.txt"):
            archive.writestr(name, "id\nA:2\n")
    unread["c.zip/more.tsv"] = "its name does not say"
    warnings = [line for line in kgmerge("build", tmp_path).stderr.splitlines() if "was not read" in line]
    assert len(warnings) == len(unread)
    assert all(any(name in line and why in line for line in warnings) for name, why in unread.items())
