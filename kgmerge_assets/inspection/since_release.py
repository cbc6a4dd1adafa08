"""What has become of a few nodes and edges since an earlier release. It is a diff of their surroundings."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from kgmerge_assets.engines.base import Workspace
from kgmerge_assets.inspection.changes import CauseChanges
from kgmerge_assets.inspection.compared_graph import ComparedGraph, ComparedRows, published_graph
from kgmerge_assets.inspection.comparing import by_cause
from kgmerge_assets.inspection.differences import Differences
from kgmerge_assets.inspection.lookup import Lookup
from kgmerge_assets.inspection.opening import manifest_of
from kgmerge_assets.inspection.published_tables import ReleaseTables
from kgmerge_assets.inspection.stories import Explanation, SinceRelease
from kgmerge_assets.model import sql
from kgmerge_assets.model.schema import ENDS, ITEM_SEPARATOR, KINDS, Kind


def since_release(old: ReleaseTables, new: ReleaseTables, before: Explanation, now: Explanation) -> SinceRelease:
    """`before` and `now` are what each release tells about the same question."""
    nodes = {story.id for each in (before, now) for story in each.nodes if story.id}
    edges = [{story.id for story in each.edges if story.id and story.fate == "kept"} for each in (before, now)]
    ends = {end for release, ids in zip((old, new), edges, strict=True) for end in _ends(release, ids)}
    aliases = _with_aliases((old, new), nodes | ends)
    chosen = {
        "nodes": [sql.one_of(f"{alias}.id", nodes) for alias in "on"],
        "edges": [
            *(sql.one_of(f"{alias}.{end}", nodes) for alias in "on" for end in ENDS),
            *(sql.one_of(f"{alias}.id", ids) for alias, ids in zip("on", edges, strict=True)),
        ],
    }

    def changes(kind: Kind) -> tuple[CauseChanges, ...]:
        with Workspace(new.engine) as space:
            found = Differences(space, kind, *(_narrowed(published_graph(each), kind, aliases) for each in (old, new)))
            if not found.causes:
                return ()
            query = f"select j.* from {found.with_rows(found.causes)} where {sql.any_of(chosen[kind])}"
            return by_cause(found, space.keep(query))

    was_in_graph = any(story.fate == "kept" for story in (*before.nodes, *before.edges))
    return SinceRelease((manifest_of(old) or {}).get("version"), was_in_graph, *map(changes, KINDS))


def _ends(release: ReleaseTables, edge_ids: Collection[str]) -> Iterator[str]:
    look = Lookup(release)
    for row in look.select("edges", sql.names(ENDS), look.holding("edges", ["id"], sorted(edge_ids))):
        yield from row


def _with_aliases(releases: Collection[ReleaseTables], ids: set[str]) -> set[str]:
    """The ids, with all that either release rewrote to them or them to. Then both graphs narrow to the same rows."""
    found = set(ids)
    for look in map(Lookup, releases if ids else ()):
        for columns in ((end, f"original_{end}") for end in ENDS):
            if all(look.has("edges", name) for name in columns):
                condition = look.holding("edges", columns, sorted(ids))
                rows = look.select("edges", f"distinct {sql.names(columns)}", condition)
                found.update(str(value) for row in rows for value in row if value)
        for node in look.matching("nodes", ["id", "equivalent_identifiers"], *sorted(ids)):
            found.update([node["id"], *(node.get("equivalent_identifiers") or "").split(ITEM_SEPARATOR)])
    return found - {""}


def _narrowed(graph: ComparedGraph, kind: Kind, ids: Collection[str]) -> ComparedGraph:
    """The graph with only those of its nodes, or of its edges, that have one of these ids or had it in their source."""
    columns = ("id",) if kind == "nodes" else (*ENDS, *(f"original_{end}" for end in ENDS))

    def rows(table: str, of_kind: Kind) -> ComparedRows:
        found = graph.rows(table, of_kind)
        condition = sql.any_of(sql.one_of(found.value(name), sorted(ids)) for name in columns)
        return replace(found, query=found.where(condition).query) if table == kind else found

    return replace(graph, rows=rows)
