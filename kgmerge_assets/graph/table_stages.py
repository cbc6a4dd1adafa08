"""`tables`: each entry under `tables:`, read or merged, and the files that are exported of it."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields, replace
from functools import partial

from kgmerge_assets.incremental.build import Build, Output
from kgmerge_assets.incremental.stage import PREVIEW_ROWS, Needs, PartitionAsset, Recipe, Stage, partitioned
from kgmerge_assets.incremental.stored import store
from kgmerge_assets.inputs.input_files import Input, InputRecord, find_inputs, input_needs, input_records, reading
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.metadata import ColumnTypes, Metadata, RowPreview, grid
from kgmerge_assets.model.schema import LINE_BITS, Kind
from kgmerge_assets.model.sql import Relation
from kgmerge_assets.model.typed import sql_type
from kgmerge_assets.project.project import Project
from kgmerge_assets.read.parsers.delimited import with_header_file
from kgmerge_assets.read.parsers.registry import plugin_releases
from kgmerge_assets.settings.base import Location
from kgmerge_assets.settings.source_settings import ReadOptions
from kgmerge_assets.settings.table_settings import MergeSettings, TableSettings
from kgmerge_assets.system.paths import AnyPath, remove
from kgmerge_assets.tables.joining import JoinStep
from kgmerge_assets.tables.merging import MergeFigures, merged
from kgmerge_assets.tables.plain import Parsed, PlainTable, TableQuery


@dataclass(frozen=True)
class StoredTable:
    table: PlainTable
    figures: MergeFigures
    inputs: tuple[InputRecord, ...] = ()
    # The user's files that its rows came from, also through other tables.
    files: tuple[str, ...] = ()


def _always(_: object) -> bool:
    return True


def _asset(name: str, settings: TableSettings) -> PartitionAsset:
    inputs = ", ".join([location.shown for location in settings.file] or settings.dataset_keys)
    how = "read from" if settings.file else f"the {settings.join_how} join of" if settings.joins else "stacked from"
    return PartitionAsset(name, f"The table {name}: {how} {inputs}.", in_python=bool(settings.file))


def _tables_read(project: Project, name: str) -> dict[Stage[StoredTable], Sequence[str]]:
    return {tables: project.settings.tables[name].dataset_keys}


def _metadata(build: Build, name: str) -> Metadata:
    stored = tables(build, name).summary
    table, figures = stored.table, stored.figures
    values: Metadata = {
        "rows_in": sum(figures.rows_in.values()),
        "rows_out": table.rows,
        "unmatched_keys": figures.unmatched_keys,
        "fan_out": figures.fan_out,
        "duplicates_removed": figures.duplicates_removed,
        "inputs": grid(["input", "rows"], figures.rows_in.items()),
        "dagster/row_count": table.rows,
        "dagster/column_schema": ColumnTypes({name: sql_type(column) for name, column in table.columns.items()}),
    }
    if figures.joins:
        values["joins"] = grid([field.name for field in fields(JoinStep)], map(astuple, figures.joins))
    if warnings := table_warnings(build, name):
        values["warnings"] = " ".join(warnings)
    return values


def _preview(build: Build, name: str) -> RowPreview:
    table = table_relation(build, name)
    first_rows = f"select * from {Relation.of(table.query)} order by _row limit {PREVIEW_ROWS}"
    return RowPreview(Relation.of(first_rows), table.sql_names)


@partitioned(
    StoredTable,
    lambda build: build.settings.tables,
    settings=["tables"],
    enabled=_always,
    group="tables",
    assets=lambda project: {name: _asset(name, table) for name, table in project.settings.tables.items()},
    partitions_read=_tables_read,
    metadata=_metadata,
    preview=_preview,
)
def tables(build: Build, name: str) -> Recipe[StoredTable]:
    settings = build.settings.tables[name]
    needs: Needs = {"tables": settings.model_dump(include=set(MergeSettings.model_fields))}
    if settings.file:
        files = find_inputs(build, settings.data_files)
        needs |= (
            input_needs(files) | header_needs(build, settings) | {"how its files are read": reading_needs(settings)}
        )
        return Recipe(partial(_read, build, name, settings, files), needs)

    def make(folder: AnyPath) -> StoredTable:
        keys = settings.dataset_keys
        stored = _merge(build, name, settings, [table_relation(build, key) for key in keys], folder)
        return replace(
            stored, files=tuple(dict.fromkeys(file for key in keys for file in tables(build, key).summary.files))
        )

    return Recipe(make, needs | table_needs(build, settings.dataset_keys))


def reading_needs(options: ReadOptions) -> object:
    return options.model_dump(include=set(ReadOptions.model_fields)) | {"plug-ins": plugin_releases()}


def header_needs(build: Build, options: ReadOptions) -> Needs:
    return {header.file.label: header.sha256 for header in find_inputs(build, options.header_files)}


def header_records(build: Build, options: ReadOptions) -> tuple[InputRecord, ...]:
    return input_records(find_inputs(build, options.header_files), {})


def with_column_names(build: Build, options: ReadOptions, kind: Kind | None) -> ReadOptions:
    """The options for one kind of rows, with any header file read into a list of names."""
    columns = options.columns_of(kind)
    if not isinstance(columns, Location):
        return options.model_copy(update={"columns": columns})
    headers = find_inputs(build, [columns])
    if len(headers) > 1:
        raise DataError(
            f"{columns.shown}: `columns` matches {len(headers)} files. Give each header a source of its own."
        )
    with reading(build, headers) as (header,):
        return build.engine.call(partial(with_header_file, options, header))


def table_needs(build: Build, names: Sequence[str]) -> Needs:
    summaries = {name: tables(build, name).summary for name in names}
    return {f"the table {name}": [stored.table, stored.files] for name, stored in summaries.items()}


def table_relation(build: Build, name: str) -> TableQuery:
    output = tables(build, name)
    return output.summary.table.relation(build.engine, output.folder)


def parse_files(
    build: Build, files: Sequence[Input], options: ReadOptions, kind: Kind | None, folder: AnyPath, stem: str
) -> Parsed:
    from kgmerge_assets.tables.table_files import parse

    options = with_column_names(build, options, kind)
    with reading(build, files) as readable:
        return build.engine.call(partial(parse, readable, options, kind, folder, stem))


def store_relation(build: Build, relation: TableQuery, folder: AnyPath, stem: str) -> PlainTable:
    stored = store(build.engine, f"select * from {Relation.of(relation.query)} order by _row", folder, stem)
    return PlainTable((f"{stem}.parquet",), relation.columns, stored.rows, relation.files, stored.digest)


def _merge(
    build: Build, name: str, settings: MergeSettings, inputs: Sequence[TableQuery], folder: AnyPath
) -> StoredTable:
    with merged(build.engine, name, inputs, settings) as merge:
        return StoredTable(store_relation(build, merge.relation, folder, "merged"), merge.figures)


def _read(build: Build, name: str, settings: TableSettings, files: Sequence[Input], folder: AnyPath) -> StoredTable:
    parsed = parse_files(build, files, settings, None, folder, "read")
    table = parsed.table
    result = StoredTable(table, MergeFigures({}, warnings=() if table.rows else (f"'{name}' has no rows.",)))
    if settings.deduplication_column or settings.add_provenance:
        itself = settings.model_copy(update={"dataset_keys": (name,)})
        result = _merge(build, name, itself, [table.relation(build.engine, folder)], folder)
        for part in table.parts:
            remove(folder / part)
    records = input_records(files, parsed.rows_by_file)
    warnings = (*result.figures.warnings, *(_left_out(rows, folder) for rows in parsed.malformed))
    figures = replace(result.figures, rows_in={record.path: record.rows for record in records}, warnings=warnings)
    return StoredTable(result.table, figures, (*records, *header_records(build, settings)), parsed.files)


def _left_out(malformed: PlainTable, folder: AnyPath) -> str:
    first = next(malformed.blocks(folder, 1))
    location = f"{first.file[0].as_py()}, line {first.row[0].as_py() % (1 << LINE_BITS)}"
    return f"Rows left out: {malformed.rows}. The first is {location}: {first.cells['_reason'][0].as_py()}."


def all_tables(build: Build) -> dict[str, StoredTable]:
    return {name: output.summary for name, output in tables.each(build).items()}


def table_inputs(build: Build) -> list[InputRecord]:
    return [record for table in all_tables(build).values() for record in table.inputs]


@dataclass(frozen=True)
class TableFiles:
    names: tuple[str, ...]
    rows: int
    # Cells of the CSV file that got a leading apostrophe.
    escaped: int


def _exported_tables(build: Build) -> list[str]:
    return [name for name, table in build.settings.tables.items() if table.export]


@partitioned(TableFiles, _exported_tables, upstream=[tables], settings=["tables"], enabled=_always)
def table_files(build: Build, name: str) -> Recipe[TableFiles]:
    settings, output = build.settings.tables[name], tables(build, name)
    table = output.summary.table

    def make(folder: AnyPath) -> TableFiles:
        from kgmerge_assets.tables.table_files import export

        files = {f"{name}.{form}": form for form in settings.export}
        escaped = sum(
            build.engine.call(partial(export, table, output.folder, form, settings.escape_formulas, folder / file))
            for file, form in files.items()
        )
        return TableFiles(tuple(files), table.rows, escaped)

    return Recipe(make, {tables: table_needs(build, [name]), "tables": [settings.export, settings.escape_formulas]})


def _exported(build: Build) -> dict[str, tuple[Output[TableFiles], str]]:
    outputs = table_files.each(build).values()
    return {f"tables/{file}": (output, file) for output in outputs for file in output.summary.names}


def table_exports(build: Build) -> dict[str, AnyPath]:
    """Each finished file in the cache, by its name in the release."""
    return {name: output.folder / file for name, (output, file) in _exported(build).items()}


def table_export_rows(build: Build) -> dict[str, int]:
    return {name: output.summary.rows for name, (output, _) in _exported(build).items()}


def table_export_needs(build: Build) -> dict[str, object]:
    return {name: output.entry.files[file].checksum for name, (output, file) in _exported(build).items()}


def table_warnings(build: Build, name: str) -> list[str]:
    warnings = list(tables(build, name).summary.figures.warnings)
    if build.settings.tables[name].export and (escaped := table_files(build, name).summary.escaped):
        warnings.append(
            f"Cells of {name}.csv that look like formulas got a leading apostrophe: {escaped}. "
            "Set `escape_formulas: false` to keep them as written."
        )
    return warnings
