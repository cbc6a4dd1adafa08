"""`closure`: each term with all its ancestors."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from kgmerge_assets.graph.closure.closure_inputs import closure_settings, has_closure, hierarchy
from kgmerge_assets.incremental.build import Build, Output
from kgmerge_assets.incremental.stage import Recipe, whole
from kgmerge_assets.incremental.stored import Table
from kgmerge_assets.model import sql
from kgmerge_assets.model.metadata import ColumnTypes, Metadata, RowPreview, grid
from kgmerge_assets.settings.closure_settings import PART_OF, RELATIONS, SUBCLASS_OF
from kgmerge_assets.store.fingerprints import digest_of_files
from kgmerge_assets.system.paths import AnyPath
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
    return lambda build, _: RowPreview(f"({next(iter(tables(build))).query}) as t", sql.as_they_are(columns))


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
    predicates = sorted(RELATIONS[name] for name in settings.predicates)

    def make(folder: AnyPath) -> Closure:
        from kgmerge_assets.rules.hierarchy import closure_rows, transitive
        from kgmerge_assets.rules.hierarchy.triples import Triples

        triples = triples_of(given)
        # A file may have other predicates too, whose cycles say nothing about the hierarchy.
        upward = triples.of(SUBCLASS_OF) + triples.of(PART_OF) if settings.file else triples.of_any()
        steps = Triples(triples.ids, [SUBCLASS_OF], upward)
        if not settings.file:
            triples = transitive.closure_of(triples, predicates, settings.max_rows)
        triples.save(folder)
        table = store_rows(closure_rows.triple_rows(triples), folder, "closure")
        sizes, largest = transitive.cycles(steps, _CYCLES_LISTED)
        paths = {transitive.cycle_path(steps, members): len(members) for members in largest}
        return Closure(table, len(triples.ids), len(sizes), int(sizes.sum()), paths)

    needs = {
        hierarchy: {"the hierarchy": given.summary.digest},
        "closure": None if settings.file else [predicates, settings.max_rows],
    }
    return Recipe(make, needs)
