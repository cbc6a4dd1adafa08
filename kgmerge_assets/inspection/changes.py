"""What a diff finds. `dataclasses.asdict` of a `ReleaseDiff` is the JSON that `kgmerge diff --json` prints."""

from dataclasses import dataclass, field
from typing import Literal

from kgmerge_assets.model.attribution import AttributionChange

Change = Literal["added", "removed", "changed"]

REMAPPED = "remapped"
EDITED = "values changed"
# Starts the cause of a change to a merged node or edge, if an input row joined or left it.
MERGED_ROW = "merged row "
# What the other release did with a row that only one release has, and so why the row was removed or added.
CAUSES: dict[str, dict[Change, str]] = {
    "absent": {"removed": "gone from the source", "added": "new in the source"},
    "dangling": {"removed": "now dangling", "added": "no longer dangling"},
    "rejected": {"removed": "now rejected", "added": "no longer rejected"},
    "filtered": {"removed": "filtered", "added": "no longer filtered"},
    "merged": {"removed": "merged", "added": "no longer merged"},
    "copied": {"removed": "no longer copied to this match", "added": "now copied to this match"},
    "singleton": {"removed": "now a singleton", "added": "no longer a singleton"},
}


@dataclass(frozen=True)
class ValueChange:
    """Values are text, with `|` between list items."""

    column: str
    before: str | None
    after: str | None


@dataclass(frozen=True)
class Sample:
    """A row as the new release has it, kept or not. If it has no trace of the row, as the old one had it."""

    id: str | None
    # A node's name, or an edge's triple.
    label: str | None
    source: str
    file: str | None
    line: int | None
    # Such as the filter's name, the missing id, the reason for rejecting it, or the id that it is merged into.
    detail: str | None
    values: tuple[ValueChange, ...] = ()


@dataclass(frozen=True)
class CauseChanges:
    change: Change
    cause: str
    rows: int
    sources: dict[str, int]
    samples: tuple[Sample, ...]


@dataclass(frozen=True)
class SourceChanges:
    source: str
    added: int
    removed: int
    changed: int


@dataclass(frozen=True)
class KindDiff:
    """The changes to the nodes or to the edges: `before + added - removed == after`. Listings put the largest first."""

    before: int
    after: int
    added: int = 0
    removed: int = 0
    changed: int = 0
    by_source: tuple[SourceChanges, ...] = ()
    by_cause: tuple[CauseChanges, ...] = ()
    # In how many of the changed rows each column differs.
    columns: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class GraphDiff:
    nodes: KindDiff
    edges: KindDiff

    @property
    def is_empty(self) -> bool:
        return not (self.nodes.by_cause or self.edges.by_cause)


@dataclass(frozen=True)
class ReleaseDiff(GraphDiff):
    """With the versions and licences that changed."""

    metadata: tuple[AttributionChange, ...] = ()
