"""`normalized_edges`: a source's edges with canonical endpoints."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from kgmerge_assets.engines.base import Workspace
from kgmerge_assets.graph.edge_copies import Copies, copy_edges, matching_nodes, with_copies
from kgmerge_assets.graph.joined_graph import accepted_rows, joined, joined_graph, joined_rows
from kgmerge_assets.graph.mappings.id_map import id_map
from kgmerge_assets.graph.mappings.rewriting import rewrite, rewrite_needs
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.stage import Recipe, partitioned
from kgmerge_assets.incremental.stored import Table, digest_of, store
from kgmerge_assets.model import sql
from kgmerge_assets.model.metadata import (
    Metadata,
    RowPreview,
    column_schema,
)
from kgmerge_assets.model.query import Rows, of_source, rank
from kgmerge_assets.model.schema import ENDS, TRIPLE, Column, Schema, unify
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.rules import direction, endpoints
from kgmerge_assets.rules.endpoints import edge_hashes
from kgmerge_assets.rules.pruning import without
from kgmerge_assets.store.fingerprints import digest
from kgmerge_assets.system.paths import AnyPath


@dataclass(frozen=True)
class NormalizedEdges:
    columns: Schema
    # The digest of the whole rows that the edge index describes.
    base: str = ""
    # None for a source without edges.
    edge_index: Table | None = None
    # The rewritten `id_columns` of every row, if the source has any.
    mapped_ids: Table | None = None
    id_columns: tuple[str, ...] = ()
    # Whether some edges are turned to their canonical predicate.
    turns: bool = False
    # The edges that are copied to each match of an ambiguous end, if there are any.
    copies: Copies | None = None
    remapped: int = 0
    # Rewritten ends, by their prefix as written.
    remapped_ends: dict[str, int] = field(default_factory=dict)
    # For each end, no canonical id lies outside these.
    ranges: dict[str, list[sql.Range]] = field(default_factory=dict)
    # Edges whose two ends were different ids before mapping.
    new_self_loops: int = 0

    @property
    def added_copies(self) -> int:
        return self.copies.added if self.copies else 0


def _metadata(build: Build, name: str) -> Metadata:
    edges = normalized_edges(build, name).summary
    counts = {"remapped_edges": edges.remapped, "new_self_loops": edges.new_self_loops}
    counts |= {"copied_edges": edges.added_copies} if edges.copies else {}
    return {**accepted_rows(build, name), **counts, **column_schema(edges.columns)}


def preview_of_ends(build: Build, name: str) -> RowPreview:
    output = normalized_edges(build, name)
    index = output.summary.edge_index
    rewritten = index.relation(build.engine, output.folder).query if index else None
    edges = endpoints.from_index(before_ends(build, name, output.summary, output.folder), rewritten)
    return RowPreview(edges.relation, sql.as_they_are(TRIPLE) | {f"former {end}": f"__former_{end}" for end in ENDS})


@partitioned(
    NormalizedEdges,
    amends=[joined_graph],
    upstream=[id_map, matching_nodes],
    settings=["id_columns", "biolink.canonical_predicates"],
    group="merge",
    metadata=_metadata,
    preview=preview_of_ends,
)
def normalized_edges(build: Build, name: str) -> Recipe[NormalizedEdges]:
    """The source's edges with canonical endpoints."""
    source = joined(build, name, "edges")
    accepted = source.ingested.accepted
    if not accepted.rows:
        nothing = NormalizedEdges(accepted.columns)
        return Recipe(
            lambda _: nothing, {joined_graph: {"its edges": accepted.columns}, id_map: {}, matching_nodes: {}}
        )
    needs = {joined_graph: {"its edges": [source.content, accepted]}, id_map: rewrite_needs(build, source.prefixes)}
    return Recipe(lambda folder: _normalize(build, name, folder), needs, size=accepted.rows)


def _normalize(build: Build, name: str, folder: AnyPath) -> NormalizedEdges:
    engine, source, edges = build.engine, joined(build, name, "edges"), joined_rows(build, name, "edges")
    summary = NormalizedEdges(source.ingested.accepted.columns, source.content)
    if id_columns := _id_columns(build, edges):
        query = rewrite(build).of_columns(edges, id_columns).select(id_columns, _row="_row")
        stored = store(engine, query, folder, "mapped_ids")
        summary = replace(summary, mapped_ids=stored, id_columns=tuple(id_columns))
    edges = before_ends(build, name, summary, folder)
    if build.settings.biolink.canonical_predicates and engine.rows(
        f"{edges.where(direction.is_inverse(edges)).query} limit 1"
    ):
        columns = unify([direction.with_mirrors(summary.columns), _originals(summary.columns)])
        summary = replace(summary, turns=True, columns=columns)
    used = {end: list(source.prefixes) if summary.turns else source.prefixes_in(end) for end in ENDS}
    rewrites = {end: rewrite(build, used[end]) for end in ENDS}
    edges = endpoints.normalized(before_ends(build, name, summary, folder), rewrites)
    if copies := copy_edges(build, name, edges, folder):
        summary = replace(summary, copies=copies)
        edges = endpoints.normalized(
            before_ends(build, name, summary, folder), rewrites, copies.table.relation(engine, folder)
        )
    edge_index = Table("edge_index", source.ingested.accepted.rows + summary.added_copies, "")
    engine.write(edge_hashes(edges, **endpoints.rewritten_ends()), edge_index.path(folder))
    respelt = {end: rewrites[end].spelling.ranges(used[end]) for end in ENDS}
    return _counted(build, replace(summary, edge_index=edge_index, ranges=respelt), edge_index.relation(engine, folder))


def _originals(columns: Schema) -> Schema:
    return {name: columns[name.removeprefix("original_")] for name in direction.ORIGINALS}


def _counted(build: Build, summary: NormalizedEdges, edge_index: Relation) -> NormalizedEdges:
    """The summary with counts of the rewritten ends. They and the wide rows decide the rest of the index."""
    assert summary.edge_index
    bounds = ", ".join(f"was_{end}, min(new_{end}), max(new_{end})" for end in ENDS)
    changes = digest_of("_row", *ENDS)
    by_prefixes = build.engine.rows(f"""
        select count(*), count(case when is_new_loop then 1 end), {changes}, {bounds}
        from ({endpoints.changed(edge_index.query)}) as t
        group by was_subject, was_object order by 4, 7""")
    ends, ranges = Counter[str](), {}
    for number, end in enumerate(ENDS, 1):
        limits: dict[str, list[str]] = {}
        for row in by_prefixes:
            was, *lowest_and_highest = row[3 * number : 3 * number + 3]
            if was is not None:
                ends[was] += row[0]
                limits.setdefault(was, []).extend(lowest_and_highest)
        ranges[end] = [*summary.ranges[end], *((min(ids), max(ids)) for ids in limits.values())]
    return replace(
        summary,
        edge_index=replace(summary.edge_index, digest=digest(by_prefixes)),
        remapped=sum(row[0] for row in by_prefixes),
        remapped_ends=dict(sorted(ends.items())),
        ranges=ranges,
        new_self_loops=sum(row[1] for row in by_prefixes),
    )


def _id_columns(build: Build, edges: Rows) -> list[str]:
    named = set(map(str.lower, build.settings.id_columns)) - set(TRIPLE)
    return [column for column in edges.columns if column.lower() in named]


def before_ends(build: Build, name: str, summary: NormalizedEdges, folder: AnyPath) -> Rows:
    """A source's edges with all that this stage does to them, except to rewrite their ends."""
    edges = joined_rows(build, name, "edges")
    if summary.mapped_ids:
        edges = endpoints.with_columns_of(edges, summary.mapped_ids.relation(build.engine, folder), summary.id_columns)
    edges = direction.canonical_direction(edges) if summary.turns else edges
    return with_copies(edges, summary.copies.table.relation(build.engine, folder)) if summary.copies else edges


def edge_columns(build: Build) -> Schema:
    """The columns of all sources' normalized edges."""

    def find() -> Schema:
        columns = unify(output.summary.columns for output in normalized_edges.each(build).values())
        columns = unify([dict.fromkeys(("id", *TRIPLE), Column()), columns])
        return unify([columns, {f"original_{end}": columns[end] for end in ENDS}])

    return build.once("edge columns", find)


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
        return endpoints.from_index(self.as_written, self._picked_from(self._edge_index) if is_remapped else None)

    @property
    def as_written(self) -> Rows:
        """The whole rows, before their ends are rewritten."""
        output = normalized_edges(self.build, self.source)
        edges = before_ends(self.build, self.source, output.summary, output.folder)
        return replace(edges, query=self.among(edges.query))

    @property
    def hashes(self) -> Query:
        """Their `edge_hashes`, which are far quicker to read than the whole rows."""
        return f"select _row, {sql.names(endpoints.HASH_COLUMNS)} from ({self.among(self._edge_index)}) as t"

    @property
    def _edge_index(self) -> Query:
        output = normalized_edges(self.build, self.source)
        if output.summary.edge_index is None:
            return endpoints.NO_HASHES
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

    columns = sql.names(endpoints.HASH_COLUMNS)
    hashes = [f"select {ranks(edges)}, {columns} from ({replace(edges, left_out=()).hashes}) as t" for edges in chosen]
    query = sql.union(hashes or [f"select _row as __rank, {columns} from ({endpoints.NO_HASHES}) as t"])
    gone = [f"select {ranks(edges)} from ({rows}) as t" for edges in chosen for rows in edges.left_out]
    return without(query, space.keep(sql.union(gone)).query, "__rank") if gone else query


def by_source(build: Build, located: Relation) -> dict[str, Query]:
    """For each source that has rows in a relation of `_source` and `_row`, a query of them for `ChosenEdges.only`."""
    present = {name for (name,) in build.engine.rows(f"select distinct _source from {located}")}
    return {name: of_source(located, name) for name in build.project.sources if name in present}
