import textwrap

import pytest
import yaml

from kgmerge_assets.graph.joined_graph import joined_graph, joined_rows, rejected_rows
from kgmerge_assets.inputs.session import open_build
from kgmerge_assets.model.schema import ITEM_SEPARATOR, JSON_MARK, LINE_BITS
from kgmerge_assets.project.project import load_project


class Lab:
    """A project folder, built as far as `joined_graph`."""

    def __init__(self, path):
        self.path = path
        self.built = []

    def write(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(textwrap.dedent(text).lstrip("\n"))

    def transformer(self, body, name="mine.py"):
        head = "import pandas as pd\nfrom kgmerge_assets import GraphTransformer\nclass Lab(GraphTransformer):\n"
        self.write(name, head + textwrap.indent(textwrap.dedent(body).lstrip("\n"), "    "))

    def project(self, **settings):
        self.write("kgmerge.yaml", yaml.safe_dump(settings, sort_keys=False))

    def source(self, **entry):
        self.project(sources={"lab": entry})

    def run(self, work, only_look=False):
        self.built.clear()
        with open_build(load_project(self.path)) as build:
            build.only_look = only_look
            build.on_start = lambda stage, partition: self.built.append(f"{stage} {partition}")
            return work(build)

    def summary(self, source="lab"):
        return self.run(lambda build: joined_graph.each(build)[source].summary)

    def rows(self, kind, columns, source="lab", rejected=False):
        """These columns of each row, where `_line` is its line. Lists are shown with semicolons."""

        def read(build):
            joined_graph.each(build)
            query = (rejected_rows if rejected else joined_rows)(build, source, kind).query
            return build.engine.arrow(f"select *, _row % {1 << LINE_BITS} as _line from ({query}) order by _row")

        def shown(value):
            if not isinstance(value, str):
                return value
            return value.replace(JSON_MARK, "").removesuffix(ITEM_SEPARATOR).replace(ITEM_SEPARATOR, ";")

        return [tuple(shown(row.get(name)) for name in columns.split()) for row in self.run(read).to_pylist()]


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


@pytest.fixture
def other_lab(tmp_path_factory):
    return Lab(tmp_path_factory.mktemp("other"))
