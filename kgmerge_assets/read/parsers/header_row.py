"""Decides which of a table's first rows is its header, and says when that cannot be told.

`StrayRows` finds the rows below it that are no data: comments, and headers left where files were joined end to end.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.read.files.block import Request
from kgmerge_assets.system import arrays
from kgmerge_assets.system.arrays import SPACES

Row = Sequence[str]

# How many rows, apart from comments and blank rows, are looked at.
SAMPLE_ROWS = 40
CURIE = r"(?:[A-Za-z][\w.-]*:[^\s(]*[0-9]\S*|biolink:[A-Z]\w+)"
_CURIE = re.compile(CURIE)
_PREFIXED_NUMBER = re.compile(r"([A-Za-z][^:]*:)\S*[0-9].*")
# Dates and times count as numbers.
_NUMBER = re.compile(r"[-+<>]?\.?[0-9][0-9.,:/ T-]*(?:[eE][-+]?[0-9]+)?%?")
_DECIMAL = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
_PERIOD = re.compile(r"(?:[0-9]{1,2}[-/.][0-9]{1,2}[-/.])?(?:19|20)[0-9]{2}(?:[-/][0-9].*)?")
_SYMBOL = re.compile(r"[A-Z]{2,}[0-9][A-Z0-9]*")
# One or two words, which could as well be a column's name as a title.
_NAME = re.compile(r"[^\W\d][\w.-]*(?: [^\W\d][\w.-]*)?")
_MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "."})

_IS_DATA = (
    "this row looks like data, not like a header. Add a header row, or name the columns with the setting `columns`. "
    "If it is the header, set `header_row: {line}`"
)
_DATA_ABOVE = "this row looks like data, but lies above the header. Move it, or set `header_row` to skip it"
_TITLE_OR_HEADER = "this row may be a title or the header. Remove any title, or set `header_row` to the header's number"
_TWO_HEADERS = "this row and the next both look like a header. Keep one, or set `header_row` to the right one's number"

COMMENT = "a comment"
REPEATED_HEADER = "repeats the header"
# Any second header is taken to have a known name in one of its first cells.
WATCHED_COLUMNS = 3
_ANY_DELIMITER = "[\t,;|]"
_REQUIRED_NAMES = ("id", "subject", "predicate", "object", "subject_id", "object_id")
_SPREADSHEET_ERROR = re.compile(r"#(?:N/A(?: N/A)?|NA|GETTING_DATA|[A-Z/0]+[!?])")
_NUMBER_OR_COLOUR = re.compile(r"#(?:[0-9]+\b(?!:).*|[0-9A-Fa-f]{6}| of .*)", re.S)
_PLAINLY_COMMENT = re.compile(rf"#+(?:\s.*|{CURIE})?|##.*", re.S)
_ID_COLUMN = re.compile(r"(?:.*[_: ])?id|subject|object")


@dataclass(frozen=True)
class Guess:
    """The header's index among the rows, and perhaps why the row at `problem_index` forbids going on."""

    index: int
    problem: str = ""
    problem_index: int = 0

    def check(self, label: str, unit: str, number: int) -> None:
        """`number` is that of the line or row with the problem."""
        if self.problem:
            raise DataError(f"{label}, {unit} {number}: {self.problem.format(line=number)}.")


def stripped(row: Row) -> list[str]:
    return [cell.strip(SPACES) for cell in row]


def is_comment(row: Row) -> bool:
    return bool(row) and row[0].lstrip(SPACES).startswith("#")


def _has_curie(row: Row) -> bool:
    return any(map(_CURIE.fullmatch, row))


def by_names(written: Sequence[Row], is_header: Callable[[Row], bool]) -> Guess | None:
    """The first row that has the expected names."""
    rows = list(map(stripped, written))
    widest, header = 0, None
    for at, row in enumerate(rows):
        # A match below a row that is as wide is no header, but a value such as "ID" in a table with other names.
        if _filled(row) > widest and is_header(row) and _evidence(row, _below(rows, at)) != "data":
            header = at
            # A comment may list the columns. It is the header only if no other follows.
            if not is_comment(row):
                break
        elif not any(row):
            widest = 0
        elif not is_comment(row):
            if header is not None:
                break
            widest = max(widest, _filled(row))
    return None if header is None else _data_above(rows, header) or Guess(header)


def by_layout(written: Sequence[Row]) -> Guess | None:
    """The header of a table in which no name is expected. Nothing if the table is empty."""
    rows = _with_sentences_joined(written)
    body = [at for at, row in enumerate(rows) if any(row) and not is_comment(row)]
    if not body:
        return next((Guess(at) for at in reversed(range(len(rows))) if _filled(rows[at]) > 1), None)
    widest = max(_filled(rows[at]) for at in body)
    first = next((at for at in body if not _may_be_title(rows, at, widest)), body[0])
    titles = body[: body.index(first)]
    evidence = _evidence(rows[first], _below(rows, first))
    if (commented := _commented_header(rows, titles[-1] + 1 if titles else 0, first, evidence)) is not None:
        return _data_above(rows, commented) or Guess(commented)
    if evidence == "data":
        # `gene,,` names only its first column.
        is_sparse_header = titles == [first - 1] and len(rows[first - 1]) >= _width(rows[first]) > 1
        if is_sparse_header and _NAME.fullmatch("".join(rows[first - 1])):
            return Guess(first - 1)
        return Guess(first, _IS_DATA, first)
    if (unclear := _unclear_title(rows, titles, first, evidence)) is not None:
        return Guess(first, _TITLE_OR_HEADER, unclear)
    return _data_above(rows, first) or Guess(first, _TWO_HEADERS if _groups_columns(rows, first) else "", first)


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _width(row: Row) -> int:
    return max((at for at, cell in enumerate(row, 1) if cell), default=0)


def _below(rows: Sequence[Row], at: int) -> list[Row]:
    names = set(rows[at])
    return [row for row in rows[at + 1 :] if any(row) and not is_comment(row) and set(row) != names]


def _column(rows: Sequence[Row], index: int) -> list[str]:
    return [row[index] for row in rows if index < len(row) and row[index].lower() not in _MISSING]


def _type(cell: str) -> str:
    if cell.lower() in _MISSING:
        return ""
    return "id" if _CURIE.fullmatch(cell) else "number" if _NUMBER.fullmatch(cell) else "text"


def _usual_type(cells: Row) -> str:
    return next((kind for kind, count in Counter(map(_type, cells)).items() if 2 * count > len(cells)), "")


def _names_values(row: Row, below: Sequence[Row]) -> int:
    """How many of the row's cells are words above numbers or ids."""
    return sum(
        _type(cell) == "text" and _usual_type(_column(below, at)) in ("id", "number") for at, cell in enumerate(row)
    )


def _values_like_below(row: Row, below: Sequence[Row], kind: str) -> list[str]:
    return [
        cell
        for at, cell in enumerate(row)
        if _type(cell) == kind and (not below or _usual_type(_column(below, at)) == kind)
    ]


def _evidence(row: Row, below: Sequence[Row]) -> Literal["names", "data", "none"]:
    """What a row is, going by how its cells compare with those below them."""
    if _values_like_below(row, below, "id") or _shares_a_prefix(row, below):
        return "data"
    if _names_values(row, below):
        return "names"
    if any(_is_one_of(cell, _column(below, at), row) for at, cell in enumerate(row) if _type(cell) == "text"):
        return "data"
    if numbers := _values_like_below(row, below, "number"):
        return "names" if _is_series(numbers, row, below) else "data"
    return "none"


def _shares_a_prefix(row: Row, below: Sequence[Row]) -> bool:
    """Whether a cell such as `entrez gene/locuslink:901` stands above others of its kind, though it is no CURIE."""
    prefixes = {at: match[1] for at, cell in enumerate(row) if (match := _PREFIXED_NUMBER.fullmatch(cell))}
    return any(cell.startswith(prefix) for at, prefix in prefixes.items() for cell in _column(below, at))


def _is_one_of(word: str, column: Row, row: Row) -> bool:
    """Whether a word recurs in its column, or is a symbol such as TP53 above other symbols."""
    # GENE1 and GENE2 are names if the whole header is in capitals.
    is_symbol = _SYMBOL.fullmatch(word) and (len(row) == 1 or not all(cell.isupper() for cell in row))
    return column.count(word) > 1 or bool(is_symbol and any(map(_SYMBOL.fullmatch, column)))


def _is_series(numbers: Row, row: Row, below: Sequence[Row]) -> bool:
    """Whether numbers are column names: 0, 1, 2 and so on, or years, dates or rising doses after a first word."""
    if list(row) == list(map(str, range(len(row)))):
        return len(row) > 1
    if _type(row[0]) == "number":
        return False
    if all(map(_PERIOD.fullmatch, numbers)):
        return not (below and any(map(_PERIOD.fullmatch, below[0])))
    if len(numbers) < 2 or not all(map(_DECIMAL.fullmatch, numbers)):
        return False
    return all(one < other for one, other in pairwise(map(float, numbers))) and not _starts_like(row, below)


def _starts_like(row: Row, below: Sequence[Row]) -> bool:
    """Whether the first cell has the letter case of some cell below it."""
    return any((cell.isupper(), cell.islower()) == (row[0].isupper(), row[0].islower()) for cell in _column(below, 0))


def _with_sentences_joined(written: Sequence[Row]) -> list[Row]:
    """The rows, with a title or comment such as `# Made by hand, in March` as one cell again."""
    rows: list[Row] = list(map(stripped, written))
    for at, cells in enumerate(written):
        words = " ".join(rows[at]).lstrip("#").split()
        if len(words) > _filled(rows[at]) > 1 and all(cell.startswith(" ") for cell in cells[1:] if cell):
            below = [] if is_comment(cells) else _below(rows, at)
            if is_comment(cells) or (below and _evidence(below[0], below[1:]) == "names" and not _has_curie(rows[at])):
                rows[at] = [" ".join(rows[at])]
        if _filled(rows[at]) > 1 and not is_comment(cells):
            break
    return rows


def _is_labelled(row: Row) -> bool:
    """As in `Exported: | 1 March`."""
    return row[0].endswith(":")


def _may_be_title(rows: Sequence[Row], at: int, widest: int) -> bool:
    row, below = rows[at], _below(rows, at)
    if not below:
        return False
    set_apart = not any(rows[at + 1])
    if widest == 1:
        return set_apart and not any(map(any, rows[:at])) and not _NAME.fullmatch(row[0]) and " " in row[0]
    if not row[0]:
        # A table saved with its index has an unnamed first column.
        return _filled(row) == 1 and widest > 2
    if _filled(row) == 1:
        return set_apart or 2 * sum(len(lower) > 1 for lower in below) > max(len(below), 2)
    table = [lower for lower in below if not _is_labelled(lower)]
    if _is_labelled(row) and not row[1].endswith(":") and table and _evidence(table[0], table[1:]) != "data":
        return True
    # A few rows of facts about the file, then a gap, then the table.
    gap = next((later for later in range(at, min(at + 8, len(rows))) if not any(rows[later])), None)
    if gap is None or any(_width(upper) >= widest and not _is_labelled(upper) for upper in rows[at:gap]):
        return False
    return next((_filled(lower) for lower in rows[gap:] if any(lower)), 0) == widest


def _commented_header(rows: Sequence[Row], start: int, first: int, evidence: str) -> int | None:
    """A header that starts with `#`, such as `#gene<TAB>disease` or `#,gene,score`, above the first other row."""
    if evidence == "names" and not any(_type(cell) in ("id", "number") for cell in rows[first]):
        return None
    below = [rows[first], *_below(rows, first)]
    for at in range(first - 1, max(start - 1, first - 1 - SAMPLE_ROWS), -1):
        row = [cell.lstrip("# ") or cell for cell in rows[at]]
        if _filled(row) > 1 and len(row) >= _width(rows[first]) and _evidence(row, below) != "data":
            return at
    return None


def _unclear_title(rows: Sequence[Row], titles: Sequence[int], first: int, evidence: str) -> int | None:
    """A row above the supposed header that could be a header itself."""
    several_cells = [at for at in titles if _filled(rows[at]) > 1 and not _is_labelled(rows[at])]
    labelled = [at for at in titles if _filled(rows[at]) == _filled(rows[first]) and _is_labelled(rows[at])]
    name_like = [at for at in titles if _filled(rows[at]) == 1 and _NAME.fullmatch("".join(rows[at]))]
    one_word = [at for at in name_like if " " not in "".join(rows[at])]
    if len(several_cells) > (evidence == "names") or len(one_word) > 1:
        return min(several_cells + one_word)
    is_padded_word = first - 1 in one_word and len(rows[first - 1]) > 1
    if evidence == "names" and not (is_padded_word and _starts_like(rows[first], _below(rows, first))):
        return None
    return first - 1 if first - 1 in name_like or (evidence != "names" and first - 1 in labelled) else None


def _data_above(rows: Sequence[Row], header: int) -> Guess | None:
    """Finds a row above the header that holds an id where the table has its ids."""
    below = _below(rows, header)
    for at, row in enumerate(rows[:header]):
        if any(row) and not is_comment(row) and not _is_labelled(row) and _values_like_below(row, below, "id"):
            prefixes = {cell.partition(":")[0] for lower in below for cell in lower}
            if _filled(row) > 1 or "".join(row).partition(":")[0] in prefixes:
                return Guess(header, _DATA_ABOVE, at)
    return None


def _groups_columns(rows: Sequence[Row], at: int) -> bool:
    """Whether a row lies above a full row of names, as a title or headings over groups of columns do."""
    below = _below(rows, at)
    if len(below) < 2 or _filled(below[0]) != len(set(below[0])) or _evidence(below[0], below[1:]) != "names":
        return False
    named = _names_values(below[0], below[1:])
    # One word above numbers may be an odd value, in a row that otherwise looks like those below it.
    starts_unlike = not _starts_like(below[0], below[1:])
    if _filled(below[0]) == _filled(rows[at]):
        return named > 0 and starts_unlike and all(map(_NAME.fullmatch, filter(None, below[0])))
    return _filled(below[0]) > _filled(rows[at]) and named > 0 and (starts_unlike or named > 1 or not any(rows[at + 1]))


class StrayRows:
    """Judges the rows of one table. `sample` has its first rows."""

    def __init__(self, names: Row, sample: Sequence[Row], request: Request) -> None:
        self._request = request
        self._header_is_commented = is_comment(names)
        self._names = _plain(names)
        self._known = set(filter(None, self._names)) | set(_REQUIRED_NAMES if request.is_header else ())
        self._has_curies = 2 * sum(map(_has_curie, sample)) >= max(len(sample), 1) and not request.options.columns
        first = self._names[0] if self._names else ""
        self._first_is_free_text = first == "name" or not (request.is_header or _ID_COLUMN.fullmatch(first))

    def suspects(self, columns: Sequence[pa.Array]) -> list[int]:
        """The few rows that are worth asking `reason` about. Each test is slower than the last, and sees fewer rows."""
        watched = [column for column in columns[:WATCHED_COLUMNS] if column.null_count < len(column)]
        positions = np.flatnonzero(np.logical_or.reduce(list(map(self._may_start_a_name, watched))))
        if not len(positions):
            return []
        cells = [column.take(arrays.numbers(positions)) for column in watched]
        comments = positions[arrays.matches(cells[0], rf"^[\s\pZ\x{{feff}}]*{self._request.comment_mark}")]
        positions = positions[~np.logical_or.reduce([arrays.matches(column, f"^{CURIE}$") for column in cells])]
        is_name = [self._is_a_name(column.take(arrays.numbers(positions))) for column in watched]
        suspects: list[int] = np.union1d(comments, positions[np.logical_or.reduce(is_name)]).tolist()
        return suspects

    def _is_a_name(self, cells: pa.Array) -> arrays.Mask:
        # A header that has another delimiter is all in one cell.
        first = pc.replace_substring_regex(cells, f"{_ANY_DELIMITER}.*", "")
        known = arrays.texts([re.split(_ANY_DELIMITER, name)[0] for name in self._known])
        return arrays.mask(pc.is_in(pc.utf8_lower(pc.utf8_trim(first, arrays.SPACES + '"#')), known))

    def _may_start_a_name(self, column: pa.Array) -> arrays.Mask:
        # Indexed by a cell's first two bytes, with the bit for letter case set.
        table = np.zeros((256, 256), np.bool_)
        table[list(b'#! "\xef\xe2')] = True
        for name in map(str.encode, self._known):
            table[name[0] | 0x20, name[1] | 0x20 if name[1:] else slice(None)] = True
        data, offsets = arrays.content(column), arrays.offsets(column)
        starts = offsets[:-1] - offsets[0]
        may_start: arrays.Mask = table[data.take(starts, mode="clip") | 0x20, data.take(starts + 1, mode="clip") | 0x20]
        return may_start

    def reason(self, cells: Row, location: str) -> str | None:
        """Why a row is to be set aside, if it is. Fails at a header that differs from the first."""
        row = stripped(cells)
        commented = self._is_commented_out(row[0])
        if len(self._names) > 1 and not _has_curie(row) and (self._header_is_commented or not commented):
            names = _plain(row)
            if names == self._names:
                return REPEATED_HEADER
            if self._is_header(names if len(names) != 1 else _plain(re.split(_ANY_DELIMITER, row[0]))):
                raise DataError(
                    f"{location}: this is a second header, and its columns differ from those of the first. "
                    "Give each table as a file of its own."
                )
        return COMMENT if commented else None

    def _is_commented_out(self, cell: str) -> bool:
        if self._request.comment_mark != "#":
            return cell.startswith(self._request.comment_mark)
        if not (cell.startswith("#") and self._request.options.comments) or _SPREADSHEET_ERROR.fullmatch(cell):
            return False
        if self._first_is_free_text and _NUMBER_OR_COLOUR.fullmatch(cell):
            return False
        # In a table that is no graph, a cell such as `#hashtag` is a value.
        return bool(self._request.kind or self._request.is_header or _PLAINLY_COMMENT.fullmatch(cell))

    def _is_header(self, names: Row) -> bool:
        filled = list(filter(None, names))
        known = len(self._known.intersection(filled))
        if len(filled) < 2 or len(set(filled)) < len(filled) or not known:
            return False
        if known > 1 and 2 * known > len(filled):
            return True
        # One name is weak evidence, since BioCypher writes `id` as a value in every row.
        is_header = self._request.is_header
        in_position = [name for name, own in zip(names, self._names, strict=False) if name == own]
        return bool(is_header and is_header(names if self._has_curies or known > 1 else in_position))


def _plain(row: Row) -> list[str]:
    """Names without what differs between two savings of one header."""
    names = [cell.strip('"').lstrip("# ").lower() or cell for cell in row]
    while names and not names[-1]:
        names.pop()
    return names
