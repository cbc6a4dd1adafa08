"""Fetching a few rows of a release's tables, and following an id through them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from kgmerge_assets.inspection.compared_graph import stored_text
from kgmerge_assets.inspection.opening import ReleaseTables, manifest_of
from kgmerge_assets.inspection.stories import LISTED, Refusal, Step
from kgmerge_assets.model import sql
from kgmerge_assets.model.schema import ENDS, is_bookkeeping
from kgmerge_assets.model.spelling import Synonyms

# Data columns of nodes and edges hold stored text. Bookkeeping, and a mapping's `line`, keep their types.
Record = dict[str, Any]


class Lookup:
    """A table or column that the release lacks holds nothing."""

    def __init__(self, release: ReleaseTables) -> None:
        self.release = release

    def has(self, table: str, column: str) -> bool:
        return table in self.release.tables and column in self.release.tables[table].columns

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
