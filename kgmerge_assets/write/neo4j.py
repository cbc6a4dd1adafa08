"""CSV for `neo4j-admin database import`, the script that runs it, and Cypher that makes the indexes."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

from kgmerge_assets.model import sql
from kgmerge_assets.model.schema import ITEM_SEPARATOR, KINDS, Column, ItemType, Kind, Schema
from kgmerge_assets.model.sql import Query
from kgmerge_assets.model.typed import as_json, item_texts, single_text, unmarked
from kgmerge_assets.store.fingerprints import digest
from kgmerge_assets.write.export_format import ExportedGraph, LineFormat, PartRows, ReleaseFile, holds_any, quoted

_TYPES: dict[ItemType, str] = {"boolean": "boolean", "integer": "long", "float": "double"}
# Neo4j keeps no property for these roles, so their columns are written twice.
_ROLES: dict[Kind, dict[str, str]] = {
    "nodes": {":LABEL": "category"},
    "edges": {":START_ID": "subject", ":TYPE": "predicate", ":END_ID": "object"},
}
_LINE_ENDS = "\r\n"
_DEFAULT_BUFFER_BYTES = 4 << 20
# Brackets in a header's cell would be read as a type, an id space or options.
_SPECIAL_IN_HEADER = re.compile(r"[\[\](){}\x00-\x1f]")
# Cypher reads escapes even between backticks, so a label that could end its quotes gets no index.
_PLAIN_LABEL = re.compile(r"[^`\\\x00-\x1f]+")


class Neo4jFormat(LineFormat):
    extension = "csv"

    def header(self, columns: Schema, kind: Kind) -> str:
        cells, taken = [], set()
        for name, column in columns.items():
            key = _SPECIAL_IN_HEADER.sub("_", name)
            while key in taken or (key != name and key in columns):
                key += "_"
            taken.add(key)
            value_type = "string" if _is_json(column) else _TYPES.get(column.item, "string") + "[]" * column.is_array
            cells.append(f"{key}:{'ID' if (kind, name) == ('nodes', 'id') else value_type}")
        written = ('"' + cell.replace('"', '""') + '"' if re.search('[," ]', cell) else cell for cell in cells)
        return ",".join([*written, *_ROLES[kind]]) + "\n"

    def lines(self, part: PartRows) -> Query:
        cells = (
            f"coalesce({_cell(name, part.columns[name])}, '')" if part.rows.has(name) else "''"
            for name in (*part.columns, *_ROLES[part.kind].values())
        )
        return f"select _row, concat_ws(',', {', '.join(cells)}) || chr(10) as line from {part.rows.relation} as t"

    def counts(self, part: PartRows) -> dict[str, int]:
        values = part.rows.values()
        escaped = (
            _cell(name, column) if column.mixed else sql.name(name)
            for name, column in part.columns.items()
            if column.needs_escaping and part.rows.has(name)
        )
        broken = f"count(case when {sql.any_of(holds_any(value, _LINE_ENDS) for value in escaped)} then 1 end)"
        longest = (f"coalesce(max(length({value})), 0)" for value in values.values())
        [(breaks, *lengths)] = self.engine.rows(f"select {broken}, {', '.join(longest)} from {part.rows.relation} as t")
        return {"rows with line breaks": breaks, "most characters in a row": sum(lengths)}

    def files(self, graph: ExportedGraph) -> Iterator[ReleaseFile]:
        files = dict(zip(KINDS, super().files(graph), strict=True))
        yield from files.values()
        counts = [part.counts for kind in KINDS for part in graph.parts[kind].values()]
        dangling_edges = files["edges"].rows if graph.settings.dangling == "keep" else 0
        script = _import_script(
            {kind: file.name for kind, file in files.items()}, _options(counts, dangling_edges or 0)
        )
        yield ReleaseFile.of_text(f"{graph.settings.name}_neo4j_import.sh", digest(script), lambda: script)
        indexes = partial(self._indexes, graph)
        yield ReleaseFile.of_text(f"{graph.settings.name}_neo4j_indexes.cypher", files["nodes"].digest, indexes)

    def _indexes(self, graph: ExportedGraph) -> str:
        """An index belongs to one label, so each category gets its own."""
        nodes = graph.rows("nodes")
        stored = self.engine.rows(f"select distinct {sql.unmarked(nodes.value('category'))} from {nodes.relation} as t")
        labels = {label for (categories,) in stored for label in (categories or "").split(ITEM_SEPARATOR)}
        return "".join(
            f"CREATE INDEX IF NOT EXISTS FOR (n:`{label}`) ON (n.{key});\n"
            for label in sorted(filter(_PLAIN_LABEL.fullmatch, labels))
            for key in ("id", "name")
        )


def _is_json(column: Column) -> bool:
    """Neo4j's arrays hold no nulls, so a column of numbers with a gap in some list is written as JSON text."""
    return column.is_list and column.mixed and column.item in _TYPES


def _cell(name: str, column: Column) -> str:
    value = sql.name(name)
    if _is_json(column):
        return quoted(as_json(value, column, name))
    if not column.is_array:
        text = single_text(value, column, name)
    elif column.mixed:
        items = f"list_transform({item_texts(value, column)}, lambda __text: replace(__text, {sql.SEPARATOR}, ' '))"
        text = sql.stored(items)
    else:
        text = unmarked(value, column)
    if column.item == "float":
        return f"replace({text}, 'inf', 'Infinity')"
    return text if column.item in _TYPES else quoted(text)


def _options(counts: Sequence[Mapping[str, int]], dangling_edges: int) -> Iterator[str]:
    """`counts` has an entry for each part, and `dangling_edges` is how many edges may lack a node."""
    yield f"--array-delimiter=U+{ord(ITEM_SEPARATOR):04X}"
    # Without this, Neo4j does not find every edge whose end is no node.
    yield "--strict=true"
    # A character takes up to four bytes.
    longest = 4 * max((part["most characters in a row"] for part in counts), default=0)
    yield f"--read-buffer-size={_DEFAULT_BUFFER_BYTES * (longest // _DEFAULT_BUFFER_BYTES + 1)}"
    if any(part["rows with line breaks"] for part in counts):
        yield "--multiline-fields=true"
    if dangling_edges:
        yield from ("--skip-bad-relationships=true", f"--bad-tolerance={dangling_edges}")


def _import_script(files: Mapping[Kind, str], options: Iterable[str]) -> str:
    """A shell script that lies beside the files."""
    # Neo4j splits these arguments at commas and equals signs, and takes each item as a regular expression.
    nodes, edges = (re.sub(r"[^\w.-]", _as_code_point, files[kind]) for kind in KINDS)
    options = [f"--nodes={nodes}", f"--relationships={edges}", *options]
    command = " \\\n  ".join(['exec neo4j-admin database import full "$database"', *map(shlex.quote, options), '"$@"'])
    return f"""#!/bin/sh
# Fills a new Neo4j database. Arguments: its name (default neo4j), then any more options for neo4j-admin.
set -e
database="${{1:-neo4j}}"
[ $# -eq 0 ] || shift
# The importer would write its report beside these files, and a release is not to be written to.
case " $* " in
  *" --report-file"[=\\ ]*) ;;
  *)
    report="$(mktemp -d)/import.report"
    echo "The importer's report: $report" >&2
    set -- "--report-file=$report" "$@"
    ;;
esac
cd -- "$(dirname -- "$0")"
{command}
"""


def _as_code_point(match: re.Match[str]) -> str:
    return f"\\x{{{ord(match[0]):x}}}"
