"""Runs the readers on files written for the test, and reads their parts back."""

import json
from dataclasses import dataclass
from decimal import Decimal
from itertools import count

import pyarrow.parquet as pq
import pytest

from kgmerge_assets.model.schema import ITEM_SEPARATOR, JSON_MARK
from kgmerge_assets.read.files import chunks
from kgmerge_assets.read.files.block import Ingested, InputFile, Target
from kgmerge_assets.read.kgx.ingest import ingest, ingest_tables
from kgmerge_assets.read.kgx.tabular import read_table
from kgmerge_assets.read.sssom import ingest_mappings
from kgmerge_assets.settings.source_settings import ReadOptions


def stored_rows(dataset, folder, in_order=True):
    rows = []
    for part in dataset.parts:
        found = pq.ParquetFile(folder / part.name).read().to_pylist()
        assert (len(found), found[0]["_row"], found[-1]["_row"]) == (part.rows, part.first_row, part.last_row)
        assert set(found[0]) - {"_row", "_file"} <= set(dataset.columns)
        rows += [dict.fromkeys(dataset.columns) | row for row in found]
    numbers = [row["_row"] for row in rows]
    assert (numbers if in_order else sorted(numbers)) == sorted(set(numbers))
    return sorted(rows, key=lambda row: row["_row"])


@dataclass
class Result:
    ingested: Ingested
    folder: object

    def __post_init__(self):
        self.columns = self.ingested.accepted.columns
        self.rows = stored_rows(self.ingested.accepted, self.folder)
        self.rejected = stored_rows(self.ingested.rejected, self.folder)
        assert self.ingested.rows_read == len(self.rows) + len(self.rejected)

    def __getitem__(self, name):
        """A column's values as text, or as lists of text."""
        cells = [row[name] for row in self.rows]
        if name not in self.columns:
            return cells
        cells = [cell and cell.replace(JSON_MARK, "").removesuffix(ITEM_SEPARATOR) for cell in cells]
        return [cell and cell.split(ITEM_SEPARATOR) for cell in cells] if self.columns[name].is_list else cells

    def values(self, name):
        """A column's values with their own types. A number with a fraction is a `Decimal`."""

        def item(text):
            if not text.startswith(JSON_MARK):
                return text
            return Decimal(text[1:]) if text.endswith("inf") else json.loads(text[1:], parse_float=Decimal)

        def value(cell):
            items = list(map(item, cell.removesuffix(ITEM_SEPARATOR).split(ITEM_SEPARATOR)))
            return items if ITEM_SEPARATOR in cell else items[0]

        return [row[name] and value(row[name]) for row in self.rows]


class Readers:
    def __init__(self, root):
        self.root = root
        self._numbers = count()

    def folder(self):
        folder = self.root / str(next(self._numbers))
        folder.mkdir()
        return folder

    def file(self, content, name):
        if not isinstance(content, str | bytes):
            return InputFile(content, content.name)
        path = self.folder() / name
        path.write_bytes(content.replace("→", "\t").encode() if isinstance(content, str) else content)
        return InputFile(path, name)

    def ingest(self, files, kind, single_valued=(), **options):
        folder = self.folder()
        return Result(ingest(files, Target("lab", kind, single_valued), ReadOptions(**options), folder), folder)

    def nodes(self, content, name="a_nodes.tsv", **options):
        return self.ingest([self.file(content, name)], "nodes", **options)

    def edges(self, content, name="a_edges.tsv", **options):
        return self.ingest([self.file(content, name)], "edges", **options)

    def from_tables(self, tables, kind="nodes"):
        folder = self.folder()
        return Result(ingest_tables(tables, Target("lab", kind), ReadOptions(), folder), folder)

    def blocks(self, content, name="t.csv", **options):
        return list(read_table([self.file(content, name)], ReadOptions(**options)))

    def table(self, content, name="t.csv", **options):
        blocks = self.blocks(content, name, **options)
        return [row for block in blocks for row in block.drop_columns(["_row", "_file"]).to_pylist()]

    def mappings(self, content, name="m.sssom.tsv"):
        folder = self.folder()
        found = ingest_mappings(self.file(content, name), folder)
        return found, stored_rows(found.rows, folder, in_order=False)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    return Readers(tmp_path_factory.mktemp("read"))


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(chunks, "BLOCK_BYTES", 64)
