"""Opening the release that a user names, and reading its tables from a database or from Parquet files."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import pyarrow as pa

from kgmerge_assets.engines.base import Engine
from kgmerge_assets.engines.duck import OFFLINE, DuckEngine
from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import DataError, KgmergeError, UsageError
from kgmerge_assets.model.manifest import FORMAT_VERSION
from kgmerge_assets.model.schema import KINDS, REQUIRED, Column, ItemType, Schema
from kgmerge_assets.model.sql import Relation
from kgmerge_assets.project.outputs import has_version, history_and_release, named_release, path_named, release_before
from kgmerge_assets.store.history import History
from kgmerge_assets.store.stored_release import MANIFEST, StoredRelease
from kgmerge_assets.system import parallel, records
from kgmerge_assets.system.parallel import all_of, workers
from kgmerge_assets.system.paths import AnyPath, children, copy, parquet_files
from kgmerge_assets.system.remote import url_of

TABLES_FOLDER = "tables"
_serial = count()


@dataclass(frozen=True)
class PublishedTable:
    """The item type `json` stands for a database's JSON and nested types. In Parquet tables, JSON counts as text."""

    relation: Relation
    columns: Schema


@dataclass(frozen=True)
class ReleaseTables:
    """`info` holds the rows of `release_info`, which a koza database lacks."""

    engine: Engine
    tables: Mapping[str, PublishedTable]
    info: Mapping[str, str]
    # The database file, or the release folder.
    location: Path
    # Whether these were loaded from plain KGX files, which do not say what source a row came from.
    is_plain: bool = False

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
        relations = {name: Relation(f"{alias}.main.{sql.name(name)}") for (name,) in engine.rows(listed)}
        tables = {
            name: PublishedTable(relation, _database_columns(engine, relation)) for name, relation in relations.items()
        }
        yield ReleaseTables.checked(engine, tables, database)
    finally:
        engine.rows(f"detach {alias}")


def _database_columns(engine: Engine, relation: Relation) -> Schema:
    # DuckDB hands JSON to Arrow as plain text.
    is_json = {name for name, kind, *_ in engine.rows(f"describe {relation}") if kind in ("JSON", "JSON[]")}
    columns = _columns(engine.arrow(f"select * from {relation} where false").schema)
    return {name: Column("json", column.is_list) if name in is_json else column for name, column in columns.items()}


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
    for field in schema:
        is_list = pa.types.is_list(field.type) or pa.types.is_large_list(field.type)
        columns[field.name] = Column(_item(field.type.value_type if is_list else field.type), is_list)
    return columns


def _item(kind: pa.DataType) -> ItemType:
    if pa.types.is_boolean(kind):
        return "boolean"
    if pa.types.is_integer(kind):
        return "integer"
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return "float"
    return "json" if pa.types.is_nested(kind) else "text"


_PROJECT_SUFFIXES = (".yaml", ".yml")
_LEAST_BYTES = 2 << 30
_THREAD_BYTES = 512 << 20


@contextmanager
def reading_engine() -> Iterator[DuckEngine]:
    """An in-memory DuckDB that loads no extension, and spills to a temporary folder."""
    with (
        TemporaryDirectory(prefix="kgmerge-") as spill,
        duckdb.connect(config={**OFFLINE, "temp_directory": spill}) as connection,
    ):
        yield DuckEngine(connection)


def locate(path: Path) -> Path:
    """The database file that a path stands for, or the release folder if it has only Parquet tables."""
    if url_of(path):
        return path
    if has_version(str(path)):
        return location_of(*history_and_release(str(path)))
    if not path.exists():
        raise UsageError(f"{path} does not exist. Name a release's database, a release folder or a project folder.")
    if path.suffix in _PROJECT_SUFFIXES or (path / "kgmerge.yaml").is_file():
        return published_by(path)
    if not path.is_dir():
        return path
    databases = sorted(path.glob("*.duckdb"))
    if len(databases) == 1:
        return databases[0]
    if databases:
        raise UsageError(
            f"{path} holds several databases: {', '.join(database.name for database in databases)}. Name one."
        )
    if has_parquet_tables(path):
        return path
    if (path / "release").is_dir():
        return locate(path / "release")
    raise UsageError(f"{path} holds no release. Name a release's database, a release folder or a project folder.")


def location_of(history: History, release: StoredRelease) -> Path:
    """What `locate` gives for one of a project's releases."""
    if output := history.layout.remote_output:
        return Path(f"{output}@{release.version}")
    return Path(str(release.path(release.database or ".")))


def published_by(project: Path | None) -> Path:
    """What `locate` gives for a project, or for the default one."""
    from kgmerge_assets.project.project import load_project

    layout = load_project(project).layout
    if layout.remote_release:
        return Path(layout.remote_release.url)
    history = History(layout)
    # A log that a writer of an earlier release left behind makes the database unreadable, but not its kept copy.
    if history.store.live and history.store.live.write_ahead_logs() and history.current:
        return location_of(history, history.current)
    if layout.database.is_file():
        return layout.database
    if has_parquet_tables(layout.manifest.parent):
        return layout.manifest.parent
    raise UsageError(f"There is no release at {layout.manifest.parent} yet. Run `kgmerge build` first.")


@contextmanager
def opened(engine: DuckEngine, location: Path) -> Iterator[ReleaseTables]:
    """The tables at a location that `locate` gave, read-only."""
    with ExitStack() as stack:
        if url := url_of(location):
            _download_tables(url, folder := Path(stack.enter_context(TemporaryDirectory(prefix="kgmerge-"))))
            location = locate(folder)
        try:
            tables = (
                parquet_tables(engine, location)
                if location.is_dir()
                else attached_despite_writers(engine, location, stack)
            )
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            raise unreadable(location, error) from error
        yield replace(tables, location=location)


def _download_tables(url: str, target: Path) -> None:
    """Put a release's manifest into a folder, with its database, or else its Parquet tables."""
    if url.endswith(".duckdb"):
        return copy(path_named(url), target / "release.duckdb")
    release = named_release(url)
    names = (
        [release.database] if release.database else [name for name in release.checksums if name.startswith("tables/")]
    )
    all_of(lambda name: copy(release.path(name), target / name), names)
    records.save(release.fields, target / MANIFEST)


def attached_despite_writers(engine: DuckEngine, database: Path, stack: ExitStack) -> ReleaseTables:
    try:
        return stack.enter_context(attached(engine, database))
    except duckdb.Error as error:
        if not any(sign in str(error) for sign in ("set lock", "already attached", "already open")):
            raise
    # Whoever has the file open for writing holds its lock. A copy shows what they last wrote to it.
    folder = Path(stack.enter_context(TemporaryDirectory(prefix="kgmerge-")))
    try:
        return stack.enter_context(attached(engine, Path(shutil.copyfile(database, folder / database.name))))
    except (duckdb.Error, OSError, DataError) as error:
        raise DataError(f"{database} is open for writing in another program. Close it there, and try again.") from error


def manifest_of(release: ReleaseTables) -> dict[str, Any] | None:
    """The manifest that lies with a release, if there is one and it describes this graph."""
    location = release.location
    beside = [location.with_suffix(".manifest.json"), location.with_name("manifest.json")] if location.is_file() else []
    for path in beside or [location / "manifest.json"]:
        with suppress(OSError, ValueError):
            manifest = json.loads(path.read_bytes())
            if isinstance(manifest, dict) and manifest.get("graph_digest", "") == release.info.get("graph_digest"):
                return manifest
    return None


def unreadable(location: object, error: Exception) -> DataError:
    cause = str(error).partition("\n")[0]
    return DataError(f"{location} cannot be read as a release: {cause}\nName another one, or build it again.")


@contextmanager
def releases(*paths: Path) -> Iterator[list[ReleaseTables]]:
    """The releases at these paths, on one engine. Damage that shows only when rows are read is reported too."""
    locations = [locate(path) for path in paths]
    with ExitStack() as stack:
        engine = stack.enter_context(reading_engine())
        # A diff of two large graphs spills to disk beyond this, however much memory the machine has.
        limit = min(parallel.memory() // 2, max(_LEAST_BYTES, workers() * _THREAD_BYTES))
        engine.rows(f"set memory_limit = '{limit}B'; set preserve_insertion_order = false")
        distinct = {location.resolve(): location for location in locations}
        by_path = {key: stack.enter_context(opened(engine, location)) for key, location in distinct.items()}
        try:
            yield [by_path[location.resolve()] for location in locations]
        except duckdb.OutOfMemoryException as error:
            cause = str(error).partition("\n")[0]
            raise DataError(
                f"{cause}\nMake room in the temporary folder, or use a machine with more memory."
            ) from error
        except duckdb.Error as error:
            raise unreadable(" or ".join(map(str, distinct.values())), error) from error


@contextmanager
def earlier_release(release: ReleaseTables, named: Path | None) -> Iterator[ReleaseTables | None]:
    """The one that is named, or else the kept release before this one. None if there is no other release."""
    with ExitStack() as stack:

        def open_at(path: Path | None) -> ReleaseTables | None:
            if path is None or (location := locate(path)).resolve() == release.location.resolve():
                return None
            return stack.enter_context(opened(release.engine.local, location))

        earlier = open_at(named)
        if named is None:
            # A kept release that is damaged must not stand in the way of questions about this one.
            with suppress(KgmergeError):
                earlier = open_at(release_before(release.location))
        yield earlier
