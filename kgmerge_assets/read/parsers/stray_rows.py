"""Rows below a table's header that are no data: comments, and headers left where files were joined end to end."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.read.files.block import Request
from kgmerge_assets.read.parsers.header_row import CURIE, Row, has_curie, is_comment, stripped
from kgmerge_assets.system import arrays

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


class StrayRows:
    """Judges the rows of one table. `sample` has its first rows."""

    def __init__(self, names: Row, sample: Sequence[Row], request: Request) -> None:
        self._request = request
        self._header_is_commented = is_comment(names)
        self._names = _plain(names)
        self._known = set(filter(None, self._names)) | set(_REQUIRED_NAMES if request.is_header else ())
        self._has_curies = 2 * sum(map(has_curie, sample)) >= max(len(sample), 1) and not request.options.columns
        first = self._names[0] if self._names else ""
        self._first_is_free_text = first == "name" or not (request.is_header or _ID_COLUMN.fullmatch(first))

    def suspects(self, columns: Sequence[pa.Array]) -> list[int]:
        """The few rows that are worth asking `reason` about. Each test is slower than the last, and sees fewer rows."""
        watched = [each for each in columns[:WATCHED_COLUMNS] if each.null_count < len(each)]
        positions = np.flatnonzero(np.logical_or.reduce(list(map(self._may_start_a_name, watched))))
        if not len(positions):
            return []
        cells = [each.take(arrays.numbers(positions)) for each in watched]
        comments = positions[_any_match(cells[:1], rf"^[\s\pZ\x{{feff}}]*{self._request.comment_mark}")]
        positions = positions[~_any_match(cells, f"^{CURIE}$")]
        is_name = [self._is_a_name(each.take(arrays.numbers(positions))) for each in watched]
        found: list[int] = np.union1d(comments, positions[np.logical_or.reduce(is_name)]).tolist()
        return found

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
        found: arrays.Mask = table[data.take(starts, mode="clip") | 0x20, data.take(starts + 1, mode="clip") | 0x20]
        return found

    def reason(self, cells: Row, location: str) -> str | None:
        """Why a row is to be set aside, if it is. Fails at a header that differs from the first."""
        row = stripped(cells)
        commented = self._is_commented_out(row[0])
        if len(self._names) > 1 and not has_curie(row) and (self._header_is_commented or not commented):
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


def _any_match(columns: Sequence[pa.Array], pattern: str) -> arrays.Mask:
    found: arrays.Mask = np.logical_or.reduce(
        [arrays.mask(pc.match_substring_regex(each, pattern)) for each in columns]
    )
    return found
