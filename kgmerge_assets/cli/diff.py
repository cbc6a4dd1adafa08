"""`kgmerge diff`."""

import json
from collections.abc import Iterator
from dataclasses import asdict, astuple
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kgmerge_assets.cli import options
from kgmerge_assets.cli.terminal import one_line, place, say, table

if TYPE_CHECKING:
    from kgmerge_assets.inspection.changes import CauseChanges, KindDiff

_SAMPLES_SHOWN = 3


@click.command("diff")
@click.argument("old", type=click.Path(path_type=Path))
@click.argument("new", type=click.Path(path_type=Path))
@options.as_json
def command(old: Path, new: Path, as_json: bool) -> None:
    """Say what changed between two releases, and why.

    OLD and NEW are each a kgmerge or koza database, a release folder or a project folder.
    """
    from kgmerge_assets.inspection.comparing import compare_releases
    from kgmerge_assets.inspection.opening import releases

    with releases(old, new) as both:
        found = compare_releases(*both)
    if as_json:
        say(json.dumps(asdict(found), indent=2))
        return
    kinds = {"nodes": found.nodes, "edges": found.edges}
    totals = [(kind, each.before, each.after, each.added, each.removed, each.changed) for kind, each in kinds.items()]
    say(table(["", "before", "after", "added", "removed", "changed"], totals))
    for kind, each in kinds.items():
        for block in _details(kind, each):
            say(f"\n{block}")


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
