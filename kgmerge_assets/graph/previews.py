"""A few rows of a stage's output, for the UI. They are cached, so that a reused partition costs no query."""

from dataclasses import dataclass
from typing import Any

from kgmerge_assets.graph.chosen_edges import ChosenEdges
from kgmerge_assets.graph.joined_graph import joined, joined_graph, joined_rows
from kgmerge_assets.graph.merged_nodes import merged_nodes
from kgmerge_assets.graph.normalized_edges import normalized_edges
from kgmerge_assets.graph.pruned_graph import fates_of, pruned_graph
from kgmerge_assets.incremental.stage import WHOLE, Build, Recipe, Stage, partitioned
from kgmerge_assets.model import sql
from kgmerge_assets.model.schema import Kind
from kgmerge_assets.rules.endpoints import TRIPLE

PREVIEW_ROWS = 5
PREVIEW_COLUMNS = 12
_STAGES: dict[str, Stage[Any]] = {
    stage.name: stage for stage in (joined_graph, merged_nodes, normalized_edges, pruned_graph)
}


@dataclass(frozen=True)
class Preview:
    columns: list[str]
    rows: list[list[str | None]]


def preview(build: Build, stage: Stage[Any], partition: str) -> Preview | None:
    found = previews(build, f"{stage.name}/{partition}").summary if stage.name in _STAGES else None
    return found if found and found.rows else None


def preview_partitions(build: Build) -> list[str]:
    return [f"{stage}/{partition}" for stage in _STAGES for partition in (WHOLE, *build.project.sources)]


@partitioned(Preview)
def previews(build: Build, key: str) -> Recipe[Preview]:
    stage, _, source = key.partition("/")

    def make(_: object) -> Preview:
        relation, columns = _shown(build, stage, source)
        query = f"select {sql.select_list(columns)} from {relation} limit {PREVIEW_ROWS}"
        return Preview(list(columns), list(map(list, build.engine.rows(query))))

    return Recipe({stage: _STAGES[stage](build, source).content}, make)


def _shown(build: Build, stage: str, source: str) -> tuple[str, dict[str, str]]:
    def plain(columns: tuple[str, ...]) -> dict[str, str]:
        return {name: sql.name(name) for name in columns[:PREVIEW_COLUMNS]}

    if stage == merged_nodes.name:
        output = merged_nodes(build)
        return output.summary.nodes.relation(build.engine, output.folder), plain(tuple(output.summary.columns))
    if stage == joined_graph.name:
        kind: Kind = "edges" if joined(build, source, "edges").ingested.accepted.rows else "nodes"
        rows = joined_rows(build, source, kind)
        return f"({rows.query}) as t", plain(rows.columns)
    if stage == pruned_graph.name and (fates := fates_of(build, source)):
        return fates, plain(TRIPLE) | {"fate": "_fate", "missing": "_missing", "filter": "_filter"}
    return f"({ChosenEdges(build, source).rows.query}) as t", plain(TRIPLE) | {
        f"former {end}": f"__former_{end}" for end in ("subject", "object")
    }
