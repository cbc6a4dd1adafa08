"""What a user's `select` reads, as DuckDB's parser sees it. Nothing is run."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

# Table functions that only compute. The others read files, run other statements or change settings.
_GENERATORS = ("unnest", "range", "generate_series", "json_each", "json_tree")


@dataclass(frozen=True)
class Select:
    # Without a closing semicolon.
    text: str
    # In lower case. The names of its own `with` queries are among them.
    tables: frozenset[str]
    own_names: frozenset[str]
    is_ordered: bool


@cache
def parsed_select(text: str) -> Select:
    """Raises `ValueError` for anything but one `select` over plainly named tables."""
    import duckdb

    with duckdb.connect(config={"enable_external_access": False, "threads": 1}) as parser:
        [(serialized,)] = parser.execute("select json_serialize_sql(?::text)", [text]).fetchall()
    tree = json.loads(serialized)
    if tree["error"] and tree["error_type"] == "parser":
        raise ValueError(f"the query cannot be parsed: {tree['error_message']}")
    if tree["error"] or len(tree["statements"]) != 1:
        raise ValueError("give one `select` statement and nothing else. A `pivot` needs its values listed with `in`.")
    parts = list(_parts(tree))
    for part in parts:
        _check(part)
    encoded = text.encode()
    semicolons = [at for at, _ in duckdb.tokenize(text) if encoded[at : at + 1] == b";"]
    for at in semicolons:
        encoded = encoded[:at] + b" " + encoded[at + 1 :]
    return Select(
        encoded.decode(),
        frozenset(part["table_name"].lower() for part in parts if part.get("type") == "BASE_TABLE"),
        frozenset(each["key"].lower() for part in parts for each in part.get("cte_map", {}).get("map", ())),
        any(each["type"] == "ORDER_MODIFIER" for each in tree["statements"][0]["node"]["modifiers"]),
    )


def _parts(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
    for each in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from _parts(each)


def _check(part: dict[str, Any]) -> None:
    kind = part.get("type")
    if kind == "TABLE_FUNCTION" and (name := part["function"].get("function_name", "")).lower() not in _GENERATORS:
        raise ValueError(
            f"the query calls {name}(), but it may read only the release's tables, and {', '.join(_GENERATORS)}."
        )
    if kind == "BASE_TABLE" and (part["schema_name"] or part["catalog_name"]):
        raise ValueError(f"name the table {part['table_name']} without a schema or a database.")
    if kind == "SHOW_REF" or (isinstance(kind, str) and kind.endswith("_QUERY_NODE")):
        raise ValueError("give one `select` statement and nothing else.")
