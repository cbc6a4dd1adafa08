"""The release's tables as Parquet: `tables/TABLE.parquet/` holds parts, and each part belongs to one source."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

from kgmerge_assets.incremental.build import Build
from kgmerge_assets.publish.artifacts import Artifact
from kgmerge_assets.store.cache import folder_name
from kgmerge_assets.store.fingerprints import checksum, digest
from kgmerge_assets.system.parallel import Task
from kgmerge_assets.system.paths import AnyPath, copy, move
from kgmerge_assets.write.database import ReleaseTable, TablePartition

FOLDER = "tables"
# Gives the last release's parts that have a digest, if all of them are still whole.
Reusable = Callable[[str], list[Artifact]]


def has_parquet_tables(build: Build) -> bool:
    return build.settings.engine.kind == "spark" or not build.settings.exports.database


def table_folder(build: Build, table: ReleaseTable) -> Path:
    return build.project.layout.exports / FOLDER / f"{table.name}.parquet"


@dataclass(frozen=True)
class TableParts:
    """A table's parts, by partition. A table without rows has one empty part, which keeps its columns."""

    table: ReleaseTable
    partitions: Mapping[str, Sequence[Artifact]]

    @property
    def artifacts(self) -> list[Artifact]:
        return list(chain(*self.partitions.values()))

    @property
    def rows(self) -> int:
        return sum(each.rows or 0 for each in self.artifacts)

    def loaded_from(self, build: Build, staged: Callable[[Path], AnyPath]) -> ReleaseTable:
        """The table as DuckDB reads it from the staged parts."""

        def queries(parts: Sequence[Artifact], _: int = 1) -> list[str]:
            paths = [_on_this_machine(build, staged(each.path)) for each in parts]
            return [f"select * from {build.engine.local.scan(paths)}"] if paths else []

        table = self.table
        partitions = {
            key: TablePartition(each.digest, each.rows, partial(queries, self.partitions[key]))
            for key, each in table.partitions.items()
        }
        # A table that has no sources may name the engine's own relations. It has no JSON column either.
        empty = table.empty if table.source_column else f"{queries(self.artifacts)[0]} where false"
        return replace(table, empty=empty, partitions=partitions)


def _on_this_machine(build: Build, part: AnyPath) -> Path:
    if isinstance(part, Path):
        return part
    copy(part, local := build.project.layout.scratch / FOLDER / part.parent.name / part.name)
    return local


def table_parts(build: Build, tables: Sequence[ReleaseTable], reusable: Reusable) -> list[TableParts]:
    """Write the parts that the last release lacks, ready to be staged."""

    def of_partition(table: ReleaseTable, key: str) -> list[Artifact]:
        return [each for each in _parts(build, table, key, table.partitions[key], reusable) if each.rows]

    tasks = [
        Task(partition.rows, partial(of_partition, table, key))
        for table in tables
        for key, partition in table.partitions.items()
    ]
    written = iter(build.engine.run_all(tasks))
    found = []
    for table in tables:
        partitions = {key: next(written) for key in table.partitions}
        if not any(partitions.values()):
            partitions["/empty"] = _empty_part(build, table, reusable)
        found.append(TableParts(table, partitions))
    return found


def _empty_part(build: Build, table: ReleaseTable, reusable: Reusable) -> list[Artifact]:
    nothing = TablePartition("" if table.source_column else table.content, 0, lambda _: [table.empty])
    return _parts(build, replace(table, files=()), "", nothing, reusable)


def _parts(
    build: Build, table: ReleaseTable, key: str, partition: TablePartition, reusable: Reusable
) -> list[Artifact]:
    import pyarrow.parquet as pq

    columns = table.empty if table.source_column else None
    content = digest([build.settings.engine.kind, table.name, columns, key, partition.digest])
    if (found := reusable(content)) or not partition.queries(1):
        return found
    folder = build.project.layout.shared_scratch / f"table-{content}"
    files = table.files or build.engine.write_parts(table.query_of([partition]), folder)
    for number, file in enumerate(files):
        with file.open("rb") as opened:
            rows = pq.read_metadata(opened).num_rows
        path = table_folder(build, table) / f"part-{folder_name(key)}-{number:05}.parquet"
        found.append(Artifact(path, content, rows, partial(_put, build, copy if table.files else move, file)))
    return found


def _put(build: Build, transfer: Callable[[AnyPath, AnyPath], object], file: AnyPath, path: AnyPath) -> str:
    transfer(file, path)
    return build.near_the_files(partial(checksum, path, "sha256"))
