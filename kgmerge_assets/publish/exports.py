"""`exports`: a source's rows of the final graph, as a part in each export format."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

from kgmerge_assets.graph.final_graph import Graph, graph_of
from kgmerge_assets.graph.joined_graph import rows_read
from kgmerge_assets.graph.mappings.id_map import id_map
from kgmerge_assets.graph.mappings.stated_mappings import mapping_files
from kgmerge_assets.graph.merged_edges import merged_edges
from kgmerge_assets.graph.pruned_graph import pruned_graph
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.stage import Needs, Recipe, partitioned
from kgmerge_assets.model import sql
from kgmerge_assets.model.export_formats import format_class, format_plugins
from kgmerge_assets.model.metadata import Folder, Metadata
from kgmerge_assets.model.schema import ENDS, KINDS, Kind
from kgmerge_assets.system.paths import AnyPath
from kgmerge_assets.write.export_format import ExportFormat, PartRows, StoredPart
from kgmerge_assets.write.tsv import NEEDS_ESCAPING


@dataclass(frozen=True)
class SourceExport:
    """The stage's folder holds a part for each format and each kind in `rows`."""

    rows: dict[Kind, int]
    # The `ExportFormat.counts` of each part, by its file's name.
    counts: dict[str, dict[str, int]]

    @property
    def tsv_changes(self) -> Counter[str]:
        """Values that TSV could not carry as they are, by kind, column and what was done."""
        return sum((Counter(self.counts.get(_part_name(kind, "tsv"))) for kind in KINDS), Counter())


def export_formats(build: Build) -> dict[str, ExportFormat]:
    """The project's formats, by name."""

    def make(name: str) -> ExportFormat:
        curie_maps = [output.summary.curie_map for output in mapping_files.each(build).values()]
        options = build.project.settings.exports.of_format(name)
        kind: type[ExportFormat] = format_class(name)
        return kind(build.engine, build.settings.prefixes, curie_maps, options)

    return {name: build.once(f"{name} format", partial(make, name)) for name in sorted(build.settings.exports.formats)}


def format_needs(build: Build, name: str) -> object:
    """What all of a format's output depends on, apart from kgmerge's code: its settings, and its plug-in's version."""
    settings, plugin = build.project.settings.exports, format_plugins().get(name)
    options = settings.of_format(name)
    # The options as they were given count too, since a model may hide a value when it is dumped.
    return [plugin.release, settings.options.get(name), options] if plugin else options


def _formats_with_parts(build: Build) -> dict[str, ExportFormat]:
    return {name: form for name, form in export_formats(build).items() if form.extension}


def _part_name(kind: Kind, format_name: str) -> str:
    return f"{kind}.{format_name}.part"


def stored_parts(build: Build, format_name: str) -> dict[Kind, dict[str, StoredPart]]:
    """A format's parts, by kind and source."""
    parts: dict[Kind, dict[str, StoredPart]] = {kind: {} for kind in KINDS}
    for source, output in exports.each(build).items():
        for kind, rows in output.summary.rows.items():
            if (file := _part_name(kind, format_name)) in output.summary.counts:
                counts = output.summary.counts[file]
                parts[kind][source] = StoredPart(output.folder / file, output.files_digest(file), rows, counts)
    return parts


def _metadata(build: Build, name: str) -> Metadata:
    output = exports(build, name)
    return {
        **{kind: output.summary.rows.get(kind, 0) for kind in KINDS},
        "dangling_edges": pruned_graph(build, name).summary.lacking_an_end,
        "formats": ", ".join(_formats_with_parts(build)),
        "values_changed_for_tsv": output.summary.tsv_changes.total(),
        "folder": Folder(str(output.folder)),
    }


@partitioned(
    SourceExport,
    upstream=[id_map, pruned_graph, merged_edges, mapping_files],
    settings=["exports.formats", "prefixes"],
    group="publish",
    metadata=_metadata,
)
def exports(build: Build, name: str) -> Recipe[SourceExport]:
    """The source's part of the final graph, in each export format."""
    graph, formats = graph_of(build), _formats_with_parts(build)
    kinds = [kind for kind in KINDS if name in graph.sources(kind)]
    needs: Needs = graph.needs(name, kinds) | {
        # It only tells whether values may need escaping, which changes no byte.
        id_map: {},
        # A format that uses these two says so in its `needs`.
        mapping_files: {},
        "prefixes": [needed for form in formats.values() if (needed := form.needs())],
        "exports.formats": list(formats),
    }
    needs |= {f"the format {key}": needed for key in formats if (needed := format_needs(build, key))}
    needs |= {f"the {kind[:-1]} columns": graph.source_columns(name, kind) for kind in kinds}

    def make(folder: AnyPath) -> SourceExport:
        written = SourceExport({}, {})
        for kind in kinds:
            part, rows = _part_rows(graph, name, kind), None
            for format_name, form in formats.items():
                rows = form.write_part(part, folder / _part_name(kind, format_name)) or rows
                written.counts[_part_name(kind, format_name)] = form.counts(part)
            written.rows[kind] = rows or _count(graph, name, kind)
        return written

    return Recipe(make, needs, size=rows_read(build, name))


def _count(graph: Graph, source: str, kind: Kind) -> int:
    counted = graph.first_rows(source).hashes if kind == "edges" else graph.source_rows(source, kind).query
    return int(graph.build.engine.rows(f"select count(*) from ({counted}) as t")[0][0])


def _part_rows(graph: Graph, source: str, kind: Kind) -> PartRows:
    columns = graph.source_columns(source, kind)
    # The readers' `needs_escaping` flags miss the ids that mappings or edges' ends bring into a column.
    if _canonical_ids_need_escaping(graph.build):
        columns = {name: replace(column, needs_escaping=True) for name, column in columns.items()}
    elif kind == "nodes" and source in graph.edges.placeholders.digests:
        of_placeholders = {
            "id": any(graph.edges.columns[end].needs_escaping for end in ENDS),
            "provided_by": bool(re.search(NEEDS_ESCAPING, source)),
        }
        columns |= {
            name: replace(columns[name], needs_escaping=True) for name, needs in of_placeholders.items() if needs
        }
    return PartRows(kind, graph.source_rows(source, kind), columns, graph.row_ranges(source, kind))


def _canonical_ids_need_escaping(build: Build) -> bool:
    def find() -> bool:
        ids = id_map(build)
        mapped = f"select subject_id from {ids.summary.mappings.relation(build.engine, ids.folder)}"
        prefixes = sql.literal_rows({"subject_id": "text"}, ([prefix] for prefix in build.settings.prefixes.values()))
        query = f"""
            with canonical_ids as ({sql.union([mapped, prefixes])})
            select 1 from canonical_ids where regexp_matches(subject_id, {sql.text(NEEDS_ESCAPING)}) limit 1"""
        return bool(build.engine.rows(query))

    return build.once("whether canonical ids need escaping", find)
