"""Comparing two graphs on any engine: counting and sampling their differences."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import fields
from pathlib import Path

from kgmerge_assets.engines.base import Engine, Workspace
from kgmerge_assets.inspection.changed_rows import write_changed_rows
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
from kgmerge_assets.inspection.differences import ORDER, Differences
from kgmerge_assets.inspection.published_tables import ReleaseTables
from kgmerge_assets.model import sql
from kgmerge_assets.model.attribution import Attribution, AttributionChange
from kgmerge_assets.model.schema import ITEM_SEPARATOR, KINDS, TRIPLE, Kind

SAMPLES = 5
_MOST_REASONS = 10
# What differs between details that give one reason: a line number, and an id but for its prefix.
_PARTICULARS = sql.text(r", line [0-9]+|:[^ ]+")
_LONGEST_VALUE = 300


def compare_releases(old: ReleaseTables, new: ReleaseTables, rows_file: Path | None = None) -> ReleaseDiff:
    """Both must be open on one engine. Every row that differs is also written to `rows_file`."""
    graphs = published_graph(old), published_graph(new)
    with Workspace(new.engine) as space:
        found = {kind: Differences(space, kind, *graphs) for kind in KINDS}
        nodes, edges = (_summary(found[kind], old.count(kind), new.count(kind)) for kind in KINDS)
        if rows_file:
            write_changed_rows(new.engine.local, found.values(), rows_file)
    return ReleaseDiff(nodes, edges, tuple(_metadata_changes(old, new)))


def compare(engine: Engine, kind: Kind, old: ComparedGraph, new: ComparedGraph, before: int, after: int) -> KindDiff:
    """The graphs may leave out rows that both have. `before` and `after` count all rows."""
    with Workspace(engine) as space:
        return _summary(Differences(space, kind, old, new), before, after)


def _summary(found: Differences, before: int, after: int) -> KindDiff:
    if not found.causes:
        return KindDiff(before, after)
    causes = by_cause(found, found.causes)
    counts: dict[Change, Counter[str]] = {"added": Counter(), "removed": Counter(), "changed": Counter()}
    for each in causes:
        counts[each.change].update(each.sources)
    sources = _largest_first(sum(counts.values(), Counter()))
    by_source = tuple(SourceChanges(source, *(each[source] for each in counts.values())) for source in sources)
    added, removed, changed = (each.total() for each in counts.values())
    return KindDiff(before, after, added, removed, changed, by_source, causes, _columns(found) if changed else {})


def _largest_first(counts: Mapping[str, int]) -> dict[str, int]:
    return dict(sorted(((name, rows) for name, rows in counts.items() if rows), key=lambda each: (-each[1], each[0])))


def _columns(found: Differences) -> dict[str, int]:
    names = list(found.content.columns)
    counts = ", ".join(f"count(case when {found.differs(name)} then 1 end)" for name in names)
    [row] = found.engine.rows(f"select {counts} from {found.with_rows(str(found.causes))} where j.__change = 'changed'")
    return _largest_first(dict(zip(names, row, strict=True)))


def by_cause(found: Differences, causes: str) -> tuple[CauseChanges, ...]:
    """Counts and samples of a relation of `found.causes`, or of some of them. The largest come first."""
    tally: dict[tuple[Change, str], dict[str, int]] = {}
    query = f"select __change, __cause, _source, count(*) from {causes} as t group by 1, 2, 3"
    for change, cause, source, rows in found.engine.rows(query):
        tally.setdefault((change, cause), {})[source] = rows
    listed = (
        CauseChanges(change, cause, sum(sources.values()), _largest_first(sources), _samples(found, causes, cause))
        for (change, cause), sources in tally.items()
    )
    return tuple(sorted(listed, key=lambda each: (-each.rows, each.change, each.cause)))


def _sampled(found: Differences, causes: str, cause: str) -> str:
    """A row for each source and reason. If those are fewer than `SAMPLES`, more follow, with new details first."""
    # The detail of a merged row starts with the id that it is merged into.
    detail = "regexp_replace(j.__detail, '^[^ ]+', '')" if cause in CAUSES["merged"].values() else "j.__detail"
    columns = ", ".join(sql.case([(found.differs(name), sql.text(name))]) for name in found.content.columns)
    return f"""
        with reasons as (
            select j.*, concat_ws(' ', regexp_replace({detail}, {_PARTICULARS}, '', 'g'), {columns}) as reason
            from {found.with_rows(causes)} where j.__cause = {sql.text(cause)}),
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


def _samples(found: Differences, causes: str, cause: str) -> tuple[Sample, ...]:
    is_edge, columns = found.content.kind == "edges", list(found.content.columns)
    label = f"concat_ws(' ', {', '.join(map(found.latest, TRIPLE))})" if is_edge else found.latest("name")
    cells = ", ".join(
        sql.case([(found.differs(name), value)]) for name in columns for value in found.shown_values(name)
    )
    chosen = found.space.keep(_sampled(found, causes, cause))
    rows = found.engine.rows(f"""
        select {found.latest("id")}, {label}, j._source, j._file, j._line, j.__detail, {cells}
        from {found.with_rows(chosen)} order by {ORDER}""")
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


def _metadata_changes(old: ReleaseTables, new: ReleaseTables) -> Iterator[AttributionChange]:
    """An older release that records none of this is not compared."""
    before, after = (
        _metadata(each) if "mapping_sets" in old.tables.keys() & new.tables.keys() else {} for each in (old, new)
    )
    for key in after | before:
        if before.get(key) != after.get(key):
            yield AttributionChange(*key, before.get(key), after.get(key))


def _metadata(release: ReleaseTables) -> dict[tuple[str | None, str], str]:
    """The versions, licences and the like, by source or mapping file and by field."""
    found: dict[tuple[str | None, str], str] = {
        (None, name): release.info[name] for name in ("license", "description", "url") if name in release.info
    }
    names = [each.name for each in fields(Attribution)]
    for name, key in (("sources", "source"), ("mapping_sets", "file")):
        if (table := release.tables.get(name)) and table.columns.keys() >= {key, "rank", *names}:
            query = f"select {sql.names([key, *names])} from {table.relation} order by rank"
            for label, *values in release.engine.rows(query):
                found |= {(label, field): value for field, value in zip(names, values, strict=True) if value}
    return found
