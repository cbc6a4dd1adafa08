"""`normalized_edges`: a source's edges with canonical endpoints."""

from dataclasses import dataclass
from pathlib import Path

from kgmerge_assets import sql
from kgmerge_assets.pipeline.build import Build, Recipe, partitioned
from kgmerge_assets.pipeline.joined_graph import joined, joined_rows
from kgmerge_assets.pipeline.rewrite import rewrite, rewrite_needs
from kgmerge_assets.pipeline.stored import Table, store
from kgmerge_assets.schema import Column, Schema, unify
from kgmerge_assets.stages import sides
from kgmerge_assets.stages.endpoints import ENDS, TRIPLE, normalized_links, overlaid
from kgmerge_assets.stages.rows import Rows


@dataclass(frozen=True)
class NormalizedEdges:
    # None for a source without edges.
    links: Table | None
    # The rewritten columns that the links hold beside the two ends.
    carried: tuple[str, ...]
    columns: Schema
    remapped: int
    # Rewritten ends, by their prefix as written.
    remapped_ends: dict[str, int]
    # Edges whose two ends were different ids before mapping.
    new_self_loops: int
    # The content of the wide rows under the links.
    base: str


@partitioned(NormalizedEdges)
def normalized_edges(build: Build, name: str) -> Recipe[NormalizedEdges]:
    source = joined(build, name, "edges")
    columns = source.ingested.accepted.columns
    if not source.ingested.accepted.rows:
        return Recipe({"its edges": columns}, lambda _: NormalizedEdges(None, (), columns, 0, {}, 0, ""))
    needs = {
        "its edges": [source.content, source.ingested.accepted],
        **rewrite_needs(build, source.prefixes),
        "biolink.canonical_predicates": build.settings.biolink.canonical_predicates,
    }
    return Recipe(needs, lambda folder: _normalize(build, name, folder))


def _normalize(build: Build, name: str, folder: Path) -> NormalizedEdges:
    engine, source = build.engine, joined(build, name, "edges")
    edges, columns = joined_rows(build, name, "edges"), source.ingested.accepted.columns
    id_columns = [column for column in edges.columns if column.lower() in map(str.lower, build.settings.id_columns)]
    carried = tuple(column for column in id_columns if column not in TRIPLE)
    edges = rewrite(build).of_columns(edges, carried)
    if build.settings.biolink.canonical_predicates and engine.rows(
        f"{edges.where(sides.is_inverse(edges)).query} limit 1"
    ):
        edges, changed = sides.canonical_direction(edges)
        carried = tuple(column for column in dict.fromkeys([*carried, *changed]) if column not in ENDS)
        columns = unify([sides.with_mirrors(columns), {"original_predicate": Column()}])
    links = store(engine, normalized_links(edges, rewrite(build, source.prefixes), carried), folder, "links")
    prefixes = ", ".join(
        f"case when __former_{end} is not null then {sql.prefix(f'__former_{end}')} end" for end in ENDS
    )
    new_loop = "subject = object and coalesce(__former_subject, subject) <> coalesce(__former_object, object)"
    rewritten = engine.rows(f"""
        select {prefixes}, count(*), count(case when {new_loop} then 1 end) from {links.relation(engine, folder)}
        where __former_subject is not null or __former_object is not null group by 1, 2 order by 1, 2""")
    ends: dict[str, int] = {}
    for *pair, count, _ in rewritten:
        for prefix in pair:
            if prefix is not None:
                ends[prefix] = ends.get(prefix, 0) + count
    remapped, loops = (sum(row[place] for row in rewritten) for place in (2, 3))
    return NormalizedEdges(links, carried, columns, remapped, ends, loops, source.content)


def all_links(build: Build, name: str) -> str:
    """A query of the links of a source's edges."""
    output = normalized_edges(build, name)
    if output.summary.links is None:
        return sql.empty({"_row": "bigint"} | dict.fromkeys([*TRIPLE, "__former_subject", "__former_object"], "text"))
    return f"select * from {output.summary.links.relation(build.engine, output.folder)}"


def wide_edges(build: Build, name: str, links: str) -> Rows:
    """The whole rows of some of a source's links."""
    return overlaid(joined_rows(build, name, "edges"), links, normalized_edges(build, name).summary.carried)


def edge_columns(build: Build) -> Schema:
    """The columns of all sources' normalized edges."""
    columns = unify(output.summary.columns for output in normalized_edges.each(build).values())
    columns = unify([dict.fromkeys(("id", *TRIPLE), Column()), columns])
    return unify([columns, {f"original_{end}": columns[end] for end in ENDS}])
