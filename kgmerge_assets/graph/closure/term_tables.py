"""The tables that are made from the closure: two for similarity engines, and the lists of the denormalized ones."""

from typing import Any

import pyarrow as pa

from kgmerge_assets.graph.closure.closure_inputs import (
    PHENOTYPE_PROFILES,
    annotations,
    closure_settings,
    graph_needs,
    has_closure,
    store_labels,
)
from kgmerge_assets.graph.closure.closure_stage import (
    GROUP,
    as_release_table,
    closure,
    preview_of,
    store_rows,
    table_metadata,
    triples_of,
)
from kgmerge_assets.graph.merged_edges import merged_edges
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.stage import Declaration, Needs, Recipe, Stage, partitioned, whole
from kgmerge_assets.incremental.stored import Table
from kgmerge_assets.rules.denormalizing import TERMS, field_table
from kgmerge_assets.system.paths import AnyPath, read_parquet
from kgmerge_assets.write.database import ReleaseTable

_COLUMNS = {
    "information_content": {"term": "text", "ic": "double"},
    "closure_size": {"entity": "text", "size": "bigint"},
}


def release_tables(stage: Stage[Table], build: Build) -> list[ReleaseTable]:
    return [as_release_table(build, output.summary, output.folder) for output in stage.each(build).values()]


def _published(name: str, upstream: list[Stage[Any]]) -> Declaration:
    """What an asset declares whose output is one table of the release."""

    def tables(build: Build) -> list[ReleaseTable]:
        return release_tables(_SIMILARITY_STAGES[name], build)

    return Declaration(
        upstream=upstream,
        group=GROUP,
        enabled=has_closure,
        in_python=True,
        metadata=lambda build, _: table_metadata(_SIMILARITY_STAGES[name](build).summary.rows, _COLUMNS[name]),
        preview=preview_of(tables, _COLUMNS[name]),
        tables=tables,
    )


def _closure_needs(build: Build) -> Needs:
    """Narrows `closure` to its rows."""
    return {closure: {"the closure": closure(build).summary.table}}


@whole(Table, **_published("information_content", [closure]))
def information_content(build: Build) -> Recipe[Table]:
    """How specific each term is: the fewer its descendants, the higher its information content."""

    def make(folder: AnyPath) -> Table:
        from kgmerge_assets.rules.hierarchy.closure_rows import information_content_rows

        return store_rows(information_content_rows(triples_of(closure(build))), folder, "information_content")

    return Recipe(make, _closure_needs(build))


@whole(Table, **_published("closure_size", [closure, annotations]))
def closure_size(build: Build) -> Recipe[Table]:
    """How many terms each entity's phenotypes and their ancestors come to."""
    edges = annotations(build, PHENOTYPE_PROFILES)

    def make(folder: AnyPath) -> Table:
        from kgmerge_assets.rules.hierarchy.closure_rows import closure_size_rows

        return store_rows(closure_size_rows(triples_of(closure(build)), triples_of(edges)), folder, "closure_size")

    return Recipe(make, _closure_needs(build) | {annotations: {"the has_phenotype edges": edges.summary.digest}})


_SIMILARITY_STAGES: dict[str, Stage[Table]] = {stage.name: stage for stage in (information_content, closure_size)}


@whole(Table, upstream=[closure, merged_edges], enabled=has_closure)
def term_labels(build: Build) -> Recipe[Table]:
    def make(folder: AnyPath) -> Table:
        from kgmerge_assets.rules.hierarchy.triples import Triples

        return store_labels(build, Triples.saved_ids(build.engine, closure(build).folder), folder)

    return Recipe(make, _closure_needs(build) | graph_needs(build, "nodes"))


def _labels(build: Build) -> pa.Table:
    output = term_labels(build)
    return read_parquet(output.summary.path(output.folder))


@whole(Table, upstream=[closure, term_labels], enabled=has_closure)
def term_lists(build: Build) -> Recipe[Table]:
    def make(folder: AnyPath) -> Table:
        from kgmerge_assets.rules.hierarchy.closure_rows import term_rows

        return store_rows(term_rows(triples_of(closure(build)), _labels(build)), folder, TERMS)

    return Recipe(make, _closure_needs(build))


@partitioned(
    Table,
    lambda build: closure_settings(build).node_fields,
    upstream=[closure, term_labels, annotations],
    enabled=has_closure,
)
def node_field_lists(build: Build, predicate: str) -> Recipe[Table]:
    edges = annotations(build, predicate)

    def make(folder: AnyPath) -> Table:
        from kgmerge_assets.rules.hierarchy.closure_rows import node_field_rows

        own_labels = read_parquet(edges.summary.labels.path(edges.folder))
        rows = node_field_rows(triples_of(closure(build)), _labels(build), triples_of(edges), own_labels)
        return store_rows(rows, folder, field_table(predicate))

    return Recipe(make, _closure_needs(build) | {annotations: {f"the {predicate} edges": edges.content}})
