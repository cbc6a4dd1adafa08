"""Comparing two graphs on any engine: counting and sampling their differences."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path

from kgmerge_assets.engines.base import Engine, Workspace
from kgmerge_assets.inspection.changes import (
    CAUSES,
    CauseChanges,
    Change,
    KindDiff,
    ReleaseDiff,
    Sample,
    SourceChanges,
    ValueChange,
)
from kgmerge_assets.inspection.compared_graph import ComparedGraph, published_graph
from kgmerge_assets.inspection.diff_file import write_changed_rows
from kgmerge_assets.inspection.differences import ORDER, Differences
from kgmerge_assets.inspection.opening import ReleaseTables
from kgmerge_assets.model import sql
from kgmerge_assets.model.attribution import Attribution, AttributionChange
from kgmerge_assets.model.schema import ITEM_SEPARATOR, KINDS, TRIPLE, Kind
from kgmerge_assets.model.sql import Query, Relation

SAMPLES = 5
_MOST_REASONS = 10
# What differs between details that give one reason: a line number, and an id but for its prefix.
_PARTICULARS = sql.text(r", line [0-9]+|:[^ ]+")
_LONGEST_VALUE = 300
# The graph's own licence, description and URL, and the attribution of each source and mapping file.
Attributed = tuple[Mapping[str, str | None], Mapping[str, Attribution]]
_Field = tuple[str | None, str]


def compare_releases(old: ReleaseTables, new: ReleaseTables, rows_file: Path | None = None) -> ReleaseDiff:
    """Both must be open on one engine. Every row that differs is also written to `rows_file`."""
    graphs = published_graph(old), published_graph(new)
    with Workspace(new.engine) as space:
        diffs = {kind: Differences(space, kind, *graphs) for kind in KINDS}
        nodes, edges = (_summary(diffs[kind], old.count(kind), new.count(kind)) for kind in KINDS)
        if rows_file:
            write_changed_rows(new.engine.local, diffs.values(), rows_file)
    # An older release that records no versions or licences is not compared on them.
    is_recorded = "mapping_sets" in old.tables.keys() & new.tables.keys()
    return ReleaseDiff(nodes, edges, attribution_changes(_attributed(old), _attributed(new)) if is_recorded else ())


def compare(engine: Engine, kind: Kind, old: ComparedGraph, new: ComparedGraph, before: int, after: int) -> KindDiff:
    """The graphs may leave out rows that both have. `before` and `after` count all rows."""
    with Workspace(engine) as space:
        return _summary(Differences(space, kind, old, new), before, after)


def _summary(diff: Differences, before: int, after: int) -> KindDiff:
    if not diff.causes:
        return KindDiff(before, after)
    causes = by_cause(diff, diff.causes)
    counts: dict[Change, Counter[str]] = {"added": Counter(), "removed": Counter(), "changed": Counter()}
    for cause in causes:
        counts[cause.change].update(cause.sources)
    sources = _largest_first(sum(counts.values(), Counter()))
    by_source = tuple(SourceChanges(source, *(counter[source] for counter in counts.values())) for source in sources)
    added, removed, changed = (counter.total() for counter in counts.values())
    return KindDiff(
        before,
        after,
        added,
        removed,
        changed,
        by_source,
        causes,
        _changed_columns(diff, diff.causes) if changed else {},
    )


def _largest_first(counts: Mapping[str, int]) -> dict[str, int]:
    return dict(
        sorted(((name, rows) for name, rows in counts.items() if rows), key=lambda entry: (-entry[1], entry[0]))
    )


def _changed_columns(diff: Differences, causes: Relation) -> dict[str, int]:
    names = list(diff.content.columns)
    counts = ", ".join(f"count(case when {diff.differs(name)} then 1 end)" for name in names)
    [row] = diff.engine.rows(f"select {counts} from {diff.with_rows(causes)} where j.__change = 'changed'")
    return _largest_first(dict(zip(names, row, strict=True)))


def by_cause(diff: Differences, causes: Relation) -> tuple[CauseChanges, ...]:
    """Counts and samples of a relation of `diff.causes`, or of some of them. The largest come first."""
    tally: dict[tuple[Change, str], dict[str, int]] = {}
    query = f"select __change, __cause, _source, count(*) from {causes} as t group by 1, 2, 3"
    for change, cause, source, rows in diff.engine.rows(query):
        tally.setdefault((change, cause), {})[source] = rows
    listed = (
        CauseChanges(change, cause, sum(sources.values()), _largest_first(sources), _samples(diff, causes, cause))
        for (change, cause), sources in tally.items()
    )
    return tuple(sorted(listed, key=lambda cause: (-cause.rows, cause.change, cause.cause)))


def _sampled(diff: Differences, causes: Relation, cause: str) -> Query:
    """A row for each source and reason. If those are fewer than `SAMPLES`, more follow, with new details first."""
    # The detail of a merged row starts with the id that it is merged into.
    detail = "regexp_replace(j.__detail, '^[^ ]+', '')" if cause in CAUSES["merged"].values() else "j.__detail"
    columns = ", ".join(sql.case([(diff.differs(name), sql.text(name))]) for name in diff.content.columns)
    return f"""
        with reasons as (
            select j.*, concat_ws(' ', regexp_replace({detail}, {_PARTICULARS}, '', 'g'), {columns}) as reason
            from {diff.with_rows(causes)} where j.__cause = {sql.text(cause)}),
        numbered as (
            select *, count(*) over (partition by _source, reason) as alike,
                row_number() over (partition by _source, reason order by {ORDER}) as in_reason,
                row_number() over (partition by _source, reason, __detail order by {ORDER}) as in_detail
            from reasons as j),
        ranked as (
            select *, row_number() over (order by in_detail, in_reason, {ORDER}) as overall,
                row_number() over (partition by _source order by in_reason, alike desc, {ORDER}) as in_source
            from numbered as j where in_detail <= {SAMPLES})
        select * from ranked where overall <= {SAMPLES} or (in_reason = 1 and in_source <= {_MOST_REASONS})"""


def _samples(diff: Differences, causes: Relation, cause: str) -> tuple[Sample, ...]:
    is_edge, columns = diff.content.kind == "edges", list(diff.content.columns)
    label = f"concat_ws(' ', {', '.join(map(diff.latest, TRIPLE))})" if is_edge else diff.latest("name")
    cells = ", ".join(sql.case([(diff.differs(name), value)]) for name in columns for value in diff.shown_values(name))
    chosen = diff.space.keep(_sampled(diff, causes, cause))
    rows = diff.engine.rows(f"""
        select {diff.latest("id")}, {label}, j._source, j._file, j._line, j.__detail, {cells}
        from {diff.with_rows(chosen)} order by {ORDER}""")
    return tuple(
        Sample(
            identifier,
            _shown(name),
            source,
            file,
            line,
            detail,
            tuple(
                ValueChange(column, _shown(before), _shown(after))
                for column, before, after in zip(columns, values[::2], values[1::2], strict=True)
                if before != after
            ),
        )
        for identifier, name, source, file, line, detail, *values in rows
    )


def _shown(value: str | None) -> str | None:
    if value is None:
        return None
    return value[:_LONGEST_VALUE].replace(ITEM_SEPARATOR, "|") + ("…" if len(value) > _LONGEST_VALUE else "")


def attribution_changes(old: Attributed, new: Attributed) -> tuple[AttributionChange, ...]:
    """The versions, licences and the like that differ between two releases."""

    def by_field(of_graph: Mapping[str, str | None], of_inputs: Mapping[str, Attribution]) -> dict[_Field, str]:
        stated = [(None, of_graph), *((name, attribution.known()) for name, attribution in of_inputs.items())]
        return {(name, field): value for name, values in stated for field, value in values.items() if value}

    before, after = by_field(*old), by_field(*new)
    changed = (key for key in after | before if before.get(key) != after.get(key))
    return tuple(AttributionChange(*key, before.get(key), after.get(key)) for key in changed)


def _attributed(release: ReleaseTables) -> Attributed:
    names = [attribute.name for attribute in fields(Attribution)]
    of_inputs: dict[str, Attribution] = {}
    for name, key in (("sources", "source"), ("mapping_sets", "file")):
        if (table := release.tables.get(name)) and table.columns.keys() >= {key, "rank", *names}:
            query = f"select {sql.names([key, *names])} from {table.relation} order by rank"
            of_inputs |= {label: Attribution(*values) for label, *values in release.engine.rows(query)}
    return {name: release.info.get(name) for name in ("license", "description", "url")}, of_inputs
