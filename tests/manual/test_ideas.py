"""The rows on the page of ideas go through a build as the page says."""

import re

from building import rebuild, write_files
from manual_pages import examples, text_of

PAGE = "docs/ideas.md"


def tables():
    """Each table that follows a name and a colon, as rows of cells with the header first."""
    for name, text in re.findall(r"`([\w.]+)`:\n\n((?:\|.*\n)+)", text_of(PAGE)):
        header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines())
        yield name, [header, *rows]


def as_cell(value):
    return ", ".join(value) if isinstance(value, list) else "" if value is None else str(value)


def test_the_files_give_the_tables(tmp_path):
    [project] = examples(PAGE)
    files = {name: "".join("\t".join(row) + "\n" for row in rows) for name, rows in tables() if name.endswith(".tsv")}
    write_files(tmp_path, files | {"kgmerge.yaml": project.text})
    built = rebuild(tmp_path)
    results = {name: rows for name, rows in tables() if name not in files}
    assert list(results) == ["nodes", "dangling_edges", "edges", "row_ledger"]
    for name, (header, *shown) in results.items():
        only_read = "where rows_read > 0" if name == "row_ledger" else ""
        rows = built.rows(f"select {', '.join(header)} from {name} {only_read}")
        assert sorted(list(map(as_cell, row)) for row in rows) == sorted(shown)
