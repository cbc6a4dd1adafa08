"""What two releases of one project must agree on, whichever engine or storage made them."""

import json

import duckdb

from kgmerge_assets.model.sql import name, text


def tables_of(database):
    """Each table's columns and rows. The graph's digest is left out, since each engine has its own hash."""
    with duckdb.connect(str(database), read_only=True) as connection:
        found = {}
        for (table,) in connection.execute("show tables").fetchall():
            only = "where key <> 'graph_digest'" if table == "release_info" else ""
            columns = [row[:2] for row in connection.execute(f"describe {name(table)}").fetchall()]
            found[table] = columns, _rows(connection, f"from {name(table)} {only}")
        return found


def parquet_tables_of(folder):
    """The same for a release's Parquet tables."""
    with duckdb.connect() as connection:
        found = {}
        for table in (folder / "tables").glob("*.parquet/"):
            parts = f"read_parquet({text(str(table / '*.parquet'))})"
            only = "where key <> 'graph_digest'" if table.stem == "release_info" else ""
            columns = [row[:2] for row in connection.execute(f"describe from {parts}").fetchall()]
            found[table.stem] = columns, _rows(connection, f"from {parts} {only}")
        return found


def _rows(connection, query):
    return sorted(map(repr, connection.execute(query).fetchall()))


def report_of(path):
    """The QC report, without the digest and date of the release before."""
    report = json.loads(path.read_bytes())
    return report | {"previous": report["previous"] and report["previous"]["changes"]}
