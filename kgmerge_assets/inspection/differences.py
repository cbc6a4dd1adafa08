"""Every node or edge that differs between two graphs, with its cause, as a relation of any engine."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from kgmerge_assets.engines.base import Workspace
from kgmerge_assets.inspection import matching
from kgmerge_assets.inspection.changes import CAUSES, EDITED, MERGED_ROW, REMAPPED, Change
from kgmerge_assets.inspection.compared_graph import ComparedGraph
from kgmerge_assets.inspection.content import Content
from kgmerge_assets.inspection.edited_rows import edited_traces
from kgmerge_assets.inspection.fates import exact_traces
from kgmerge_assets.inspection.mapping_notes import known_ids, remapping_notes, with_missing_ends
from kgmerge_assets.inspection.merged_members import differing_members, moved_members
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import TRIPLE, Kind

_TRACED = tuple(f"__{name}" for name in TRIPLE)
ORDER = "j._source, j._file, j._line, j.__new, j.__old"
# File order tells which row is which only if none came or went. A row that merged is still in its file.
_IN_STEP = "o.__rows = n.__rows or o.__is_merged or n.__is_merged"


@dataclass(frozen=True)
class _Leftovers:
    relation: str
    rows: Rows
    count: int
    # Its column in a relation of pairs.
    column: str

    def unpaired(self, pairs: str) -> Rows:
        return Rows(matching.unpaired(self.relation, pairs, self.column), self.rows.columns)


class Differences:
    """`causes` has a narrow row for each difference, or is None if there is none. It lasts as long as the workspace.

    Its columns are `__change`, `__cause`, `__detail`, the `_source`, `_file` and `_line` to look at, the numbers of the
    `__old` and `__new` row, and the triple of a removed or added edge as the other release has it.
    """

    def __init__(self, space: Workspace, kind: Kind, old: ComparedGraph, new: ComparedGraph) -> None:
        self.space, self.engine, self.content = space, space.engine, Content.of(kind, old, new)
        self._graphs = old, new
        self._old, self._new = self._leftovers()
        queries = list(self._causes())
        self.causes = space.keep(sql.union(queries)) if queries else None

    def with_rows(self, causes: str) -> str:
        """What follows `from` to have a relation of `causes` as `j`, with the old row as `o` and the new one as `n`."""
        return f"""
            {causes} as j left join {self._old.relation} as o on o.__n = j.__old
            left join {self._new.relation} as n on n.__n = j.__new"""

    def values(self, column: str) -> tuple[str, str]:
        """Expressions over `with_rows` for a column's value before and after."""
        before, after = (sql.names([column], alias) for alias in "on")
        if self.content.kind == "edges" and column in TRIPLE:
            return f"coalesce({before}, j.__{column})", f"coalesce({after}, j.__{column})"
        return before, after

    def shown_values(self, column: str) -> list[str]:
        return [self.content.shown(column, value) for value in self.values(column)]

    def differs(self, column: str) -> str:
        """Whether both releases have the row, and this column differs. Of a removed row, only its triple is known."""
        before, after = self.values(column)
        if self.content.kind == "edges" and column in TRIPLE:
            return f"coalesce({before} <> {after}, false)"
        return f"(j.__change = 'changed' and {before} is distinct from {after})"

    def latest(self, column: str) -> str:
        if not self._new.rows.has(column):
            return sql.NULL_TEXT
        before, after = self.values(column)
        return f"coalesce({after}, case when j.__new is null then {before} end)"

    def _causes(self) -> Iterator[str]:
        kind, (old, new) = self.content.kind, self._graphs
        pairs = self.space.keep(f"select __n as __old, __n as __new from {self._old.relation} where false")
        keys = self._keys()
        pairs = self._paired(pairs, keys, matching.STRICT_ROUNDS[kind])
        traces = self._exact_traces(self._old, pairs, new), self._exact_traces(self._new, pairs, old)
        if keys and traces[0] and traces[1]:
            keys = [
                f"""(select * exclude (__is_merged, __fate), __fate is not null as __is_merged
                    from (select t.*, f.__fate from {own} as t left join {trace} as f on f.__n = t.__n) as t
                    where coalesce(__fate, 'merged') = 'merged')"""
                for own, trace in zip(keys, traces, strict=True)
            ]
            pairs = self._paired(pairs, keys, matching.LOOSE_ROUNDS[kind])
        if paired := self.space.count(pairs):
            yield self._changed(pairs)
        if traces[0] and self._old.count > paired:
            yield self._one_sided("removed", self._old.unpaired(pairs), traces[0], (old, new))
        if traces[1] and self._new.count > paired:
            yield self._one_sided("added", self._new.unpaired(pairs), traces[1], (new, old))

    def _suspects(self) -> Iterator[Rows]:
        """Each graph's rows that may differ. Only this step reads all rows."""
        kind = self.content.kind
        both = [graph.candidates(kind) for graph in self._graphs]
        surplus = self.space.keep(matching.surplus((rows, self.content.rough(rows)) for rows in both))
        for rows, own in zip(both, ("__old", "__new"), strict=True):
            suspects = matching.suspects(rows, self.content, surplus, own)
            has_some = self.engine.rows(f"select 1 from {surplus} where {own} > 0 limit 1")
            relation = self.space.keep((suspects if has_some else suspects.where("false")).query)
            yield Rows(f"select * from {relation}", suspects.columns)

    def _leftovers(self) -> Iterator[_Leftovers]:
        old, new = self._suspects()
        surplus = self.space.keep(matching.surplus((rows, self.content.whole()) for rows in (old, new)))
        for rows, own, other in ((old, "__old", "__new"), (new, "__new", "__old")):
            relation = self.space.keep(matching.leftovers(rows, self.content, surplus, own, other))
            yield _Leftovers(relation, Rows(f"select * from {relation}", rows.columns), self.space.count(relation), own)

    def _keys(self) -> list[str]:
        """The relations of the old and the new leftovers' keys. There are none if one graph has no leftovers."""
        both = self._old, self._new
        if not all(each.count for each in both):
            return []
        mapped = self.space.keep(matching.mapped_ids([each.relation for each in both], self.content, self._graphs))
        return [self.space.keep(matching.keys(each.rows, self.content, mapped)) for each in both]

    def _paired(self, pairs: str, keys: Sequence[str], rounds: Iterable[Sequence[str]]) -> str:
        """The relation of these pairs and of those that the rounds add."""
        placed: list[str] = []
        for key in rounds:
            if self.space.count(pairs) == min(self._old.count, self._new.count):
                break
            # A node has its id, and rows that say the same cannot be mistaken for each other.
            if self.content.kind == "nodes" or "__rest" in key:
                pairs = self.space.keep(matching.with_more_pairs(keys, pairs, key, "true"))
                continue
            if self.engine.rows(f"{matching.contested(keys, pairs, key)} limit 1"):
                placed = placed or list(map(self._with_neighbours, keys, self._graphs))
                pairs = self.space.keep(matching.with_more_pairs(placed, pairs, (*key, "__neighbours"), _IN_STEP))
            pairs = self.space.keep(matching.with_more_pairs(keys, pairs, key, _IN_STEP))
        return pairs

    def _with_neighbours(self, relation: str, graph: ComparedGraph) -> str:
        changed = self._old if graph is self._graphs[0] else self._new
        return self.space.keep(matching.with_neighbours(relation, graph, changed.relation, self.content))

    def _exact_traces(self, own: _Leftovers, pairs: str, other: ComparedGraph) -> str | None:
        """Of the rows that are not paired, if there are any."""
        if own.count == self.space.count(pairs):
            return None
        return self.space.keep(exact_traces(own.unpaired(pairs), self.content, other))

    def _changed(self, pairs: str) -> str:
        old, new = self._old.relation, self._new.relation
        both = f"{pairs} as p join {old} as o on o.__n = p.__old join {new} as n on n.__n = p.__new"
        is_remapped = sql.any_of(f"o.{name} <> n.{name}" for name in self.content.ids)
        changed = [
            Rows(f"select {alias}.*, p.__new as __pair from {both} where not {is_remapped}", self._new.rows.columns)
            for alias in "on"
        ]
        members = differing_members(self.space, changed, self._graphs, self.content)
        causes = sql.union(self._member_causes(members, pairs))
        notes = f"select __n, {sql.NULL_TEXT} as note from {new} where false"
        if self.engine.rows(f"select 1 from {both} where {is_remapped} limit 1"):
            ids = sql.union(
                f"""select p.__new as __n, unnest([o.{name}, n.{name}, {written}]) as id
                    from {both} where o.{name} <> n.{name}"""
                for name in self.content.ids
                for written in [self._new.rows.value(f"original_{name}", "n")]
            )
            notes = remapping_notes(ids, *self._graphs)
        own_cause = sql.case([(is_remapped, sql.text(REMAPPED))], sql.text(EDITED))
        return f"""
            select 'changed' as __change, coalesce(m.__cause, {own_cause}) as __cause,
                coalesce(m.__detail, r.note) as __detail, coalesce(m._source, n._source) as _source,
                coalesce(m._file, n._file) as _file, coalesce(m._line, n._line) as _line, p.__old, p.__new,
                {sql.select_list(dict.fromkeys(_TRACED, sql.NULL_TEXT))}
            from {both} left join ({causes}) as m on m.__n = p.__new left join ({notes}) as r on r.__n = p.__new"""

    def _member_causes(self, members: Rows, pairs: str) -> Iterator[str]:
        """Queries of the cause that each of `differing_members` gives its merged row, by `__n`."""
        detail = sql.case([("not __is_first", "'through this row, which merges into it'")])
        yield f"""
            select __n, {sql.text(EDITED)} as __cause, {detail} as __detail, _source, _file, _line
            from ({members.query}) as t where not __is_extra"""
        old, new = self._graphs
        sides: list[tuple[Change, tuple[ComparedGraph, ComparedGraph], _Leftovers]]
        sides = [("removed", (old, new), self._new), ("added", (new, old), self._old)]
        for is_new, (change, graphs, others) in enumerate(sides):
            rows = members.where(f"__is_extra and __is_new = {is_new}")
            if not self.engine.rows(f"select 1 from ({rows.query}) as t limit 1"):
                continue
            # The rows that it merged with have its triple too, and are no trace of it.
            traces = self.space.keep(f"""
                select f.* from ({exact_traces(rows, self.content, graphs[1])}) as f
                semi join ({rows.query}) as t on t.__n = f.__n and t._source = f._source and f.__fate <> 'merged'""")
            moved = self.space.keep(moved_members(rows, graphs[1], others.unpaired(pairs), self.content))
            stayed = Rows(f"select t.* from ({rows.query}) as t anti join {moved} as m on m.__n = t.__n", rows.columns)
            traces = self._all_traces(change, stayed, traces, graphs)
            causes = [
                ("f.__fate = 'merged'", EDITED),
                *((f"f.__fate = {sql.text(fate)}", MERGED_ROW + words[change]) for fate, words in CAUSES.items()),
                ("m.is_remapped", MERGED_ROW + REMAPPED),
                ("m.__n is not null", EDITED),
                ("true", MERGED_ROW + CAUSES["absent"][change]),
            ]
            words = "through this row, which merges into it" if is_new else "this row no longer merges into it"
            reason = sql.case([("f.__fate <> 'merged'", "f.__detail"), ("m.is_remapped", "r.note")])
            yield f"""
                select t.__n, {sql.case((condition, sql.text(cause)) for condition, cause in causes)} as __cause,
                    concat_ws(': ', {sql.text(words)}, {reason}) as __detail, t._source, {_location(change)}
                from ({rows.query}) as t left join {traces} as f on f.__n = t.__n
                left join {moved} as m on m.__n = t.__n
                left join ({remapping_notes(known_ids(rows, self.content), old, new)}) as r on r.__n = t.__n"""

    def _one_sided(self, change: Change, rows: Rows, traces: str, graphs: tuple[ComparedGraph, ComparedGraph]) -> str:
        """The causes of rows that only the first of these graphs has."""
        traces = self._all_traces(change, rows, traces, graphs)
        causes = ((f"f.__fate = {sql.text(fate)}", sql.text(words[change])) for fate, words in CAUSES.items())
        no_row = "case when false then t.__n end"
        old, new = ("t.__n", no_row) if change == "removed" else (no_row, "t.__n")
        merged = rows.where(f"__n in (select __n from {traces} where __fate = 'merged')")
        notes = f"select __n, {sql.NULL_TEXT} as note from {traces} where false"
        if self.space.count(traces, "__fate = 'merged'"):
            notes = remapping_notes(known_ids(merged, self.content), *self._graphs)
        return f"""
            select {sql.text(change)} as __change, {sql.case(causes, sql.text(CAUSES["absent"][change]))} as __cause,
                coalesce(f.__detail || ': ' || r.note, f.__detail) as __detail, t._source, {_location(change)},
                {old} as __old, {new} as __new, {sql.names(_TRACED, "f")}
            from ({rows.query}) as t left join {traces} as f on f.__n = t.__n
            left join ({notes}) as r on r.__n = t.__n"""

    def _all_traces(self, change: Change, rows: Rows, traces: str, graphs: tuple[ComparedGraph, ComparedGraph]) -> str:
        """The exact traces with those of edited rows, and with the missing ends spelt out."""
        untraced = f"select t.* from ({rows.query}) as t anti join {traces} as f on f.__n = t.__n"
        if self.engine.rows(f"select 1 from ({untraced}) as t limit 1"):
            rows = Rows(untraced, rows.columns)
            edited = edited_traces(self.space, rows, self.content, graphs, traces, self._with_neighbours)
            traces = self.space.keep(sql.union([f"select * from {traces}", edited])) if edited else traces
        if self.space.count(traces, "__fate = 'dangling'"):
            traces = self.space.keep(with_missing_ends(traces, change, *graphs))
        return traces


def _location(change: Change) -> str:
    """The file and line of a row `t` with the trace `f`. A removed row is shown where it stands now, to be fixed."""
    has_moved = f"f._source = t._source and f.__fate <> 'merged' and {str(change == 'removed').lower()}"
    return sql.select_list({name: sql.case([(has_moved, f"f.{name}")], f"t.{name}") for name in ("_file", "_line")})
