"""KGX Parquet, with typed columns."""

from collections.abc import Sequence

from kgmerge_assets.model.schema import Kind
from kgmerge_assets.model.typed import typed_query
from kgmerge_assets.system.paths import AnyPath
from kgmerge_assets.write.assembly import SizedContent
from kgmerge_assets.write.export_format import ExportedGraph, ExportFormat, PartRows
from kgmerge_assets.write.joined_parquet import JoinedParquet


class ParquetFormat(ExportFormat):
    extension = "parquet"
    is_kgx = True

    def write_part(self, part: PartRows, path: AnyPath) -> None:
        self.engine.write_parquet(typed_query(part.rows, part.columns), path)

    def joined(self, graph: ExportedGraph, kind: Kind, parts: Sequence[AnyPath]) -> SizedContent:
        if not parts:
            # A file without rows still needs its schema.
            parts = [graph.scratch / f"empty_{kind}.parquet"]
            self.engine.write_parquet(typed_query(graph.rows(kind), graph.columns[kind]), parts[0])
        return JoinedParquet(parts)
