"""A release's tables as relations of an engine, whether they lie in a database or in Parquet files."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pyarrow as pa

from kgmerge_assets.engines.base import Engine
from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.manifest import FORMAT_VERSION
from kgmerge_assets.model.schema import KINDS, REQUIRED, Column, ItemType, Schema
from kgmerge_assets.system.paths import AnyPath, children, parquet_files

TABLES_FOLDER = "tables"
_serial = count()


@dataclass(frozen=True)
class PublishedTable:
    """The item type `json` stands for a database's JSON and nested types. In Parquet tables, JSON counts as text."""

    relation: str
    columns: Schema


@dataclass(frozen=True)
class ReleaseTables:
    """`info` holds the rows of `release_info`, which a koza database lacks."""

    engine: Engine
    tables: Mapping[str, PublishedTable]
    info: Mapping[str, str]
    # The database file, or the release folder.
    location: Path

    @classmethod
    def checked(cls, engine: Engine, tables: Mapping[str, PublishedTable], location: Path) -> "ReleaseTables":
        facts = tables.get("release_info")
        is_ours = facts and {"key", "value"} <= facts.columns.keys()
        listed = engine.rows(f"select {sql.names(['key', 'value'])} from {facts.relation}") if facts and is_ours else []
        info = {str(key): str(value) for key, value in listed}
        if (version := info.get("format_version", "1")) not in map(str, range(1, FORMAT_VERSION + 1)):
            raise DataError(
                f"{location} has release format {version}, and this kgmerge reads formats up to {FORMAT_VERSION}. "
                "Upgrade kgmerge to read it."
            )
        graph = [kind for kind in KINDS if kind in tables]
        if not graph or not all(set(REQUIRED[kind]) <= tables[kind].columns.keys() for kind in graph):
            raise DataError(
                f"{location} holds no graph: it needs a table `nodes` with `id`, or `edges` with `subject`, "
                "`predicate` and `object`. Name a release that kgmerge or koza wrote."
            )
        return cls(engine, tables, info, location)

    def count(self, table: str) -> int:
        if table not in self.tables:
            return 0
        return int(self.engine.rows(f"select count(*) from {self.tables[table].relation}")[0][0])


@contextmanager
def attached(engine: Engine, database: Path) -> Iterator[ReleaseTables]:
    """The tables of a database file, read-only for the block. The engine must be DuckDB."""
    alias = f"inspected_{next(_serial)}"
    engine.rows(f"attach {sql.text(str(database.absolute()))} as {alias} (type duckdb, read_only)")
    try:
        # Views are left out: they would run SQL that the file's author chose.
        listed = f"select table_name from duckdb_tables() where database_name = '{alias}' and schema_name = 'main'"
        relations = {name: f"{alias}.main.{sql.name(name)}" for (name,) in engine.rows(listed)}
        tables = {
            name: PublishedTable(relation, _database_columns(engine, relation)) for name, relation in relations.items()
        }
        yield ReleaseTables.checked(engine, tables, database)
    finally:
        engine.rows(f"detach {alias}")


def _database_columns(engine: Engine, relation: str) -> Schema:
    # DuckDB hands JSON to Arrow as plain text.
    is_json = {name for name, kind, *_ in engine.rows(f"describe {relation}") if kind in ("JSON", "JSON[]")}
    columns = _columns(engine.arrow(f"select * from {relation} where false").schema)
    return {name: Column("json", each.is_list) if name in is_json else each for name, each in columns.items()}


def has_parquet_tables(release_folder: AnyPath) -> bool:
    info = release_folder / TABLES_FOLDER / "release_info.parquet"
    return info.is_dir() or info.is_file()


def parquet_tables(engine: Engine, release_folder: AnyPath) -> ReleaseTables:
    """The tables of a release without a database. Each is one file, or a folder of parts."""
    import pyarrow.parquet as pq

    tables = {}
    for path in children(release_folder / TABLES_FOLDER):
        parts = parquet_files(path) if path.name.endswith(".parquet") else []
        schemas = []
        # Reading every footer here finds a damaged part before any engine trips over it.
        for part in parts:
            with part.open("rb") as file:
                schemas.append(pq.read_schema(file))
        if schemas:
            tables[path.name.removesuffix(".parquet")] = PublishedTable(engine.scan(parts), _columns(schemas[0]))
    return ReleaseTables.checked(engine, tables, Path(str(release_folder)))


def _columns(schema: pa.Schema) -> Schema:
    columns = {}
    for each in schema:
        is_list = pa.types.is_list(each.type) or pa.types.is_large_list(each.type)
        columns[each.name] = Column(_item(each.type.value_type if is_list else each.type), is_list)
    return columns


def _item(kind: pa.DataType) -> ItemType:
    if pa.types.is_boolean(kind):
        return "boolean"
    if pa.types.is_integer(kind):
        return "integer"
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return "float"
    return "json" if pa.types.is_nested(kind) else "text"
