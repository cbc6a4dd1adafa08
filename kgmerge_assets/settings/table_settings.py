"""Settings of plain tables: the entries under `tables:`, and those under `derived:` with their queries."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from kgmerge_assets.model.errors import suggestion
from kgmerge_assets.settings.base import Location, Many, Model
from kgmerge_assets.settings.source_settings import ReadOptions

TableFormat = Literal["tsv", "csv", "jsonl", "parquet"]
Aggregate = Literal["first", "last", "count", "nunique", "min", "max", "sum", "mean", "median", "std", "var"]


class MergeSettings(Model):
    """How tables are stacked or joined: the parameters of Biomapper's MERGE_DATASETS."""

    dataset_keys: Many[str] = Field(
        (),
        description="The tables to merge, in order. Two may be `dataset1_key` (or `input_key`) and `dataset2_key`.",
    )
    merge_strategy: Literal["concat", "join"] | None = Field(
        None, description="Stack the tables (`concat`) or `join` them. By default they are joined if a key is given."
    )
    join_on: str | None = Field(None, description="The key column of every table.")
    join_columns: dict[str, str] = Field(
        {}, description="The key column, by table. For two, `join_column1` and `join_column2` work too."
    )
    join_how: Literal["inner", "outer", "left", "right"] = Field(
        "outer", description="Which unmatched rows stay. Also spelt `join_type`."
    )
    handle_one_to_many: Literal["keep_all", "first", "aggregate"] = Field(
        "keep_all",
        description="Whether a row with several matches is repeated for each, takes the first, or aggregates them.",
    )
    aggregate_func: Aggregate = Field(
        "first", description="How `aggregate` combines the matches' numeric columns. The others take their first value."
    )
    deduplication_column: str | None = Field(None, description="After merging, keep one row per value of this column.")
    keep: Literal["first", "last", "all"] = Field(
        "first", description="Which row is kept for each value of `deduplication_column`."
    )
    add_provenance: bool = Field(
        False,
        description="Add a `source` column (`_merge_source` if that is taken) with the tables that each row is from.",
    )
    provenance_value: str | None = Field(
        None, description="What the `source` column holds, in place of the table's name."
    )
    output_key: str | None = Field(None, description="Accepted and not used: the entry's name is the table's name.")

    @model_validator(mode="before")
    @classmethod
    def _from_two_table_spellings(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        # Pasted parameters often spell a default as null.
        given = {key: value for key, value in given.items() if value is not None}
        _respell(given, "join_type", "join_how")
        _respell(given, "input_key", "dataset1_key")
        if keys := [given.pop(key) for key in ("dataset1_key", "dataset2_key") if key in given]:
            if "dataset_keys" in given:
                raise ValueError("give `dataset_keys`, or `dataset1_key` and `dataset2_key`, but not both.")
            given["dataset_keys"] = keys
        if columns := [given.pop(key) for key in ("join_column1", "join_column2") if key in given]:
            keys = given.get("dataset_keys", ())
            if len(columns) != 2 or len(keys) != 2 or "join_columns" in given:
                raise ValueError(
                    "`join_column1` and `join_column2` go together, for two tables without `join_columns`."
                )
            given["join_columns"] = dict(zip(map(str, keys), columns, strict=True))
        return given

    @model_validator(mode="after")
    def _has_join_keys(self) -> Self:
        for table in self.join_columns:
            if table not in self.dataset_keys:
                hint = suggestion(table, self.dataset_keys)
                raise ValueError(f"`join_columns` names '{table}', which is not in `dataset_keys`.{hint}")
        if self.joins and (keyless := [table for table in self.dataset_keys if not self.key_of(table)]):
            raise ValueError(f"the join has no key column for '{keyless[0]}'. Give `join_on` or `join_columns`.")
        return self

    @property
    def joins(self) -> bool:
        return self.merge_strategy == "join" if self.merge_strategy else bool(self.join_on or self.join_columns)

    def key_of(self, table: str) -> str:
        return self.join_columns.get(table) or self.join_on or ""


class TableSettings(MergeSettings, ReadOptions):
    """A table: files that are read, or other tables that are merged."""

    text_key = "file"
    file: Many[Location] = Field((), description="Its files, globs or URLs. Several are stacked.")
    sha256: str | None = Field(None, description="The checksum that its one file must have.")
    query: str | None = Field(
        None, min_length=1, description="The `select` that gives its rows, if its file is a database."
    )
    export: Many[TableFormat] = Field((), description="The formats in which it is published, under `tables/`.")
    escape_formulas: bool = Field(True, description="In a CSV export, put `'` before text that looks like a formula.")

    @model_validator(mode="after")
    def _is_read_or_merged(self) -> Self:
        if bool(self.file) == bool(self.dataset_keys):
            raise ValueError("a table has either `file` or `dataset_keys`.")
        if any(location.table for location in self.file):
            raise ValueError("other tables go under `dataset_keys`, not under `file`.")
        if isinstance(self.columns, dict):
            raise ValueError("a table's `columns` is a list of names or a header file.")
        if self.file and self.joins:
            raise ValueError("a join needs `dataset_keys`. Give each file an entry of its own, and name those.")
        if self.sha256 and len(self.file) != 1:
            raise ValueError("`sha256` is for one file. With several, write each as `{file: ..., sha256: ...}`.")
        if self.dataset_keys and (unused := self.given_among(["query", *ReadOptions.model_fields])):
            raise ValueError(f"`{unused[0]}` says how files are read. Put it on the entry that has `file`.")
        return self

    @property
    def data_files(self) -> tuple[Location, ...]:
        return tuple(
            location.model_copy(
                update={"sha256": self.sha256 or location.sha256, "query": location.query or self.query}
            )
            for location in self.file
        )

    @property
    def locations(self) -> tuple[Location, ...]:
        return (*self.data_files, *self.header_files)


def check_references(tables: Mapping[str, TableSettings], users: Mapping[str, list[str]]) -> None:
    """Refuse unknown tables and cycles. `users` has the tables that are named outside `tables:`, by who names them."""
    inputs = {name: list(table.dataset_keys) for name, table in tables.items()}
    for user, names in {**{f"the table '{name}'": keys for name, keys in inputs.items()}, **users}.items():
        for name in names:
            if name not in tables:
                hint = suggestion(name, tables) or " Add it under `tables:`."
                raise ValueError(f"{user} names '{name}', which is no table.{hint}")
    try:
        TopologicalSorter(inputs).prepare()
    except CycleError as error:
        raise ValueError(f"tables feed each other in a cycle: {' -> '.join(error.args[1])}. Break it.") from None


def _respell(given: dict[str, Any], old: str, new: str) -> None:
    if old in given and given.setdefault(new, given[old]) != given.pop(old):
        raise ValueError(f"`{old}` and `{new}` mean the same, but differ. Keep one.")


# Table functions that only compute. The others read files, run other statements or change settings.
_GENERATORS = ("unnest", "range", "generate_series", "json_each", "json_tree")


@dataclass(frozen=True)
class Select:
    """What a user's `select` reads, as DuckDB's parser sees it. Nothing is run."""

    # Without a closing semicolon.
    text: str
    # In lower case. The names of its own `with` queries are among them.
    tables: frozenset[str]
    own_names: frozenset[str]
    is_ordered: bool


@cache
def _parsed_select(text: str) -> Select:
    """Raises `ValueError` for anything but one `select` over plainly named tables."""
    import duckdb

    with duckdb.connect(config={"enable_external_access": False, "threads": 1}) as parser:
        [(serialized,)] = parser.execute("select json_serialize_sql(?::text)", [text]).fetchall()
    tree = json.loads(serialized)
    if tree["error"] and tree["error_type"] == "parser":
        raise ValueError(f"the query cannot be parsed: {tree['error_message']}")
    if tree["error"] or len(tree["statements"]) != 1:
        raise ValueError("give one `select` statement and nothing else. A `pivot` needs its values listed with `in`.")
    parts = list(_tree_nodes(tree))
    for part in parts:
        _require_allowed(part)
    encoded = text.encode()
    semicolons = [at for at, _ in duckdb.tokenize(text) if encoded[at : at + 1] == b";"]
    for at in semicolons:
        encoded = encoded[:at] + b" " + encoded[at + 1 :]
    return Select(
        encoded.decode(),
        frozenset(part["table_name"].lower() for part in parts if part.get("type") == "BASE_TABLE"),
        frozenset(cte["key"].lower() for part in parts for cte in part.get("cte_map", {}).get("map", ())),
        any(modifier["type"] == "ORDER_MODIFIER" for modifier in tree["statements"][0]["node"]["modifiers"]),
    )


def _tree_nodes(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
    for child in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from _tree_nodes(child)


def _require_allowed(part: dict[str, Any]) -> None:
    kind = part.get("type")
    if kind == "TABLE_FUNCTION" and (name := part["function"].get("function_name", "")).lower() not in _GENERATORS:
        raise ValueError(
            f"the query calls {name}(), but it may read only the release's tables, and {', '.join(_GENERATORS)}."
        )
    if kind == "BASE_TABLE" and (part["schema_name"] or part["catalog_name"]):
        raise ValueError(f"name the table {part['table_name']} without a schema or a database.")
    if kind == "SHOW_REF" or (isinstance(kind, str) and kind.endswith("_QUERY_NODE")):
        raise ValueError("give one `select` statement and nothing else.")


def _one_select(text: str) -> str:
    _parsed_select(text)
    return text


class UserQuery(Model):
    """A query of the release's tables. Plain text stands for `sql`."""

    text_key = "sql"
    sql: Annotated[str, AfterValidator(_one_select)] = Field(
        description="One `select` over the release's tables and earlier derived ones."
    )

    @property
    def select(self) -> Select:
        return _parsed_select(self.sql)


class DerivedSettings(UserQuery):
    """A table that one query makes of the release's other tables."""

    export: Many[TableFormat] = Field((), description="The formats in which it is also published, under `tables/`.")
    escape_formulas: bool = Field(True, description="In a CSV export, put `'` before text that looks like a formula.")


def _usable_in_sql(tables: dict[str, DerivedSettings]) -> dict[str, DerivedSettings]:
    names = [name.lower() for name in tables]
    for name in tables:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
            raise ValueError(f"'{name}' cannot name a table. Use letters, digits and '_', and start with a letter.")
        if names.count(name.lower()) > 1:
            raise ValueError(f"two tables are named '{name}', since SQL ignores letter case. Rename one.")
    return tables


DerivedTables = Annotated[dict[str, DerivedSettings], AfterValidator(_usable_in_sql)]
