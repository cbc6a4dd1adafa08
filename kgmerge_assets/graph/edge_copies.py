"""With `ambiguous: each`, an edge whose end has several matches is copied to each match that is a node.

The first copy is the row itself. A further one gets a `_row` after all the source's own, with the same line number.
"""

from dataclasses import dataclass

from kgmerge_assets.graph.joined_graph import joined
from kgmerge_assets.graph.mappings.id_map import id_map
from kgmerge_assets.graph.merged_nodes import known_ids, merged_nodes
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.stage import Needs, Recipe, whole
from kgmerge_assets.incremental.stored import Table, store
from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import LINE_BITS, ROW_BITS
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.project.project import Project
from kgmerge_assets.rules.identity.ambiguity import among_nodes
from kgmerge_assets.system.paths import AnyPath

_ROWS_IN_A_RANGE = 200_000


@dataclass(frozen=True)
class Copies:
    # Each copy's `_row`, the row that it is `__copied_from`, and the match that replaces its `subject` or `object`.
    table: Table
    # How many rows the source gains.
    added: int
    # The added rows in ranges that fit in memory: the last `_row` of each.
    range_ends: tuple[int, ...]


def _copies_edges(project: Project) -> bool:
    return bool(project.sources) and any(entry.ambiguous == "each" for entry in project.settings.mappings)


@whole(Table, upstream=[id_map, merged_nodes], enabled=_copies_edges)
def matching_nodes(build: Build) -> Recipe[Table]:
    """Each ambiguous id that is no node, with each of its matches that is one."""
    output = id_map(build)
    matches = output.summary.matches

    def make(folder: AnyPath) -> Table:
        if not matches:
            return Table("matches", 0, "")
        copied = matches.relation(build.engine, output.folder).where("total <= most_matches")
        return store(build.engine, among_nodes(copied, known_ids(build)), folder, "matches")

    needs: Needs = {
        id_map: {"the matches of ambiguous ids": matches},
        merged_nodes: {"the set of node ids": merged_nodes(build).summary.ids_digest},
    }
    return Recipe(make, needs)


def copy_edges(build: Build, source: str, normalized: Rows, folder: AnyPath) -> Copies | None:
    """Store the copies of a source's edges, whose ends are canonical already. None if it has no ambiguous end."""
    output = next(iter(matching_nodes.each(build).values()), None)
    if not (output and output.summary.rows):
        return None
    engine, last_row = build.engine, joined(build, source, "edges").ingested.accepted.parts[-1].last_row
    step = ((last_row >> LINE_BITS) + 1) << LINE_BITS
    table = store(engine, _copies(normalized, output.summary.relation(engine, output.folder), step), folder, "copies")
    ends = engine.rows(f"""
        with added as (
            select _row, row_number() over (order by _row desc) - 1 as from_end
            from {table.relation(engine, folder)} where _row <> __copied_from)
        select _row, (select count(*) from added) from added where from_end % {_ROWS_IN_A_RANGE} = 0 order by 1""")
    if ends and ends[-1][0] >> ROW_BITS:
        raise DataError(f"{source}: an edge has too many copies for so many files. Lower `most_matches`.")
    return Copies(table, ends[0][1] if ends else 0, tuple(row for row, _ in ends)) if table.rows else None


def _copies(edges: Rows, matches: Relation, step: int) -> Query:
    return f"""
        with matched as (
            select e._row, s.match_id as subject, o.match_id as object from {edges.relation} as e
            left join {matches} as s on s.id = e.subject left join {matches} as o on o.id = e.object
            where s.id is not null or o.id is not null),
        numbered as (select *, row_number() over (partition by _row order by subject, object) - 1 as nth from matched)
        select _row + nth * cast({step} as bigint) as _row, _row as __copied_from, subject, object from numbered"""


def with_copies(edges: Rows, copies: Relation) -> Rows:
    """The edges, followed by the added rows as their source wrote them."""
    added = f"""
        select c._row, e._file, {sql.names(edges.columns, "e")}
        from {edges.relation} as e join {copies} as c on c.__copied_from = e._row where c._row <> c.__copied_from"""
    return Rows(sql.union([edges.select(edges.columns, _row="_row", _file="_file"), added]), edges.columns)
