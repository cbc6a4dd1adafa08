"""The task that stores a plain table as a source's nodes or edges, by the rules of every other KGX input."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from kgmerge_assets.model.schema import is_bookkeeping
from kgmerge_assets.read.files.input_file import Ingested, Target
from kgmerge_assets.read.kgx.ingest import ingest_tables
from kgmerge_assets.settings.read_options import ReadOptions
from kgmerge_assets.settings.transform_settings import TransformSettings
from kgmerge_assets.system.paths import AnyPath
from kgmerge_assets.tables import typed_cells
from kgmerge_assets.tables.plain import NO_VALUES, PlainTable, TableBatch
from kgmerge_assets.transformers.steps import applied


@dataclass(frozen=True)
class TableInFolder:
    table: PlainTable
    folder: AnyPath

    def blocks(self) -> Iterator[TableBatch]:
        return self.table.blocks(self.folder)


@dataclass(frozen=True)
class Finish:
    target: Target
    options: ReadOptions
    steps: TransformSettings
    # Names the steps in messages.
    title: str
    # The `_file` of rows that cannot be traced to a line.
    label: str

    def run(self, inputs: Sequence[TableInFolder], malformed: Sequence[TableInFolder], folder: AnyPath) -> Ingested:
        return ingest_tables(self._tables(inputs, malformed), self.target, self.options, folder)

    def _tables(self, inputs: Sequence[TableInFolder], malformed: Sequence[TableInFolder]) -> Iterator[pa.Table]:
        traced = all(each.table.in_order for each in inputs)
        # A batch may lack a column that the steps name, as long as another has it.
        names = dict.fromkeys(name for each in inputs for name in each.table.columns)
        done = 0
        for block in (block for each in inputs for block in each.blocks()):
            length = len(block.row)
            if not traced:
                row = pa.array(np.arange(done + 1, done + length + 1))
                block = replace(block, row=row, file=pa.repeat(self.label, length))
            done += length
            gap: typed_cells.Encoded = (pa.nulls(length, typed_cells.TEXT), NO_VALUES)
            filled = {name: (block.cells[name], block.columns[name]) if name in block.cells else gap for name in names}
            block = applied(typed_cells.block_of(block.row, block.file, filled), self.steps, self.options, self.title)
            yield _typed(block, renames=True)
        yield from (_typed(block, renames=False) for each in malformed for block in each.blocks())


def _typed(block: TableBatch, renames: bool) -> pa.Table:
    names = [f"input{name}" if renames and is_bookkeeping(name) else name for name in block.columns]
    # As JSON, each value of a mixed column keeps its own type.
    columns = [
        (typed_cells.to_json if column.mixed else typed_cells.to_arrow)(block.cells[name], column)
        for name, column in block.columns.items()
    ]
    return pa.table([block.row, block.file, *columns], ["_row", "_file", *names])
