"""What `explain` finds. `dataclasses.asdict` of an `Explanation` is the JSON that `kgmerge explain --json` prints."""

from dataclasses import dataclass, field
from typing import Literal

from kgmerge_assets.inspection.changes import CauseChanges

LISTED = 200
# A node's fate is `missing` if edges or mappings name its id and no node row has it.
Fate = Literal["kept", "filtered", "dangling", "singleton", "missing"]


@dataclass(frozen=True)
class RowOrigin:
    """An input row. `written` is the id, or an edge's triple, as that row gave it, where the release tells."""

    source: str | None
    file: str | None
    line: int | None
    written: str | None = None


@dataclass(frozen=True)
class Value:
    """A value or list item, and the best-ranked row that gave it. One that no row gave was added by the merge."""

    value: str
    origin: RowOrigin | None


@dataclass(frozen=True)
class FieldStory:
    column: str
    values: tuple[Value, ...]
    lost: tuple[Value, ...]


@dataclass(frozen=True)
class Step:
    """One rewrite of an id: a mapping row, or else a prefix that was respelt."""

    from_id: str
    to_id: str
    how: Literal["mapped", "respelt"]
    predicate: str | None = None
    file: str | None = None
    line: int | None = None


@dataclass(frozen=True)
class Refusal:
    """A mapping row that was not applied: refused, or unused."""

    subject_id: str
    object_id: str
    reason: str
    detail: str | None
    file: str | None
    line: int | None


@dataclass(frozen=True)
class LostEdges:
    """A node's edges that one rule removed."""

    fate: Fate
    rule: str
    rows: int
    samples: tuple[RowOrigin, ...]


@dataclass(frozen=True)
class Neighbour:
    """The node at the other end of some edges, and the sources that gave them."""

    id: str
    name: str | None
    sources: tuple[str, ...]


@dataclass(frozen=True)
class Neighbours:
    """A node's neighbours by one predicate. The direction is `out` where the node is the subject."""

    predicate: str
    direction: Literal["out", "in"]
    negated: bool
    count: int
    samples: tuple[Neighbour, ...]


@dataclass(frozen=True)
class NodeEdges:
    kept: int
    dangling: int
    filtered: int
    lost: tuple[LostEdges, ...]
    neighbours: tuple[Neighbours, ...]


@dataclass(frozen=True)
class Story:
    """All that a release tells about one node or edge. Listings are cut at `LISTED` entries."""

    id: str | None
    fate: Fate
    # A node's name, or an edge's triple.
    label: str | None = None
    # What removed it.
    rule: str | None = None
    row_count: int = 0
    rows: tuple[RowOrigin, ...] = ()
    fields: tuple[FieldStory, ...] = ()
    # The way from the id that was asked about, or from an edge's ends as they were written.
    mappings_followed: tuple[Step, ...] = ()
    # The other mappings that lead to a node.
    other_mappings: tuple[Step, ...] = ()
    mappings_refused: tuple[Refusal, ...] = ()
    edges: NodeEdges | None = None
    mappings_unused: tuple[Refusal, ...] = ()


@dataclass(frozen=True)
class Rejection:
    origin: RowOrigin
    reason: str
    content: str


@dataclass(frozen=True)
class SinceRelease:
    """How the nodes and edges that were asked about, and those nodes' edges, differ from an earlier release's."""

    version: str | None
    was_in_graph: bool
    nodes: tuple[CauseChanges, ...]
    edges: tuple[CauseChanges, ...]


@dataclass(frozen=True)
class Match:
    """A node that was found by the `value` that it has in a `column`."""

    id: str
    name: str | None
    category: str | None
    column: str
    value: str


@dataclass(frozen=True)
class Explanation:
    """One id can stand for a node and for edges, and several sources can use one edge id."""

    id: str
    nodes: list[Story] = field(default_factory=list)
    edges: list[Story] = field(default_factory=list)
    rejected: list[Rejection] = field(default_factory=list)
    # None if there is no earlier release.
    previous: SinceRelease | None = None
    # If the question was a name: the nodes that have it, best first. `nodes` tells of the first.
    matches: list[Match] = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        return not (self.nodes or self.edges or self.rejected)
