"""Reads JSON Lines, and JSON documents that hold arrays of records."""

import io
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
import orjson
import pyarrow.compute as pc

from kgmerge_assets.errors import DataError
from kgmerge_assets.formats import arrays, flat_json, limits, lines, naming
from kgmerge_assets.formats.block import Block, Job, Malformed, Origin, Request, Values, counted, rows_per_block
from kgmerge_assets.formats.lines import Chunk
from kgmerge_assets.formats.streams import PEEK_BYTES, Member, pulled
from kgmerge_assets.project.reading import ReadOptions
from kgmerge_assets.schema import KINDS, Kind

# A document up to this size is parsed in one go, which is faster and gives an error its line.
WHOLE_DOCUMENT_BYTES = 16 << 20
_BATCH_RECORDS = 10_000
# orjson reads an integer past 64 bits as a float.
_LONG_INTEGER = r"[:,\[]\s*-?[0-9]{19}"
_GRAPH = re.compile(rb'"(?:nodes|edges)"\s*:\s*\[\s*[{\]]', re.I)
_TOO_DEEP = f"values are nested over {limits.NESTING} deep, which is the limit"
_STRINGS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.S)


def jobs(member: Member, origin: Origin, request: Request) -> Iterator[Job]:
    stream = lines.utf8(member, request.options.encoding)
    if _is_document(stream.peek(PEEK_BYTES), naming.extension(member.name)):
        yield from _document(stream, replace(origin, unit="record"), request)
        return
    yield partial(from_records, [], counted(0, 0), origin)
    for chunk in lines.chunks(stream, origin.label):
        for piece in chunk.pieces(rows_per_block(len(flat_json.sample(chunk))), b""):
            yield partial(_parse_lines, piece, origin, request.options)


def _is_document(start: bytes, form: str) -> bool:
    first, _, rest = start.lstrip().partition(b"\n")
    if first.startswith(b"["):
        return form == "json" or not rest.lstrip().startswith(b"{") or first.rstrip() == b"["
    if first.rstrip().endswith(b"}") and rest.lstrip().startswith(b"{") and first.count(b"{") == first.count(b"}"):
        return False
    if form == "json":
        return bool(first)
    return bool(_GRAPH.match(start.lstrip().removeprefix(b"{").lstrip()))


def _depth(text: bytes) -> int:
    codes = np.frombuffer(_STRINGS.sub(b"", text), np.uint8) | 0x20
    steps = (codes == ord("{")).view(np.int8) - (codes == ord("}")).view(np.int8)
    return int(np.cumsum(steps[steps != 0]).max(initial=0))


def loads(text: bytes, exact: bool = True) -> Any:
    """Parse JSON, also with the `NaN` that Python writes. `exact` keeps every digit of long integers."""
    if text.count(b"[") + text.count(b"{") > limits.NESTING and _depth(text) > limits.NESTING:
        raise ValueError(_TOO_DEEP)
    if not exact:
        try:
            return orjson.loads(text)
        except orjson.JSONDecodeError:
            pass
    value = json.loads(text.decode())
    if b"\\u" in text:
        # Half a surrogate pair is no text, and fails here.
        json.dumps(value, ensure_ascii=False).encode()
    return value


def _cause(error: ValueError) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"the JSON is broken ({error.msg.removesuffix(' at')} at column {error.colno})"
    return "the JSON holds half a surrogate pair" if isinstance(error, UnicodeError) else str(error)


def _parse_lines(chunk: Chunk, origin: Origin, options: ReadOptions) -> Block:
    if flat := flat_json.parse(chunk, origin):
        return flat
    chunk.check_text(origin.label)
    texts = lines.as_lines(chunk)
    exact = arrays.mask(pc.match_substring_regex(texts, _LONG_INTEGER)).tolist()
    records, numbers, malformed = [], [], []
    for line, (text, is_exact) in enumerate(zip(texts.to_pylist(), exact, strict=True), chunk.first_line):
        if text.isspace():
            continue
        try:
            record = loads(text.removeprefix(b"\xef\xbb\xbf").rstrip(), is_exact)
            if not isinstance(record, dict):
                raise ValueError("the line is not a JSON object")
        except ValueError as error:
            malformed.append(origin.malformed(line, _cause(error), "Write one whole object a line", text, options))
        else:
            records.append(record)
            numbers.append(line)
    return from_records(records, np.array(numbers, np.int64), origin, malformed)


def from_records(
    records: Sequence[dict[str, Any]], numbers: arrays.Integers, origin: Origin, malformed: Sequence[Malformed] = ()
) -> Block:
    # Records with the same keys are turned into columns together, so that no Python runs for each value.
    shapes: defaultdict[tuple[str, ...], list[int]] = defaultdict(list)
    for position, record in enumerate(records):
        shapes[tuple(record)].append(position)
    found: defaultdict[str, tuple[list[int], list[Any]]] = defaultdict(lambda: ([], []))
    for keys, positions in shapes.items():
        transposed = zip(*[records[position].values() for position in positions], strict=True)
        for key, values in zip(keys, transposed, strict=True):
            column = found[key]
            column[0].extend(positions)
            column[1].extend(values)
        limits.check_columns(len(found), origin.label)
    columns = [_in_row_order(np.array(positions, np.int64), values) for positions, values in found.values()]
    return Block(origin, origin.rows(numbers), list(found), columns, malformed, keyed=True)


def _in_row_order(positions: arrays.Integers, values: list[Any]) -> Values:
    order = np.argsort(positions, kind="stable")
    return Values(positions[order], np.fromiter(values, object, len(values))[order].tolist())


def _document(stream: io.BufferedReader, origin: Origin, request: Request) -> Iterator[Job]:
    start = stream.read(WHOLE_DOCUMENT_BYTES)
    if stream.peek(1):
        records = _streamed(start, stream, origin.label, request.kind)
    else:
        records = iter(_array_of(_parse_document(start, origin.label), origin.label, request.kind))
    number = 1
    while (batch := list(islice(records, _BATCH_RECORDS))) or number == 1:
        yield partial(_parse_batch, batch, number, origin, request.options)
        number += _BATCH_RECORDS


def _parse_batch(batch: list[Any], first: int, origin: Origin, options: ReadOptions) -> Block:
    usable = np.array([isinstance(record, dict) for record in batch], np.bool_)
    malformed = [
        origin.malformed(first + at, "it is not a JSON object", "Remove it", str(batch[at]).encode(), options)
        for at in np.flatnonzero(~usable).tolist()
    ]
    records = [record for record in batch if isinstance(record, dict)]
    return from_records(records, counted(first, len(batch))[usable], origin, malformed)


def _parse_document(text: bytes, label: str) -> Any:
    Chunk(bytearray(text), 1, 0).check_text(label)
    try:
        return loads(text, pc.match_substring_regex(arrays.binaries([text]), _LONG_INTEGER)[0].as_py())
    except ValueError as error:
        place = f"{label}, line {error.lineno}" if isinstance(error, json.JSONDecodeError) else label
        raise DataError(f"{place}: {_cause(error)}. Mend it, or export the file again.") from None


class KindMissingError(DataError):
    """A file that could hold both kinds of rows has none of the kind asked for."""

    def __init__(self, label: str, kind: Kind | None, place: str) -> None:
        what = f"no {kind}: it has no {place} named '{kind}'" if kind else f"no single {place} of rows"
        super().__init__(f"{label} holds {what}. Check that it is the right file, given as the right kind.")


def _array_of(document: Any, label: str, kind: Kind | None) -> list[Any]:
    if isinstance(document, list):
        return document
    fields = {key.lower(): value for key, value in document.items()} if isinstance(document, dict) else {}
    if kind and isinstance(fields.get(kind), list):
        return list(fields[kind])
    tables = [value for value in fields.values() if value and isinstance(value, list) and isinstance(value[0], dict)]
    if not (kind and fields.keys() & set(KINDS)):
        if fields.keys() & {"id", "subject"} or (fields and not tables and not kind):
            return [document]
        if len(tables) == 1:
            return tables[0]
    raise KindMissingError(label, kind, "array")


def _streamed(start: bytes, stream: io.BufferedReader, label: str, kind: Kind | None) -> Iterator[Any]:
    import ijson

    is_array = start.lstrip().startswith(b"[")
    if not (is_array or kind):
        raise KindMissingError(label, kind, "array")
    parts = _shallow(chain([start], iter(partial(stream.read, 1 << 20), b"")), label)
    named = is_array

    def pull(_size: int) -> bytes:
        nonlocal named
        part = next(parts, b"")
        named = named or f'"{kind}"'.encode() in part
        return part

    count = 0
    try:
        for count, record in enumerate(ijson.items(pulled(pull), "item" if is_array else f"{kind}.item"), 1):  # noqa: B007
            yield record
    except (ijson.JSONError, UnicodeError) as error:
        cause = str(error).partition("\n")[0]
        raise DataError(f"{label}, after record {count}: the JSON is broken ({cause}). Export it again.") from None
    if not (count or named):
        raise KindMissingError(label, kind, "array")


def _shallow(parts: Iterable[bytes], label: str) -> Iterator[bytes]:
    """The same bytes, refused once they nest too deeply: the streaming parser's cost grows with depth squared."""
    depth, quoted, carried = 0, False, b""
    for part in parts:
        text = carried + part
        if b"\\" in text:
            text = text.replace(b"\\\\", b"").replace(b'\\"', b"")
        carried = b"\\" if text.endswith(b"\\") else b""
        codes = np.frombuffer(text, np.uint8)
        marks = codes[(codes == ord('"')) | (codes | 0x20 == ord("{")) | (codes | 0x20 == ord("}"))]
        if len(marks):
            inside = np.logical_xor.accumulate(marks == ord('"')) ^ quoted
            brackets = marks[~inside & (marks != ord('"'))] | 0x20
            depths = depth + np.cumsum(np.where(brackets == ord("{"), 1, -1))
            if depths.max(initial=0) > limits.NESTING:
                raise DataError(f"{label}: {_TOO_DEEP}. Flatten them.")
            depth, quoted = int(depths[-1]) if len(depths) else depth, bool(inside[-1])
        yield part
