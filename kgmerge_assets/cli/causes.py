"""The changes with one cause, as `diff` and `explain` print them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from kgmerge_assets.cli.terminal import file_and_line

if TYPE_CHECKING:
    from kgmerge_assets.inspection.changes import CauseChanges


def cause_lines(kind: str, cause: "CauseChanges") -> Iterator[str]:
    sources = ", ".join(f"{source} {rows:,}" for source, rows in cause.sources.items())
    yield f"{kind.title()} {cause.change}, {cause.cause}: {cause.rows:,} ({sources})"
    for sample in cause.samples:
        shown = filter(None, [sample.id if kind == "nodes" else None, sample.label])
        yield f"  {' '.join(shown)}  ({file_and_line(sample.file, sample.line) or sample.source})"
        if sample.detail:
            yield f"      [{sample.detail}]"
        for value in sample.values:
            yield f"      {value.column}: {value.before or '(none)'} -> {value.after or '(none)'}"
    if cause.rows > len(cause.samples):
        yield f"  and {cause.rows - len(cause.samples):,} more"
