"""Fetching a few rows of a release's tables, finding a node by its name, and following an id through them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from kgmerge_assets.inspection.compared_graph import stored_text
from kgmerge_assets.inspection.opening import ReleaseTables, manifest_of
from kgmerge_assets.inspection.stories import LISTED, Refusal, Step
from kgmerge_assets.model import sql
from kgmerge_assets.model.schema import ENDS, NAME_COLUMNS, is_bookkeeping
from kgmerge_assets.model.spelling import Synonyms
from kgmerge_assets.model.sql import Query

# Data columns of nodes and edges hold stored text. Bookkeeping, and a mapping's `line`, keep their types.
Record = dict[str, Any]


class Lookup:
    """A table or column that the release lacks holds nothing."""

    def __init__(self, release: ReleaseTables) -> None:
        self.release = release

    def has(self, table: str, column: str) -> bool:
        return table in self.release.tables and column in self.release.tables[table].columns

    def texts(self, table: str, column: str) -> str:
        """An expression for a column's values as a list of text."""
        if not self.has(table, column):
            return "cast([] as text[])"
        is_list = self.release.tables[table].columns[column].is_list
        return f"cast({sql.name(column) if is_list else f'[{sql.name(column)}]'} as text[])"

    def holding(self, table: str, columns: Iterable[str], values: Sequence[str]) -> str:
        """The condition that one of these columns holds one of these values, alone or in a list."""
        conditions = []
        for column in (name for name in columns if values and self.has(table, name)):
            if self.release.tables[table].columns[column].is_list:
                listed = f"cast([{', '.join(map(sql.text, values))}] as text[])"
                conditions.append(f"list_has_any(cast({sql.name(column)} as text[]), {listed})")
            else:
                conditions.append(sql.one_of(f"cast({sql.name(column)} as text)", values))
        return sql.any_of(conditions)

    def select(self, table: str, what: str, condition: str, rest: str = "") -> list[tuple[Any, ...]]:
        if table not in self.release.tables or condition == sql.any_of([]):
            return []
        return self.release.engine.rows(
            f"select {what} from {self.release.tables[table].relation} where {condition} {rest}"
        )

    def count(self, table: str, condition: str) -> int:
        return sum(count for (count,) in self.select(table, "count(*)", condition))

    def records(self, table: str, condition: str, limit: int = LISTED) -> list[Record]:
        """The first row of a merge comes first, and the others follow in file order."""
        columns = self.release.tables[table].columns if table in self.release.tables else {}
        keeps_types = table in ("mappings", "mapping_conflicts", "unused_mappings", "rejected_rows", "sources")
        values = {
            name: sql.name(name) if keeps_types or is_bookkeeping(name) else stored_text(sql.name(name), column)
            for name, column in columns.items()
        }
        locations = ("file", "line") if keeps_types else ("_source", "_file", "_line")
        order = ["_first desc"] * ("_first" in columns) + [name for name in locations if name in columns]
        rest = f"order by {', '.join(order) or 'all'} limit {limit}"
        rows = self.select(table, sql.select_list(values), condition, rest)
        return [dict(zip(values, row, strict=True)) for row in rows]

    def matching(self, table: str, columns: Iterable[str], *values: str) -> list[Record]:
        return self.records(table, self.holding(table, columns, values))


# Following an id to its canonical form through a release's tables.


NODE_TABLES = ("nodes", "singleton_nodes", "filtered_nodes")
EDGE_TABLES = ("edges", "dangling_edges", "filtered_edges")
_MAPPED_IDS = ("subject_id", "object_id")


def canonical_ids(look: Lookup, identifier: str, search_edges: bool) -> list[str]:
    """What an id stands for as a node, by the strongest evidence. Only a merely listed id can have several."""
    return next(filter(None, _evidence(look, identifier, search_edges)), [])


def _evidence(look: Lookup, identifier: str, search_edges: bool) -> Iterator[list[str]]:
    def ids_in(tables: Iterable[str], wanted: str, *columns: str) -> list[str]:
        rows = (
            look.select(table, f"distinct cast({wanted} as text)", look.holding(table, columns, [identifier]))
            for table in tables
            if look.has(table, wanted)
        )
        return sorted({value for of_table in rows for (value,) in of_table if value})[:LISTED]

    yield ids_in(NODE_TABLES, "id", "id")
    yield ids_in(["mappings"], "subject_id", *_MAPPED_IDS)
    yield ids_in(["duplicate_nodes"], "_merged_into", "_former_id")
    for end in ENDS if search_edges else ():
        yield ids_in(EDGE_TABLES, end, end)
    yield ids_in(NODE_TABLES, "id", "equivalent_identifiers")
    for end in ENDS if search_edges else ():
        yield ids_in([*EDGE_TABLES, "duplicate_edges"], end, f"original_{end}")
    for column in _MAPPED_IDS:
        yield ids_in(["mapping_conflicts", "unused_mappings"], column, column)


def nodes_named(look: Lookup, text: str, tables: Iterable[str]) -> Query:
    """The nodes that have this text as an id, name or synonym, in any letter case: the fields of a `Match`.

    The best come first: by the column that matched, then by table, then current before deprecated, then by exact case.
    """
    wanted = sql.text(text.strip())
    is_mapped = f"lower(object_id) = lower({wanted})"
    mapped = look.select("mappings", "subject_id, object_id", is_mapped) if look.has("mappings", "object_id") else []
    matches = [sql.empty(dict.fromkeys(("id", "name", "category", "column", "value", "deprecated", "rank"), "text"))]
    for position, table in enumerate(name for name in tables if look.has(name, "id")):
        node = ", ".join(f"{look.texts(table, column)}[1]" for column in ("id", "name", "category"))
        for rank, column in enumerate(NAME_COLUMNS):
            # Rows are picked by a whole list's text first, since unpacking every list would take far longer.
            conditions = [f"contains(lower({_joined(look, table, column)}), lower({wanted}))"]
            values = look.texts(table, column)
            if column == "equivalent_identifiers" and mapped:
                # A mapping may name an id that no source used.
                conditions.append(sql.one_of("id", (canonical for canonical, _ in mapped)))
                alias = sql.case((f"id = {sql.text(canonical)}", sql.text(other)) for canonical, other in mapped)
                values = f"list_append({values}, {alias})"
            elif not look.has(table, column):
                continue
            matches.append(f"""
                select {node}, {sql.text(column)}, unnest({values}), {look.texts(table, "deprecated")}[1],
                    '{rank:02}.{position}'
                from {look.release.tables[table].relation} where {sql.any_of(conditions)}""")
    best_first = f"rank, coalesce(lower(deprecated) = 'true', false), value <> {wanted}, id, value"
    return f"""
        select id, name, category, "column", value from ({sql.union(matches)})
        where lower(trim(value)) = lower({wanted})
        qualify row_number() over (partition by id order by {best_first}) = 1 order by {best_first}"""


def _joined(look: Lookup, table: str, column: str) -> str:
    if not look.has(table, column):
        return sql.NULL_TEXT
    return stored_text(sql.name(column), look.release.tables[table].columns[column])


def neighbours_of(look: Lookup, node: str) -> Query:
    """A row for each `predicate`, `direction` and neighbour of a node, with the `sources` of all merged rows."""

    def rows(table: str, condition: str, **columns: str) -> Query:
        if table not in look.release.tables:
            return sql.empty(dict.fromkeys(columns, "text"))
        values = {alias: f"{look.texts(table, column)}[1]" for alias, column in columns.items()}
        return f"select {sql.select_list(values)} from {look.release.tables[table].relation} where {condition}"

    own = {"edge": "id", "predicate": "predicate", "negated": "negated"}
    # A database of koza has only `file_source`.
    own["source"] = "_source" if look.has("edges", "_source") else "file_source"
    outgoing = rows("edges", look.holding("edges", ["subject"], [node]), id="object", **own)
    incoming = rows("edges", look.holding("edges", ["object"], [node]), id="subject", **own)
    is_merged = "true" if look.has("duplicate_edges", "_merged_into") else "false"
    return f"""
        with touching as (select *, 'out' as direction from ({outgoing}) union all select *, 'in' from ({incoming})),
        merged as ({rows("duplicate_edges", is_merged, edge="_merged_into", source="_source")}),
        names as ({rows("nodes", "id in (select id from touching)", id="id", name="name")})
        select predicate, direction, coalesce(lower(negated) = 'true', false) as negated, t.id, min(n.name) as name,
            list_sort(list_distinct(list(t.source) || list(m.source))) as sources
        from touching as t left join merged as m on m.edge = t.edge left join names as n on n.id = t.id
        group by 1, 2, 3, 4 order by predicate, direction desc, negated, name, t.id"""


def respelt(look: Lookup, identifier: str) -> str | None:
    """The graph's spelling of an id that no input wrote this way: by letter case, or by the manifest's `prefixes`."""
    synonyms = Synonyms.of({})
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        synonyms = Synonyms.of((manifest_of(look.release) or {})["settings"]["prefixes"])
    folded = synonyms.folded(identifier)
    _, colon, local = folded.partition(":")
    columns = [(table, "id") for table in NODE_TABLES] + [("mappings", name) for name in _MAPPED_IDS]
    columns += [(table, end) for table in EDGE_TABLES for end in ENDS]
    for table, column in (pair for pair in columns if colon and look.has(*pair)):
        value = f"cast({column} as text)"
        same = f"ends_with({value}, {sql.text(colon + local)}) and lower({value}) = lower({sql.text(folded)})"
        if rows := look.select(table, value, same, "order by 1 limit 1"):
            return str(rows[0][0])
    return None


class Trails:
    """The mappings that lead to one canonical id."""

    def __init__(self, look: Lookup, canonical: str) -> None:
        self.look, self.canonical = look, canonical
        self.steps = tuple(map(_step, look.matching("mappings", ["subject_id"], canonical)))

    def path(self, written: str) -> tuple[Step, ...]:
        """Empty if nothing rewrote the id, as when a source itself lists it as equivalent or original."""
        steps: dict[str, Step] = {}
        at = written
        while at != self.canonical and at not in steps and (step := self._step_from(at, is_first=not steps)):
            steps[at], at = step, step.to_id
        return tuple(steps.values())

    def _step_from(self, at: str, is_first: bool) -> Step | None:
        known = [step for step in self.steps if step.from_id == at]
        if not known and len(self.steps) == LISTED:
            known = list(map(_step, self.look.matching("mappings", ["object_id"], at)))
        if known or not is_first:
            return known[0] if known else None
        # The release does not record respellings, but one keeps the end of the id.
        spellings = [
            known for known in (self.canonical, *(step.from_id for step in self.steps)) if _respells(at, known)
        ]
        same_letters = [known for known in spellings if known.lower() == at.lower()]
        return Step(at, (same_letters or spellings)[0], "respelt") if spellings else None

    def not_applied(self, table: str, *others: str) -> tuple[Refusal, ...]:
        """The rows of `mapping_conflicts` or `unused_mappings` that name an id of this group, or one of the others."""
        ids = [self.canonical, *others, *(step.from_id for step in self.steps)]
        return tuple(
            Refusal(row["subject_id"], row["object_id"], row["reason"], row.get("detail"), row["file"], row["line"])
            for row in self.look.matching(table, _MAPPED_IDS, *ids)
        )


def _step(row: Record) -> Step:
    to_id, file = row.get("via_id") or row["subject_id"], row.get("file") or row.get("mapping_source")
    return Step(row["object_id"], to_id, "mapped", row.get("predicate_id"), file, row.get("line"))


def _respells(written: str, spelling: str) -> bool:
    local = spelling.partition(":")[2]
    start = written.removesuffix(local)
    return bool(local) and start != written and ":" in start and not start[-1].isalnum()
