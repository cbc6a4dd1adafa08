"""Applying the Biolink rules to rows. SQL reduces the rows to their distinct values, and only those are judged."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import get_args

from kgmerge_assets import biolink
from kgmerge_assets.engines.base import Engine
from kgmerge_assets.graph.joined_graph import joined_rows
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.inputs.rule_files import catalog_statuses
from kgmerge_assets.model import slots, sql, typed
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import (
    ENDS,
    ITEM_SEPARATOR,
    JSON_MARK,
    LINE_BITS,
    REQUIRED,
    TRIPLE,
    Column,
    Kind,
    Schema,
)
from kgmerge_assets.model.sql import Query
from kgmerge_assets.qc import biolink_rules
from kgmerge_assets.qc.biolink_rules import TYPES, ValueRules, Violation
from kgmerge_assets.qc.tally import KEPT, Entry, Findings, Tally, weight
from kgmerge_assets.settings.release_settings import RULE_GROUPS, AcceptedPattern, BiolinkFinding, Rule

# Of one column of one source. Values that are plainly sound count as one.
MOST_VALUES = 20_000
# The pattern of a rule's rows beyond its `KEPT` largest patterns.
OTHERS = {"value": "(other patterns)"}
_RULES: Sequence[Rule] = get_args(Rule)
# Only a merged graph is held to these. They come as finished tables.
_COUNTED_WITH_SHAPE: Sequence[Rule] = ("deprecated_ends", "contradictions")
# What kgmerge itself adds to a graph, and the names under which a release's bookkeeping is read again.
_OWN_COLUMNS = {"file_source", "original_id", slots.ALL_PRIMARY_SOURCES, "replaced_by"}
_OWN_COLUMNS |= {"input_source", "input_file", "input_line"}
_PLAINLY_SOUND = {
    "boolean": "true|false",
    "integer": "-?[0-9]+",
    "float": r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?",
    "date": "[12][0-9]{3}-(0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])",
}
_ONE_ID = rf"^\w+:[^|{ITEM_SEPARATOR}]*$"
_SOURCE_FIELDS = rf'{ITEM_SEPARATOR}|"resource_(?:id|role)": ?"[^"]*"|"upstream_resource_ids": ?\[[^\]]*\]'
# Without these, most rows have equal `sources`. So the slow search for the fields above runs on few values.
_OF_ONE_RECORD = r'"source_record_urls": ?\["[^\]]*|"id": ?"[^"]*'


def id_form(identifier: str) -> str:
    """An id's prefix with its colon, or else words for what is wrong with it."""

    def matches(pattern: str) -> str:
        return f"regexp_matches({identifier}, {sql.text(pattern)})"

    forms = [
        (matches(r"^[A-Za-z0-9_][A-Za-z0-9_.-]*:[^\s|]+$"), f"substr({identifier}, 1, instr({identifier}, ':'))"),
        (f"instr({identifier}, ':') < 2", "'no prefix'"),
        (matches(r"\s"), "'a blank in it'"),
        (f"contains({identifier}, '|')", "'a pipe in it'"),
        (matches("^[^:]*:$"), "'nothing after its prefix'"),
    ]
    return sql.case(forms, "'an odd character in its prefix'")


def presence(value: str) -> str:
    return sql.case([(f"{value} is not null", "''")])


def _reduced(name: str, value: str, column: Column) -> str | None:
    """As much of a slot's value as the rules need. None if the column's type shows that no value breaks one."""
    variants = biolink_rules.slot_variants(name)
    ranges, is_single = {slot.range for slot in variants}, not all(slot.multivalued for slot in variants)
    if name == slots.NESTED_SOURCES:
        return f"regexp_replace({value}, {sql.text(_OF_ONE_RECORD)}, '', 'g')"
    if biolink.SLOTS[name].is_knowledge_source:
        # Of one id from elsewhere than the catalog, only the prefix matters.
        is_foreign = f"not starts_with({value}, 'infores:') and regexp_matches({value}, {sql.text(_ONE_ID)})"
        return sql.case([(is_foreign, f"{sql.prefix(value)} || ':'")], value)
    is_vocabulary = any(slot.range in biolink.ENUMS or slot.pattern for slot in variants)
    if is_vocabulary or name in ("category", "predicate", "qualified_predicate"):
        return value
    if ranges & TYPES.keys():
        if ranges == {column.item} and not (column.mixed or (is_single and column.is_list)):
            return None
        sound = f"{JSON_MARK}?({_PLAINLY_SOUND[min(ranges)]})" if len(ranges) == 1 else ""
        return sql.case([(f"regexp_full_match({value}, {sql.text(sound)})", "''")], value)
    # Free text has too many values to collect, so each kind of fault is replaced by one that is like it.
    faults = []
    if is_single and (column.is_list or column.marked):
        faults.append((f"contains({sql.unterminated(value)}, {sql.SEPARATOR})", sql.text(f"a{ITEM_SEPARATOR}b")))
    if column.marked:
        may_nest = bool(ranges & biolink.CATEGORIES.keys())
        faults.append((typed.holds_typed(value, nested=not may_nest), sql.text(f"{JSON_MARK}0")))
    # In a name, a pipe is only a character.
    if is_single and (ranges != {"text"} or biolink.is_qualifier(name)) and name not in slots.IDENTIFIERS:
        is_text = f"not starts_with({value}, {sql.MARK})"
        faults.append((f"contains({value}, '|') and {is_text}", sql.text(f"a{ITEM_SEPARATOR}b")))
    return sql.case(faults, presence(value)) if faults else None


def _source_fields(value: str) -> str:
    fields = f"regexp_extract_all({sql.unterminated(value)}, {sql.text(_SOURCE_FIELDS)})"
    return sql.case([(f"{value} is not null", f"coalesce(array_to_string({fields}, ''), '')")])


def _value_counts(rows: Rows, judged: Mapping[str, str], unknown: Mapping[str, str], example: str) -> Query:
    """In one pass over the rows: each column's distinct values, with a context, a count and the first row."""
    keys = {f"v{at}": value for at, value in enumerate(judged.values())}
    key_of = dict(zip(judged, keys, strict=True))
    totals = {"n": "count(*)", "first_row": "min(_row)", "example": example}
    cells = [
        (name, _source_fields(key), key_of.get(slots.PRIMARY_SOURCE), "n", "first_row")
        if name == slots.NESTED_SOURCES
        else (name, key, key_of.get("category"), "n", "first_row")
        for name, key in key_of.items()
    ]
    for at, (name, value) in enumerate(unknown.items()):
        totals |= {f"n{at}": f"count({value})", f"row{at}": f"min(case when {value} is not null then _row end)"}
        cells.append((name, "''", None, f"n{at}", f"row{at}"))
    listed = ", ".join(
        f"{{'name': {sql.text(name)}, 'value': {value}, 'context': {context or sql.NULL_TEXT}, "
        f"'n': {count}, 'first_row': {first}}}"
        for name, value, context, count, first in cells
    )
    return f"""
        with combinations as (
            select {sql.select_list(keys | totals)} from {rows.relation} as t
            group by {", ".join(str(at + 1) for at in range(len(keys)))}),
        cells as (select unnest([{listed}]) as cell, example from combinations),
        counts as (
            select c.cell.name as name, c.cell.value as value, c.cell.context as context,
                cast(sum(c.cell.n) as bigint) as n, min(c.cell.first_row) as first_row, min(c.example) as example
            from cells as c where c.cell.n > 0 group by 1, 2, 3),
        ranked as (
            select *, row_number() over (partition by name order by n desc, first_row) as place from counts)
        select name, place > {MOST_VALUES} as is_rest, min(value), min(context), sum(n), min(first_row), min(example)
        from ranked group by name, place > {MOST_VALUES}, least(place, {MOST_VALUES + 1})"""


def value_rules(build: Build, kind: Kind) -> ValueRules:
    catalog = build.settings.biolink.infores
    return ValueRules(kind, build.settings.biolink.extend, catalog_statuses(build, catalog) if catalog else None)


def value_violations(
    engine: Engine, rules: ValueRules, source: str, rows: Rows, columns: Schema, **ids: str
) -> list[Violation]:
    """What a source's nodes or edges break, row by row. `ids` has what is to be judged of edges' ids and ends."""
    judged = dict.fromkeys(biolink_rules.required_slots(rules.kind), sql.NULL_TEXT)
    unknown = {}
    for name in rows.columns:
        value, column = typed.without_blanks(rows.value(name), columns.get(name, Column(marked=True, mixed=True)))
        if name not in biolink.SLOTS:
            if name not in _OWN_COLUMNS and not biolink_rules.is_declared(name, rules.own.columns):
                unknown[name] = value
        elif name not in ("id", *ENDS) and ((reduced := _reduced(name, value, column)) or name in judged):
            judged[name] = reduced or presence(value)
    is_nodes = rules.kind == "nodes"
    judged |= {"id": id_form("id")} if is_nodes else ids
    query = _value_counts(rows, judged, unknown, "min(id)" if is_nodes else f"min({sql.NULL_TEXT})")
    violations = []
    for name, is_rest, value, context, count, row, example in engine.rows(query):
        if is_rest:
            message = f"{name} has over {MOST_VALUES:,} doubtful values. The rest are judged once those are corrected."
            faults: Iterable[Violation] = [Violation("unjudged_values", message, {"column": name})]
        else:
            faults = rules.judge(name, value, context)
        where = {"kind": rules.kind, "count": int(count), "source": source, "row": row, "example": example}
        violations += [replace(fault, **where) for fault in faults]
    return by_pattern(violations)


def end_violations(patterns: Iterable[Entry]) -> list[Violation]:
    """Of edges counted by `source`, `category` and triple, with lists of categories as ends. `example` is a `_row`."""

    def faults(entry: Entry) -> Iterator[Violation]:
        subject, target, category = (str(entry[name] or "") or None for name in (*ENDS, "category"))
        for fault in biolink_rules.judge_ends(subject, str(entry["predicate"]), target, category):
            yield counted_as(fault, entry)

    return by_pattern(fault for entry in patterns for fault in faults(entry))


def counted_as(fault: Violation, entry: Entry) -> Violation:
    """With the source, the count and the first row of a pattern of edges."""
    return replace(fault, count=weight(entry), source=str(entry["source"]), row=int(entry["example"] or 0))


def _gravity(fault: Violation) -> tuple[object, ...]:
    return (
        _RULES.index(fault.finding),
        fault.pattern == OTHERS,
        -fault.count,
        fault.source,
        fault.message,
        fault.kind,
        *fault.pattern.items(),
    )


def by_pattern(violations: Iterable[Violation], *, per_source: bool = True) -> list[Violation]:
    """Those of one pattern as one, gravest first. Beyond a rule's largest patterns, the rest are one too."""

    def added_up(group: Sequence[Violation]) -> Violation:
        first = min(group, key=lambda fault: (fault.source, fault.row or 0, fault.message))
        example = min((fault.example for fault in group if fault.example), default=None)
        return replace(first, count=sum(fault.count for fault in group), example=example)

    groups: dict[object, list[Violation]] = {}
    for fault in violations:
        key = (fault.finding, fault.kind, per_source and fault.source, *fault.pattern.items())
        groups.setdefault(key, []).append(fault)
    kept = []
    for _, of_rule in groupby(sorted(map(added_up, groups.values()), key=_gravity), lambda fault: fault.finding):
        faults = list(of_rule)
        kept += faults[:KEPT]
        if rest := faults[KEPT:]:
            kept.append(replace(added_up(rest), pattern=OTHERS, message=f"{len(rest):,} more patterns of this kind."))
    return kept


def located(build: Build, violations: Sequence[Violation]) -> list[Violation]:
    """With the file and line of each one's first row, and its id or triple as it is written there."""
    wanted: dict[tuple[str, Kind], set[int]] = {}
    for fault in violations:
        if fault.row is not None and not fault.file:
            wanted.setdefault((fault.source, fault.kind), set()).add(fault.row)
    queries = [
        f"""select {sql.text(source)}, {sql.text(kind)}, _row, _file, concat_ws(' ', {sql.names(REQUIRED[kind])})
            from {joined_rows(build, source, kind).relation} as t where _row in ({", ".join(map(str, sorted(rows)))})"""
        for (source, kind), rows in wanted.items()
    ]
    places = {
        (source, kind, row): {"file": file, "line": row % (1 << LINE_BITS), "example": example}
        for source, kind, row, file, example in (build.engine.rows(sql.union(queries)) if queries else ())
    }
    return [
        fault if fault.file else replace(fault, **places.get((fault.source, fault.kind, fault.row), {}))
        for fault in violations
    ]


def graph_violations(
    build: Build, of_sources: Iterable[Violation], findings: Findings, patterns: Tally
) -> list[Violation]:
    """All that a merged graph breaks."""
    violations = [*of_sources, *end_violations(patterns.rows)]
    for rule in _COUNTED_WITH_SHAPE:
        violations += (_row_as_violation(rule, row) for row in findings.table(rule).rows)
        if others := findings.table(rule).others:
            violations.append(Violation(rule, "More of this kind.", OTHERS, count=others))
    return located(build, sorted(violations, key=_gravity))


def _row_as_violation(rule: Rule, row: Entry) -> Violation:
    pattern = {key: str(row[key]) for key in (*TRIPLE, "source") if key in row}
    source = str(row.get("source") or row["asserted_by"])
    return Violation(rule, " ".join(pattern.values()), pattern, count=weight(row), source=source)


def full_pattern(fault: Violation) -> dict[str, str]:
    return {"finding": fault.finding, "source": fault.source, **fault.pattern}


def accepts(entry: AcceptedPattern, fault: Violation) -> bool:
    pattern = full_pattern(fault)
    return all(
        key in pattern
        and (pattern[key] in values or (key != "value" and pattern[key].removeprefix("biolink:") in values))
        for key, values in entry.conditions.items()
    )


def entry_of(fault: Violation) -> Entry:
    """As a row of the report, or a check's sample."""
    what: Entry = {"finding": fault.finding, "source": fault.source, "problem": fault.message}
    return what | fault.place | {"count": fault.count}


# The rules with a table of their own, and its columns.
_ROW_OF: Mapping[str, Callable[[Violation], Entry]] = {
    "unknown_categories": lambda fault: {**fault.pattern, "example": fault.example, "count": fault.count},
    "unexpected_prefixes": lambda fault: {**fault.pattern, "example": fault.example, "count": fault.count},
    "unknown_predicates": lambda fault: {**fault.pattern, "count": fault.count},
    "missing_provenance": lambda fault: {**fault.pattern, "count": fault.count},
    "domain_and_range": lambda fault: {
        "source": fault.source,
        **fault.pattern,
        "count": fault.count,
        "expected": fault.expected,
    },
}


def rule_tables(violations: Sequence[Violation]) -> dict[str, Tally]:
    """The tables of the rules that have their own."""

    def table(name: str) -> Tally:
        faults = [fault for fault in violations if fault.finding == name]
        rest = sum(fault.count for fault in faults if fault.pattern == OTHERS)
        return Tally.of((_ROW_OF[name](fault) for fault in faults if fault.pattern != OTHERS), rest)

    return {name: table(name) for name in _ROW_OF}


def report_tables(
    violations: Sequence[Violation], findings: Findings, accepted: Sequence[AcceptedPattern]
) -> dict[str, Tally]:
    """The whole graph's tables, in which what is accepted is counted apart."""
    counts, open_faults = [0] * len(accepted), []
    for fault in violations:
        matching = [at for at, entry in enumerate(accepted) if accepts(entry, fault)]
        if matching:
            counts[matching[0]] += fault.count
        else:
            open_faults.append(fault)
    others = [fault for fault in open_faults if fault.finding not in get_args(BiolinkFinding)]
    acceptances: list[Entry] = [
        {
            "pattern": "; ".join(f"{key}: {', '.join(values)}" for key, values in entry.conditions.items()),
            "reason": entry.reason,
            "count": count,
        }
        for entry, count in zip(accepted, counts, strict=True)
    ]

    def without_accepted(rule: Rule) -> Tally:
        left = [fault for fault in open_faults if fault.finding == rule]
        rows = [row for row in findings.table(rule).rows if _row_as_violation(rule, row) in left]
        return Tally(rows, sum(fault.count for fault in left if fault.pattern == OTHERS))

    return {
        **rule_tables(open_faults),
        **{rule: without_accepted(rule) for rule in _COUNTED_WITH_SHAPE if rule in findings.tables},
        **{
            f"other_biolink_{group}": Tally([entry_of(fault) for fault in others if fault.finding in rules])
            for group, rules in RULE_GROUPS.items()
        },
        "accepted_findings": Tally([entry for entry in acceptances if entry["count"]]),
        "unused_acceptances": Tally([entry | {"count": 1} for entry in acceptances if not entry["count"]]),
    }
