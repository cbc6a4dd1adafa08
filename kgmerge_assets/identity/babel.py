"""Streaming Babel's compendium and conflation files, keeping only the cliques that touch the graph."""

import io
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import Any

import orjson
import pyarrow as pa

from kgmerge_assets.errors import DataError
from kgmerge_assets.formats.contract import InputFile
from kgmerge_assets.identity.cliques import Answers, Clique, Question, answers_to
from kgmerge_assets.schema import LINE_BITS

LONGEST_LINE = 1 << 28


def read_babel(files: Sequence[InputFile], question: Question, folder: Path) -> dict[str, int]:
    """Write the answers into a folder, and count each file's lines. A file's first line tells its kind."""
    conflations = [file for file in files if isinstance(next(_records(file), (0, None))[1], list)]
    compendia = [file for file in files if file not in conflations]
    wanted = set(map(question.synonyms.folded, question.each_id()))
    with answers_to(question, folder) as answers:
        scan = _Scan([*compendia, *conflations], answers)
        leaders = scan.take(compendia, wanted)
        wanted |= leaders
        # A protein may be led by a gene that the graph lacks, whose clique has its name.
        if unnamed := scan.take(conflations, wanted) - wanted:
            scan.take(compendia, unnamed)
    return scan.lines


class _Scan:
    def __init__(self, files: Sequence[InputFile], answers: Answers) -> None:
        self._starts = {file: place << LINE_BITS for place, file in enumerate(files)}
        self._answers = answers
        self.lines: dict[str, int] = {}

    def take(self, files: Sequence[InputFile], wanted: Container[str]) -> set[str]:
        """Record the cliques that hold a wanted id, and return their leaders. Both are folded."""
        folded = self._answers.question.synonyms.folded
        leaders = set()
        for file in files:
            lines = 0
            for number, record in _records(file):
                lines += 1
                try:
                    ids = record if isinstance(record, list) else [each["i"] for each in record["identifiers"]]
                    if asked := [each for each in ids if folded(each) in wanted]:
                        self._answers.add(_clique(ids, record), asked, file.label, self._starts[file] + number)
                        leaders.add(folded(ids[0]))
                except (AttributeError, KeyError, TypeError, ValueError):
                    raise _unusable(
                        file, number, "this is neither a clique with `identifiers` nor a list of ids"
                    ) from None
            self.lines[file.label] = lines
        return leaders


def _clique(ids: list[str], record: Any) -> Clique:
    if isinstance(record, list):
        return Clique(ids)
    name = record.get("preferred_name") or next((each["l"] for each in record["identifiers"] if each.get("l")), None)
    return Clique(ids, name, [record["type"]] if record.get("type") else [])


def _records(file: InputFile) -> Iterator[tuple[int, Any]]:
    number = 0
    try:
        with io.BufferedReader(pa.input_stream(file.path), 1 << 20) as stream:
            for number, line in enumerate(iter(lambda: stream.readline(LONGEST_LINE), b""), 1):
                if len(line) == LONGEST_LINE:
                    raise _unusable(file, number, f"the line is longer than {LONGEST_LINE >> 20} MB")
                if not line.isspace():
                    yield number, orjson.loads(line)
    except orjson.JSONDecodeError as error:
        raise _unusable(file, number, f"this is not valid JSON: {error.msg}") from None
    except OSError as error:
        raise _unusable(file, number + 1, f"the file cannot be read: {error.strerror or error}") from None


def _unusable(file: InputFile, line: int, cause: str) -> DataError:
    return DataError(f"{file.label}, line {line}: {cause}. Give `babel` whole compendium and conflation files.")
