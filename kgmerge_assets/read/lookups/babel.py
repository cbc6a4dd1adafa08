"""Streaming Babel's compendium and conflation files, keeping only the cliques that touch the graph."""

from collections.abc import Container, Iterator, Sequence
from functools import partial
from pathlib import PurePosixPath
from typing import Any

import orjson

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import LINE_BITS
from kgmerge_assets.read.files import limits, streams
from kgmerge_assets.read.files.input_file import InputFile
from kgmerge_assets.read.lookups.cliques import Answers, Clique, Question, answers_to
from kgmerge_assets.system.paths import AnyPath


def read_babel(files: Sequence[InputFile], question: Question, folder: AnyPath) -> dict[str, int]:
    """Write the answers into a folder, and count each file's lines. A file's first line tells its kind."""
    wanted = set(map(question.synonyms.folded, question.each_id()))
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
                ids = record if isinstance(record, list) else [each["i"] for each in record["identifiers"]]
                if asked := [each for each in ids if folded(each) in wanted]:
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
    name = record.get("preferred_name") or next((each["l"] for each in record["identifiers"] if each.get("l")), None)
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
