"""What the readers take and give: files, requests, and blocks of rows that have no KGX meaning yet."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa

from kgmerge_assets.model.attribution import Attribution
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import LINE_BITS, Dataset, Kind
from kgmerge_assets.settings.source_settings import ReadOptions
from kgmerge_assets.system import arrays
from kgmerge_assets.system.arrays import Integers
from kgmerge_assets.system.parallel import in_order
from kgmerge_assets.system.paths import AnyPath

T = TypeVar("T")

BLOCK_BYTES = 8 << 20
BLOCK_ROWS = 1 << 16
# Every cell costs memory, even an empty one, so wide tables come in fewer rows.
BLOCK_CELLS = 1 << 22


@dataclass(frozen=True)
class InputFile:
    """A local file or folder of Parquet parts. `label` is the name users know it by, shown in messages and `_file`."""

    path: AnyPath
    label: str
    # For a database: the `select` that gives its rows, and which of a source's queries on this file that is.
    query: str | None = None
    query_number: int = 1

    @property
    def rows_label(self) -> str:
        """The `_file` of its rows. Each query numbers its rows from 1, so those of two must be told apart."""
        return self.label if self.query_number == 1 else f"{self.label} (query {self.query_number})"


@dataclass(frozen=True)
class Target:
    """What rows are to become: the nodes or the edges of a source."""

    source: str
    kind: Kind
    # Columns that keep only the first item of a list.
    single_valued: tuple[str, ...] = ()
    # Columns with the value for the rows that have none.
    provenance: tuple[tuple[str, str], ...] = ()
    # Names such as `p` and `P` that stand together somewhere in the source, and so are two columns in all of it.
    case_variants: tuple[str, ...] = ()
    # Whether edges lose their own ids. Rows that differ only in those are then stored alike.
    drops_edge_ids: bool = False
    # Whether a `negated` that is no boolean is stored as it is written, for `kgmerge check` to report.
    only_checked: bool = False


@dataclass(frozen=True)
class Values:
    """A column of Python values of any types. Rows other than `positions` are null."""

    positions: Integers
    values: list[Any]


@dataclass(frozen=True)
class JsonTexts:
    """A column of values that are each written as compact JSON. Rows other than `positions` are null."""

    positions: Integers
    texts: pa.Array


@dataclass(frozen=True)
class JsonValues:
    """A column of JSON values that all have one type, as an Arrow array of that type."""

    values: pa.Array


Cells: TypeAlias = pa.Array | Values | JsonTexts | JsonValues


@dataclass(frozen=True)
class Malformed:
    row: int
    reason: str
    content: str
    # The row's `_file`, if it is not the block's.
    label: str | None = None


class KindMissingError(DataError):
    """A file that could hold both kinds of rows has none of the kind asked for."""

    def __init__(self, label: str, kind: Kind | None, container: str, advice: str = "") -> None:
        what = f"no {kind}: it has no {container} named '{kind}'" if kind else f"no single {container} of rows"
        advice = advice or "Check that it is the right file, given as the right kind."
        super().__init__(f"{label} holds {what}. {advice}")


@dataclass(frozen=True)
class Request:
    """What a caller wants of a file. `is_header` knows a header by its names; without it, the layout decides."""

    options: ReadOptions
    kind: Kind | None = None
    is_header: Callable[[Sequence[str]], bool] | None = None
    # What a comment starts with.
    comment_mark: str = "#"
    # Filled while reading: the tables in archives whose names say neither nodes nor edges.
    passed_over: list[str] = field(default_factory=list, init=False)


@dataclass(frozen=True)
class Origin:
    """The file that rows come from, its number among the source's files, and what its positions count."""

    label: str
    index: int
    unit: str = "line"

    def rows(self, positions: Any) -> Any:
        return positions + (self.index << LINE_BITS)

    def malformed(self, position: int, reason: str, remedy: str, content: bytes, options: ReadOptions) -> Malformed:
        """A row to set aside, if the settings allow it."""
        if options.malformed == "fail":
            advice = f"{remedy}, or set `malformed: reject` to set such rows aside."
            raise DataError(f"{self.label}, {self.unit} {position}: {reason}. {advice}")
        return Malformed(self.rows(position), reason, content.decode(errors="replace").rstrip("\r\n"))


@dataclass(frozen=True)
class Block:
    """Columns under their names as written, which may be empty or repeat."""

    origin: Origin
    rows: Integers
    names: Sequence[str]
    columns: Sequence[Cells]
    malformed: Sequence[Malformed] = ()
    # Whether each row names its own fields, so that another block of the same file may have other columns.
    keyed: bool = False
    # The lines above the header.
    preamble: Sequence[str] = field(default=(), repr=False)
    # Each row's `_file` as a dictionary array, if they are not all the origin's label.
    labels: pa.Array = None
    # What separates the items in the file's `name:type[]` columns, if the file itself shows that.
    list_separator: str | None = None
    # The version and licence that the file states. A reader may set it on any of the file's blocks.
    stated: Attribution | None = None

    def files(self) -> pa.Array:
        return arrays.constant(self.origin.label, len(self.rows)) if self.labels is None else self.labels

    def location(self, position: int) -> str:
        """Where a row stands in its file, for a message."""
        line = int(self.rows[position]) % (1 << LINE_BITS)
        return f"{self.files()[int(position)].as_py()}, {self.origin.unit} {line}"


# A file is read by one thread but parsed by several, so a reader yields functions that each parse one block.
Job = Callable[[], Block]


def finished(jobs: Iterable[Job], finish: Callable[[Block], T]) -> Iterator[T]:
    """Run the jobs and pass each block to `finish`, on other threads and a few blocks ahead of the caller."""
    return in_order(lambda job: finish(job()), jobs)


def counted(first: int, count: int) -> Integers:
    return np.arange(first, first + count, dtype=np.int64)


def rows_per_block(width: int) -> int:
    return min(BLOCK_ROWS, BLOCK_CELLS // max(width, 1))


@dataclass(frozen=True)
class Ingested:
    """Rows in the common KGX schema, and those set aside.

    `rejected` has the text columns `reason` and `content`. `rows_read` is counted while parsing, apart from both.
    `rows_by_file` gives the rows read under each `_file`. `prefixes` counts the ids by `COLUMN:PREFIX`.
    """

    accepted: Dataset
    rejected: Dataset
    rows_read: int
    rows_by_file: dict[str, int]
    prefixes: dict[str, int] = field(default_factory=dict)
    # Each `_file` that is an ontology, with the version and licence that it states.
    ontologies: dict[str, Attribution] = field(default_factory=dict)
    # The tables in archives that were not read, since their names say neither nodes nor edges.
    passed_over: tuple[str, ...] = ()
    # The `Target.case_variants` that its blocks showed, each set once.
    case_variants: tuple[tuple[str, ...], ...] = ()


@dataclass(frozen=True)
class MappingSet:
    """An SSSOM file's rows.

    The parts have `_row`, `_file`, the text columns `subject_id`, `predicate_id` and `object_id`, the float
    `confidence`, and four booleans: `negated`, `literal`, `disputed` (by its reviewer) and `irregular` (a side is
    probably not one id). IRIs are contracted by the file's own `curie_map`.
    """

    rows: Dataset
    has_predicates: bool
    curie_map: dict[str, str]
    stated: Attribution
