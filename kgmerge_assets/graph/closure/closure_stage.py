"""`closure`: each term with all its ancestors, and the tables that are made from it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from kgmerge_assets.graph.closure.closure_inputs import (
    PHENOTYPE_PROFILES,
    annotations,
    closure_settings,
    graph_needs,
    has_closure,
    hierarchy,
    store_labels,
)
from kgmerge_assets.graph.merged_edges import merged_edges
from kgmerge_assets.incremental.build import Build, Output
from kgmerge_assets.incremental.stage import Needs, Recipe, Stage, partitioned, whole
from kgmerge_assets.incremental.stored import Table
from kgmerge_assets.model import sql
from kgmerge_assets.model.metadata import ColumnTypes, Metadata, RowPreview, grid
from kgmerge_assets.model.sql import Relation
from kgmerge_assets.rules.denormalizing import TERMS, field_table
from kgmerge_assets.settings.graph_settings import PART_OF, SUBCLASS_OF
from kgmerge_assets.store.fingerprints import digest_of_files
from kgmerge_assets.system.paths import AnyPath, read_parquet
from kgmerge_assets.write.database import ReleaseTable

if TYPE_CHECKING:
    from kgmerge_assets.rules.hierarchy.triples import Triples

GROUP = "closure"
_COLUMNS = dict.fromkeys(("subject_id", "predicate_id", "object_id"), "text")
_CYCLES_LISTED = 100


@dataclass(frozen=True)
class Closure:
    """The folder holds the table, and the same rows as `Triples`."""

    table: Table
    terms: int
    # Sets of terms that are each other's ancestors.
    cycles: int = 0
    terms_in_cycles: int = 0
    # The sizes of the largest, by a path through each.
    largest_cycles: dict[str, int] = field(default_factory=dict)


def store_rows(chunks: Iterable[pa.Table], folder: AnyPath, name: str) -> Table:
    from kgmerge_assets.rules.hierarchy.closure_rows import write_rows

    path = Table(name, 0, "").path(folder)
    return Table(name, write_rows(chunks, path), digest_of_files([path]))


def as_release_table(build: Build, table: Table, folder: AnyPath) -> ReleaseTable:
    return ReleaseTable.of_files(table.name, build.engine, [table.path(folder)], table.digest, table.rows)


def triples_of(output: Output[Any]) -> "Triples":
    from kgmerge_assets.rules.hierarchy.triples import Triples

    return Triples.load(output.folder)


def table_metadata(rows: int, columns: dict[str, str]) -> Metadata:
    return {"rows": rows, "dagster/row_count": rows, "dagster/column_schema": ColumnTypes(columns)}


def preview_of(
    tables: Callable[[Build], Iterable[ReleaseTable]], columns: Iterable[str]
) -> Callable[[Build, str], RowPreview]:
    """The preview of a stage's first table."""
    return lambda build, _: RowPreview(Relation.of(next(iter(tables(build))).query), sql.as_they_are(columns))


def _tables(build: Build) -> list[ReleaseTable]:
    output = closure(build)
    return [as_release_table(build, output.summary.table, output.folder)]


def _metadata(build: Build, _: str) -> Metadata:
    summary = closure(build).summary
    values = table_metadata(summary.table.rows, _COLUMNS) | {"terms": summary.terms, "cycles": summary.cycles}
    if summary.cycles:
        values["largest_cycles"] = grid(["cycle", "terms"], summary.largest_cycles.items())
    return values


@whole(
    Closure,
    upstream=[hierarchy],
    settings=["closure"],
    group=GROUP,
    enabled=has_closure,
    in_python=True,
    metadata=_metadata,
    preview=preview_of(_tables, _COLUMNS),
    tables=_tables,
)
def closure(build: Build) -> Recipe[Closure]:
    """Each term of the hierarchy with all its ancestors."""
    settings, given = closure_settings(build), hierarchy(build)

    def make(folder: AnyPath) -> Closure:
        from kgmerge_assets.rules.hierarchy import closure_rows, transitive
        from kgmerge_assets.rules.hierarchy.triples import Triples

        triples = triples_of(given)
        # A file may have other predicates too, whose cycles say nothing about the hierarchy.
        upward = triples.of(SUBCLASS_OF) + triples.of(PART_OF) if settings.file else triples.of_any()
        steps = Triples(triples.ids, [SUBCLASS_OF], upward)
        if not settings.file:
            triples = transitive.closure_of(triples, settings.predicates, settings.max_rows)
        triples.save(folder)
        table = store_rows(closure_rows.triple_rows(triples), folder, "closure")
        sizes, largest = transitive.cycles(steps, _CYCLES_LISTED)
        paths = {transitive.cycle_path(steps, members): len(members) for members in largest}
        return Closure(table, len(triples.ids), len(sizes), int(sizes.sum()), paths)

    needs = {
        hierarchy: {"the hierarchy": given.summary.digest},
        "closure": None if settings.file else [settings.predicates, settings.max_rows],
    }
    return Recipe(make, needs)


# The tables that are made from the closure: two for similarity engines, and the lists of the denormalized ones.


_SIMILARITY_COLUMNS = {
    "information_content": {"term": "text", "ic": "double"},
    "closure_size": {"entity": "text", "size": "bigint"},
}


def release_tables(stage: Stage[Table], build: Build) -> list[ReleaseTable]:
    return [as_release_table(build, output.summary, output.folder) for output in stage.each(build).values()]


def _published(name: str, upstream: list[Stage[Any]]) -> whole[Table]:
    """Declare a stage whose output is one table of the release."""

    def tables(build: Build) -> list[ReleaseTable]:
        return release_tables(_SIMILARITY_STAGES[name], build)

    return whole(
        Table,
        upstream=upstream,
        group=GROUP,
        enabled=has_closure,
        in_python=True,
        metadata=lambda build, _: table_metadata(
            _SIMILARITY_STAGES[name](build).summary.rows, _SIMILARITY_COLUMNS[name]
        ),
        preview=preview_of(tables, _SIMILARITY_COLUMNS[name]),
        tables=tables,
    )


def _closure_needs(build: Build) -> Needs:
    """Narrows `closure` to its rows."""
    return {closure: {"the closure": closure(build).summary.table}}


@_published("information_content", [closure])
def information_content(build: Build) -> Recipe[Table]:
    """How specific each term is: the fewer its descendants, the higher its information content."""

    def make(folder: AnyPath) -> Table:
        from kgmerge_assets.rules.hierarchy.closure_rows import information_content_rows

        return store_rows(information_content_rows(triples_of(closure(build))), folder, "information_content")

    return Recipe(make, _closure_needs(build))


@_published("closure_size", [closure, annotations])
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
