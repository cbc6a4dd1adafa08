"""Turning an edge around: which columns belong to its subject, and which predicates are inverses."""

from collections.abc import Iterable, Mapping

from kgmerge_assets import biolink
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import Column, Schema, unify

_OTHER = {"subject": "object", "object": "subject"}
ORIGINALS = {f"original_{name}": Column() for name in ("subject", "predicate", "object")}


def symmetric_predicates() -> list[str]:
    return sorted(name for name, predicate in biolink.PREDICATES.items() if predicate.symmetric)


def _declared_inverses() -> dict[str, str]:
    return {name: predicate.inverse for name, predicate in biolink.PREDICATES.items() if predicate.inverse}


@biolink.cached
def inverses() -> dict[str, str]:
    """A symmetric predicate is its own inverse."""
    declared = _declared_inverses()
    implied = {inverse: name for name, inverse in declared.items()}
    return {name: name for name in symmetric_predicates()} | implied | declared


def mirror(column: str) -> str | None:
    """The same column for the edge's other end, such as `object_aspect_qualifier` for `subject_aspect_qualifier`."""
    words = column.split("_")
    ends = [at for at, word in enumerate(words) if word.lower() in _OTHER]
    # The `original_*` columns stay as the source wrote them, so that they still read as its statement.
    if len(ends) != 1 or words[0].lower() == "original":
        return None
    words[ends[0]] = _OTHER[words[ends[0]].lower()]
    return "_".join(words)


def with_mirrors(columns: Mapping[str, Column]) -> Schema:
    return unify([columns, {other: column for name, column in columns.items() if (other := mirror(name))}])


def turned(rows: Rows, columns: Iterable[str], condition: str) -> dict[str, str]:
    """Expressions for these columns, with the two ends' columns swapped where the condition holds."""
    return {
        name: sql.case([(condition, rows.value(other))], rows.value(name))
        if (other := mirror(name))
        else rows.value(name)
        for name in columns
    }


def is_inverse(rows: Rows) -> str:
    """Whether an edge can be turned to its canonical predicate. A qualified predicate must have an inverse too."""
    qualified = rows.value("qualified_predicate")
    # Some inverses are not canonical either, and two name each other: turning those would never end.
    turnable = [name for name, inverse in _declared_inverses().items() if biolink.PREDICATES[inverse].canonical]
    return f"({sql.one_of('predicate', turnable)} and ({qualified} is null or {sql.one_of(qualified, inverses())}))"


def canonical_direction(rows: Rows) -> Rows:
    """The edges with inverse predicates turned around."""
    columns = tuple(unify([with_mirrors(dict.fromkeys(rows.columns, Column())), ORIGINALS]))
    values = turned(rows, columns, "__turn")
    predicates = [name for name in ("predicate", "qualified_predicate") if rows.has(name)]
    for name in predicates:
        inverse = sql.case((f"{name} = {sql.text(old)}", sql.text(new)) for old, new in inverses().items())
        values[name] = sql.case([("__turn", inverse)], name)
    for name in ORIGINALS:
        values[name] = f"coalesce({rows.value(name)}, case when __turn then {name.removeprefix('original_')} end)"
    query = f"""
        with marked as (select *, {is_inverse(rows)} as __turn from {rows.relation} as t)
        select _row, _file, {sql.select_list(values)} from marked"""
    return Rows(query, columns)
