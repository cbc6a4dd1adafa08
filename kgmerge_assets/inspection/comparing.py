"""Comparing two graphs on any engine: running the matching, then counting and sampling what it found."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from kgmerge_assets.engines.base import Engine
from kgmerge_assets.engines.workspace import Workspace
from kgmerge_assets.inspection import matching
from kgmerge_assets.inspection.changes import (
    CAUSES,
    EDITED,
    REMAPPED,
    CauseChanges,
    Change,
    GraphDiff,
    KindDiff,
    Sample,
    SourceChanges,
    ValueChange,
)
from kgmerge_assets.inspection.compared_graph import ComparedGraph, published_side
from kgmerge_assets.inspection.content import Content
from kgmerge_assets.inspection.fates import with_fates
from kgmerge_assets.inspection.published_tables import ReleaseTables
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import ITEM_SEPARATOR, Kind

SAMPLES = 5
_LONGEST_VALUE = 300


def compare_releases(old: ReleaseTables, new: ReleaseTables) -> GraphDiff:
    """Both must be open on one engine."""
    sides = published_side(old), published_side(new)

    def of_kind(kind: Kind) -> KindDiff:
        before, after = (each.count(kind) for each in (old, new))
        return compare(new.engine, kind, *sides, before, after)

    return GraphDiff(of_kind("nodes"), of_kind("edges"))


def compare(engine: Engine, kind: Kind, old: ComparedGraph, new: ComparedGraph, before: int, after: int) -> KindDiff:
    """The sides may leave out rows that both have. `before` and `after` count all rows."""
    with Workspace(engine) as space:
        comparison = _Comparison(engine, Content.of(kind, old, new), old, new, space)
        causes = sorted(comparison.causes(), key=lambda each: (-each.rows, each.change, each.cause))
    counts: dict[Change, Counter[str]] = {"added": Counter(), "removed": Counter(), "changed": Counter()}
    for each in causes:
        counts[each.change].update(each.sources)
    sources = _largest_first(sum(counts.values(), Counter()))
    by_source = tuple(SourceChanges(source, *(each[source] for each in counts.values())) for source in sources)
    added, removed, changed = (each.total() for each in counts.values())
    return KindDiff(before, after, added, removed, changed, by_source, tuple(causes), comparison.columns)


def _largest_first(counts: dict[str, int]) -> dict[str, int]:
    return dict(sorted(((name, rows) for name, rows in counts.items() if rows), key=lambda each: (-each[1], each[0])))


@dataclass(frozen=True)
class _Leftovers:
    relation: str
    rows: Rows
    count: int


class _Comparison:
    def __init__(
        self, engine: Engine, content: Content, old: ComparedGraph, new: ComparedGraph, space: Workspace
    ) -> None:
        self.engine, self.content, self.old, self.new, self.space = engine, content, old, new, space
        self.columns: dict[str, int] = {}

    def causes(self) -> Iterator[CauseChanges]:
        old, new = self._leftovers()
        pairs, paired = self._pairs(old, new)
        if paired:
            yield from self._changed(old, new, pairs)
        if old.count > paired:
            yield from self._one_sided("removed", old, matching.unpaired(old.relation, pairs, "__old"), self.new)
        if new.count > paired:
            yield from self._one_sided("added", new, matching.unpaired(new.relation, pairs, "__new"), self.old)

    def _suspects(self) -> Iterator[Rows]:
        """Each side's rows that may differ. Only this step reads whole sides."""
        kind = self.content.kind
        sides = [side.rows(kind, kind) for side in (self.old, self.new)]
        surplus = self.space.keep(matching.surplus((rows, self.content.rough(rows)) for rows in sides))
        for rows, own in zip(sides, ("__old", "__new"), strict=True):
            suspects = matching.suspects(rows, self.content, surplus, own)
            has_some = self.engine.rows(f"select 1 from {surplus} where {own} > 0 limit 1")
            relation = self.space.keep((suspects if has_some else suspects.where("false")).query)
            yield Rows(f"select * from {relation}", suspects.columns)

    def _leftovers(self) -> Iterator[_Leftovers]:
        old, new = self._suspects()
        surplus = self.space.keep(matching.surplus((rows, self.content.whole()) for rows in (old, new)))
        for rows, own, other in ((old, "__old", "__new"), (new, "__new", "__old")):
            relation = self.space.keep(matching.leftovers(rows, self.content, surplus, own, other))
            [(count,)] = self.engine.rows(f"select count(*) from {relation}")
            yield _Leftovers(relation, Rows(f"select * from {relation}", rows.columns), count)

    def _pairs(self, old: _Leftovers, new: _Leftovers) -> tuple[str, int]:
        """The relation of the paired leftovers, and their number."""
        pairs, paired = self.space.keep(f"select __n as __old, __n as __new from {old.relation} where false"), 0
        if not (old.count and new.count):
            return pairs, paired
        mapped = self.space.keep(matching.mapped_ids([old.relation, new.relation], self.content, [self.old, self.new]))
        old_keys, new_keys = (self.space.keep(matching.keys(each.rows, self.content, mapped)) for each in (old, new))
        for key in matching.ROUNDS[self.content.kind]:
            pairs = self.space.keep(matching.with_more_pairs(old_keys, new_keys, pairs, key))
            [(paired,)] = self.engine.rows(f"select count(*) from {pairs}")
            if paired == min(old.count, new.count):
                break
        return pairs, paired

    def _changed(self, old: _Leftovers, new: _Leftovers, pairs: str) -> Iterator[CauseChanges]:
        differs = {
            name: f"{sql.names([name], 'o')} is distinct from {sql.names([name], 'n')}" for name in self.content.columns
        }
        both = f"{pairs} as p join {old.relation} as o on o.__n = p.__old join {new.relation} as n on n.__n = p.__new"
        counts = ", ".join(f"count(case when {each} then 1 end)" for each in differs.values())
        self.columns = _largest_first(
            dict(zip(differs, *self.engine.rows(f"select {counts} from {both}"), strict=True))
        )
        cause = sql.case(
            [(sql.any_of(differs[name] for name in self.content.ids), sql.text(REMAPPED))], sql.text(EDITED)
        )
        judged = self.space.keep(
            f"select n.__n, p.__old, n._source, n._file, n._line, {cause} as __fate, n.__detail from {both}"
        )
        for fate, sources in self._tally(judged).items():
            samples = self._samples(judged, fate, new, old)
            yield CauseChanges("changed", fate, sum(sources.values()), sources, samples)

    def _one_sided(self, change: Change, own: _Leftovers, query: str, other: ComparedGraph) -> Iterator[CauseChanges]:
        judged = self.space.keep(with_fates(Rows(query, own.rows.columns), self.content, other))
        for fate, sources in self._tally(judged).items():
            samples = self._samples(judged, fate, own)
            yield CauseChanges(change, CAUSES[fate][change], sum(sources.values()), sources, samples)

    def _tally(self, judged: str) -> dict[str, dict[str, int]]:
        tally: dict[str, dict[str, int]] = {}
        for fate, source, rows in self.engine.rows(f"select __fate, _source, count(*) from {judged} group by 1, 2"):
            tally.setdefault(fate, {})[source] = rows
        return {fate: _largest_first(sources) for fate, sources in tally.items()}

    def _samples(self, judged: str, fate: str, own: _Leftovers, old: _Leftovers | None = None) -> tuple[Sample, ...]:
        order = "order by j._source, j._file, j._line, j.__n"
        is_edge = self.content.kind == "edges"
        label = "concat_ws(' ', n.subject, n.predicate, n.object)" if is_edge else own.rows.value("name", "n")
        columns = list(self.columns) if old else []
        values = "".join(f", {sql.names([name], side)}" for name in columns for side in "on")
        found = self.engine.rows(f"""
            select n.id, {label}, j._source, j._file, j._line, j.__detail {values}
            from (select * from {judged} as j where __fate = {sql.text(fate)} {order} limit {SAMPLES}) as j
            join {own.relation} as n on n.__n = j.__n {f"join {old.relation} as o on o.__n = j.__old" if old else ""}
            {order}""")
        return tuple(
            Sample(
                identifier,
                _shown(name),
                source,
                file,
                line,
                detail,
                tuple(
                    ValueChange(column, _shown(before), _shown(after))
                    for column, before, after in zip(columns, cells[::2], cells[1::2], strict=True)
                    if before != after
                ),
            )
            for identifier, name, source, file, line, detail, *cells in found
        )


def _shown(value: str | None) -> str | None:
    if value is None:
        return None
    return value[:_LONGEST_VALUE].replace(ITEM_SEPARATOR, "|") + ("…" if len(value) > _LONGEST_VALUE else "")
