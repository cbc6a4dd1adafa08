"""What runs in Python on an executor: carrying a task there and its outcome back, and joining written parts."""

import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from kgmerge_assets.engines.line_files import PackedLines, write_blocks
from kgmerge_assets.model.errors import KgmergeError, UsageError
from kgmerge_assets.model.version import __version__
from kgmerge_assets.system.paths import AnyPath, parquet_schema, read_parquet


def united_schema(paths: Sequence[AnyPath]) -> pa.Schema:
    """The columns of all the tables. Spark would need a job to find them, and fail on names that differ in case."""
    fields: dict[str, pa.Field] = {}
    for path in paths:
        for field in parquet_schema(path):
            fields.setdefault(field.name.lower(), pa.field(field.name, _plain(field.type)))
    return pa.schema(fields.values())


def _plain(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_list(kind):
        return pa.list_(_plain(kind.value_type))
    return pa.string() if pa.types.is_dictionary(kind) or isinstance(kind, pa.JsonType) else kind


@dataclass(frozen=True)
class RemoteTask:
    """A pickled task, as a function for `mapInArrow`. Its one row is the pickled result or error."""

    task: bytes
    version: str
    # A folder that the driver has made.
    shared: AnyPath

    def __call__(self, _: object) -> Iterator[pa.RecordBatch]:
        try:
            self._check()
            outcome = pickle.loads(self.task)()
        except (KgmergeError, OSError) as error:
            outcome = error
        yield pa.record_batch({"outcome": pa.array([pickle.dumps(outcome)], pa.binary())})

    def _check(self) -> None:
        if __version__ != self.version:
            raise UsageError(f"A Spark executor has kgmerge {__version__}. Install {self.version} on every worker.")
        if not self.shared.is_dir():
            advice = "mount `output` (or `work`) at that path, unless `output` is a URL and `work` is not set"
            advice = advice if isinstance(self.shared, Path) else "have the driver's credentials and endpoint"
            raise UsageError(f"A Spark executor cannot see {self.shared}. Every worker must {advice}.")


def join_lines(folders: Sequence[AnyPath], path: AnyPath) -> int:
    """Write the `line` column of these folders' parts, each folder in `_row` order, and count the lines."""
    return write_blocks(path, (PackedLines.of_rows(read_parquet(folder)) for folder in folders))


def join_parts(parts: Sequence[AnyPath], path: AnyPath) -> None:
    """They are encoded again, since Spark marks a column or a list's items as required where it can."""
    schema = united_schema(parts[:1])
    with path.open("wb") as target, pq.ParquetWriter(target, schema, compression="zstd") as writer:
        for part in parts:
            with part.open("rb") as file:
                for batch in pq.ParquetFile(file).iter_batches(1 << 17):
                    writer.write_batch(batch.cast(schema))
