"""`joined_graph`: a source in the common KGX schema, with the prefixes that it uses."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial, reduce
from operator import or_

from kgmerge_assets.graph.raw_sources import raw_sources
from kgmerge_assets.graph.table_stages import reading_needs
from kgmerge_assets.graph.transforming import drops_edge_ids, transform, transform_needs, transformed_kinds
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.stage import Needs, Recipe, partitioned
from kgmerge_assets.incremental.stored import dataset_rows
from kgmerge_assets.inputs.commands import command_warnings, with_outputs
from kgmerge_assets.model import sql
from kgmerge_assets.model.metadata import (
    Metadata,
    RowPreview,
    column_schema,
)
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import (
    KINDS,
    REQUIRED,
    VALUE_KINDS,
    Column,
    Dataset,
    Kind,
    Schema,
    ValueKind,
    earliest,
    unify,
)
from kgmerge_assets.project.discovery import why_passed_over
from kgmerge_assets.read.files.block import Ingested
from kgmerge_assets.store.fingerprints import digest, digest_of_files
from kgmerge_assets.system.paths import AnyPath
from kgmerge_assets.transformers.files_read import Reads
from kgmerge_assets.write.database import ReleaseTable, TablePartition

_REJECTED = {"source": "text", "kind": "text", "file": "text", "line": "bigint", "reason": "text", "content": "text"}
_NOTHING = Ingested(Dataset((), {}), Dataset((), {}), 0, {})


@dataclass(frozen=True)
class JoinedRows:
    """A source's nodes or edges."""

    ingested: Ingested
    # Rows that the source's files gave, before any transformer.
    rows_in: int
    content: str

    @property
    def prefixes(self) -> dict[str, int]:
        """How many ids have each prefix as it is spelt, in order of first sight. An edge has two ids."""
        counts = Counter[str]()
        for key, ids in self.ingested.prefixes.items():
            counts[key.partition(":")[2]] += ids
        return dict(counts)

    def prefixes_in(self, column: str) -> list[str]:
        return [key.partition(":")[2] for key in self.ingested.prefixes if key.startswith(f"{column}:")]


@dataclass(frozen=True)
class JoinedSource:
    kinds: dict[Kind, JoinedRows]
    # KGX rows stay where `raw_sources` wrote them; only these kinds, made from plain tables, are stored here.
    transformed: tuple[Kind, ...]
    warnings: tuple[str, ...] = ()
    reads: Reads = field(default_factory=Reads)


def accepted_rows(build: Build, name: str) -> dict[str, int]:
    return {kind: joined(build, name, kind).ingested.accepted.rows for kind in KINDS}


def _metadata(build: Build, name: str) -> Metadata:
    summary = joined_graph(build, name).summary
    kinds = summary.kinds.values()
    return {
        **({"warnings": " ".join(summary.warnings)} if summary.warnings else {}),
        **accepted_rows(build, name),
        "rows_in": sum(rows.rows_in for rows in kinds),
        "rejected_rows": sum(rows.ingested.rejected.rows for rows in kinds),
        **column_schema(unify(rows.ingested.accepted.columns for rows in kinds)),
    }


def _preview(build: Build, name: str) -> RowPreview:
    rows = joined_rows(build, name, "edges" if accepted_rows(build, name)["edges"] else "nodes")
    return RowPreview(rows.relation, sql.as_they_are(rows.columns))


def _rejected_table(build: Build) -> list[ReleaseTable]:
    def queries(source: str, _: int) -> list[str]:
        return [
            rejected_rows(build, source, kind).select(
                ["reason", "content"], source=sql.text(source), kind=sql.text(kind), file="_file", line=sql.LINE
            )
            for kind in KINDS
        ]

    partitions = {}
    for source in build.project.sources:
        read = [joined(build, source, kind) for kind in KINDS]
        if rows := sum(part.ingested.rejected.rows for part in read):
            partitions[source] = TablePartition(digest([part.content for part in read]), rows, partial(queries, source))
    return [ReleaseTable("rejected_rows", sql.empty(_REJECTED), partitions, "source")]


@partitioned(
    JoinedSource,
    amends=[raw_sources],
    settings=["single_valued"],
    group="read",
    in_python=True,
    metadata=_metadata,
    preview=_preview,
    tables=_rejected_table,
)
def joined_graph(build: Build, name: str) -> Recipe[JoinedSource]:
    """The source in the common KGX schema, after its transformer. Unusable rows are set aside."""
    raw = raw_sources(build, name)
    made_from = transformed_kinds(build, name)
    source = with_outputs(build, name)
    reads: list[Reads] = []

    def describe(kind: Kind, folder: AnyPath) -> JoinedRows:
        ingested, content = raw.summary.kinds.get(kind, _NOTHING), raw.files_digest(kind)
        rows_in = ingested.rows_read
        if parsed := raw.summary.plain.get(made_from.get(kind, kind)):
            ingested, of_kind = transform(build, name, kind, raw.summary.plain, raw.folder, folder)
            reads.append(of_kind)
            rows_in = rows_in if source.inputs(kind) else parsed.table.rows
            parts = [folder / part.name for part in (*ingested.accepted.parts, *ingested.rejected.parts)]
            content = build.near_the_files(partial(digest_of_files, parts))
        return JoinedRows(ingested, rows_in, content)

    def make(folder: AnyPath) -> JoinedSource:
        kinds = {kind: describe(kind, folder) for kind in KINDS}
        warnings = tuple(
            f"transform_{kind} of '{name}' gave no {kind} from {rows.rows_in} rows."
            for kind, rows in kinds.items()
            if rows.rows_in and not rows.ingested.rows_read
        )
        unread = dict.fromkeys(label for ingested in raw.summary.kinds.values() for label in ingested.passed_over)
        warnings += tuple(f"{label} was not read: {why_passed_over(label)}." for label in unread)
        warnings += command_warnings(build, name)
        transformed = tuple(dict.fromkeys([*raw.summary.plain, *made_from]))
        return JoinedSource(kinds, transformed, warnings, reduce(or_, reads, Reads()))

    needs: Needs = {raw_sources: {"its parsed rows": [raw.summary.kinds, raw.summary.plain, raw.files_digest()]}}
    needs["its command's warnings"] = command_warnings(build, name)
    if made_from:
        needs["`edge_ids`"] = drops_edge_ids(build, name)
        needs |= {"how its rows are typed": reading_needs(source)}
    if "edges" in made_from:
        needs["the provenance of its edges"] = source.edge_provenance
    needs |= transform_needs(build, name)
    return Recipe(make, needs, lambda last: last.reads.stale_reason(build.project.root, build.checksums.of))


def _folder(build: Build, name: str, kind: Kind) -> AnyPath:
    output = joined_graph(build, name)
    return output.folder if kind in output.summary.transformed else raw_sources(build, name).folder


def joined(build: Build, name: str, kind: Kind) -> JoinedRows:
    return joined_graph(build, name).summary.kinds[kind]


def rows_read(build: Build, name: str) -> int:
    return sum(joined(build, name, kind).ingested.rows_read for kind in KINDS)


def having(build: Build, kind: Kind) -> dict[str, JoinedRows]:
    """The sources that have usable rows of a kind, in rank order."""
    everything = {name: output.summary.kinds[kind] for name, output in joined_graph.each(build).items()}
    return {name: rows for name, rows in everything.items() if rows.ingested.accepted.rows}


def input_columns(build: Build, kind: Kind) -> Schema:
    """The columns of all sources' nodes or edges."""
    return unify(output.summary.kinds[kind].ingested.accepted.columns for output in joined_graph.each(build).values())


def joined_rows(build: Build, name: str, kind: Kind) -> Rows:
    return dataset_rows(
        build.engine, _folder(build, name, kind), joined(build, name, kind).ingested.accepted, REQUIRED[kind]
    )


def rejected_rows(build: Build, name: str, kind: Kind) -> Rows:
    return dataset_rows(
        build.engine, _folder(build, name, kind), joined(build, name, kind).ingested.rejected, ["reason"]
    )


_CAUSES: Mapping[ValueKind, str] = {
    "misfit": "a value of another type than the column's, or a list where it takes one value",
    "exact": "a number that a double cannot hold",
    "long integer": "an integer that a double cannot hold",
    "text": "text",
    "escaped text": "text",
    "boolean": "a boolean",
    "integer": "a number",
    "float": "a decimal number",
    "nested": "a nested value",
}


def widened_columns(build: Build) -> Iterator[str]:
    """A warning for each, which names the first value that did not fit those before it."""
    for kind in KINDS:
        first_seen = earliest(rows.ingested.accepted.first_seen for rows in having(build, kind).values())
        for name, column in input_columns(build, kind).items():
            if column.mixed and (cause := _first_conflict(first_seen.get(name.lower(), {}))):
                held_as = "JSON" if column.item == "json" else "text"
                yield f"The {kind[:-1]} column '{name}' is {held_as} in the database and Parquet: {cause}."


def _first_conflict(first_seen: Mapping[ValueKind, str]) -> str | None:
    so_far, first = Column("none"), ""
    for kind, location in first_seen.items():
        if kind in ("misfit", "exact"):
            return f"{location} has {_CAUSES[kind]}"
        if kind != "null":
            column = VALUE_KINDS["text" if kind == "escaped text" else kind]
            if (so_far := so_far.unify(column)).mixed:
                return f"{location} has {_CAUSES[kind]}, and {first}"
            first = f"{location} has {_CAUSES[kind]}" if kind == "long integer" or not first else first
    return None
