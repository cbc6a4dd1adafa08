"""The cliques that a look-up finds, and looking ids up in Babel's compendium and conflation files.

Cliques are written to two Parquet files as they come: pairs of ids, and named leaders.
"""

from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import IO, Any

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from kgmerge_assets.model.curies import prefix_of
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import ITEM_SEPARATOR, LINE_BITS
from kgmerge_assets.model.spelling import Synonyms
from kgmerge_assets.read.files import limits, streams
from kgmerge_assets.read.files.block import InputFile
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
        if not self.ids or not all(self.ids) or not all(isinstance(text, str) for text in texts):
            raise ValueError("ids, names and categories must be text")


@dataclass(frozen=True)
class Question:
    """What to look up: the `id` column of a Parquet table."""

    ids: AnyPath
    synonyms: Synonyms
    # In lower case. Members with these prefixes may come to lead, so they are kept though the graph lacks them.
    leading_prefixes: tuple[str, ...]

    def sorted_ids(self) -> Iterator[str]:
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
        could_lead = [member for member in clique.ids if family(prefix_of(member)) in leading] if leading else []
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


def read_babel(files: Sequence[InputFile], question: Question, folder: AnyPath) -> dict[str, int]:
    """Write the answers into a folder, and count each file's lines. A file's first line tells its kind."""
    wanted = set(map(question.synonyms.folded, question.sorted_ids()))
    with answers_to(question, folder) as answers:
        scan = _Scan(files, answers)
        leaders = scan.take(wanted, conflations=False)
        wanted |= leaders
        # A protein may be led by a gene that the graph lacks, whose clique has its name.
        if unnamed := scan.take(wanted, conflations=True) - wanted:
            scan.take(unnamed, conflations=False)
    if not scan.lines:
        raise DataError(f"{files[0].label} holds no .txt or .jsonl file. Give `babel` compendium and conflation files.")
    return scan.lines


class _Scan:
    def __init__(self, files: Sequence[InputFile], answers: Answers) -> None:
        self._files = files
        self._answers = answers
        self.lines: dict[str, int] = {}

    def take(self, wanted: Container[str], *, conflations: bool) -> set[str]:
        """Record the cliques that hold a wanted id in one kind of file, and return their leaders. Both are folded."""
        leaders: set[str] = set()
        for file in self._files:
            for member in streams.members(file, _could_be_babel):
                if member.start().lstrip().startswith(b"[") == conflations:
                    leaders.update(self._cliques(member, wanted))
        return leaders

    def _cliques(self, member: streams.Member, wanted: Container[str]) -> Iterator[str]:
        folded = self._answers.question.synonyms.folded
        self.lines.setdefault(member.label, 0)
        start, lines = list(self.lines).index(member.label) << LINE_BITS, 0
        for number, record in _records(member):
            lines += 1
            try:
                ids = record if isinstance(record, list) else [entry["i"] for entry in record["identifiers"]]
                if asked := [curie for curie in ids if folded(curie) in wanted]:
                    self._answers.add(_clique(ids, record), asked, member.label, start + number)
                    yield folded(ids[0])
            except (AttributeError, KeyError, TypeError, ValueError):
                raise _unusable(member, number, "this is no clique with `identifiers`, and no list of ids") from None
        self.lines[member.label] = lines


def _could_be_babel(name: str) -> bool:
    path = PurePosixPath(name)
    return not path.name.startswith(".") and not {".txt", ".jsonl"}.isdisjoint(path.suffixes)


def _clique(ids: list[str], record: Any) -> Clique:
    if isinstance(record, list):
        return Clique(ids)
    name = record.get("preferred_name") or next((entry["l"] for entry in record["identifiers"] if entry.get("l")), None)
    return Clique(ids, name, [record["type"]] if record.get("type") else [])


def _records(member: streams.Member) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(iter(partial(member.stream.readline, limits.LINE_BYTES), b""), 1):
        if len(line) == limits.LINE_BYTES:
            raise _unusable(member, number, f"the line is longer than {limits.LINE_BYTES >> 20} MB, which is the limit")
        try:
            if not line.isspace():
                yield number, orjson.loads(line)
        except orjson.JSONDecodeError as error:
            raise _unusable(member, number, f"this is not valid JSON: {error.msg}") from None


def _unusable(member: streams.Member, line: int, cause: str) -> DataError:
    return DataError(f"{member.label}, line {line}: {cause}. Give `babel` whole compendium and conflation files.")
