"""Writing a query's result into a stage's folder, and reading stored rows back as relations."""

from collections.abc import Sequence
from dataclasses import dataclass

from kgmerge_assets.engines.base import Engine
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import Dataset
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.store.fingerprints import digest
from kgmerge_assets.system.paths import AnyPath, parquet_schema
from kgmerge_assets.write.database import ReleaseTable

# A hash of all the columns of a row.
ROW_HASH = "hash(unpack(collision_safe(columns(*))))"


def _path(folder: AnyPath, name: str) -> AnyPath:
    return folder / f"{name}.parquet"


@dataclass(frozen=True)
class Table:
    """A stored result. Its digest depends on the columns and rows, not on the rows' order or the file's layout."""

    name: str
    rows: int
    digest: str

    def path(self, folder: AnyPath) -> AnyPath:
        return _path(folder, self.name)

    def relation(self, engine: Engine, folder: AnyPath) -> Relation:
        return engine.scan([self.path(folder)])

    def published_as(self, name: str, engine: Engine, folder: AnyPath) -> ReleaseTable:
        query = f"select * from {self.relation(engine, folder)}"
        return ReleaseTable.of_query(name, f"{query} where false", query, self.digest, self.rows)


@dataclass(frozen=True)
class TableBySource(Table):
    """A stored result whose rows belong to sources. `digests` has a digest for each source that has rows in it."""

    digests: dict[str, str]

    def rows_of(self, source: str) -> int:
        # A digest starts with its number of rows.
        return int(self.digests.get(source, "0").partition("-")[0])


def digest_of(*columns: str) -> str:
    """Aggregate: a digest of these columns of the rows, or of all."""
    row = sql.hashed(*columns) if columns else ROW_HASH
    # The outer hash keeps values that swap places between rows from cancelling out.
    return f"concat(count(*), '-', sum(cast(hash({row}) as decimal(38, 0))))"


def _columns_digest(path: AnyPath) -> str:
    """A digest of the columns' names and types. Equal values hash alike under any name, and in several types."""
    return digest([(column.name, str(column.type)) for column in parquet_schema(path)])


def store(engine: Engine, query: Query, folder: AnyPath, name: str) -> Table:
    engine.write(query, path := _path(folder, name))
    [(rows, content)] = engine.rows(f"select count(*), {digest_of()} from {engine.scan([path])}")
    return Table(name, rows, f"{content}-{_columns_digest(path)}")


def store_by_source(engine: Engine, query: Query, folder: AnyPath, name: str) -> TableBySource:
    """Store rows that have a `_source`."""
    engine.write(query, path := _path(folder, name))
    by_source = sorted(
        engine.rows(f"select _source, count(*), {digest_of()} from {engine.scan([path])} group by _source")
    )
    columns = _columns_digest(path)
    digests = {source: f"{content}-{columns}" for source, _, content in by_source}
    return TableBySource(name, sum(rows for _, rows, _ in by_source), "+".join(digests.values()), digests)


def dataset_rows(engine: Engine, folder: AnyPath, dataset: Dataset, required: Sequence[str] = ()) -> Rows:
    """A dataset's rows. Columns without any value are left out, since its parts may lack them."""
    columns = {name: column for name, column in dataset.columns.items() if column.item != "none" or name in required}
    if not dataset.parts:
        return Rows.none([*required, *columns])
    relation = engine.scan([folder / part.name for part in dataset.parts])
    values = {
        name: sql.text(value) if (value := dataset.constants.get(name.lower())) else sql.name(name)
        for name in ("_row", "_file", *columns)
    }
    return Rows(f"select {sql.select_list(values)} from {relation}", tuple(columns))
