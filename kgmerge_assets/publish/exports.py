"""`exports`: a source's share of the final graph, in each export format."""

from dataclasses import dataclass, replace
from functools import cached_property

from kgmerge_assets.engines.line_files import DEFLATE, LZ4
from kgmerge_assets.graph.final_graph import Graph, graph_of
from kgmerge_assets.graph.joined_graph import rows_read
from kgmerge_assets.graph.mappings.id_map import id_map
from kgmerge_assets.graph.mappings.stated_mappings import mapping_files
from kgmerge_assets.graph.merged_edges import merged_edges
from kgmerge_assets.graph.pruned_graph import pruned_graph
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.stage import Needs, Recipe, partitioned
from kgmerge_assets.model import sql
from kgmerge_assets.model.metadata import (
    Folder,
    Metadata,
)
from kgmerge_assets.model.schema import KINDS, Kind, Schema
from kgmerge_assets.model.typed import typed_query
from kgmerge_assets.system.paths import AnyPath
from kgmerge_assets.write import iris, ntriples, tsv
from kgmerge_assets.write.formats import KGX_FORMATS, LINE_FORMATS
from kgmerge_assets.write.line_format import LineFormat, holds_any


@dataclass(frozen=True)
class SourceExport:
    """The stage's folder holds the files that `part_file` names, for the kinds in `rows`."""

    rows: dict[Kind, int]
    # Values that TSV could not carry as they are, by kind, column and what was done.
    tsv_changes: dict[str, int]
    # Whether a value in the files for Neo4j runs over a line end.
    has_line_breaks: bool


def part_formats(build: Build) -> list[str]:
    return sorted({name for name in build.settings.exports.formats if name in (*LINE_FORMATS, "parquet")})


def part_name(kind: Kind, format_name: str) -> str:
    return f"{kind}.{LINE_FORMATS[format_name].extension if format_name in LINE_FORMATS else format_name}"


def part_file(build: Build, kind: Kind, format_name: str) -> str:
    packing = DEFLATE if build.settings.exports.compress and format_name in KGX_FORMATS else LZ4
    return part_name(kind, format_name) + (packing if format_name in LINE_FORMATS else "")


def _metadata(build: Build, name: str) -> Metadata:
    output = exports(build, name)
    return {
        **{kind: output.summary.rows.get(kind, 0) for kind in KINDS},
        "dangling_edges": pruned_graph(build, name).summary.dangling,
        "formats": ", ".join(part_formats(build)),
        "values_changed_for_tsv": sum(output.summary.tsv_changes.values()),
        "folder": Folder(str(output.folder)),
    }


@partitioned(
    SourceExport,
    upstream=[id_map, pruned_graph, merged_edges, mapping_files],
    settings=["exports.formats", "exports.compress", "prefixes"],
    group="publish",
    metadata=_metadata,
)
def exports(build: Build, name: str) -> Recipe[SourceExport]:
    """The source's part of the final graph, in each export format."""
    graph, formats = graph_of(build), part_formats(build)
    kinds = [kind for kind in KINDS if name in graph.sources(kind)]
    needs: Needs = graph.needs(name, kinds) | {
        # It only tells whether values may need escaping, which changes no byte.
        id_map: {},
        mapping_files: {},
        "exports.formats": formats,
        "prefixes": _stems(build) if "nt" in formats else None,
    }
    needs |= {f"the {kind[:-1]} columns": graph.source_columns(name, kind) for kind in kinds}

    def make(folder: AnyPath) -> SourceExport:
        writers = [_Writer(graph, name, kind) for kind in kinds]
        return SourceExport(
            {each.kind: each.write(folder) for each in writers},
            {what: count for each in writers if "tsv" in formats for what, count in each.tsv_changes().items()},
            "neo4j" in formats and any(each.has_line_breaks() for each in writers),
        )

    return Recipe(make, needs, size=rows_read(build, name))


class _Writer:
    """A source's nodes or edges."""

    def __init__(self, graph: Graph, name: str, kind: Kind) -> None:
        self.graph, self.name, self.kind = graph, name, kind
        self.build, self.engine, self.rows = graph.build, graph.build.engine, graph.source_rows(name, kind)

    @cached_property
    def columns(self) -> Schema:
        """The readers' `needs_escaping` flags miss the ids that mappings or edges' ends bring into a column."""
        columns = self.graph.source_columns(self.name, self.kind)
        has_placeholders = self.kind == "nodes" and self.name in self.graph.edges.placeholders.digests
        looks = {"tsv", "jsonl", "neo4j"} & set(part_formats(self.build))
        if not (looks and (has_placeholders or _canonical_ids_need_escaping(self.build))):
            return columns
        return {name: replace(each, needs_escaping=True) for name, each in columns.items()}

    def write(self, folder: AnyPath) -> int:
        written = None
        for format_name in part_formats(self.build):
            path = folder / part_file(self.build, self.kind, format_name)
            if form := self._line_format(format_name):
                lines = form.lines(self.rows, self.columns, self.kind)
                header = form.header(self.columns, self.kind).encode()
                written = self.engine.write_lines(lines, self.graph.row_ranges(self.name, self.kind), path, header)
            else:
                self.engine.write_parquet(typed_query(self.rows, self.columns), path)
        counted = self.graph.first_rows(self.name).hashes if self.kind == "edges" else self.rows.query
        return self.engine.rows(f"select count(*) from ({counted}) as t")[0][0] if written is None else written

    def tsv_changes(self) -> dict[str, int]:
        counts = tsv.loss_counts(self.rows, self.columns)
        if not counts:
            return {}
        [found] = self.engine.rows(f"select {', '.join(counts.values())} from ({self.rows.query}) as t")
        return {f"{self.kind}, {what}": count for what, count in zip(counts, found, strict=True) if count}

    def has_line_breaks(self) -> bool:
        broken = (
            holds_any(self.rows.value(name), "\r\n") for name, each in self.columns.items() if each.needs_escaping
        )
        return bool(self.engine.rows(f"select 1 from ({self.rows.where(sql.any_of(broken)).query}) as t limit 1"))

    def _line_format(self, format_name: str) -> LineFormat | None:
        if format_name != "nt":
            return LINE_FORMATS.get(format_name)
        stems = _stems(self.build)
        used = self.engine.rows(ntriples.used_prefixes(self.rows, self.kind, stems))
        return ntriples.with_stems({prefix: stems[prefix] for (prefix,) in used}, stems)


def _stems(build: Build) -> dict[str, str]:
    def find() -> dict[str, str]:
        files = mapping_files.each(build)
        return iris.known_stems(build.settings.prefixes, (each.summary.curie_map for each in files.values()))

    return build.once("IRI stems", find)


def _canonical_ids_need_escaping(build: Build) -> bool:
    def find() -> bool:
        ids = id_map(build)
        mapped = f"select subject_id from {ids.summary.mappings.relation(build.engine, ids.folder)}"
        prefixes = sql.literal_rows({"subject_id": "text"}, ([each] for each in build.settings.prefixes.values()))
        canonical = sql.union([mapped, prefixes])
        needs_escaping = f"regexp_matches(subject_id, {sql.text(tsv.NEEDS_ESCAPING)})"
        return bool(build.engine.rows(f"select 1 from ({canonical}) as t where {needs_escaping} limit 1"))

    return build.once("needs_escaping canonical ids", find)
