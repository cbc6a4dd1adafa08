"""`joined_graph`: a source in the common KGX schema, with the prefixes that it uses."""

from dataclasses import dataclass
from pathlib import Path

from kgmerge_assets.formats.contract import Ingested
from kgmerge_assets.pipeline.build import Build, Recipe, partitioned
from kgmerge_assets.pipeline.raw_sources import raw_sources
from kgmerge_assets.pipeline.stored import dataset_rows
from kgmerge_assets.schema import KINDS, REQUIRED, Dataset, Kind, Schema, unify
from kgmerge_assets.stages.prefix_counts import count_prefixes
from kgmerge_assets.stages.rows import Rows

_NOTHING = Ingested(Dataset((), {}), Dataset((), {}), 0, {})


@dataclass(frozen=True)
class JoinedRows:
    """A source's nodes or edges."""

    ingested: Ingested
    # Rows that the source's files gave, before any transformer.
    rows_in: int
    # How many ids have each prefix as it is spelt, in order of first sight. An edge has two ids.
    prefixes: dict[str, int]
    content: str


@dataclass(frozen=True)
class JoinedSource:
    kinds: dict[Kind, JoinedRows]
    # KGX rows stay where `raw_sources` wrote them; only a transformer's output is stored here.
    transformed: bool


@partitioned(JoinedSource)
def joined_graph(build: Build, name: str) -> Recipe[JoinedSource]:
    raw = raw_sources(build, name)

    def describe(kind: Kind) -> JoinedRows:
        ingested = raw.summary.kinds.get(kind, _NOTHING)
        rows = dataset_rows(build.engine, raw.folder, ingested.accepted, REQUIRED[kind])
        prefixes = dict(build.engine.rows(count_prefixes(rows, kind))) if ingested.accepted.parts else {}
        return JoinedRows(ingested, ingested.rows_read, prefixes, raw.files_digest(kind))

    def make(_: Path) -> JoinedSource:
        return JoinedSource({kind: describe(kind) for kind in KINDS}, transformed=False)

    return Recipe({"its parsed rows": [raw.summary.kinds, raw.files_digest()]}, make)


def _folder(build: Build, name: str) -> Path:
    output = joined_graph(build, name)
    return output.folder if output.summary.transformed else raw_sources(build, name).folder


def joined(build: Build, name: str, kind: Kind) -> JoinedRows:
    return joined_graph(build, name).summary.kinds[kind]


def having(build: Build, kind: Kind) -> dict[str, JoinedRows]:
    """The sources that have usable rows of a kind, in rank order."""
    everything = {name: output.summary.kinds[kind] for name, output in joined_graph.each(build).items()}
    return {name: rows for name, rows in everything.items() if rows.ingested.accepted.rows}


def input_columns(build: Build, kind: Kind) -> Schema:
    """The columns of all sources' nodes or edges."""
    return unify(output.summary.kinds[kind].ingested.accepted.columns for output in joined_graph.each(build).values())


def joined_rows(build: Build, name: str, kind: Kind) -> Rows:
    return dataset_rows(build.engine, _folder(build, name), joined(build, name, kind).ingested.accepted, REQUIRED[kind])


def rejected_rows(build: Build, name: str, kind: Kind) -> Rows:
    return dataset_rows(build.engine, _folder(build, name), joined(build, name, kind).ingested.rejected, ["reason"])
