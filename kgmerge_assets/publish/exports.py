"""`exports`: a source's rows of the final graph, as a part in each export format. Also the counts that formats show."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

from kgmerge_assets import biolink
from kgmerge_assets.graph.final_graph import Graph, graph_of
from kgmerge_assets.graph.joined_graph import rows_read
from kgmerge_assets.graph.mappings.id_map import id_map
from kgmerge_assets.graph.mappings.stated_mappings import mapping_files
from kgmerge_assets.graph.merged_edges import merged_edges
from kgmerge_assets.graph.pruned_graph import pruned_graph
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.stage import WHOLE, Needs, Recipe, partitioned, whole
from kgmerge_assets.incremental.stored import Table, digest_of, store
from kgmerge_assets.model import sql
from kgmerge_assets.model.export_formats import format_class, format_plugins
from kgmerge_assets.model.metadata import Folder, Metadata
from kgmerge_assets.model.query import Rows, stacked
from kgmerge_assets.model.schema import ENDS, KINDS, Kind
from kgmerge_assets.model.slots import PRIMARY_SOURCE
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.store.fingerprints import digest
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


# The counts from which the meta knowledge graph and the Translator bundle's metadata are added up.


@dataclass(frozen=True)
class EdgeCounts:
    table: Table
    # For each source, a digest of all that its counts follow from.
    made_from: dict[str, str]


@whole(
    EdgeCounts,
    upstream=[merged_edges],
    enabled=lambda project: not {"meta_kg", "translator"}.isdisjoint(project.settings.exports.formats),
)
def edge_counts(build: Build) -> Recipe[EdgeCounts]:
    """The number of `__edges` by `_source`, `__predicate`, `__subject_category`, `__subject_prefix` and so on.

    They are also grouped by the primary source and the qualifiers, as `__value_NAME`. Under each edge column's own
    name is the number of edges that fill it.
    """
    graph, engine = graph_of(build), build.engine

    def make(folder: AnyPath) -> EdgeCounts:
        nodes, columns = graph.whole("nodes", ("id", "category")), graph.columns["edges"]
        categories = engine.rows(f"select {digest_of(*nodes.columns)} from {nodes.relation} as t")
        common = [categories, list(columns), build.model.checksum]
        made_from = {name: digest([graph.source_digest(name, "edges"), common]) for name in graph.sources("edges")}
        # A partition for each source would read all nodes for each. So one query counts all sources that changed.
        last = edge_counts.last_output(build, WHOLE)
        same = [name for name in made_from if last and last.summary.made_from.get(name) == made_from[name]]
        changed = {name: graph.source_rows(name, "edges") for name in made_from if name not in same}
        queries = [_counted(nodes, stacked(changed, columns, build.project.ranks))]
        if last and same:
            queries.append(last.summary.table.relation(engine, last.folder).where(sql.one_of("_source", same)).query)
        return EdgeCounts(store(engine, sql.union(queries), folder, "counts"), made_from)

    return Recipe(make, {merged_edges: {"the graph": graph.content}})


def _counted(nodes: Rows, edges: Rows) -> Query:
    grouped = [
        PRIMARY_SOURCE,
        *(name for name in edges.columns if biolink.is_qualifier(name) and name in biolink.SLOTS),
    ]
    keys = {
        "_source": "e._source",
        "__predicate": "e.predicate",
        "__subject_category": "s.category",
        "__object_category": "o.category",
        # An id without a colon is its own prefix here.
        **{f"__{end}_prefix": f"split_part(e.{end}, ':', 1)" for end in ENDS},
        **{f"__value_{name}": edges.value(name, "e") for name in grouped},
    }
    filled = {name: f"count({value})" for name, value in edges.values("t").items()}
    categorized = nodes.select(["id", "category"])
    return f"""
        with keyed as (
            select {sql.select_list(keys | edges.values("e"))} from {edges.relation} as e
            left join ({categorized}) as s on s.id = e.subject left join ({categorized}) as o on o.id = e.object
        )
        select {sql.names(keys)}, count(*) as __edges, {sql.select_list(filled)}
        from keyed as t group by {sql.names(keys)}"""


def counted_edges(build: Build) -> Relation:
    output = edge_counts(build)
    return output.summary.table.relation(build.engine, output.folder)
