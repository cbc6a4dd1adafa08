"""Cliques that a look-up finds, written to two Parquet files as they come: pairs of ids, and named leaders."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from kgmerge_assets.model.curies import prefix_of
from kgmerge_assets.model.schema import ITEM_SEPARATOR
from kgmerge_assets.model.spelling import Synonyms
from kgmerge_assets.system.paths import AnyPath, read_parquet

PAIRS = "pairs.parquet"
NAMES = "names.parquet"
_BLOCK_ROWS = 100_000


@dataclass(frozen=True)
class Clique:
    """Ids that are one thing. The first leads."""

    ids: Sequence[str]
    name: str | None = None
    categories: Sequence[str] = ()

    def __post_init__(self) -> None:
        texts = (*self.ids, *self.categories, self.name or "")
        if not self.ids or not all(self.ids) or not all(isinstance(each, str) for each in texts):
            raise ValueError("ids, names and categories must be text")


@dataclass(frozen=True)
class Question:
    """What to look up: the `id` column of a Parquet table."""

    ids: AnyPath
    synonyms: Synonyms
    # In lower case. Members with these prefixes may come to lead, so they are kept though the graph lacks them.
    leading_prefixes: tuple[str, ...]

    def each_id(self) -> Iterator[str]:
        for block in read_parquet(self.ids).sort_by("id").to_batches(_BLOCK_ROWS):
            yield from block["id"].to_pylist()


class _RowWriter:
    def __init__(self, file: IO[bytes], *texts: str) -> None:
        self._schema = pa.schema({"_row": pa.int64(), **dict.fromkeys(texts, pa.string())})
        self._writer = pq.ParquetWriter(file, self._schema)
        self._rows: list[tuple[object, ...]] = []

    def add(self, *row: object) -> None:
        self._rows.append(row)
        if len(self._rows) == _BLOCK_ROWS:
            self._flush()

    def _flush(self) -> None:
        if self._rows:
            self._writer.write_table(pa.table(list(map(list, zip(*self._rows, strict=True))), schema=self._schema))
        self._rows.clear()

    def close(self) -> None:
        self._flush()
        self._writer.close()


@dataclass(frozen=True)
class Answers:
    question: Question
    _pairs: _RowWriter
    _names: _RowWriter

    def add(self, clique: Clique, asked: Iterable[str], file: str, row: int = 0) -> None:
        """Record that the ids asked about belong to a clique."""
        leader, family, leading = clique.ids[0], self.question.synonyms.family, self.question.leading_prefixes
        could_lead = [each for each in clique.ids if family(prefix_of(each)) in leading] if leading else []
        for member in (*asked, *could_lead):
            if member != leader:
                self._pairs.add(row, file, leader, member)
        self._names.add(row, leader, clique.name or None, ITEM_SEPARATOR.join(clique.categories) or None)


@contextmanager
def answers_to(question: Question, folder: AnyPath) -> Iterator[Answers]:
    with (
        (folder / PAIRS).open("wb") as pair_file,
        (folder / NAMES).open("wb") as name_file,
        closing(_RowWriter(pair_file, "_file", "subject_id", "object_id")) as pairs,
        closing(_RowWriter(name_file, "id", "name", "category")) as names,
    ):
        yield Answers(question, pairs, names)
