"""Some of a source's normalized edges, as queries over its wide rows and its edge index."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from kgmerge_assets.engines.workspace import Workspace
from kgmerge_assets.graph.normalized_edges import before_ends, normalized_edges
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows, of_source, rank
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.rules import edge_hashes, endpoints
from kgmerge_assets.rules.pruning import without


@dataclass(frozen=True)
class ChosenEdges:
    """At first all of a source's edges. `without` and `only` narrow them by a query that has a `_row`."""

    build: Build
    source: str
    left_out: tuple[Query, ...] = ()
    picked: Query | None = None

    def without(self, query: Query) -> "ChosenEdges":
        return replace(self, left_out=(*self.left_out, f"select _row from ({query}) as t"))

    def only(self, query: Query) -> "ChosenEdges":
        """Keep only the edges of a query, which should be few."""
        return replace(self, picked=self._picked_from(query))

    @property
    def rows(self) -> Rows:
        """The whole rows, which also have `__former_subject` and `__former_object`."""
        is_remapped = normalized_edges(self.build, self.source).summary.remapped
        return endpoints.overlaid(self.as_written, self._picked_from(self._edge_index) if is_remapped else None)

    @property
    def as_written(self) -> Rows:
        """The whole rows, before their ends are rewritten."""
        output = normalized_edges(self.build, self.source)
        edges = before_ends(self.build, self.source, output.summary, output.folder)
        return replace(edges, query=self.among(edges.query))

    @property
    def hashes(self) -> Query:
        """Their `edge_hashes`, which are far quicker to read than the whole rows."""
        return f"select _row, {sql.names(edge_hashes.HASH_COLUMNS)} from ({self.among(self._edge_index)}) as t"

    @property
    def _edge_index(self) -> Query:
        output = normalized_edges(self.build, self.source)
        if output.summary.edge_index is None:
            return edge_hashes.NO_HASHES
        return output.summary.edge_index.relation(self.build.engine, output.folder).query

    def _picked_from(self, query: Query) -> Query:
        return (
            f"select t.* from ({query}) as t semi join ({self.picked}) as p on p._row = t._row"
            if self.picked
            else query
        )

    def among(self, query: Query) -> Query:
        """Those rows of a query with `_row` that are chosen."""
        query = self._picked_from(query)
        return without(query, sql.union(self.left_out)) if self.left_out else query


def stacked_hashes(space: Workspace, chosen: Sequence[ChosenEdges]) -> Query:
    """Several sources' `hashes` as one query, with `__rank` in place of `_row`. It is cheap to run several times."""

    def ranks(edges: ChosenEdges) -> str:
        return f"{rank(edges.build.project.ranks[edges.source])} as __rank"

    columns = sql.names(edge_hashes.HASH_COLUMNS)
    hashes = [f"select {ranks(edges)}, {columns} from ({replace(edges, left_out=()).hashes}) as t" for edges in chosen]
    query = sql.union(hashes or [f"select _row as __rank, {columns} from ({edge_hashes.NO_HASHES}) as t"])
    gone = [f"select {ranks(edges)} from ({rows}) as t" for edges in chosen for rows in edges.left_out]
    return without(query, space.keep(sql.union(gone)).query, "__rank") if gone else query


def by_source(build: Build, located: Relation) -> dict[str, Query]:
    """For each source that has rows in a relation of `_source` and `_row`, a query of them for `ChosenEdges.only`."""
    present = {name for (name,) in build.engine.rows(f"select distinct _source from {located}")}
    return {name: of_source(located, name) for name in build.project.sources if name in present}
