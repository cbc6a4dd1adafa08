"""`id_map`: every identifier's canonical form, and each refused mapping with its reason."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain

from kgmerge_assets.engines.base import Workspace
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
from kgmerge_assets.incremental.stage import Recipe, whole
from kgmerge_assets.incremental.stored import Table, digest_of, store
from kgmerge_assets.inputs.input_files import InputRecord
from kgmerge_assets.model import sql
from kgmerge_assets.model.metadata import (
    MOST_PREFIXES,
    Metadata,
    grid,
)
from kgmerge_assets.model.query import stacked
from kgmerge_assets.model.schema import MAX_SOURCES, ROW_BITS
from kgmerge_assets.model.spelling import Spelling, Synonyms
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.rules.identity import mapping_tables, reasons
from kgmerge_assets.rules.identity.ambiguity import canonical_matches
from kgmerge_assets.rules.identity.leaders import Preferences, with_leaders
from kgmerge_assets.rules.identity.lookup_rules import known_to_all
from kgmerge_assets.rules.identity.mapping_tables import GroupFindings, group_findings
from kgmerge_assets.rules.identity.replacements import (
    REPLACED_BY,
    obsolete_ids,
    replacing_ids,
)
from kgmerge_assets.store.fingerprints import digest
from kgmerge_assets.system.paths import AnyPath
from kgmerge_assets.write.database import ReleaseTable


@dataclass(frozen=True)
class IdMap:
    # Applied to every id before it is looked up in `mappings`.
    spelling: Spelling
    # `object_id` (unique, respelt), its canonical `subject_id`, and the next id on the way there as `via_id`. Then
    # the `predicate_id`, `file` and `line` of the row that joins it to that id.
    mappings: Table
    # A digest of the first two columns alone, for each prefix of `object_id`.
    pair_digests: dict[str, str]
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
    # Like `labels`, from the look-ups with `labels: prefer`. These replace what the sources say.
    preferred_labels: Table | None = None
    # The canonical `id` of all that the `strict` look-ups know. None if no look-up is strict.
    known: Table | None = None
    # The canonical `id` of each group that holds a replaced term. None without a `replaced_by` entry.
    replacing: Table | None = None
    # See `canonical_matches`. None if no id is ambiguous.
    matches: Table | None = None

    @property
    def node_tables(self) -> list[Table | None]:
        """All that changes nodes, apart from their ids."""
        return [self.labels, self.preferred_labels, self.known, self.replacing]


def _metadata(build: Build, _: str) -> Metadata:
    ids = id_map(build).summary
    outcomes = {"refused": ids.refused, "unused": ids.unused}
    by_reason = ((outcome, *count) for outcome, counts in outcomes.items() for count in counts.items())
    respelt = list((ids.spelling.prefixes | ids.spelling.stems).items())
    return {
        "mappings": ids.mappings.rows,
        **{f"{outcome}_mappings": sum(counts.values()) for outcome, counts in outcomes.items()},
        "reasons": grid(["outcome", "reason", "rows"], by_reason),
        "respelt_prefixes": grid(["as written", "now"], respelt[:MOST_PREFIXES]),
    }


def _tables(build: Build) -> list[ReleaseTable]:
    output = id_map(build)
    stored = {"mappings": output.summary.mappings, "mapping_conflicts": output.summary.conflicts}
    tables = [table.published_as(name, build.engine, output.folder) for name, table in stored.items()]
    return [*tables, _unused_table(build)]


def _unused_table(build: Build) -> ReleaseTable:
    """The rows of mapping files that could not apply. A row that only repeats an applied one is left out."""
    output = id_map(build)
    columns = dict.fromkeys(("subject_id", "object_id", "predicate_id", "file"), "text")
    empty = sql.empty(columns | {"line": "bigint", "reason": "text"})
    rows = sum(count for reason, count in output.summary.unused.items() if reason != reasons.REPEAT)
    query = f"""
        select {sql.names(columns)}, line, unused as reason from ({mapping_rows(build)}) as t
        where unused is not null"""
    content = digest([output.content, build.settings.mappings]) if rows else ""
    return ReleaseTable.of_query("unused_mappings", empty, query if rows else empty, content, rows)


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
    preferred = _labels(build, [given for given in inputs if given.reading.prefers_labels], spelling)
    answered = [_answered_ids(build, given, spelling) for given in inputs if given.reading.is_strict]
    with Workspace(engine) as space:
        done = resolved(build, space, inputs, spelling)
        obsolete = obsolete_ids(done.claims) if any(given.reading.origin == REPLACED_BY for given in inputs) else None
        wanted = _preferences(build, space, spelling, labels, obsolete)
        led = with_leaders(space, done.resolution.applied, done.claims, wanted, Synonyms.of(build.settings.prefixes))
        mappings = store(engine, mapping_tables.mappings(led), folder, "mappings")
        stored = mappings.relation(engine, folder)
        has_cliques = any(given.reading.origin != "file" for given in inputs)
        left_out = mapping_tables.left_out(space, done.resolution, done.claims, limits(build), has_cliques=has_cliques)
        refused: dict[str, int] = dict(engine.rows(f"select reason, count(*) from {left_out} group by 1 order by 1"))
        matches = done.resolution.matches
        queries = {
            "conflicts": f"select * from {left_out} where reason <> {sql.text(reasons.REPEAT)}",
            "labels": mapping_tables.labels(labels, stored) if labels else None,
            "preferred_labels": mapping_tables.labels(preferred, stored, wanted.core) if preferred else None,
            "known": known_to_all(answered, stored) if answered else None,
            "replacing": replacing_ids(stored, obsolete) if obsolete else None,
            "matches": canonical_matches(matches, stored) if matches else None,
        }
        tables = {name: store(engine, query, folder, name) for name, query in queries.items() if query}
    repeats = {reasons.REPEAT: refused.pop(reasons.REPEAT)} if reasons.REPEAT in refused else {}
    pairs = digest_of("object_id", "subject_id")
    return IdMap(
        spelling,
        mappings,
        dict(engine.rows(f"select {sql.prefix('object_id')}, {pairs} from {stored} group by 1 order by 1")),
        tables["conflicts"],
        tables.get("labels"),
        done.unused | repeats,
        refused,
        tuple(dict.fromkeys(record for given in inputs for record in given.output.summary.inputs)),
        tuple(given.output.summary.service for given in inputs if given.output.summary.service),
        group_findings(engine, stored, mappings.rows) if mappings.rows else GroupFindings(),
        *map(tables.get, ("preferred_labels", "known", "replacing", "matches")),
    )


def _answered_ids(build: Build, lookup: MappingInput, spelling: Spelling) -> Query:
    """The ids that a look-up knows: its cliques' leaders, and the members that it was asked about."""
    leaders = [f"select id from ({labels}) as t" for labels in _labels(build, [lookup], spelling)]
    return sql.union([*leaders, f"select object_id as id from ({claims_of(build, [lookup], spelling)}) as t"])


def _labels(build: Build, inputs: Sequence[MappingInput], spelling: Spelling) -> list[Query]:
    return [
        f"select {spelling.for_prefixes(output.summary.prefixes).respelt('id')} as id, name, category "
        f"from {output.summary.labels.relation(build.engine, output.folder)}"
        for output in (given.output for given in inputs)
        if output.summary.labels
    ]


def _core_sources(build: Build) -> list[str]:
    return [name for name in having(build, "nodes") if name in build.settings.core]


def _preferences(
    build: Build, space: Workspace, spelling: Spelling, labels: Sequence[Query], obsolete: Relation | None
) -> Preferences:
    def nodes(names: Sequence[str]) -> Query:
        rows = stacked(
            {name: joined_rows(build, name, "nodes") for name in names}, ["id", "category"], build.project.ranks
        )
        return f"select {spelling.respelt('id')} as id, category, _source, __rank from ({rows.query}) as t"

    leaders, core, categories = build.settings.leaders, None, None
    if names := _core_sources(build):
        live = f"anti join {obsolete} as o on o.id = t.id" if obsolete else ""
        core = space.keep(
            f"select t.id, arg_min(_source, __rank) as source from ({nodes(names)}) as t {live} group by 1"
        )
    if leaders.biolink:
        last = MAX_SOURCES << ROW_BITS
        lists = [f"select id, category, {last + rank} as __rank from ({ids}) as t" for rank, ids in enumerate(labels)]
        if names := list(having(build, "nodes")):
            lists.append(f"select id, category, __rank from ({nodes(names)}) as t")
        if lists:
            items = f"unnest({sql.items('category')}) as category"
            categories = Relation.of(f"select id, {items}, __rank as precedence from ({sql.union(lists)}) as t")
    return Preferences(core, Synonyms.of(build.settings.prefixes).families(leaders.prefixes), categories, obsolete)


def mapping_rows(build: Build) -> Query:
    """A query over all SSSOM rows: respelt `subject_id` and `object_id`, `predicate_id`, `file`, `line` and `unused`.

    `unused` is one of `identity.reasons`, or null for a row that was applied or refused, or that repeats another.
    The two ids of a `reversed` file are already swapped.
    """
    files = [given for given in chain(*stated_inputs(build)) if given.reading.origin == "file"]
    rows = claims_of(build, files, id_map(build).summary.spelling)
    return f"select subject_id, object_id, predicate_id, file, line, unused from ({rows}) as t"
