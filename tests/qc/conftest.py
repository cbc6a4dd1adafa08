import json
from types import SimpleNamespace

import pytest
from building import opened, write_project

from kgmerge_assets.publish.release_report import release_report
from kgmerge_assets.qc.stamp import DATA, PAGE


def table(header, *rows):
    return "".join(f"{line.replace(' ', '→')}\n" for line in (header, *rows))


@pytest.fixture
def tsv():
    """File texts, in which a space stands for a tab."""
    return SimpleNamespace(
        table=table,
        nodes=lambda *ids: table("id", *ids),
        edges=lambda *pairs: table("subject object predicate", *(f"{pair} biolink:related_to" for pair in pairs)),
        mappings=lambda *rows: table("subject_id predicate_id object_id", *rows),
    )


@pytest.fixture
def report(tmp_path):
    """Write a project if files are given, and return its report's JSON, with `page` and the `failed` checks."""

    def make(files=None, **settings):
        if files is not None:
            write_project(tmp_path, files, **settings)
        with opened(tmp_path) as build:
            folder = release_report(build).folder
        data = json.loads((folder / DATA).read_bytes())
        failed = {check["name"]: check for check in data["checks"] if not check["passed"]}
        rows = {name: [tuple(row.values()) for row in each["rows"]] for name, each in data["tables"].items()}
        return SimpleNamespace(**data, data=data, failed=failed, rows=rows, page=(folder / PAGE).read_text("utf-8"))

    return make
