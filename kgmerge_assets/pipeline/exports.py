"""`exports`: a source's share of the final graph, in each export format."""

from dataclasses import dataclass
from pathlib import Path

from kgmerge_assets.exports import tsv
from kgmerge_assets.exports.catalog import LINE_FORMATS
from kgmerge_assets.pipeline.build import Build, Recipe, partitioned
from kgmerge_assets.pipeline.graph import Graph, graph_of
from kgmerge_assets.schema import KINDS, Kind
from kgmerge_assets.stages.typed import typed_query


@dataclass(frozen=True)
class Share:
    """The stage's folder holds the files that `share_file` names, for the kinds in `rows`."""

    rows: dict[Kind, int]
    # Values that TSV could not carry as they are, by kind, column and what was done.
    tsv_changes: dict[str, int]


def share_formats(build: Build) -> list[str]:
    return sorted({name for name in build.settings.exports.formats if name in (*LINE_FORMATS, "parquet")})


def share_file(kind: Kind, format_name: str) -> str:
    return f"{kind}.{LINE_FORMATS[format_name].extension if format_name in LINE_FORMATS else format_name}"


@partitioned(Share)
def exports(build: Build, name: str) -> Recipe[Share]:
    graph = graph_of(build)
    kinds = [kind for kind in KINDS if name in graph.sources(kind)]
    needs: dict[str, object] = {"exports.formats": share_formats(build)}
    for kind in kinds:
        needs[f"its share of the {kind}"] = graph.share_digest(name, kind)
        needs[f"the {kind[:-1]} columns"] = graph.share_columns(name, kind)

    def make(folder: Path) -> Share:
        changes = {what: count for kind in kinds for what, count in tsv_changes(graph, name, kind).items()}
        return Share({kind: _write(graph, name, kind, folder) for kind in kinds}, changes)

    return Recipe(needs, make)


def _write(graph: Graph, name: str, kind: Kind, folder: Path) -> int:
    engine, rows, columns = graph.build.engine, graph.share(name, kind), graph.share_columns(name, kind)
    written = None
    for format_name in share_formats(graph.build):
        path = folder / share_file(kind, format_name)
        if form := LINE_FORMATS.get(format_name):
            header = form.header(columns, kind).encode()
            written = engine.write_lines(form.lines(rows, columns, kind), graph.spans(name, kind), path, header)
        else:
            engine.write_parquet(typed_query(rows, columns), path)
    counted = graph.links(name) if kind == "edges" else rows.query
    return engine.rows(f"select count(*) from ({counted}) as t")[0][0] if written is None else written


def tsv_changes(graph: Graph, name: str, kind: Kind) -> dict[str, int]:
    rows = graph.share(name, kind)
    counts = tsv.loss_counts(rows, graph.share_columns(name, kind))
    if not counts or "tsv" not in share_formats(graph.build):
        return {}
    [found] = graph.build.engine.rows(f"select {', '.join(counts.values())} from ({rows.query}) as t")
    return {f"{kind}, {what}": count for what, count in zip(counts, found, strict=True) if count}
