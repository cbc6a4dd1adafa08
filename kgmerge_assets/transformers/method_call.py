"""The task that calls a transformer's method."""

import copy
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import REQUIRED, Kind
from kgmerge_assets.system.paths import AnyPath, on_disk
from kgmerge_assets.tables import typed_cells
from kgmerge_assets.tables.frames import from_frame, to_frame
from kgmerge_assets.tables.plain import PlainTable, TableBatch, TableInFolder, write_blocks
from kgmerge_assets.transformers.code import Code, blamed, transformer_class
from kgmerge_assets.transformers.files_read import Reads, Recorder
from kgmerge_assets.transformers.querying import INPUT_ROW, positions


@dataclass(frozen=True)
class MethodCall:
    code: Code
    kind: Kind
    kwargs: dict[str, Any]
    # More keywords, which the method gets as paths on its own machine.
    files: dict[str, AnyPath]
    batch_size: int | None
    # Whether the source has no files of this kind, so that the table is the other kind's.
    borrowed: bool
    # Ends the message of a failure.
    advice: str

    def run(self, given: TableInFolder, parts: Sequence[str], folder: AnyPath, stem: str) -> tuple[PlainTable, Reads]:
        """Transform these parts of a table, and store the output. Also returns what else the code read."""
        table, recorder = given.table, Recorder(self.code.locations)
        blocks = table.blocks(given.folder, self.batch_size, parts) if self.batch_size else [table.whole(given.folder)]
        with ExitStack() as stack, transformer_class(self.code, recorder) as subclass:
            kwargs = self.kwargs | {keyword: stack.enter_context(on_disk(file)) for keyword, file in self.files.items()}
            advice = " Take its `kwargs` in the methods, not in `__init__`."
            with blamed(self.code, "creating it", advice), recorder.recording():
                method = getattr(subclass(), f"transform_{self.kind}")
            transformed = (self._transformed(method, block, kwargs, recorder) for block in blocks)
            output = write_blocks(transformed, folder, stem)
        # These are in the fingerprint already.
        for path in (*(module.path for module in self.code.modules.values()), *map(kwargs.get, self.files)):
            recorder.reads.files.pop(str(path), None)
        return output if table.in_order else replace(output, in_order=False), recorder.reads

    def _transformed(self, method: Any, block: TableBatch, kwargs: dict[str, Any], recorder: Recorder) -> TableBatch:
        doing = f"transform_{self.kind}"
        frame = to_frame(block).rename_axis(INPUT_ROW)
        with blamed(self.code, doing, self.advice, list(block.columns)), recorder.recording():
            result = method(frame, **copy.deepcopy(kwargs))
        if self.borrowed and (result is None or self._passes_through(result, block)):
            result = pd.DataFrame()
        if not isinstance(result, pd.DataFrame):
            raise DataError(f"{self.code.title}: {doing} returned {type(result).__name__}. Return a DataFrame.")
        # Keys that `groupby` or `set_index` moved to the index are columns too.
        if named := [name for name in result.index.names if name not in (None, INPUT_ROW, *result.columns)]:
            result = result.reset_index(named)
        numbers = result.index.to_numpy() if result.index.name == INPUT_ROW else None
        if INPUT_ROW not in block.columns:
            result = result.drop(columns=INPUT_ROW, errors="ignore")
        with blamed(self.code, f"storing the output of {doing}", " Return text, numbers, lists and dicts only."):
            columns = from_frame(result, "it")
        return typed_cells.block_of(*positions(block.row, block.file, numbers, len(result)), columns)

    def _passes_through(self, result: object, block: TableBatch) -> bool:
        """Whether the method was given the other kind's table, as `borrowed` says, and merely returned it."""
        if not isinstance(result, pd.DataFrame):
            return False
        columns = set(result.columns)
        return columns == set(block.columns) or (self.kind == "nodes" and columns >= set(REQUIRED["edges"]))
