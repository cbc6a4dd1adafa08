"""`id_map`: every identifier's canonical form, and each refused mapping with its reason."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain

from kgmerge_assets.engines.workspace import Workspace
from kgmerge_assets.graph.joined_graph import having, joined_graph, joined_rows
from kgmerge_assets.graph.mappings.looked_up_mappings import (
    MAPPING_SETTINGS,
    graph_spelling,
    mapping_inputs,
    mapping_needs,
    mapping_stages,
)
from kgmerge_assets.graph.mappings.mapping_rows import (
    MappingInput,
    ServiceRecord,
    claims_of,
    limits,
    resolved,
)
from kgmerge_assets.graph.mappings.stated_mappings import (
    stated_inputs,
)
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.inputs import InputRecord
from kgmerge_assets.incremental.stage import Recipe, whole
from kgmerge_assets.incremental.stored import Table, digest_of, store
from kgmerge_assets.model import sql
from kgmerge_assets.model.metadata import (
    MOST_PREFIXES,
    Metadata,
    grid,
)
from kgmerge_assets.model.query import stacked
from kgmerge_assets.model.schema import MAX_SOURCES, ROW_BITS
from kgmerge_assets.model.spelling import Spelling, Synonyms
from kgmerge_assets.rules.identity import mapping_tables, reasons
from kgmerge_assets.rules.identity.findings import GroupFindings, group_findings
from kgmerge_assets.rules.identity.leaders import Preferences, with_leaders
from kgmerge_assets.system.paths import AnyPath
from kgmerge_assets.write.database import ReleaseTable


@dataclass(frozen=True)
class IdMap:
    # Applied to every id before it is looked up in `mappings`.
    spelling: Spelling
    # `object_id` (unique, respelt), its canonical `subject_id`, and the next id on the way there as `via_id`. Then
    # the `predicate_id`, `file` and `line` of the row that links it to that id.
    mappings: Table
    # A digest of the first two columns alone.
    pairs_digest: str
    # `subject_id`, `object_id`, `reason`, `detail`, `predicate_id`, `file` and `line`.
    conflicts: Table
    # `id` (canonical, unique), `name`, `category` (a stored list): fills gaps in nodes. None if nothing gives labels.
    labels: Table | None
    # Mapping rows that did not apply, and refused ones, counted by reason.
    unused: dict[str, int]
    refused: dict[str, int]
    inputs: tuple[InputRecord, ...]
    services: tuple[ServiceRecord, ...] = ()
    findings: GroupFindings = field(default_factory=GroupFindings)


def _metadata(build: Build, _: str) -> Metadata:
    ids = id_map(build).summary
    outcomes = {"refused": ids.refused, "unused": ids.unused}
    found = ((outcome, *each) for outcome, counts in outcomes.items() for each in counts.items())
    respelt = list((ids.spelling.prefixes | ids.spelling.stems).items())
    return {
        "mappings": ids.mappings.rows,
        **{f"{outcome}_mappings": sum(counts.values()) for outcome, counts in outcomes.items()},
        "reasons": grid(["outcome", "reason", "rows"], found),
        "respelt_prefixes": grid(["as written", "now"], respelt[:MOST_PREFIXES]),
    }


def _tables(build: Build) -> list[ReleaseTable]:
    output = id_map(build)
    stored = {"mappings": output.summary.mappings, "mapping_conflicts": output.summary.conflicts}
    return [table.published_as(name, build.engine, output.folder) for name, table in stored.items()]


@whole(
    IdMap,
    upstream=[joined_graph, *mapping_stages()],
    settings=[*MAPPING_SETTINGS, "leaders", "core"],
    group="merge",
    metadata=_metadata,
    tables=_tables,
)
def id_map(build: Build) -> Recipe[IdMap]:
    """Every identifier's canonical form, and each refused mapping with its reason."""
    for name in build.settings.core:
        build.project.require_source(name, "`core`")
    inputs = mapping_inputs(build)
    spelling = graph_spelling(build, inputs)
    nodes = having(build, "nodes")
    read = list(nodes) if build.settings.leaders.biolink else _core_sources(build)
    needs = mapping_needs(inputs) | {
        joined_graph: {f"the nodes of {name}": nodes[name].content for name in read},
        "the spelling of prefixes": spelling,
        "the order of node sources": read,
    }
    return Recipe(lambda folder: _make(build, inputs, spelling, folder), needs)


def _make(build: Build, inputs: Sequence[MappingInput], spelling: Spelling, folder: AnyPath) -> IdMap:
    engine = build.engine
    labels = _labels(build, inputs, spelling)
    with Workspace(engine) as space:
        done = resolved(build, space, inputs, spelling)
        wanted = _preferences(build, space, spelling, labels)
        led = with_leaders(space, done.resolution.applied, done.claims, wanted, Synonyms.of(build.settings.prefixes))
        mappings = store(engine, mapping_tables.mappings(led), folder, "mappings")
        has_cliques = any(each.reading.origin != "file" for each in inputs)
        left_out = mapping_tables.left_out(space, done.resolution, done.claims, limits(build), has_cliques=has_cliques)
        refused: dict[str, int] = dict(engine.rows(f"select reason, count(*) from {left_out} group by 1 order by 1"))
        conflicts = store(
            engine, f"select * from {left_out} where reason <> {sql.text(reasons.REPEAT)}", folder, "conflicts"
        )
    repeats = {reasons.REPEAT: refused.pop(reasons.REPEAT)} if reasons.REPEAT in refused else {}
    stored = mappings.relation(engine, folder)
    return IdMap(
        spelling,
        mappings,
        engine.rows(f"select {digest_of('object_id', 'subject_id')} from {stored}")[0][0],
        conflicts,
        store(engine, mapping_tables.labels(labels, stored), folder, "labels") if labels else None,
        done.unused | repeats,
        refused,
        tuple(dict.fromkeys(record for each in inputs for record in each.output.summary.inputs)),
        tuple(each.output.summary.service for each in inputs if each.output.summary.service),
        group_findings(engine, stored, mappings.rows) if mappings.rows else GroupFindings(),
    )


def _labels(build: Build, inputs: Sequence[MappingInput], spelling: Spelling) -> list[str]:
    return [
        f"select {spelling.for_prefixes(output.summary.prefixes).respelt('id')} as id, name, category "
        f"from {output.summary.labels.relation(build.engine, output.folder)}"
        for output in (each.output for each in inputs)
        if output.summary.labels
    ]


def _core_sources(build: Build) -> list[str]:
    return [name for name in having(build, "nodes") if name in build.settings.core]


def _preferences(build: Build, space: Workspace, spelling: Spelling, labels: Sequence[str]) -> Preferences:
    def nodes(names: Sequence[str]) -> str:
        rows = stacked(
            {name: joined_rows(build, name, "nodes") for name in names}, ["id", "category"], build.project.ranks
        )
        return f"select {spelling.respelt('id')} as id, category, _source, __rank from ({rows.query}) as t"

    leaders, core, categories = build.settings.leaders, None, None
    if names := _core_sources(build):
        core = space.keep(f"select id, arg_min(_source, __rank) as source from ({nodes(names)}) as t group by id")
    if leaders.biolink:
        last = MAX_SOURCES << ROW_BITS
        lists = [
            f"select id, category, {last + place} as __rank from ({each}) as t" for place, each in enumerate(labels)
        ]
        if names := list(having(build, "nodes")):
            lists.append(f"select id, category, __rank from ({nodes(names)}) as t")
        if lists:
            items = f"unnest({sql.items('category')}) as category"
            categories = f"(select id, {items}, __rank as precedence from ({sql.union(lists)}) as t)"
    return Preferences(core, Synonyms.of(build.settings.prefixes).families(leaders.prefixes), categories)


def mapping_rows(build: Build) -> str:
    """A query over all SSSOM rows: respelt `subject_id` and `object_id`, `predicate_id`, `file`, `line` and `unused`.

    `unused` is one of `identity.reasons`, or null for a row that was applied or refused, or that repeats another.
    The two sides of a `reversed` file are already swapped.
    """
    files = [each for each in chain(*stated_inputs(build)) if each.reading.origin == "file"]
    rows = claims_of(build, files, id_map(build).summary.spelling)
    return f"select subject_id, object_id, predicate_id, file, line, unused from ({rows}) as t"
