"""`raw_sources`: a source's files, parsed once."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from pathlib import Path

from kgmerge_assets.graph.table_stages import (
    header_needs,
    header_records,
    parse_files,
    reading_needs,
    store_relation,
    table_needs,
    table_relation,
    tables,
    with_column_names,
)
from kgmerge_assets.graph.transforming import drops_edge_ids, plain_kinds, target_of
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.stage import Needs, Recipe, partitioned
from kgmerge_assets.inputs.commands import command_outputs, source_files, with_outputs
from kgmerge_assets.inputs.input_files import Input, InputRecord, find_inputs, input_needs, input_records, reading
from kgmerge_assets.model.attribution import Attribution
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.metadata import (
    Metadata,
    grid,
)
from kgmerge_assets.model.schema import KINDS, Dataset, Kind
from kgmerge_assets.model.secrets import scrubbed
from kgmerge_assets.model.spelling import Synonyms
from kgmerge_assets.read.files.block import Ingested, InputFile, Target
from kgmerge_assets.read.kgx.ingest import ingest, ingest_apart
from kgmerge_assets.read.parsers.detection import kinds_in
from kgmerge_assets.settings.source_settings import SourceSettings
from kgmerge_assets.system.parallel import all_of
from kgmerge_assets.system.paths import AnyPath, remove
from kgmerge_assets.tables.merging import stacked
from kgmerge_assets.tables.plain import Parsed

_USUAL_ROW_BYTES = 200
_TABLE_NAME = re.compile(r"\.(tsv|csv|jsonl|parquet)\b")


@dataclass(frozen=True)
class RawSource:
    # A kind that is in `plain` has only its counts here.
    kinds: dict[Kind, Ingested]
    inputs: tuple[InputRecord, ...]
    # The kinds that are kept as plain tables, for `joined_graph` to turn into KGX.
    plain: dict[Kind, Parsed] = field(default_factory=dict)


def source_attribution(build: Build, name: str, label: str | None = None) -> Attribution:
    """What the project file says of a source or of one of its inputs, filled in from what the files state."""
    kinds = raw_sources(build, name).summary.kinds.values()
    # What a file states of its licence comes before the project's default.
    default = Attribution(license=build.project.settings.defaults.license)
    stated = Attribution.of_files(
        rows.ontologies.get(file, Attribution()) | default
        for rows in kinds
        for file in rows.rows_by_file
        if label is None or f"{file}/".startswith(f"{label}/")
    )
    return build.project.sources[name].attribution | Attribution(**scrubbed(stated.known())) | default


def _metadata(build: Build, name: str) -> Metadata:
    raw = raw_sources(build, name).summary
    files = grid(["file", "rows", "SHA-256"], ((record.path, record.rows, record.sha256) for record in raw.inputs))
    rows: Metadata = {kind: raw.kinds[kind].rows_read if kind in raw.kinds else 0 for kind in KINDS}
    return {**rows, **source_attribution(build, name).known(), "files": files}


@partitioned(
    RawSource,
    upstream=[tables, command_outputs],
    settings=["single_valued", "prefixes"],
    group="read",
    in_python=True,
    partitions_read=lambda project, _: {
        tables: [name for source in project.sources.values() for name in source.tables]
    },
    metadata=_metadata,
)
def raw_sources(build: Build, name: str) -> Recipe[RawSource]:
    """The source's files, parsed once. Each row keeps its file and line."""
    source = with_outputs(build, name)
    inputs = {kind: source_files(build, source.inputs(kind)) for kind in KINDS if source.inputs(kind)}
    ontologies = find_inputs(build, source.ontology)
    # Only an ontology is read by the project's stems, so a new stem does not have tables parsed again.
    if ontologies or not all(_TABLE_NAME.search(given.file.label) for files in inputs.values() for given in files):
        stems = Synonyms.of(build.settings.prefixes).stems
        source = source.with_stems((prefix, stem) for stem, prefix in stems.items() if "://" in stem)
    as_tables = [kind for kind in plain_kinds(build, name) if kind in inputs]

    def make(folder: AnyPath) -> RawSource:
        kinds: dict[Kind, Ingested] = {}
        plain: dict[Kind, Parsed] = {}
        records: list[InputRecord] = []
        for kind, files in inputs.items():
            if kind in as_tables:
                shared = bool(plain) and _is_one_table(source, files)
                plain[kind] = plain["nodes"] if shared else _plain(build, source, kind, folder)
                counts = plain[kind].rows_by_file
                kinds[kind] = Ingested(Dataset((), {}), Dataset((), {}), sum(counts.values()), counts)
                records += [] if shared else input_records(files, counts)
                continue
            target = target_of(build, name, kind)
            with reading(build, files) as readable:
                kinds[kind] = _ingest(build, readable, target, source, folder)
            records += input_records(files, kinds[kind].rows_by_file)
        if "nodes" in kinds:
            _require_terms(input_records(ontologies, kinds["nodes"].rows_by_file))
        return RawSource(kinds, (*records, *header_records(build, source)), plain)

    needs: Needs = {"how its files are read": reading_needs(source), tables: table_needs(build, source.tables)}
    needs |= header_needs(build, source) | {"prefixes": source.stems}
    if "edges" in inputs and "edges" not in as_tables:
        needs["the provenance of its edges"] = source.edge_provenance
    needs |= {command_outputs: {}, "`edge_ids`": drops_edge_ids(build, name)}
    if ontologies:
        needs["which files are ontologies"] = [given.file.label for given in ontologies]
    if as_tables:
        needs["what is read as a plain table"] = {
            kind: [location.shown for location in source.inputs(kind)] for kind in as_tables
        }
    for kind, files in inputs.items():
        needs |= input_needs(files, kind[:-1])
    paths = [given.file.path for files in inputs.values() for given in files]
    size = sum(path.stat().st_size for path in paths if isinstance(path, Path) and path.is_file())
    return Recipe(make, needs, size=size // _USUAL_ROW_BYTES)


def _require_terms(ontologies: Sequence[InputRecord]) -> None:
    """A download that failed often leaves an empty file, which would pass for a KGX file without rows."""
    if empty := next((record.path for record in ontologies if not record.rows), None):
        raise DataError(f"{empty} is given as an ontology, but is empty. Download it again.")


def _ingest(build: Build, files: list[InputFile], target: Target, source: SourceSettings, folder: AnyPath) -> Ingested:
    engine, options = build.engine, with_column_names(build, source, target.kind)
    if engine.cluster_tasks and len(files) > 1:
        return ingest_apart(
            files, target, options, folder, lambda tasks: all_of(engine.call, tasks, engine.cluster_tasks)
        )
    return engine.call(partial(ingest, files, target, options, folder))


def _is_one_table(source: SourceSettings, files: Sequence[Input]) -> bool:
    """Whether nodes and edges are the same rows, and not the two halves of an archive or the like."""
    is_same = source.nodes == source.edges and source.columns_of("nodes") == source.columns_of("edges")
    return is_same and all(len(kinds_in(given.file.path)) < len(KINDS) for given in files)


def _plain(build: Build, source: SourceSettings, kind: Kind, folder: AnyPath) -> Parsed:
    """A kind's files and tables as one table, in the order in which they are named."""
    stem = f"plain_{kind}"
    if not any(location.table for location in source.inputs(kind)):
        return parse_files(build, source_files(build, source.inputs(kind)), source, kind, folder, stem)
    parsed: list[Parsed] = []
    relations, counts, files = [], {}, list[str]()
    for table, locations in groupby(dict.fromkeys(source.inputs(kind)), lambda location: location.table):
        if table:
            relations.append(table_relation(build, table))
            counts[f"tables/{table}"] = relations[-1].rows
            files += tables(build, table).summary.files
        else:
            parsed.append(
                parse_files(build, source_files(build, locations), source, kind, folder, f"{stem}{len(parsed)}")
            )
            relations.append(parsed[-1].table.relation(build.engine, folder))
            files += parsed[-1].files
            counts |= {file: counts.get(file, 0) + rows for file, rows in parsed[-1].rows_by_file.items()}
    whole = store_relation(build, stacked(relations), folder, stem)
    for part in (part for piece in parsed for part in piece.table.parts):
        remove(folder / part)
    return Parsed(
        whole, tuple(table for piece in parsed for table in piece.malformed), counts, tuple(dict.fromkeys(files))
    )
