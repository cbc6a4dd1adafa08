"""Mapping rows that inputs state outright, each input parsed once: files, tables, and columns of nodes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from kgmerge_assets.graph.filtering import left_out_nodes, nodes_that_map
from kgmerge_assets.graph.joined_graph import having, input_columns, joined, joined_graph, joined_rows
from kgmerge_assets.graph.mappings.mapping_rows import (
    MappingInput,
    MappingRows,
    ranked_rows,
    spelling_with,
    store_equivalences,
    survey,
)
from kgmerge_assets.graph.table_stages import (
    header_needs,
    header_records,
    parse_files,
    reading_needs,
    table_needs,
    tables,
    with_column_names,
)
from kgmerge_assets.graph.transforming import after_query, untraced_label
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.stage import Recipe, partitioned
from kgmerge_assets.incremental.stored import store
from kgmerge_assets.inputs.input_files import Input, InputRecord, find_inputs, fingerprinted, input_needs, reading
from kgmerge_assets.model import sql
from kgmerge_assets.model.curies import spelt_out
from kgmerge_assets.model.errors import UsageError, suggestion
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import ID_COLUMNS, KINDS, unify
from kgmerge_assets.project.discovery import is_glob
from kgmerge_assets.read.files.block import InputFile, MappingSet
from kgmerge_assets.read.sssom import companions, ingest_mapping_tables, ingest_mappings, set_metadata
from kgmerge_assets.rules.identity.claims import Reading, irregular_ids, irregular_only_for, listed_ids, ranked
from kgmerge_assets.rules.identity.replacements import REPLACED_BY, replacement_rows
from kgmerge_assets.settings.identity_settings import MappingSettings, NodeIdentitySettings
from kgmerge_assets.settings.source_settings import TransformSettings
from kgmerge_assets.store.fingerprints import digest
from kgmerge_assets.system.paths import AnyPath, remove
from kgmerge_assets.tables.plain import TableInFolder

_NO_ROWS = MappingRows((), (), "")


@dataclass(frozen=True)
class _Stated:
    """One file of an entry, or its table."""

    entry: MappingSettings
    file: Input | None


def sssom_files(build: Build) -> list[dict[str, _Stated]]:
    """Each entry's files or table, by name. A glob passes over files that an earlier entry took, as does a repeat."""
    return build.once("SSSOM files", partial(_find_files, build))


def _find_files(build: Build) -> list[dict[str, _Stated]]:
    taken: dict[object, list[object]] = {}
    first_shapes: dict[str, str] = {}
    by_entry: list[dict[str, _Stated]] = []
    for number, entry in enumerate(build.settings.mappings, 1):
        by_entry.append({})
        # Entries that make the same rows of a file share them, whichever of those rows they apply.
        shape = digest([entry.query, entry.transform, reading_needs(entry)])
        options = (entry.predicates, entry.min_confidence, entry.reversed, entry.copied_matches)
        by_name = entry.url or not is_glob(build.project.root, entry.file or "")
        files: Sequence[Input | None] = [None] if entry.table else find_inputs(build, [entry] if entry.file else [])
        for file in files:
            label = file.file.label if file else entry.shown
            earlier = taken.setdefault((file.file.path.resolve() if file else label, entry.query), [])
            if not earlier or ((by_name or entry.transform) and (shape, options) not in earlier):
                earlier.append((shape, options))
                name = label if first_shapes.setdefault(label, shape) == shape else f"{label} (mappings entry {number})"
                by_entry[-1][name] = _Stated(entry.model_copy(update={"file": label}) if file else entry, file)
    return by_entry


def _node_identity_partitions(build: Build) -> list[str]:
    return [key for index in range(len(build.settings.mappings)) for key in _listing_sources(build, index)]


def _mapping_file_partitions(build: Build) -> list[str]:
    return list(dict.fromkeys(label for files in sssom_files(build) for label in files))


def _metadata_files(build: Build, file: InputFile) -> list[Input]:
    folder = "".join(file.label.rpartition("/")[:2])
    return [fingerprinted(build, InputFile(path, folder + path.name)) for path in companions(file.path)]


def _transformed(build: Build, stated: _Stated, readable: Sequence[InputFile], folder: AnyPath) -> MappingSet:
    """The rows of a table, or of a file that is read as one, after the entry's steps."""
    from kgmerge_assets.transformers.finishing import Finish

    entry, work = stated.entry, folder / "work"
    work.mkdir()
    options = with_column_names(build, entry, None)
    metadata = build.near_the_files(partial(set_metadata, next(iter(readable), None), options))
    if stated.file:
        parsed = parse_files(build, [stated.file], entry, None, work, "read")
        given, origins = TableInFolder(parsed.table, work), parsed.files
        malformed = [TableInFolder(table, work) for table in parsed.malformed]
    else:
        table = tables(build, entry.table or "")
        given, origins, malformed = TableInFolder(table.summary.table, table.folder), table.summary.files, []
    name = entry.file or entry.shown
    steps, title = entry.transform or TransformSettings.model_construct(), f"Mappings from {name}, transform"
    finish = Finish(entry, steps, title, untraced_label("a query", origins, "mappings"))
    ingest = partial(ingest_mapping_tables, title=name, metadata=metadata, folder=folder)
    read = build.engine.call(partial(finish.run, ingest, [after_query(build, steps, title, given, work)], malformed))
    remove(work)
    return read


@partitioned(
    MappingRows,
    _mapping_file_partitions,
    upstream=[tables],
    settings=["mappings"],
    partitions_read=lambda project, _: {tables: project.settings.mapping_tables},
)
def mapping_files(build: Build, name: str) -> Recipe[MappingRows]:
    stated = next(files[name] for files in sssom_files(build) if name in files)
    entry, main = stated.entry, stated.file
    inputs = [main, *_metadata_files(build, main.file)] if main else []

    needs = input_needs(inputs) | header_needs(build, entry)
    needs |= {"how its files are read": reading_needs(entry), "`transform`": entry.transform, "mappings": None}
    needs[tables] = table_needs(build, [entry.table] if entry.table else [])
    content = digest(list(needs.values()))

    def ingest(folder: AnyPath) -> MappingSet:
        with reading(build, inputs) as files:
            if entry.table or entry.transform:
                return _transformed(build, stated, files, folder)
            return build.engine.call(partial(ingest_mappings, files[0], folder, with_column_names(build, entry, None)))

    def make(folder: AnyPath) -> MappingRows:
        read = ingest(folder)
        parts = tuple(part.name for part in read.rows.parts)
        relation = build.engine.scan([folder / part for part in parts])
        prefixes, by_confidence = survey(build, relation) if parts else ((), False)
        irregular = f"select distinct {sql.prefix('id')} from ({irregular_ids(relation)}) as t order by 1"
        # Ranks are stored so that no later query has to sort.
        if by_confidence:
            build.engine.write(ranked(relation, "coalesce(confidence, 1) desc, _row"), folder / "ranked.parquet")
        records = (InputRecord(file.file.label, file.sha256, read.rows.rows if file is main else 0) for file in inputs)
        return MappingRows(
            ("ranked.parquet",) if by_confidence else parts,
            prefixes,
            content,
            by_confidence,
            read.has_predicates,
            read.curie_map,
            (*records, *header_records(build, entry)),
            tuple(prefix for (prefix,) in build.engine.rows(irregular)) if parts else (),
            stated=read.stated,
        )

    return Recipe(make, needs)


@partitioned(MappingRows, _mapping_file_partitions, upstream=[mapping_files, joined_graph], settings=["mappings"])
def checked_mapping_files(build: Build, label: str) -> Recipe[MappingRows]:
    """A file's rows, with those made usable whose irregular ids, such as `nan` or `C:1|C:2`, the graph holds.

    It has no parts if the graph cannot hold any, and the rows of `mapping_files` are then used as they are.
    """
    file = mapping_files(build, label)
    prefixes = set(file.summary.irregular_prefixes)
    holders = {
        (name, kind): rows
        for kind in KINDS
        for name, rows in having(build, kind).items()
        if not prefixes.isdisjoint(rows.prefixes)
    }

    def make(folder: AnyPath) -> MappingRows:
        if not holders:
            return _NO_ROWS
        held = sql.union(
            f"select {column} as id from ({joined_rows(build, name, kind).query}) as t"
            for name, kind in holders
            for column in ID_COLUMNS[kind]
        )
        rows = ranked_rows(build, file)
        wanted = f"select i.id from ({irregular_ids(rows)}) as i"
        present = f"select distinct h.id from ({held}) as h semi join ({wanted}) as i on i.id = h.id"
        absent = store(build.engine, f"{wanted} anti join ({present}) as h on h.id = i.id", folder, "absent")
        build.engine.write(irregular_only_for(rows, absent.relation(build.engine, folder)), folder / "rows.parquet")
        return replace(file.summary, parts=("rows.parquet",), is_ranked=True, digest=digest([file.content, absent]))

    read = {f"the {kind} of {name}": rows.content for (name, kind), rows in holders.items()}
    return Recipe(make, {mapping_files: {label: file.content}, joined_graph: read, "mappings": None})


def _file_input(build: Build, label: str, entry: MappingSettings) -> MappingInput:
    stage = mapping_files
    if stage(build, label).summary.irregular_prefixes and checked_mapping_files(build, label).summary.parts:
        stage = checked_mapping_files
    output, terms = stage(build, label), entry.predicates or build.settings.match_predicates
    predicates = spelt_out(terms, output.summary.curie_map) if output.summary.has_predicates else None
    way = Reading("file", predicates, entry.min_confidence, entry.reversed, entry.copied_matches)
    return MappingInput(label, stage, output, way, entry)


def _listing_sources(build: Build, index: int) -> dict[str, str]:
    """The sources whose nodes an entry reads, by partition of `node_identities`."""
    settings = build.settings.mappings[index].from_nodes
    for name in settings.sources if settings else ():
        build.project.require_source(name, "`from_nodes`")
    names = [name for name in build.project.sources if settings and name in (settings.sources or [name])]
    return {f"{index + 1} {name}": name for name in names}


def _has_a_column(build: Build, columns: Sequence[str]) -> bool:
    return any(map(Rows.none(input_columns(build, "nodes")).has, columns))


def _require_a_column(build: Build, columns: Sequence[str], sources: Iterable[str]) -> None:
    present = unify(joined(build, name, "nodes").ingested.accepted.columns for name in sources)
    if not set(map(str.lower, columns)) & set(map(str.lower, present)):
        hint = suggestion(columns[0], present) or " Correct it, or remove the entry."
        raise UsageError(f"`from_nodes` reads {' and '.join(columns)}, but its nodes have no such column.{hint}")


@partitioned(MappingRows, _node_identity_partitions, upstream=[joined_graph, left_out_nodes], settings=["mappings"])
def node_identities(build: Build, partition: str) -> Recipe[MappingRows]:
    number, _, name = partition.partition(" ")
    columns = (build.settings.mappings[int(number) - 1].from_nodes or NodeIdentitySettings()).columns

    def make(folder: AnyPath) -> MappingRows:
        nodes = nodes_that_map(build, name, by_values=True)
        present = [column for column in columns if nodes.has(column)]
        return store_equivalences(build, listed_ids(nodes, present), folder) if present else _NO_ROWS

    return Recipe(
        make, {joined_graph: {f"the nodes of {name}": joined(build, name, "nodes").content}, "mappings": columns}
    )


def _replacing_entries(build: Build) -> list[str]:
    return [str(number) for number, entry in enumerate(build.settings.mappings, 1) if entry.replaced_by]


@partitioned(
    MappingRows,
    _replacing_entries,
    upstream=[joined_graph, left_out_nodes],
    settings=["mappings", "prefixes", "id_columns"],
)
def replaced_terms(build: Build, number: str) -> Recipe[MappingRows]:
    names = build.settings.mappings[int(number) - 1].replaced_by
    for name in names:
        build.project.require_source(name, "`replaced_by`")
    # Any source may have the replacement.
    sources = having(build, "nodes")
    prefixes = {prefix for rows in sources.values() for prefix in rows.prefixes}
    spelling = spelling_with(build, []).for_prefixes({*prefixes, "http", "https"})

    def make(folder: AnyPath) -> MappingRows:
        # An obsolete term lives on in its replacement, so a filter of deprecated nodes does not leave it out.
        nodes = {name: nodes_that_map(build, name, by_values=False) for name in sources}
        if not (listed := [rows for name, rows in nodes.items() if name in names]):
            return _NO_ROWS
        return store_equivalences(build, replacement_rows(listed, list(nodes.values()), spelling), folder)

    read = {f"the nodes of {name}": rows.content for name, rows in sources.items()}
    return Recipe(make, {joined_graph: read, "mappings": names, "the spelling of prefixes": spelling})


def stated_inputs(build: Build) -> list[list[MappingInput]]:
    """For each entry under `mappings:`, the inputs that it states outright. Those that look ids up have none."""
    mapping_files.each(build)
    stated = []
    for index, entry in enumerate(build.settings.mappings):
        inputs = [_file_input(build, name, given.entry) for name, given in sssom_files(build)[index].items()]
        if entry.from_nodes and not (build.project.edition and _has_a_column(build.main, entry.from_nodes.columns)):
            _require_a_column(build, entry.from_nodes.columns, _listing_sources(build, index).values())
        for key, name in _listing_sources(build, index).items():
            title = f"the list of other ids in {name} (mappings entry {index + 1})"
            inputs.append(MappingInput(title, node_identities, node_identities(build, key), Reading("from_nodes")))
        if entry.replaced_by:
            title = f"the list of obsolete terms (mappings entry {index + 1})"
            inputs.append(
                MappingInput(title, replaced_terms, replaced_terms(build, str(index + 1)), Reading(REPLACED_BY))
            )
        stated.append(inputs)
    return stated
