"""Every node or edge that differs between two graphs, with its cause, as a relation of any engine."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from kgmerge_assets.engines.base import Workspace
from kgmerge_assets.inspection import matching
from kgmerge_assets.inspection.changes import CAUSES, EDITED, MERGED_ROW, REMAPPED, Change
from kgmerge_assets.inspection.compared_graph import LOCATION, ComparedGraph
from kgmerge_assets.inspection.matching import key_values
from kgmerge_assets.inspection.row_content import Content
from kgmerge_assets.inspection.traces import (
    copy_traces,
    edited_traces,
    exact_traces,
    known_ids,
    remapping_notes,
    with_missing_ends,
    without_merged_copies,
)
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import ENDS, TRIPLE, Kind
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.rules.identity.ambiguity import ambiguity_notes


def differing_members(
    space: Workspace, changed: Sequence[Rows], graphs: Sequence[ComparedGraph], content: Content
) -> Rows:
    """For each pair that is merged in either graph, the input row that differs, with the pair's number as `__n`.

    `changed` has the changed rows of the old graph and those of the new, each with its `__pair`. The result tells
    whether the row `__is_new` and `__is_first`, and whether it `__is_extra`: its source gives the other graph fewer.
    """
    columns = changed[0].columns
    values = sql.names(["__pair", *LOCATION, *columns], "c")
    merged = [space.keep(_members(rows.query, content, graph)) for rows, graph in zip(changed, graphs, strict=True)]
    members = sql.union(
        f"""select {values}, __is_first, {is_new} as __is_new from {own} as c
            union all select {values}, true, {is_new} from {rows.relation} as c
            semi join {other} as m on m.__pair = c.__pair anti join {own} as o on o.__pair = c.__pair"""
        for is_new, (rows, own, other) in enumerate(zip(changed, merged, reversed(merged), strict=True))
    )

    def is_surplus(group: str) -> str:
        return f"2 * count(*) over (partition by {group}, __is_new) > count(*) over (partition by {group})"

    # A node of one row shows defaults that its row lacks, so a first row may only seem to differ. Others come first.
    relation = space.keep(f"""
        with members as ({members}),
        hashed_members as (select *, {content.whole()} as __content from members),
        marked as (
            select *, {is_surplus("__pair, _source, __content")} as __differs,
                {is_surplus("__pair, _source")} as __is_extra
            from hashed_members)
        select *, __pair as __n from marked where __differs
        qualify row_number() over (
            partition by __pair order by __is_extra desc, __is_first, __is_new desc, _source, _file, _line) = 1""")
    return Rows(relation.query, columns)


def _members(changed: Query, content: Content, graph: ComparedGraph) -> Query:
    """The input rows of those of a graph's changed rows that are merged."""
    merged = graph.rows(f"duplicate_{content.kind}", content.kind)
    merged = replace(merged, query=merged.where(f"__detail in (select id from ({changed}) as t)").query)
    return f"""
        select c.__pair, m.*, m._source = c._source and m._file = c._file and m._line = c._line as __is_first
        from ({changed}) as c join {content.comparable(merged).relation} as m on m.__detail = c.id"""


def moved_members(members: Rows, other: ComparedGraph, unpaired: Rows, content: Content) -> Query:
    """The `__n` of each member that the other graph has elsewhere, and whether it `is_remapped` there.

    It is then part of another merged row, or among that graph's `unpaired` rows.
    """
    merged = other.rows(f"duplicate_{content.kind}", content.kind)
    merged = replace(merged, query=merged.where(f"_source in (select _source from {members.relation} as t)").query)

    def keys(rows: Rows, more: str) -> Query:
        values = key_values(rows, content)
        return f"""
            select distinct _source, {values["__written"]} as written, {values["__ids"]} as ids,
                coalesce({rows.value("predicate")}, '') as predicate, {more}
            from {rows.relation} as t"""

    places = sql.union([keys(content.comparable(merged), "false as is_alone"), keys(unpaired, "true")])
    return f"""
        with member_keys as ({keys(members, "__n")}),
        places as ({places})
        select m.__n, bool_or(p.ids <> m.ids) as is_remapped from member_keys as m
        join places as p on p._source = m._source and p.written = m.written and p.predicate = m.predicate
        where p.is_alone or p.ids <> m.ids group by 1"""


_TRACED = tuple(f"__{name}" for name in TRIPLE)
ORDER = "j._source, j._file, j._line, j.__new, j.__old"
# File order tells which row is which only if none came or went. A row that merged is still in its file.
_IN_STEP = "o.__rows = n.__rows or o.__is_merged or n.__is_merged"


@dataclass(frozen=True)
class _Leftovers:
    """One graph's rows that the other lacks."""

    relation: Relation
    rows: Rows
    count: int
    # Its column in a relation of pairs.
    column: str

    def unpaired(self, pairs: Relation) -> Rows:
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

    def with_rows(self, causes: Relation) -> str:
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

    def _causes(self) -> Iterator[Query]:
        kind, (old, new) = self.content.kind, self._graphs
        pairs = self.space.keep(f"select __n as __old, __n as __new from {self._old.relation} where false")
        keys = self._keys()
        pairs = self._paired(pairs, keys, matching.STRICT_ROUNDS[kind])
        traces = self._exact_traces(self._old, pairs, new), self._exact_traces(self._new, pairs, old)
        if keys and traces[0] and traces[1]:
            keys = [_still_in_graph(keys[0], traces[0]), _still_in_graph(keys[1], traces[1])]
            pairs = self._paired(pairs, keys, matching.LENIENT_ROUNDS[kind])
            if old.is_plain or new.is_plain:
                # kgx merges a triple's rows, so their number may differ.
                pairs = self._paired(pairs, keys, matching.PLAIN_ROUNDS[kind], "true")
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
            yield Rows(relation.query, suspects.columns)

    def _leftovers(self) -> Iterator[_Leftovers]:
        old, new = self._suspects()
        surplus = self.space.keep(matching.surplus((rows, self.content.whole()) for rows in (old, new)))
        for rows, own, other in ((old, "__old", "__new"), (new, "__new", "__old")):
            relation = self.space.keep(matching.leftovers(rows, self.content, surplus, own, other))
            yield _Leftovers(relation, Rows(relation.query, rows.columns), self.space.count(relation), own)

    def _keys(self) -> list[Relation]:
        """The relations of the old and the new leftovers' keys. There are none if one graph has no leftovers."""
        both = self._old, self._new
        if not all(side.count for side in both):
            return []
        mapped = self.space.keep(matching.mapped_ids([side.relation for side in both], self.content, self._graphs))
        return [self.space.keep(matching.keys(side.rows, self.content, mapped)) for side in both]

    def _paired(
        self, pairs: Relation, keys: Sequence[Relation], rounds: Iterable[Sequence[str]], condition: str = _IN_STEP
    ) -> Relation:
        """The relation of these pairs and of those that the rounds add. Rows pair by file order on that condition."""
        placed: list[Relation] = []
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
            pairs = self.space.keep(matching.with_more_pairs(keys, pairs, key, condition))
        return pairs

    def _with_neighbours(self, relation: Relation, graph: ComparedGraph) -> Relation:
        changed = self._old if graph is self._graphs[0] else self._new
        return self.space.keep(matching.with_neighbours(relation, graph, changed.relation, self.content))

    def _exact_traces(self, own: _Leftovers, pairs: Relation, other: ComparedGraph) -> Relation | None:
        """The traces of the rows that are not paired, if there are any."""
        if own.count == self.space.count(pairs):
            return None
        return self.space.keep(exact_traces(own.unpaired(pairs), self.content, other))

    def _changed(self, pairs: Relation) -> Query:
        """The causes of the rows that both graphs have, with other values or ids."""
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
            with member_causes as ({causes}),
            mapping_notes as ({notes})
            select 'changed' as __change, coalesce(m.__cause, {own_cause}) as __cause,
                coalesce(m.__detail, r.note) as __detail, coalesce(m._source, n._source) as _source,
                coalesce(m._file, n._file) as _file, coalesce(m._line, n._line) as _line, p.__old, p.__new,
                {sql.select_list(dict.fromkeys(_TRACED, sql.NULL_TEXT))}
            from {both}
            left join member_causes as m on m.__n = p.__new left join mapping_notes as r on r.__n = p.__new"""

    def _member_causes(self, members: Rows, pairs: Relation) -> Iterator[Query]:
        """Queries of the cause that each of `differing_members` gives its merged row, by `__n`."""
        detail = sql.case([("not __is_first", "'through this row, which merges into it'")])
        yield f"""
            select __n, {sql.text(EDITED)} as __cause, {detail} as __detail, _source, _file, _line
            from {members.relation} as t where not __is_extra"""
        old, new = self._graphs
        sides: list[tuple[Change, tuple[ComparedGraph, ComparedGraph], _Leftovers]]
        sides = [("removed", (old, new), self._new), ("added", (new, old), self._old)]
        for is_new, (change, graphs, others) in enumerate(sides):
            rows = members.where(f"__is_extra and __is_new = {is_new}")
            if not self.engine.rows(f"select 1 from {rows.relation} as t limit 1"):
                continue
            # The rows that it merged with have its triple too, and are no trace of it.
            traces = self.space.keep(f"""
                with exact as ({exact_traces(rows, self.content, graphs[1])})
                select f.* from exact as f
                semi join {rows.relation} as t on t.__n = f.__n and t._source = f._source
                where f.__outcome <> 'merged'""")
            moved = self.space.keep(moved_members(rows, graphs[1], others.unpaired(pairs), self.content))
            stayed = Rows(f"select t.* from {rows.relation} as t anti join {moved} as m on m.__n = t.__n", rows.columns)
            traces = self._all_traces(change, stayed, traces, graphs)
            causes = [
                ("f.__outcome = 'merged'", EDITED),
                *(
                    (f"f.__outcome = {sql.text(outcome)}", MERGED_ROW + words[change])
                    for outcome, words in CAUSES.items()
                ),
                ("m.is_remapped", MERGED_ROW + REMAPPED),
                ("m.__n is not null", EDITED),
                ("true", MERGED_ROW + CAUSES["absent"][change]),
            ]
            words = "through this row, which merges into it" if is_new else "this row no longer merges into it"
            reason = sql.case([("f.__outcome <> 'merged'", "f.__detail"), ("m.is_remapped", "r.note")])
            yield f"""
                with mapping_notes as ({remapping_notes(known_ids(rows, self.content), old, new)})
                select t.__n, {sql.case((condition, sql.text(cause)) for condition, cause in causes)} as __cause,
                    concat_ws(': ', {sql.text(words)}, {reason}) as __detail, t._source, {_location(change)}
                from {rows.relation} as t left join {traces} as f on f.__n = t.__n
                left join {moved} as m on m.__n = t.__n left join mapping_notes as r on r.__n = t.__n"""

    def _one_sided(
        self, change: Change, rows: Rows, traces: Relation, graphs: tuple[ComparedGraph, ComparedGraph]
    ) -> Query:
        """The causes of rows that only the first of these graphs has."""
        traces = self._all_traces(change, rows, traces, graphs)
        causes = ((f"f.__outcome = {sql.text(outcome)}", sql.text(words[change])) for outcome, words in CAUSES.items())
        no_row = "case when false then t.__n end"
        old, new = ("t.__n", no_row) if change == "removed" else (no_row, "t.__n")
        merged = rows.where(f"__n in (select __n from {traces} where __outcome = 'merged')")
        notes = f"select __n, {sql.NULL_TEXT} as note from {traces} where false"
        if self.space.count(traces, "__outcome = 'merged'"):
            notes = remapping_notes(known_ids(merged, self.content), *self._graphs)
        return f"""
            with mapping_notes as ({notes})
            select {sql.text(change)} as __change, {sql.case(causes, sql.text(CAUSES["absent"][change]))} as __cause,
                coalesce(f.__detail || ': ' || r.note, f.__detail) as __detail, t._source, {_location(change)},
                {old} as __old, {new} as __new, {sql.names(_TRACED, "f")}
            from {rows.relation} as t left join {traces} as f on f.__n = t.__n
            left join mapping_notes as r on r.__n = t.__n"""

    def _all_traces(
        self, change: Change, rows: Rows, traces: Relation, graphs: tuple[ComparedGraph, ComparedGraph]
    ) -> Relation:
        """The exact traces with those of edited rows, and with the missing ends spelt out."""

        def untraced() -> Rows:
            return Rows(f"select t.* from {rows.relation} as t anti join {traces} as f on f.__n = t.__n", rows.columns)

        if self.content.kind == "edges" and self.space.count(Relation.of(ambiguity_notes(graphs[0].conflicts))):
            traces = self.space.keep(without_merged_copies(traces, rows, graphs[0]))
            copies = untraced().where(sql.any_of(f"original_{end} is not null" for end in ENDS))
            if self.space.count(copies.relation):
                traces = self.space.keep(sql.union([traces.query, copy_traces(copies, self.content, graphs[1])]))
        if self.engine.rows(f"select 1 from {untraced().relation} as t limit 1"):
            edited = edited_traces(self.space, untraced(), self.content, graphs, traces, self._with_neighbours)
            traces = self.space.keep(sql.union([traces.query, edited])) if edited else traces
        if self.space.count(traces, "__outcome = 'dangling'"):
            traces = self.space.keep(with_missing_ends(traces, change, *graphs))
        return traces


def _still_in_graph(keys: Relation, traces: Relation) -> Relation:
    """The keys of the rows that the other graph did not prune or filter, with whether it merged them."""
    return Relation.of(f"""
        with traced as (select t.*, f.__outcome from {keys} as t left join {traces} as f on f.__n = t.__n)
        select * exclude (__is_merged, __outcome), __outcome is not null as __is_merged
        from traced where coalesce(__outcome, 'merged') = 'merged'""")


def _location(change: Change) -> str:
    """The file and line of a row `t` with the trace `f`. A removed row is shown where it stands now, to be fixed."""
    has_moved = f"f._source = t._source and f.__outcome <> 'merged' and {str(change == 'removed').lower()}"
    return sql.select_list({name: sql.case([(has_moved, f"f.{name}")], f"t.{name}") for name in ("_file", "_line")})
