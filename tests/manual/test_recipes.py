"""The recipes that show a result give that result."""

import csv
import re
from pathlib import Path

import pytest
from building import kgmerge, write_files
from manual_pages import examples, transcript


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def follow(console):
    """Run a transcript. Each line that it shows must be printed."""
    for command, shown in transcript(console):
        result = kgmerge(*command.split()[1:])
        assert result.exit_code == 0, result.output
        assert set(shown) - {"..."} <= set(result.stdout.splitlines()), result.stdout


def test_a_labs_table_becomes_edges_and_its_ids_are_mapped():
    table, project, edges = examples("docs/recipes/lab-table.md")
    write_files(Path(), {"screen.csv": table.text, "kgmerge.yaml": project.text})
    assert kgmerge("build").exit_code == 0
    header, *shown = (line.split("\t") for line in edges.text.splitlines())
    exported = csv.DictReader(Path("build/release/merged_graph_edges.tsv").read_text().splitlines(), delimiter="\t")
    assert [[row[column] for column in header] for row in exported] == shown

    pairs, mappings, console = examples("docs/recipes/map-ids.md")
    write_files(Path(), {"diseases.csv": pairs.text, "kgmerge.yaml": project.text + mappings.text})
    follow(console)


def test_the_open_edition_lacks_the_restricted_source():
    project, console = examples("docs/recipes/open-edition.md")
    files = {
        "genes_nodes.tsv": "id→category\nA:1→biolink:Gene\nA:2→biolink:Gene\nA:3→biolink:Gene\n",
        "papers_edges.tsv": "subject→predicate→object\nA:1→biolink:interacts_with→A:2\n",
        "clinic_edges.tsv": "subject→predicate→object\nA:1→biolink:interacts_with→A:3\n",
    }
    write_files(Path(), files | {"kgmerge.yaml": project.text})
    follow(console)
    assert re.findall(r"A:\d", Path("build/release/editions/open/open_edges.tsv").read_text()) == ["A:1", "A:2"]
