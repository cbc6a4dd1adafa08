"""`kgmerge diff`."""

import json
from collections.abc import Iterator
from dataclasses import asdict, astuple
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kgmerge_assets.cli import options
from kgmerge_assets.cli.terminal import one_line, place, say, table
from kgmerge_assets.model.errors import UsageError

if TYPE_CHECKING:
    from kgmerge_assets.inspection.changes import CauseChanges, GraphDiff, KindDiff

_SAMPLES_SHOWN = 3


@click.command("diff")
@click.argument("old", required=False)
@click.argument("new", required=False)
@options.as_json
def command(old: str | None, new: str | None, as_json: bool) -> None:
    """Say what changed between two releases, and why.

    OLD and NEW are each a kgmerge or koza database, a release folder, a project or PROJECT@VERSION. Given one project,
    or none, this compares its current release with the one before.
    """
    from kgmerge_assets.inspection.comparing import compare_releases
    from kgmerge_assets.inspection.opening import releases

    with releases(*((Path(old), Path(new)) if old and new else _last_two(old))) as both:
        found = compare_releases(*both)
    say(json.dumps(asdict(found), indent=2) if as_json else described(found))


def described(found: "GraphDiff") -> str:
    kinds = {"nodes": found.nodes, "edges": found.edges}
    totals = [(kind, each.before, each.after, each.added, each.removed, each.changed) for kind, each in kinds.items()]
    details = (block for kind, each in kinds.items() for block in _details(kind, each))
    return "\n\n".join([table(["", "before", "after", "added", "removed", "changed"], totals), *details])


def _last_two(project: str | None) -> tuple[Path, Path]:
    from kgmerge_assets.inspection.opening import place_of
    from kgmerge_assets.project.named_releases import history_and_release

    history, new = history_and_release(project)
    if not (old := history.before(new)):
        raise UsageError(f"No release before version {new.version} is kept. Name two releases to compare.")
    return place_of(history, old), place_of(history, new)


def _details(kind: str, found: "KindDiff") -> Iterator[str]:
    if found.by_source:
        yield table([f"{kind} by source", "added", "removed", "changed"], list(map(astuple, found.by_source)))
    if found.columns:
        yield table([f"changed {kind} by column", "rows"], list(found.columns.items()))
    for cause in found.by_cause:
        yield "\n".join(map(one_line, _cause(kind, cause)))


def _cause(kind: str, cause: "CauseChanges") -> Iterator[str]:
    sources = ", ".join(f"{source} {rows:,}" for source, rows in cause.sources.items())
    yield f"{kind.title()} {cause.change}, {cause.cause}: {cause.rows:,} ({sources})"
    for sample in cause.samples[:_SAMPLES_SHOWN]:
        shown = [sample.id if kind == "nodes" else None, sample.label, sample.detail and f"[{sample.detail}]"]
        yield f"  {' '.join(filter(None, shown))}  ({place(sample.file, sample.line) or sample.source})"
        for value in sample.values:
            yield f"      {value.column}: {value.before or '(none)'} -> {value.after or '(none)'}"
