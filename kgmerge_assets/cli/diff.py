"""`kgmerge diff`."""

import json
from collections.abc import Iterator
from dataclasses import asdict, astuple
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kgmerge_assets.cli import options
from kgmerge_assets.cli.causes import cause_lines
from kgmerge_assets.cli.terminal import one_line, say, table
from kgmerge_assets.model.errors import UsageError

if TYPE_CHECKING:
    from kgmerge_assets.inspection.changes import KindDiff, ReleaseDiff


@click.command("diff")
@click.argument("old", required=False)
@click.argument("new", required=False)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Also write every added, removed and changed row to this .tsv, .csv, .jsonl or .parquet file.",
)
@options.as_json
def command(old: str | None, new: str | None, output: Path | None, as_json: bool) -> None:
    """Say what changed between two releases, and why.

    OLD and NEW are each a kgmerge or koza database, a release folder, a project or PROJECT@VERSION. Given one project,
    or none, this compares its current release with the one before.
    """
    from kgmerge_assets.inspection.comparing import check_target, compare_releases
    from kgmerge_assets.inspection.opening import releases

    if output:
        check_target(output)
    with releases(*((Path(old), Path(new)) if old and new else _last_two(old))) as both:
        found = compare_releases(both[0], both[1], output)
    if as_json:
        say(json.dumps({key: value for key, value in asdict(found).items() if value}, indent=2))
        return
    say(described(found))


def described(found: "ReleaseDiff") -> str:
    kinds = {"nodes": found.nodes, "edges": found.edges}
    totals = [(kind, each.before, each.after, each.added, each.removed, each.changed) for kind, each in kinds.items()]
    details = [block for kind, each in kinds.items() for block in _details(kind, each)]
    if found.metadata:
        rows = [
            (each.source or "the graph", each.field, each.before or "(none)", each.after or "(none)")
            for each in found.metadata
        ]
        details.append(table(["metadata of", "field", "before", "after"], rows))
    return "\n\n".join([table(["", "before", "after", "added", "removed", "changed"], totals), *details])


def _last_two(project: str | None) -> tuple[Path, Path]:
    from kgmerge_assets.inspection.opening import location_of
    from kgmerge_assets.project.outputs import history_and_release

    history, new = history_and_release(project)
    if not (old := history.before(new)):
        raise UsageError(f"No release before version {new.version} is kept. Name two releases to compare.")
    return location_of(history, old), location_of(history, new)


def _details(kind: str, found: "KindDiff") -> Iterator[str]:
    if found.by_source:
        yield table([f"{kind} by source", "added", "removed", "changed"], list(map(astuple, found.by_source)))
    if found.columns:
        yield table([f"changed {kind} by column", "rows"], list(found.columns.items()))
    for cause in found.by_cause:
        yield "\n".join(map(one_line, cause_lines(kind, cause)))
