"""Each message that the page of errors quotes is provoked, through the command line."""

import gzip
import io
import re
from pathlib import Path

import openpyxl
import pytest
from building import kgmerge, write_files, write_project
from manual_pages import text_of

NODES = "id→category→name\nA:1→biolink:Gene→a\nB:1→biolink:Disease→b\n"
HEADER = "subject→predicate→object\n"
EDGES = f"{HEADER}A:1→biolink:causes→B:1\n"
STRAY_EDGES = "X:1→biolink:causes→B:1\nX:2→biolink:causes→B:1\n"


def workbook_of_two_tables():
    book, file = openpyxl.Workbook(), io.BytesIO()
    for sheet in (book.active, book.create_sheet()):
        sheet.append(["subject", "predicate", "object"])
        sheet.append(["A:1", "biolink:causes", "B:1"])
    book.save(file)
    return file.getvalue()


def printed(command="build", files=None, lab=None, **settings):
    """What a command prints in a small project, after these changes to its files, its source and its settings."""
    source = {"nodes": "nodes.tsv", "edges": "edges.tsv"} | (lab or {})
    write_project(Path(), {"nodes.tsv": NODES, "edges.tsv": EDGES}, sources={"lab": source}, **settings)
    write_files(Path(), files or {})
    return kgmerge(*command.split()).output


MISTAKES = {
    "There is no project at": {"command": "build nowhere"},
    "this is not valid YAML": {"files": {"kgmerge.yaml": "mappings: *.tsv"}},
    "unknown key": {"mapings": []},
    "there is no such file": {"lab": {"edges": "other.tsv"}},
    "the environment has no variable": {"lab": {"edges": "http://127.0.0.1/${NO_SUCH_VARIABLE}/edges.tsv"}},
    "No mappings were given": {"command": "merge -n nodes.tsv"},
    "column, which edges need": {"files": {"edges.tsv": "gene→disease\n1→2\n"}},
    "cells and the header has": {"files": {"edges.tsv": f"{EDGES}a→b→c→d\n"}},
    "is not UTF-8": {"files": {"nodes.tsv": "id\tname\nA:1\tSjögren\n".encode("cp1252")}},
    "has tables on several sheets": {"files": {"lab.xlsx": workbook_of_two_tables()}, "lab": {"edges": "lab.xlsx"}},
    "is a web page or XML": {"files": {"edges.tsv": "<!DOCTYPE html>\n<html></html>\n"}},
    "is a Git LFS pointer": {"files": {"edges.tsv": "version https://git-lfs.github.com/spec/v1\nsize 1\n"}},
    "is damaged or cut short": {"files": {"edges.tsv": gzip.compress(EDGES.encode())[:-12]}},
    "is OWL or RDF": {"files": {"hp.owl": '<?xml version="1.0"?>\n<rdf:RDF/>'}, "lab": {"ontology": "hp.owl"}},
    "is not an SSSOM file": {"mappings": "nodes.tsv"},
    "its SHA-256 is": {"lab": {"edges": {"file": "edges.tsv", "sha256": "a" * 64}}},
    "the table has no column": {"lab": {"transform_edges": {"rename": {"gene": "subject"}}}},
    "the query failed": {"lab": {"transform_edges": {"sql": "select * from lab"}}},
    "beside the project file": {"lab": {"transformer": "lab.Genes"}},
    "There is no release at": {"command": "explain A:1"},
    "Check the free space and permissions": {"output": "nodes.tsv/build"},
    "Out of Memory Error": {"engine": {"memory_limit": "100KB"}},
}
# These need whole builds, so they share one project.
BLOCKED = ["A blocking check failed", "yet none is kept"]
WARNED = ["of its edges as dangling", "drop_since_release", "TSV cannot carry"]
PUBLISHING = [
    "exists with other content",
    "was withdrawn by a rollback",
    "differs from its manifest",
    "holds the release of another project",
]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_page_quotes_only_messages_that_are_provoked_here():
    quoted = re.findall(r"^\| `(.+?)` \|", text_of("docs/errors.md"), re.MULTILINE)
    assert sorted(quoted) == sorted([*MISTAKES, *BLOCKED, *WARNED, *PUBLISHING])


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_gives_its_message(message):
    assert message in printed(**MISTAKES[message])


def test_checks_and_publishing_give_their_messages():
    output = printed(files={"edges.tsv": HEADER + STRAY_EDGES})
    assert all(message in output for message in BLOCKED), output
    assert Path("build/blocked_qc_report.html").is_file()

    printed("build --version 1", {"edges.tsv": f"{EDGES}B:1→biolink:related_to→A:1\n"})
    worse = {"edges.tsv": EDGES + STRAY_EDGES, "nodes.tsv": NODES.replace("→a\n", '→"two\nlines"\n')}
    output = printed(files=worse)
    assert all(message in output for message in WARNED), output

    taken, withdrawn, damaged, foreign = PUBLISHING
    assert taken in printed("build --version 1", worse)
    kgmerge("rollback", "1")
    assert withdrawn in printed(files=worse)
    Path("build/release/g_nodes.tsv").unlink()
    assert damaged in printed("verify")
    assert foreign in printed("build other.yaml", {"other.yaml": "sources: {lab: {nodes: nodes.tsv}}"})
