"""Stored mapping rows, whichever entry under `mappings:` they came from, and resolving some of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kgmerge_assets.engines.base import Workspace
from kgmerge_assets.graph.joined_graph import joined_graph
from kgmerge_assets.incremental.build import Build, Output
from kgmerge_assets.incremental.stage import Stage
from kgmerge_assets.incremental.stored import Table, store
from kgmerge_assets.inputs.input_files import InputRecord
from kgmerge_assets.model.attribution import Attribution
from kgmerge_assets.model.curies import bare
from kgmerge_assets.model.errors import UsageError
from kgmerge_assets.model.schema import KINDS, MAX_SOURCES
from kgmerge_assets.model.spelling import Spelling, Synonyms, decide_spelling
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.rules.identity import reasons
from kgmerge_assets.rules.identity.ambiguity import resolve_without_guessing
from kgmerge_assets.rules.identity.claims import Reading, claims, prefixes_in, ranked
from kgmerge_assets.rules.identity.in_order import Limits
from kgmerge_assets.rules.identity.resolution import Resolution
from kgmerge_assets.settings.identity_settings import MappingSettings
from kgmerge_assets.system.paths import AnyPath


@dataclass(frozen=True)
class ServiceRecord:
    """What the manifest says of a Node Normalizer."""

    url: str
    data_version: str
    flags: dict[str, bool]
    ids: int


@dataclass(frozen=True)
class MappingRows:
    """One input's mapping rows, in Parquet files that are shaped like a `MappingSet`."""

    parts: tuple[str, ...]
    # As they are spelt, in order of first sight.
    prefixes: tuple[str, ...]
    digest: str
    # Whether the parts have `_row_rank`. If not, row order is rank order.
    is_ranked: bool = True
    has_predicates: bool = False
    curie_map: dict[str, str] = field(default_factory=dict)
    inputs: tuple[InputRecord, ...] = ()
    # The prefixes of the sides that are probably not one id. Most have the empty prefix.
    irregular_prefixes: tuple[str, ...] = ()
    # `id`, `name` and `category`.
    labels: Table | None = None
    service: ServiceRecord | None = None
    stated: Attribution = field(default_factory=Attribution)


@dataclass(frozen=True)
class MappingInput:
    """Stored mapping rows, and how the project takes them."""

    name: str
    stage: Stage[Any]
    output: Output[MappingRows]
    reading: Reading
    # For a file or a table: an entry that would name it alone.
    entry: MappingSettings | None = None

    def may_hold(self, file: str) -> bool:
        """Whether rows with this `file` may be its own. Those of a table or a query name the files behind them."""
        if self.entry is None or self.entry.file is None:
            return True
        return file.startswith(self.entry.file) or bool(self.entry.transform and self.entry.transform.sql)


def ranked_rows(build: Build, output: Output[MappingRows]) -> Relation:
    stored = build.engine.scan([output.folder / part for part in output.summary.parts])
    return stored if output.summary.is_ranked else Relation.of(ranked(stored))


def claims_of(build: Build, inputs: Sequence[MappingInput], spelling: Spelling) -> Query:
    """The inputs' rows as `identity.claims` gives them."""
    if len(inputs) > MAX_SOURCES:
        raise UsageError(f"There are {len(inputs)} mapping inputs, and the limit is {MAX_SOURCES}. Join some files.")

    def spelling_of(rows: MappingRows) -> Spelling:
        return spelling.for_curie_map(rows.curie_map, rows.prefixes)

    return claims(
        [
            (ranked_rows(build, given.output), given.reading, spelling_of(given.output.summary))
            for given in inputs
            if given.output.summary.parts
        ]
    )


def spelling_with(build: Build, inputs: Sequence[MappingInput], *, in_any_case: bool = False) -> Spelling:
    """How the graph spells prefixes. The inputs, in this order, decide for those that it does not use."""
    sources = [output.summary for output in joined_graph.each(build).values()]
    nodes, edges = ([source.kinds[kind].prefixes for source in sources] for kind in KINDS)
    mapped = [prefix for given in inputs for prefix in given.output.summary.prefixes]
    spelling = decide_spelling(Synonyms.of(build.settings.prefixes), nodes, edges, mapped)
    # In the graph, only `id_columns` need every prefix. Without them, a new prefix does not rebuild `id_map`.
    return spelling if in_any_case or build.settings.id_columns else replace(spelling, by_lower_case={})


def survey(build: Build, relation: Relation) -> tuple[tuple[str, ...], bool]:
    """The prefixes of mapping rows in order of first sight, and whether their confidence varies."""
    pairs = build.engine.rows(prefixes_in(relation))
    prefixes = dict.fromkeys(prefix for row in pairs for prefix in row[:2] if prefix)
    return tuple(prefixes), len({bound for row in pairs for bound in row[2:]}) > 1


def store_equivalences(build: Build, query: Query, folder: AnyPath) -> MappingRows:
    """Store the rows of a `claims.equivalences` query."""
    table = store(build.engine, query, folder, "rows")
    prefixes, _ = survey(build, table.relation(build.engine, folder))
    return MappingRows(("rows.parquet",), prefixes, table.digest)


def limits(build: Build) -> Limits:
    guards, synonyms = build.settings.guards, Synonyms.of(build.settings.prefixes)
    prefixes = (synonyms.renamed(bare(prefix)) for prefix in guards.one_id_prefixes)
    return Limits(guards.max_group_size, tuple(prefixes))


@dataclass(frozen=True)
class Resolved:
    claims: Query
    # Rows that could not apply, counted by reason.
    unused: dict[str, int]
    resolution: Resolution


def resolved(build: Build, space: Workspace, inputs: Sequence[MappingInput], spelling: Spelling) -> Resolved:
    rows = claims_of(build, inputs, spelling)
    counts = f"select unused, count(*) from ({rows}) as t where unused is not null group by 1 order by 1"
    unused: dict[str, int] = dict(build.engine.rows(counts))
    two_way = any(given.reading.origin == "from_nodes" for given in inputs)
    return Resolved(
        rows,
        unused,
        resolve_without_guessing(space, rows, limits(build), has_vetoes=reasons.NEGATED in unused, two_way=two_way),
    )
