"""Every node or edge that differs between two graphs, with its cause, as a relation of any engine."""

from collections.abc import Iterator
from dataclasses import dataclass

from kgmerge_assets.engines.workspace import Workspace
from kgmerge_assets.inspection import matching
from kgmerge_assets.inspection.changes import CAUSES, EDITED, REMAPPED, Change
from kgmerge_assets.inspection.compared_graph import ComparedGraph
from kgmerge_assets.inspection.content import Content
from kgmerge_assets.inspection.edited_rows import edited_traces
from kgmerge_assets.inspection.fates import exact_traces
from kgmerge_assets.inspection.merged_members import differing_members
from kgmerge_assets.inspection.missing_ends import with_missing_ends
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import Kind
from kgmerge_assets.rules.endpoints import TRIPLE

_TRACED = tuple(f"__{name}" for name in TRIPLE)
ORDER = "j._source, j._file, j._line, j.__new, j.__old"


@dataclass(frozen=True)
class _Leftovers:
    relation: str
    rows: Rows
    count: int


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
        pairs, paired = self._pairs()
        if paired:
            yield self._changed(pairs)
        old, new = self._graphs
        if self._old.count > paired:
            yield self._one_sided("removed", matching.unpaired(self._old.relation, pairs, "__old"), old, new)
        if self._new.count > paired:
            yield self._one_sided("added", matching.unpaired(self._new.relation, pairs, "__new"), new, old)

    def _suspects(self) -> Iterator[Rows]:
        """Each graph's rows that may differ. Only this step reads all rows."""
        kind = self.content.kind
        both = [graph.rows(kind, kind) for graph in self._graphs]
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
            yield _Leftovers(relation, Rows(f"select * from {relation}", rows.columns), self.space.count(relation))

    def _pairs(self) -> tuple[str, int]:
        """The relation of the paired leftovers, and their number."""
        old, new = self._old, self._new
        pairs, paired = self.space.keep(f"select __n as __old, __n as __new from {old.relation} where false"), 0
        if not (old.count and new.count):
            return pairs, paired
        mapped = self.space.keep(matching.mapped_ids([old.relation, new.relation], self.content, self._graphs))
        old_keys, new_keys = (self.space.keep(matching.keys(each.rows, self.content, mapped)) for each in (old, new))
        for key in matching.ROUNDS[self.content.kind]:
            pairs = self.space.keep(matching.with_more_pairs(old_keys, new_keys, pairs, key))
            if (paired := self.space.count(pairs)) == min(old.count, new.count):
                break
        return pairs, paired

    def _changed(self, pairs: str) -> str:
        old, new = self._old.relation, self._new.relation
        both = f"{pairs} as p join {old} as o on o.__n = p.__old join {new} as n on n.__n = p.__new"
        is_remapped = sql.any_of(f"o.{name} <> n.{name}" for name in self.content.ids)
        changed = [f"select {alias}.*, p.__new as __pair from {both} where not {is_remapped}" for alias in "on"]
        culprits = differing_members(self.space, changed, self._graphs, self.content)
        return f"""
            select 'changed' as __change, {sql.case([(is_remapped, sql.text(REMAPPED))], sql.text(EDITED))} as __cause,
                m.__detail, coalesce(m._source, n._source) as _source, coalesce(m._file, n._file) as _file,
                coalesce(m._line, n._line) as _line, p.__old, p.__new,
                {sql.select_list(dict.fromkeys(_TRACED, sql.NULL_TEXT))}
            from {both} left join {culprits} as m on m.__pair = p.__new"""

    def _one_sided(self, change: Change, query: str, own: ComparedGraph, other: ComparedGraph) -> str:
        traces = self._traces(Rows(query, self._old.rows.columns), change, own, other)
        causes = ((f"f.__fate = {sql.text(fate)}", sql.text(words[change])) for fate, words in CAUSES.items())
        no_row = "case when false then t.__n end"
        old, new = ("t.__n", no_row) if change == "removed" else (no_row, "t.__n")
        # A removed row is shown where it stands now, which is where it can be mended.
        has_moved = f"f._source = t._source and f.__fate <> 'merged' and {str(change == 'removed').lower()}"
        location = {name: sql.case([(has_moved, f"f.{name}")], f"t.{name}") for name in ("_file", "_line")}
        return f"""
            select {sql.text(change)} as __change, {sql.case(causes, sql.text(CAUSES["absent"][change]))} as __cause,
                f.__detail, t._source, {sql.select_list(location)}, {old} as __old, {new} as __new,
                {sql.names(_TRACED, "f")}
            from ({query}) as t left join {traces} as f on f.__n = t.__n"""

    def _traces(self, rows: Rows, change: Change, own: ComparedGraph, other: ComparedGraph) -> str:
        traces = self.space.keep(exact_traces(rows, self.content, other))
        untraced = f"select t.* from ({rows.query}) as t anti join {traces} as f on f.__n = t.__n"
        if self.engine.rows(f"select 1 from ({untraced}) as t limit 1"):
            edited = edited_traces(self.space, Rows(untraced, rows.columns), self.content, (own, other), traces)
            traces = self.space.keep(sql.union([f"select * from {traces}", edited])) if edited else traces
        if self.space.count(traces, "__fate = 'dangling'"):
            traces = self.space.keep(with_missing_ends(traces, change, own, other))
        return traces
