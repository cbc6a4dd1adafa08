"""What `kgmerge diff`, `kgmerge explain` and `kgmerge check` print."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple
from itertools import groupby
from typing import TYPE_CHECKING

from kgmerge_assets.cli.terminal import one_line, table
from kgmerge_assets.rules.identity.reasons import AMBIGUOUS

if TYPE_CHECKING:
    from kgmerge_assets.inspection.changes import CauseChanges, KindDiff, ReleaseDiff
    from kgmerge_assets.inspection.stories import (
        Explanation,
        FieldStory,
        NodeEdges,
        Refusal,
        RowOrigin,
        Step,
        Story,
        Value,
    )
    from kgmerge_assets.qc.file_check import Checked
_LINES_SHOWN = 20
_LONGEST_VALUE = 120
_OUTCOMES = {"kept": "is in the graph", "missing": "is missing: no source has a row for it"}


def described_diff(diff: "ReleaseDiff") -> str:
    kinds = {"nodes": diff.nodes, "edges": diff.edges}
    totals = [(kind, rows.before, rows.after, rows.added, rows.removed, rows.changed) for kind, rows in kinds.items()]
    details = [block for kind, rows in kinds.items() for block in _details(kind, rows)]
    if diff.metadata:
        changes = [
            (change.source or "the graph", change.field, change.before or "(none)", change.after or "(none)")
            for change in diff.metadata
        ]
        details.append(table(["metadata of", "field", "before", "after"], changes))
    return "\n\n".join([table(["", "before", "after", "added", "removed", "changed"], totals), *details])


def _details(kind: str, diff: "KindDiff") -> Iterator[str]:
    if diff.by_source:
        yield table([f"{kind} by source", "added", "removed", "changed"], list(map(astuple, diff.by_source)))
    if diff.columns:
        yield table([f"changed {kind} by column", "rows"], list(diff.columns.items()))
    for cause in diff.by_cause:
        yield "\n".join(map(one_line, _cause_lines(kind, cause)))


def _cause_lines(kind: str, cause: "CauseChanges") -> Iterator[str]:
    sources = ", ".join(f"{source} {rows:,}" for source, rows in cause.sources.items())
    yield f"{kind.title()} {cause.change}, {cause.cause}: {cause.rows:,} ({sources})"
    for sample in cause.samples:
        shown = filter(None, [sample.id if kind == "nodes" else None, sample.label])
        yield f"  {' '.join(shown)}  ({_file_and_line(sample.file, sample.line) or sample.source})"
        if sample.detail:
            yield f"      [{sample.detail}]"
        for value in sample.values:
            yield f"      {value.column}: {value.before or '(none)'} -> {value.after or '(none)'}"
    if cause.rows > len(cause.samples):
        yield f"  and {cause.rows - len(cause.samples):,} more"


def described_explanation(explanation: "Explanation") -> str:
    blocks = [list(_matches(explanation))]
    # A name is no other id of its node.
    asked = None if explanation.matches else explanation.id
    blocks += [list(_story("Node", node, asked)) for node in explanation.nodes]
    blocks += [list(_story("Edge", edge, explanation.id)) for edge in explanation.edges]
    if explanation.rejected:
        lines = [f"{_origin(row.origin)}: {row.reason}" for row in explanation.rejected]
        blocks.append(list(_section("Rejected rows that name it", lines))[1:])
    blocks.append(list(_since(explanation)))
    return "\n\n".join("\n".join(map(one_line, block)) for block in blocks if block)


def _matches(explanation: "Explanation") -> Iterator[str]:
    lines = [
        f"{_named(match.id, match.name)}, {match.category or 'no category'}: {match.column} {match.value}"
        for match in explanation.matches
    ]
    title = f"Nodes that match '{explanation.id}', best first" if len(lines) > 1 else "One node matches"
    yield from list(_section(title, lines))[1:]


def _named(identifier: str, name: str | None) -> str:
    return f"{identifier} ({name})" if name else identifier


def _since(explanation: "Explanation") -> Iterator[str]:
    if not (since := explanation.previous) or not (since.nodes or since.edges):
        return
    last = f"the last release ({since.version})" if since.version else "the last release"
    has_left = since.was_in_graph and not any(
        story.fate == "kept" for story in (*explanation.nodes, *explanation.edges)
    )
    yield f"{explanation.id} was in {last}, and has left the graph:" if has_left else f"Since {last}:"
    for kind, causes in (("nodes", since.nodes), ("edges", since.edges)):
        yield from (f"  {line}" for cause in causes for line in _cause_lines(kind, cause))


def _story(kind: str, story: "Story", asked: str | None) -> Iterator[str]:
    outcome = _OUTCOMES.get(story.fate) or f"was removed ({story.fate}): {story.rule}"
    yield f"{kind} {_named(story.id or 'without an id', story.label)} {outcome}."
    if kind == "Node" and asked != story.id and asked in _ambiguous_ids(story):
        yield f"It is one of the matches of {asked}, which is ambiguous."
    elif asked not in (None, story.id, story.label):
        yield f"{asked} is {'another id of it' if kind == 'Node' else 'another way to name it'}."
    if story.fate == "kept" and not story.rows:
        yield "It is a placeholder for an end that no source has a row for."
    rows = [_origin(row) + (f": {row.written}" if row.written else "") for row in story.rows]
    yield from _section("Read from", rows, story.row_count)
    yield from _section("Mappings followed", list(map(_step, story.mappings_followed)))
    yield from _section("Mappings that lead to it", list(map(_step, story.other_mappings)))
    yield from _section("Mappings refused", list(map(_refusal, story.mappings_refused)))
    yield from _section("Mappings unused", list(map(_refusal, story.mappings_unused)))
    if story.fields:
        yield from ("", "Fields:")
        yield from (f"  {line}" for field in story.fields for line in _field(field))
    if story.edges:
        yield from _edges(story.edges)


def _ambiguous_ids(story: "Story") -> set[str]:
    return {refusal.object_id for refusal in story.mappings_refused if refusal.reason == AMBIGUOUS}


def _section(title: str, lines: Sequence[str], total: int = 0) -> Iterator[str]:
    if lines:
        yield from ("", f"{title}:")
        yield from (f"  {line}" for line in _cut(lines, total))


def _cut(lines: Sequence[str], total: int = 0) -> list[str]:
    more = max(total, len(lines)) - len(lines[:_LINES_SHOWN])
    return [*lines[:_LINES_SHOWN], *([f"and {more:,} more"] if more > 0 else [])]


def _origin(origin: "RowOrigin") -> str:
    return f"{origin.source} ({_file_and_line(origin.file, origin.line)})" if origin.file else str(origin.source)


def _step(step: "Step") -> str:
    mapping = ", ".join(filter(None, [step.predicate, _file_and_line(step.file, step.line)]))
    how = "prefix respelt" if step.how == "respelt" else mapping
    return f"{step.from_id} -> {step.to_id}  ({how})"


def _refusal(refusal: "Refusal") -> str:
    why = ": ".join(filter(None, [refusal.reason, refusal.detail]))
    return f"{refusal.object_id} -> {refusal.subject_id}  ({_file_and_line(refusal.file, refusal.line)}) {why}"


def _field(field: "FieldStory") -> Iterator[str]:
    kept = "; ".join(_by_source(field.values)) or "(none)"
    yield f"{field.column}: {kept}"
    lost = [f"lost: {_shortened([value])}  [{_origin(value.origin)}]" for value in field.lost if value.origin]
    yield from (f"    {line}" for line in _cut(lost))


def _by_source(values: Iterable["Value"]) -> Iterator[str]:
    for source, group in groupby(values, lambda value: value.origin and value.origin.source):
        yield f"{_shortened(group)}  [{source or 'added by the merge'}]"


def _shortened(values: Iterable["Value"]) -> str:
    text = " | ".join(value.value for value in values)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."


def _edges(edges: "NodeEdges") -> Iterator[str]:
    yield from ("", f"Edges: {edges.kept:,} kept, {edges.dangling:,} dangling, {edges.filtered:,} filtered")
    for lost in edges.lost:
        yield f"  {lost.rows:,} {lost.fate}: {lost.rule}"
        yield from (f"    {_origin(sample)}: {sample.written}" for sample in lost.samples)
    for group in edges.neighbours:
        role = "subject" if group.direction == "out" else "object"
        lines = [f"{_named(node.id, node.name)}  [{', '.join(node.sources)}]" for node in group.samples]
        title = f"As the {role} of {'negated ' * group.negated}{group.predicate}"
        yield from _section(title, lines, group.count)


def _file_and_line(file: str | None, line: int | None) -> str:
    return ", ".join(filter(None, [file, f"line {line}" if line else None]))


# Of each rule, so that one rule cannot push the others off the screen.
_PATTERNS_SHOWN = 3


def described_check(checked: "Checked", show_all: bool) -> str:
    from kgmerge_assets.qc.tally import amount

    lines = [checked.verdict, *checked.notes]
    for group in ("errors", "warnings"):
        for rule, of_rule in groupby(checked.of_group(group), lambda fault: fault.finding):
            faults = list(of_rule)
            shown = faults if show_all else faults[:_PATTERNS_SHOWN]
            lines += ["", f"{group[:-1].capitalize()}: {rule}"]
            for fault in shown:
                if fault.file:
                    lines.append(f"  {amount(fault.count, fault.kind)}: {fault.message}")
                    lines.append(f"    {_file_and_line(fault.file, fault.line)}: {fault.example}")
                else:
                    lines.append(f"  {fault.message}")
            if rest := faults[len(shown) :]:
                rows = amount(sum(fault.count for fault in rest), "rows")
                lines.append(f"  And {amount(len(rest), 'more patterns')}, in {rows}. --all prints them.")
    return "\n".join(map(one_line, lines))
