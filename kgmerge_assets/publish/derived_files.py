"""The files that are exported of derived tables."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from kgmerge_assets.graph.table_stages import TableFiles
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.stage import Recipe, partitioned
from kgmerge_assets.publish.artifacts import Artifact, copy_of
from kgmerge_assets.publish.derived import derived, has_derived
from kgmerge_assets.publish.parquet_tables import FOLDER, has_parquet_tables
from kgmerge_assets.settings.table_settings import TableFormat
from kgmerge_assets.system import arrays
from kgmerge_assets.system.paths import AnyPath, remove
from kgmerge_assets.tables.plain import BLOCK_ROWS, TableBatch


def _text_formats(build: Build, name: str) -> dict[str, TableFormat]:
    return {f"{name}.{form}": form for form in build.settings.derived[name].export if form != "parquet"}


@partitioned(
    TableFiles,
    lambda build: [name for name in build.settings.derived if _text_formats(build, name)],
    upstream=[derived],
    settings=["derived"],
    enabled=has_derived,
)
def derived_files(build: Build, name: str) -> Recipe[TableFiles]:
    output, files = derived(build, name), _text_formats(build, name)
    table, escape = output.summary, build.settings.derived[name].escape_formulas

    def make(folder: AnyPath) -> TableFiles:
        escaped = build.engine.call(partial(_export, table.files(output.folder), files, escape, folder))
        return TableFiles(tuple(files), table.rows, escaped)

    return Recipe(make, {derived: {f"the table {name}": table.digest}, "derived": [files, escape]})


def _export(parts: Sequence[AnyPath], files: dict[str, TableFormat], escape_formulas: bool, folder: AnyPath) -> int:
    """Written as plain tables are. Returns how many cells were escaped."""
    from kgmerge_assets.tables.plain import write_blocks
    from kgmerge_assets.tables.table_files import export

    plain = write_blocks(_batches(parts), folder, "plain")
    escaped = sum(export(plain, folder, form, escape_formulas, folder / file) for file, form in files.items())
    for part in plain.parts:
        remove(folder / part)
    return escaped


def _batches(parts: Sequence[AnyPath]) -> Iterator[TableBatch]:
    import pyarrow.parquet as pq

    from kgmerge_assets.tables import typed_cells

    for part in parts:
        with part.open("rb") as file, pq.ParquetFile(file) as opened:
            # A part without rows still names the columns.
            empty = pa.record_batch({name: pa.nulls(0) for name in opened.schema_arrow.names})
            for batch in opened.iter_batches(BLOCK_ROWS) if opened.metadata.num_rows else [empty]:
                cells = {name: typed_cells.from_arrow(batch[name]) for name in batch.schema.names}
                yield typed_cells.block_of(arrays.numbers(np.arange(len(batch))), pa.nulls(len(batch)), cells)


def derived_artifacts(build: Build) -> Iterator[Artifact]:
    folder = build.project.layout.exports / FOLDER
    for output in derived_files.each(build).values():
        for file in output.summary.names:
            yield copy_of(build, output.folder / file, folder / file, output.files_digest(file), output.summary.rows)
    for name, stored in derived.each(build).items():
        # A release of Parquet tables has it already. In any other, DuckDB wrote it as one file.
        if "parquet" in build.settings.derived[name].export and not has_parquet_tables(build):
            [part] = stored.summary.files(stored.folder)
            yield copy_of(build, part, folder / f"{name}.parquet", stored.summary.digest, stored.summary.rows)
