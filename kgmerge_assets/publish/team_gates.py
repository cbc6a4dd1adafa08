"""The gates that a team writes itself: `must_have`, `edge_types` and `queries`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from kgmerge_assets import biolink
from kgmerge_assets.engines.base import Workspace
from kgmerge_assets.graph.final_graph import graph_of
from kgmerge_assets.graph.joined_graph import joined_graph
from kgmerge_assets.graph.mappings.looked_up_mappings import graph_spelling, mapping_inputs
from kgmerge_assets.graph.mappings.rewriting import rewrite
from kgmerge_assets.incremental.build import Build, unchecked
from kgmerge_assets.incremental.stage import Needs
from kgmerge_assets.inputs.rule_files import MISSHAPEN, parsed_yaml, rule_file
from kgmerge_assets.inspection.explaining import removal_reason
from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import UsageError, suggestion
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import ID_COLUMNS, ITEM_SEPARATOR, REQUIRED, TRIPLE, Kind
from kgmerge_assets.publish.derived import first_rows, tables_read
from kgmerge_assets.publish.release_tables import graph_tables
from kgmerge_assets.qc import validation
from kgmerge_assets.qc.biolink_rules import Violation, is_declared
from kgmerge_assets.qc.checks import GATES, CheckResult, first_few, query_check
from kgmerge_assets.qc.tally import SAMPLES, Entry, Tally, amount, percent
from kgmerge_assets.qc.vocabulary import main_category
from kgmerge_assets.read.kgx.tabular import read_table
from kgmerge_assets.rules.direction import inverses
from kgmerge_assets.settings.base import Location
from kgmerge_assets.settings.release_settings import EdgeType, EdgeTypesGate, MustHaveGate, QueryGate, WantedNodes
from kgmerge_assets.settings.source_settings import ReadOptions
from kgmerge_assets.tables.plain import require_column
from kgmerge_assets.write.database import ReleaseTable

# The tables of removed rows, each with the column that tells why.
_REMOVED: Mapping[Kind, Mapping[str, str]] = {
    "nodes": {"filtered_nodes": "_filter", "singleton_nodes": "id"},
    "edges": {"filtered_edges": "_filter", "dangling_edges": "_missing"},
}
_IN_NO_SOURCE = ("no source has it, under this or a mapped id", None, None)


def team_needs(build: Build) -> Needs:
    """What these gates read besides the graph and the settings."""
    needs: Needs = {file.shown: rule_file(build, file).sha256 for file in build.project.settings.rule_files}
    for name, gate in build.settings.gates.queries.items():
        needs |= {f"the table {table}": rows.content for table, rows in _query_tables(build, name, gate).items()}
    return needs


def team_results(build: Build, patterns: Tally) -> Iterator[CheckResult]:
    """`patterns` counts the edges by source and triple, whose ends are lists of categories."""
    gates = build.settings.gates
    if must_have := gates.must_have:
        yield unchecked(lambda: _must_have(build, must_have))
    if gates.edge_types:
        yield _edge_types(build, gates.edge_types, patterns)
    for name, gate in gates.queries.items():
        yield _query(build, name, gate)


def _wanted_ids(build: Build, wanted: WantedNodes) -> list[str]:
    ids = list(wanted.ids)
    if wanted.file:
        file = rule_file(build, wanted.file).file
        for block in read_table([file], ReadOptions.model_validate({})):
            require_column((name for name in block.column_names if name[0] != "_"), wanted.column, file.label)
            ids += [str(cell) for cell in block[wanted.column].drop_null().to_pylist()]
        if not ids:
            raise UsageError(f"{file.label} has no ids in '{wanted.column}', so `gates.must_have` would check nothing.")
    return list(dict.fromkeys(filter(None, map(str.strip, ids))))


def _must_have(build: Build, gate: MustHaveGate) -> CheckResult:
    ids = _wanted_ids(build, gate.nodes) if gate.nodes else []
    triples = list(dict.fromkeys(gate.edges))
    # A statement may be in the graph either way round.
    forms = [(at, *triple) for at, triple in enumerate(triples)]
    forms += [(at, target, inverses()[name], subject) for at, subject, name, target in forms if name in inverses()]
    nodes = _missing(build, "nodes", ids, list(enumerate(ids)))
    edges = _missing(build, "edges", list(map(" ".join, triples)), forms)
    phrases, present = [], len(ids) - len(nodes)
    if gate.nodes and nodes and present / len(ids) < gate.nodes.share:
        least = f"{percent(present, len(ids))} are there, and {gate.nodes.share * 100:g}% must be"
        phrases.append(f"The graph lacks {len(nodes):,} of {amount(len(ids), 'wanted nodes')}: {least}")
    else:
        nodes = []
    if edges:
        phrases.append(f"The graph lacks {len(edges):,} of {amount(len(triples), 'wanted edges')}")
    reasons = first_few([f"{row['item']}: {row['reason']}" for row in (*edges, *nodes)])
    problem = f"{'. '.join(phrases)}. {reasons}." if phrases else None
    return GATES["must_have"].result(problem, [*edges, *nodes], blocking=gate.severity == "block")


def _missing(build: Build, kind: Kind, items: Sequence[str], forms: Sequence[tuple[object, ...]]) -> list[Entry]:
    """What became of each item that the graph lacks. A form is an item's position, and an id or triple for it."""
    if not items:
        return []
    keys, tables = REQUIRED[kind], {table.name: table for table in (*graph_tables(build), *joined_graph.tables(build))}
    columns = dict(zip(("_row", *keys), map(list, zip(*forms, strict=True)), strict=True))
    has_negation = kind == "edges" and "negated" in graph_of(build).columns[kind]
    is_negated = "coalesce(t.negated, false)" if has_negation else "false"
    spelling = graph_spelling(build, mapping_inputs(build), in_any_case=True)
    with Workspace(build.engine) as space:
        written = Rows(f"select *, {sql.NULL_TEXT} as _file from {space.upload(pa.table(columns))}", keys)
        mapped = space.keep(replace(rewrite(build), spelling=spelling).of_columns(written, ID_COLUMNS[kind]).query)
        # A rejected row has its ids as they were written.
        wanted = f"select _row, {sql.names(keys)} from {mapped} union {written.select(keys, _row='_row')}"

        def lookup(rows: str, detail: str, condition: str = "true") -> list[tuple[Any, ...]]:
            """The first row of each item comes last."""
            return build.engine.rows(f"""
                select w._row, {detail}, t._file, t._line from ({rows}) as t
                join ({wanted}) as w on {" and ".join(f"t.{key} = w.{key}" for key in keys)}
                where {condition} order by 3 desc, 4 desc""")

        in_graph = lookup(tables[kind].query, is_negated)
        present = {at for at, negated, *_ in in_graph if not negated}
        if len(present) == len(items):
            return []
        cells = {key: f"""regexp_extract(content, '"{key}":"([^"]*)"', 1)""" for key in keys}
        cells |= {"_file": "file", "_line": "line"}
        rejected = f"select *, {sql.select_list(cells)} from ({tables['rejected_rows'].query}) as t"
        reasons = {
            at: (f"rejected: {reason}", *place) for at, reason, *place in lookup(rejected, "reason", f"kind = '{kind}'")
        }
        for table, column in _REMOVED[kind].items():
            for at, detail, *place in lookup(tables[table].query, f"t.{column}"):
                reasons[at] = (f"{table.partition('_')[0]}: {removal_reason(table, {column: detail})}", *place)
        reasons |= {at: ("the graph has it only negated", *place) for at, _, *place in in_graph}
    return [
        dict(zip(("item", "reason", "file", "line"), (item, *reasons.get(at, _IN_NO_SOURCE)), strict=True))
        for at, item in enumerate(items)
        if at not in present
    ]


def _declared_types(build: Build, source: str, given: Location | Sequence[EdgeType]) -> Sequence[EdgeType]:
    if not isinstance(given, Location):
        own = build.project.settings.biolink.extend
        known = [*biolink.CATEGORIES, *biolink.PREDICATES]
        for term in (term for kind in given for term in (*kind.subject, *kind.predicate, *kind.object)):
            is_known = term in known or is_declared(term, own.predicates + own.categories)
            if term.startswith("biolink:") and not is_known:
                hint = suggestion(term, known)
                raise UsageError(f"`gates.edge_types.{source}` names '{term}', which Biolink lacks.{hint}")
        return given
    guide = rule_file(build, given)
    try:
        return [
            EdgeType(
                subject=entry["subject_categories"],
                predicate=entry.get("predicates") or entry["predicate"],
                object=entry["object_categories"],
            )
            for entry in parsed_yaml(guide)["target_info"]["edge_type_info"]
        ]
    except MISSHAPEN:
        form = "list `subject_categories`, `predicates` and `object_categories` in each entry"
        raise UsageError(f"{guide.file.label} is no ingest guide: `target_info.edge_type_info` must {form}.") from None


def _edge_types(build: Build, gate: EdgeTypesGate, patterns: Tally) -> CheckResult:
    declared = {source: _declared_types(build, source, given) for source, given in gate.sources.items()}

    def fits(terms: object, wanted: Sequence[str]) -> bool:
        # An end that is no node has no category, and is a matter for the `dangling` gate.
        return terms is None or any(biolink.ancestors(term) & set(wanted) for term in str(terms).split(ITEM_SEPARATOR))

    undeclared = []
    for row in patterns.rows:
        types = declared.get(str(row["source"]))
        if types is not None and not any(all(fits(row[key], getattr(kind, key)) for key in TRIPLE) for kind in types):
            triple = f"{main_category(row['subject'])} {row['predicate']} {main_category(row['object'])}"
            fault = Violation("domain_and_range", triple.replace("biolink:", ""), {"value": triple})
            undeclared.append(validation.counted_as(fault, row))
    faults = validation.located(build, validation.by_pattern(undeclared))
    samples: list[Entry] = [
        {"source": fault.source, "type": fault.message, **fault.place, "count": fault.count} for fault in faults
    ]
    phrases = [f"{fault.source} gives {amount(fault.count, 'edges')} of the type {fault.message}" for fault in faults]
    problem = f"{first_few(phrases)}. Correct that, or declare the type in `gates.edge_types`." if faults else None
    return GATES["edge_types"].result(problem, samples, blocking=gate.severity == "block")


def _query_tables(build: Build, name: str, gate: QueryGate) -> dict[str, ReleaseTable]:
    return unchecked(lambda: tables_read(build, f"The gate '{name}'", gate.select))


def _query(build: Build, name: str, gate: QueryGate) -> CheckResult:
    tables = _query_tables(build, name, gate)
    count, samples = unchecked(lambda: first_rows(build.engine, f"The gate '{name}'", gate.select, tables, SAMPLES))
    first = ", ".join(str(cell)[:100] for row in samples[:1] for cell in row.values())
    problem = f"The query should return no rows, and returns {count:,}, such as: {first}" if count else None
    outcome = query_check(name).result(problem, samples, blocking=gate.severity == "block")
    return replace(outcome, other_samples=count - len(samples))
