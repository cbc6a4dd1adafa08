"""Writing every row of a diff to a file. One query does it, so no row passes through Python."""

import json
from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from kgmerge_assets.engines.duck import DuckEngine
from kgmerge_assets.inspection.differences import Differences
from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import UsageError
from kgmerge_assets.model.schema import TRIPLE
from kgmerge_assets.model.sql import Query, Relation

# DuckDB's options, by the file's suffix.
_FORMATS = {
    ".tsv": "format csv, delimiter '\t'",
    ".csv": "format csv",
    ".jsonl": "format json",
    ".parquet": "format parquet, compression zstd, row_group_size 16384",
}
# Sorting wide rows is the one step that does not keep to a memory limit.
_MOST_SORTED = 100_000
_IDENTITY = ("id", "name", *TRIPLE)
_COLUMNS = dict.fromkeys(
    ("kind", "change", "cause", "detail", "source", "file", "line", *_IDENTITY, "columns", "before", "after"), "text"
) | {"line": "bigint"}


def check_target(path: Path) -> None:
    """Refuse a bad name before the work is done."""
    if path.suffix.lower() not in _FORMATS:
        raise UsageError(f"{path} names no format for the changed rows. End it with one of {', '.join(_FORMATS)}.")
    if not path.parent.is_dir() or path.is_dir():
        raise UsageError(f"{path} cannot be written. Name a file in a folder that exists.")
    if path.exists() and (path.parent / "manifest.json").is_file():
        raise UsageError(f"{path} belongs to a release. Write the changed rows somewhere else.")


def write_changed_rows(engine: DuckEngine, differences: Collection[Differences], path: Path) -> None:
    check_target(path)
    suffix = path.suffix.lower()
    rows = sql.union([sql.empty(_COLUMNS), *(_rows(diff, diff.causes) for diff in differences if diff.causes)])
    values = {name: _cell(name, suffix) for name in _COLUMNS}
    size = sum(diff.space.count(diff.causes) for diff in differences if diff.causes)
    order = "order by t.kind desc, t.change, t.cause, t.source, t.file, t.line, t.id" if size <= _MOST_SORTED else ""
    query = f"with changed as ({rows}) select {sql.select_list(values)} from changed as t {order}"
    try:
        with TemporaryDirectory(dir=path.parent, prefix=".kgmerge-") as folder:
            partial = Path(folder).absolute() / f"rows{suffix}"
            engine.rows(f"copy ({query}) to {sql.text(str(partial))} ({_FORMATS[suffix]})")
            partial.replace(path)
    except (OSError, duckdb.IOException) as error:
        raise UsageError(f"{path} cannot be written: {error}") from error


def _cell(name: str, suffix: str) -> str:
    value = sql.name(name)
    if suffix == ".jsonl" and name in ("before", "after"):
        return f"cast({value} as json)"
    if suffix in (".tsv", ".csv") and name != "line":
        # A spreadsheet would run such a cell as a formula.
        return sql.case([(f"regexp_matches({value}, '^[-=+@\\t\\r]')", f"'''' || {value}")], value)
    return value


def _rows(diff: Differences, causes: Relation) -> Query:
    """A changed row has the columns that differ in `before` and `after`, and any other has all its values in one."""
    names = list(diff.content.columns)

    def as_json(which: int, is_whole: str) -> str:
        members = []
        for name in names:
            value = diff.shown_values(name)[which]
            as_text = f"coalesce(cast(to_json(replace({value}, {sql.SEPARATOR}, '|')) as text), 'null')"
            is_shown = f"{diff.differs(name)} or ({is_whole} and {value} is not null)"
            members.append(sql.case([(is_shown, f"{sql.text(json.dumps(name) + ':')} || {as_text}")]))
        return f"'{{' || nullif(concat_ws(',', {', '.join(members)}), '') || '}}'"

    differing = ", ".join(sql.case([(diff.differs(name), sql.text(name))]) for name in names)
    identity = ", ".join(f"replace({diff.latest(name)}, {sql.SEPARATOR}, '|')" for name in _IDENTITY)
    return f"""
        select {sql.text(diff.content.kind)}, j.__change, j.__cause, j.__detail, j._source, j._file, j._line,
            {identity}, nullif(concat_ws('|', {differing}), ''),
            {as_json(0, "j.__change = 'removed'")}, {as_json(1, "j.__change = 'added'")}
        from {diff.with_rows(causes)}"""
