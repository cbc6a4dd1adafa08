"""Mapping rows that come from looking the graph's ids up: in a Node Normalizer, or in Babel files.

These stages have one partition for each such entry under `mappings:`, named by its number.
"""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from kgmerge_assets.engines.base import Workspace
from kgmerge_assets.graph.joined_graph import having, joined_graph, joined_rows
from kgmerge_assets.graph.mappings.mapping_rows import (
    MappingInput,
    MappingRows,
    ServiceRecord,
    claims_of,
    resolved,
    spelling_with,
    store_equivalences,
)
from kgmerge_assets.graph.mappings.stated_mappings import (
    checked_mapping_files,
    mapping_files,
    node_identities,
    replaced_terms,
    stated_inputs,
)
from kgmerge_assets.incremental.build import Build, Output
from kgmerge_assets.incremental.stage import Needs, Recipe, Stage, partitioned
from kgmerge_assets.incremental.stored import Table, store
from kgmerge_assets.inputs.input_files import find_inputs, input_needs, input_records, reading
from kgmerge_assets.model import sql
from kgmerge_assets.model.attribution import Attribution
from kgmerge_assets.model.errors import address
from kgmerge_assets.model.schema import ID_COLUMNS, KINDS
from kgmerge_assets.model.secrets import host_of, redacted
from kgmerge_assets.model.spelling import Spelling, Synonyms
from kgmerge_assets.read.cliques import NAMES, PAIRS, Question
from kgmerge_assets.rules.identity.claims import Reading, equivalences
from kgmerge_assets.rules.identity.lookup_rules import in_every_spelling
from kgmerge_assets.settings.identity_settings import MappingKind
from kgmerge_assets.system.paths import AnyPath, remove

NORMALIZER_CACHE = "normalizer"
# What it takes to read and resolve mapping inputs.
MAPPING_SETTINGS = ("mappings", "match_predicates", "prefixes", "guards", "id_columns")
_QUESTION_SETTINGS = ("mappings", "prefixes", "leaders.prefixes")


def inputs_by_entry(build: Build, before: int | None = None) -> list[list[MappingInput]]:
    """The inputs of each entry under `mappings:`, or of the first few entries."""
    entries = stated_inputs(build)[:before]
    for number, (entry, inputs) in enumerate(zip(build.settings.mappings, entries, strict=False), 1):
        if stage := {"normalizer": normalizer_replies, "babel": babel_cliques}.get(entry.kind):
            name = f"the {entry.kind} look-up (mappings entry {number})"
            way = Reading(
                entry.kind,
                most_matches=entry.copied_matches,
                is_strict=entry.strict,
                prefers_labels=entry.labels == "prefer",
            )
            inputs.append(MappingInput(name, stage, stage(build, str(number)), way))
    return entries


def mapping_inputs(build: Build, before: int | None = None) -> list[MappingInput]:
    """The same as one list, in order of precedence."""
    return list(chain(*inputs_by_entry(build, before)))


def mapping_stages() -> list[Stage[Any]]:
    """The stages that give mapping rows."""
    return [mapping_files, checked_mapping_files, node_identities, replaced_terms, normalizer_replies, babel_cliques]


def mapping_needs(inputs: list[MappingInput]) -> Needs:
    """Narrows `mappings` and the `mapping_stages` to these inputs."""
    contents: Needs = {
        stage: {given.name: given.output.content for given in inputs if given.stage is stage}
        for stage in mapping_stages()
    }
    return contents | {"mappings": [(given.name, given.reading) for given in inputs], "match_predicates": None}


def _entries(*kinds: MappingKind) -> Callable[[Build], list[str]]:
    return lambda build: [str(number) for number, entry in enumerate(build.settings.mappings, 1) if entry.kind in kinds]


def graph_spelling(build: Build, inputs: list[MappingInput], *, in_any_case: bool = False) -> Spelling:
    """How the graph spells prefixes. Look-ups count last, since the ids that they are asked about depend on it."""
    looked_up = (given for given in inputs if given.reading.origin in ("normalizer", "babel"))
    return spelling_with(build, [*chain(*stated_inputs(build)), *looked_up], in_any_case=in_any_case)


@partitioned(
    Table,
    _entries("normalizer", "babel"),
    upstream=lambda: [joined_graph, *mapping_stages()],
    settings=MAPPING_SETTINGS,
)
def ids_to_look_up(build: Build, number: str) -> Recipe[Table]:
    """The graph's ids, those that its nodes list for `from_nodes`, and what earlier entries make of them."""
    earlier = mapping_inputs(build, int(number) - 1)
    listed = [given for given in chain(*stated_inputs(build)) if given.reading.origin == "from_nodes"]
    spelling = graph_spelling(build, earlier)
    graph = {(name, kind): rows for kind in KINDS for name, rows in having(build, kind).items()}

    def make(folder: AnyPath) -> Table:
        written = (
            sql.union(
                f"select {column} as written, {spelling.for_prefixes(rows.prefixes).respelt(column)} as id "
                f"from (select distinct {column} from ({joined_rows(build, name, kind).query}) as t) as t"
                for (name, kind), rows in graph.items()
                for column in ID_COLUMNS[kind]
            )
            if graph
            else sql.empty({"written": "text", "id": "text"})
        )
        from_nodes = f"select object_id as written, object_id as id from ({claims_of(build, listed, spelling)}) as t"
        with Workspace(build.engine) as space:
            ids = space.keep(f"select distinct * from ({sql.union([written, from_nodes])}) as t")
            applied = resolved(build, space, earlier, spelling).resolution.applied
            both = f"select id from {ids} union select a.root from {applied} as a join {ids} as i on a.object_id = i.id"
            wanted = in_every_spelling(space.keep(both), ids, Synonyms.of(build.settings.prefixes))
            return store(build.engine, wanted, folder, "ids")

    read = {f"the {kind} of {name}": rows.content for (name, kind), rows in graph.items()}
    return Recipe(make, mapping_needs([*earlier, *listed]) | {joined_graph: read, "the spelling of prefixes": spelling})


def _question_needs(ids: Output[Table], entry: object) -> Needs:
    return {ids_to_look_up: {"the list of ids to look up": ids.summary}, "mappings": entry}


def _question(build: Build, ids: Output[Table]) -> Question:
    synonyms = Synonyms.of(build.settings.prefixes)
    leading = synonyms.families(build.settings.leaders.prefixes)
    return Question(ids.summary.path(ids.folder), synonyms, leading)


def _store_answers(build: Build, folder: AnyPath) -> MappingRows:
    pairs, names = (build.engine.scan([folder / name]) for name in (PAIRS, NAMES))
    rows = store_equivalences(build, equivalences(f"select *, {sql.NULL_TEXT} as predicate_id from {pairs}"), folder)
    first = "row_number() over (partition by id order by name is null and category is null, _row, name, category) = 1"
    labels = store(build.engine, f"select id, name, category from {names} qualify {first}", folder, "labels")
    prefixes = build.engine.rows(f"select distinct {sql.prefix('id')} from {names} order by 1")
    for name in (PAIRS, NAMES):
        remove(folder / name)
    return replace(rows, labels=labels, prefixes=tuple(dict.fromkeys([*rows.prefixes, *chain(*prefixes)])))


@partitioned(MappingRows, _entries("babel"), upstream=[ids_to_look_up], settings=_QUESTION_SETTINGS)
def babel_cliques(build: Build, number: str) -> Recipe[MappingRows]:
    inputs = find_inputs(build, build.settings.mappings[int(number) - 1].babel)
    ids = ids_to_look_up(build, number)

    def make(folder: AnyPath) -> MappingRows:
        from kgmerge_assets.read.cliques import read_babel

        with reading(build, inputs) as files:
            lines = build.engine.call(partial(read_babel, files, _question(build, ids), folder))
        return replace(_store_answers(build, folder), inputs=input_records(inputs, lines))

    return Recipe(make, input_needs(inputs, "Babel") | _question_needs(ids, None))


@partitioned(MappingRows, _entries("normalizer"), upstream=[ids_to_look_up], settings=_QUESTION_SETTINGS)
def normalizer_replies(build: Build, number: str) -> Recipe[MappingRows]:
    from kgmerge_assets.read.normalizer import Normalizer, ask_normalizer, cache_key

    settings = build.settings.mappings[int(number) - 1].normalizer
    assert settings is not None
    ids = ids_to_look_up(build, number)
    # Editions share these rows, and show no URL's path.
    label = host_of(settings.url) if build.main.project.settings.editions else settings.label
    with closing(Normalizer(settings)) as service:
        version = service.data_version()

    def make(folder: AnyPath) -> MappingRows:
        cache = build.project.layout.cache / NORMALIZER_CACHE
        with closing(Normalizer(settings)) as service:
            asked = ask_normalizer(service, label, version, _question(build, ids), cache, folder)
        record = ServiceRecord(label, version, service.flags, asked)
        return replace(_store_answers(build, folder), service=record, stated=Attribution(version or None))

    needs = _question_needs(ids, [label, redacted(address(settings.url)), service.flags, settings.skip])
    return Recipe(make, needs | {"the Node Normalizer's data version": cache_key(version)})
