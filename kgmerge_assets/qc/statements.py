"""Edges that have something in common: an id, a statement, or a triple that one of them denies."""

from collections.abc import Iterable, Mapping

from kgmerge_assets.engines.base import Workspace
from kgmerge_assets.graph.final_graph import Graph
from kgmerge_assets.graph.normalized_edges import ChosenEdges, by_source
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows, stacked, with_sources
from kgmerge_assets.model.schema import TRIPLE
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.qc.tally import SAMPLES, Entry, Findings, Listing, Tally, collect, counted
from kgmerge_assets.rules.edge_key import EdgeKey, is_in_statement
from kgmerge_assets.rules.endpoints import hashed_id

# Comparing whole rows is slow, so only so many values are compared. The first statements in rank order are taken.
MOST_COMPARED = 200_000
NO_COLUMN = "(no column that keeps edges apart)"


class Statements:
    """`hashes` is the graph's `all_hashes`, of `size` edges."""

    def __init__(self, graph: Graph, hashes: Query, size: int, space: Workspace) -> None:
        self.graph, self.engine, self.size, self.space = graph, graph.build.engine, size, space
        self.hashes = f"""
            select __rank, negated, {sql.hashed(*TRIPLE)} as triple,
                {sql.hashed(*TRIPLE, "context")} as statement
            from ({hashes}) as t"""
        self._ids = graph.with_new_ids(hashes)

    def repeated_ids(self) -> Findings:
        repeated = self.space.repeated(f"select id as h from ({self._ids}) as t where id is not null", self.size)
        if not self.space.count(repeated):
            return Findings()
        # Different ids can have one hash.
        ids = f"""
            select e.id, count(*) as n from ({self.graph.whole("edges", ("id",)).query}) as e
            semi join {repeated} as d on d.h = {hashed_id("e.id")} group by e.id having count(*) > 1"""
        return collect(self.engine, {"repeated_edge_ids": Listing(ids, ("id",), SAMPLES)})

    def contradictions(self) -> Findings:
        """The triples that are both asserted and negated."""
        denied = self.space.keep(f"select distinct triple from ({self.hashes}) as t where negated")
        positions = self._positions(f"""
            select h.__rank, h.negated from ({self.hashes}) as h semi join {denied} as d on d.triple = h.triple
            qualify count(case when not h.negated then 1 end) over (partition by h.triple) > 0""")
        if not (rows := self._rows(positions)):
            return Findings()
        edges = f"""
            select e._source, p.negated, {sql.names(TRIPLE, "e")} from ({self._stacked(rows, TRIPLE)}) as e
            join {positions} as p on p.__rank = e.__rank"""
        query = f"""
            select {sql.names(TRIPLE)}, min(case when not negated then _source end) as asserted_by,
                min(case when negated then _source end) as negated_by, 1 as n
            from ({edges}) as t group by 1, 2, 3"""
        listing = Listing(query, (*TRIPLE, "asserted_by", "negated_by"), 2 * SAMPLES, is_counted=False)
        return collect(self.engine, {"contradictions": listing})

    def apart(self) -> Findings:
        """The statements that several edges make, and the columns that kept those edges apart."""
        shared = self.space.repeated(f"select statement as h from ({self.hashes}) as t", self.size)
        [(statements, edges)] = self.engine.rows(f"select count(*), coalesce(sum(n), 0) from {shared}")
        figures = {"shared_statements": statements, "edges_sharing_a_statement": int(edges)}
        if not statements:
            return Findings(figures)
        key = EdgeKey.of(self.graph.columns["edges"], self.graph.build.settings.edge_merge)
        most = max(MOST_COMPARED // len(key.columns), 2)
        positions = self._positions(f"""
            with sharing as (
                select t.__rank, t.statement, min(t.__rank) over (partition by t.statement) as first
                from ({self.hashes}) as t semi join {shared} as s on s.h = t.statement
            )
            select __rank, statement from sharing order by first, __rank limit {most}""")
        compared, differing = self._differences(positions, key)
        return Findings(figures | {"compared_statements": compared}, {"apart_by_column": differing})

    def _positions(self, ranks: Query) -> Relation:
        return self.space.keep(with_sources(ranks, self.graph.build.project.ranks))

    def _rows(self, positions: Relation) -> dict[str, Rows]:
        """The rows that were read at these positions. A merged edge agrees with its first row on the whole key."""
        build = self.graph.build
        return {name: ChosenEdges(build, name).only(rows).rows for name, rows in by_source(build, positions).items()}

    def _stacked(self, rows: Mapping[str, Rows], columns: Iterable[str]) -> Query:
        return stacked(rows, columns, self.graph.build.project.ranks).query

    def _differences(self, positions: Relation, key: EdgeKey) -> tuple[int, Tally]:
        picked = self._rows(positions)
        columns = [name for name in key.columns if any(rows.has(name) for rows in picked.values())]
        query = f"""
            select e.*, p.statement as __statement from ({self._stacked(picked, columns)}) as e
            join {positions} as p on p.__rank = e.__rank"""
        rows = Rows(f"select * from {self.space.keep(query)}", tuple(columns))
        parts = {name: part for name, part in key.parts(rows).items() if not is_in_statement(name)}
        tallies = collect(self.engine, _differing(rows, parts)).tables
        explained = tallies["explained"]
        unexplained: Iterable[Entry] = (
            {"column": NO_COLUMN, "example": row["example"], "count": row["count"]}
            for row in explained.rows
            if row["is_explained"] == "false"
        )
        return explained.total, Tally.of([*tallies["columns"].rows, *unexplained], tallies["columns"].others)


def _differing(rows: Rows, parts: Mapping[str, str]) -> dict[str, Listing]:
    """Each statement counts for every column on which its edges differ."""
    cells = ", ".join(f"{{'name': {sql.text(name)}, 'value': {part}}}" for name, part in parts.items())
    cells = cells or f"{{'name': '', 'value': {sql.NULL_TEXT}}}"
    sizes = f"""
        select __statement, count(*) as edges, min(concat_ws(' ', subject, predicate, object)) as triple
        from {rows.relation} as t group by 1 having count(*) > 1"""
    differing = f"""
        with cells as (select __statement, unnest([{cells}]) as cell from {rows.relation} as t),
        spreads as (
            select __statement, t.cell.name as name, count(*) as filled,
                min(t.cell.value) as low, max(t.cell.value) as high
            from cells as t where t.cell.value is not null group by 1, 2
        )
        select s.triple, c.* from spreads as c join ({sizes}) as s on s.__statement = c.__statement
        where c.low <> c.high or c.filled < s.edges"""
    example = "min(concat(triple, ': ', low, ' ≠ ', case when low = high then '(empty)' else high end))"
    explained = f"""
        select s.triple, d.__statement is not null as is_explained from ({sizes}) as s
        left join (select distinct __statement from ({differing}) as t) as d on d.__statement = s.__statement"""
    return {
        "columns": counted(differing, {"column": "name"}, example=example),
        "explained": counted(explained, {"is_explained": "is_explained"}, example="min(triple)"),
    }
