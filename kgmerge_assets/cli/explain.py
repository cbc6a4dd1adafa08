"""`kgmerge explain`."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kgmerge_assets.cli import options
from kgmerge_assets.cli.causes import cause_lines
from kgmerge_assets.cli.terminal import file_and_line, one_line, say
from kgmerge_assets.model.errors import UsageError

if TYPE_CHECKING:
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

_LINES_SHOWN = 20
_LONGEST_VALUE = 120
_FATES = {"kept": "is in the graph", "missing": "is missing: no source has a row for it"}


@click.command("explain", short_help="Say where an id or a triple came from, and what became of it.")
@click.argument("question", metavar="ID | SUBJECT PREDICATE OBJECT", nargs=-1, required=True)
@click.option(
    "--db",
    "path",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The release's database, a release folder or a project folder. [default: the project's release]",
)
@click.option(
    "--since",
    type=click.Path(path_type=Path),
    metavar="RELEASE",
    help="An earlier release to compare with. [default: the kept release before it]",
)
@options.as_json
def command(question: tuple[str, ...], path: Path | None, since: Path | None, as_json: bool) -> None:
    """Say where a node or edge came from, what became of it, and how it changed since the last release.

    ID is a node's or an edge's id, now or in its source. An edge can also be named by its triple.
    """
    from kgmerge_assets.inspection.explaining import explain
    from kgmerge_assets.inspection.opening import earlier_release, releases

    with releases(path or _own_release()) as [release], earlier_release(release, since) as earlier:
        found = explain(release, question, earlier)
    if as_json:
        say(json.dumps(asdict(found), indent=2))
        return
    blocks = [list(_story("Node", each, found.id)) for each in found.nodes]
    blocks += [list(_story("Edge", each, found.id)) for each in found.edges]
    if found.rejected:
        lines = [f"{_origin(each.origin)}: {each.reason}" for each in found.rejected]
        blocks.append(list(_section("Rejected rows that name it", lines))[1:])
    blocks.append(list(_since(found)))
    say("\n\n".join("\n".join(map(one_line, block)) for block in blocks if block))


def _since(found: "Explanation") -> Iterator[str]:
    if not (since := found.previous) or not (since.nodes or since.edges):
        return
    last = f"the last release ({since.version})" if since.version else "the last release"
    has_left = since.was_in_graph and not any(each.fate == "kept" for each in (*found.nodes, *found.edges))
    yield f"{found.id} was in {last}, and has left the graph:" if has_left else f"Since {last}:"
    for kind, causes in (("nodes", since.nodes), ("edges", since.edges)):
        yield from (f"  {line}" for cause in causes for line in cause_lines(kind, cause))


def _own_release() -> Path:
    from kgmerge_assets.inspection.opening import published_by

    try:
        return published_by(None)
    except UsageError as error:
        raise UsageError(f"{error} To read another project or a database, give it with --db.") from None


def _story(kind: str, story: "Story", asked: str) -> Iterator[str]:
    fate = _FATES.get(story.fate) or f"was removed ({story.fate}): {story.rule}"
    yield f"{kind} {story.id or 'without an id'}{f' ({story.label})' if story.label else ''} {fate}."
    if asked not in (story.id, story.label):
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
        yield from (f"  {line}" for each in story.fields for line in _field(each))
    if story.edges:
        yield from _edges(story.edges)


def _section(title: str, lines: Sequence[str], total: int = 0) -> Iterator[str]:
    if lines:
        yield from ("", f"{title}:")
        yield from (f"  {line}" for line in _cut(lines, total))


def _cut(lines: Sequence[str], total: int = 0) -> list[str]:
    more = max(total, len(lines)) - _LINES_SHOWN
    return [*lines[:_LINES_SHOWN], *([f"and {more:,} more"] if more > 0 else [])]


def _origin(origin: "RowOrigin") -> str:
    return f"{origin.source} ({file_and_line(origin.file, origin.line)})" if origin.file else str(origin.source)


def _step(step: "Step") -> str:
    how = (
        "prefix respelt"
        if step.how == "respelt"
        else ", ".join(filter(None, [step.predicate, file_and_line(step.file, step.line)]))
    )
    return f"{step.from_id} -> {step.to_id}  ({how})"


def _refusal(refusal: "Refusal") -> str:
    why = ": ".join(filter(None, [refusal.reason, refusal.detail]))
    return f"{refusal.object_id} -> {refusal.subject_id}  ({file_and_line(refusal.file, refusal.line)}) {why}"


def _field(field: "FieldStory") -> Iterator[str]:
    kept = "; ".join(_by_source(field.values)) or "(none)"
    yield f"{field.column}: {kept}"
    lost = [f"lost: {_shortened([each])}  [{_origin(each.origin)}]" for each in field.lost if each.origin]
    yield from (f"    {line}" for line in _cut(lost))


def _by_source(values: Iterable["Value"]) -> Iterator[str]:
    for source, group in groupby(values, lambda each: each.origin and each.origin.source):
        yield f"{_shortened(group)}  [{source or 'added by the merge'}]"


def _shortened(values: Iterable["Value"]) -> str:
    text = " | ".join(each.value for each in values)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."


def _edges(edges: "NodeEdges") -> Iterator[str]:
    yield from ("", f"Edges: {edges.kept:,} kept, {edges.dangling:,} dangling, {edges.filtered:,} filtered")
    for each in edges.lost:
        yield f"  {each.rows:,} {each.fate}: {each.rule}"
        yield from (f"    {_origin(sample)}: {sample.written}" for sample in each.samples)
