"""Trying a derived table's query where it can reach nothing, and making it fit to store."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import duckdb

from kgmerge_assets.engines.base import Engine
from kgmerge_assets.engines.duck import OFFLINE
from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import UsageError
from kgmerge_assets.settings.select_statement import Select
from kgmerge_assets.write.database import ReleaseTable, over_tables

_LOCKED = {**OFFLINE, "enable_external_access": False, "python_enable_replacements": False, "threads": 1}
# A sum of integers has this type, which Parquet would round to a double.
_HUGE = re.compile(r"\bU?HUGEINT\b")


@contextmanager
def failures_of(name: str) -> Iterator[None]:
    try:
        yield
    except (duckdb.OutOfMemoryException, duckdb.IOException, duckdb.InterruptException):
        raise
    except duckdb.Error as error:
        cause = str(error).split("\n\nLINE")[0]
        raise UsageError(f"The derived table '{name}' has a query that fails: {cause}") from None


def result_columns(engine: Engine, name: str, select: Select, tables: Mapping[str, ReleaseTable]) -> dict[str, str]:
    """The names and types of the result. The trial has only empty tables, so a name that means a file fails there."""
    with duckdb.connect(config=dict(_LOCKED)) as trial:
        for table, each in tables.items():
            # Only a table of sources has an `empty` that needs no engine.
            empty = trial.sql(each.empty) if each.source_column else trial.from_arrow(engine.arrow(each.empty))
            empty.create(table)
        found = [(column, kind) for column, kind, *_ in trial.execute(f"describe {select.text}").fetchall()]
    names = [column.lower() for column, _ in found]
    if repeated := [each for each in names if names.count(each) > 1]:
        raise UsageError(f"The derived table '{name}' has two columns named '{repeated[0]}'. Rename one with `as`.")
    return {column: _HUGE.sub("BIGINT", kind) for column, kind in found}


def stored_query(select: Select, columns: Mapping[str, str], tables: Mapping[str, ReleaseTable]) -> str:
    """The query for the build's engine. Without an order of its own it is sorted, so that its files repeat."""
    typed = sql.select_list({name: f"cast({sql.name(name)} as {kind})" for name, kind in columns.items()})
    # The line break ends any comment.
    rows = over_tables({name: each.query for name, each in tables.items()}, f"{select.text}\n")
    order = "" if select.is_ordered else f"order by {', '.join(str(at + 1) for at in range(len(columns)))}"
    return f"select {typed} from ({rows}) as t({sql.names(columns)}) {order}"
