"""Reads a source's nodes or edges into Parquet parts in the common KGX schema."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa

from kgmerge_assets.model.attribution import Attribution
from kgmerge_assets.model.errors import DataError, column_suggestion
from kgmerge_assets.model.schema import REQUIRED, Dataset, Kind, ValueKind, common, earliest, unify
from kgmerge_assets.read.files import limits
from kgmerge_assets.read.files.block import (
    Block,
    Ingested,
    InputFile,
    Job,
    Malformed,
    Origin,
    Request,
    Target,
    finished,
    rows_per_block,
)
from kgmerge_assets.read.kgx import columns
from kgmerge_assets.read.kgx.conform import REJECTED, Conformed, conform
from kgmerge_assets.read.kgx.parts import PartWriter
from kgmerge_assets.read.parsers import detection
from kgmerge_assets.settings.source_settings import ReadOptions
from kgmerge_assets.system import arrays
from kgmerge_assets.system.parallel import count_rows
from kgmerge_assets.system.paths import AnyPath, remove

_BOOKKEEPING = ("_row", "_file", "_reason", "__content")


Runner = Callable[[list[Callable[[], Ingested]]], list[Ingested]]


def ingest(files: Sequence[InputFile], target: Target, options: ReadOptions, folder: AnyPath) -> Ingested:
    """Parse the target's kind of rows out of the files, and write them as parts into `folder`."""
    return _with_case_variants_apart(lambda attempt: _read(files, attempt, options, folder), target, folder)


def ingest_apart(
    files: Sequence[InputFile], target: Target, options: ReadOptions, folder: AnyPath, run: Runner
) -> Ingested:
    """As `ingest`, with a task for each file, which `run` may run on several machines."""
    step = limits.FILES // max(len(files), 1)

    def read(target: Target) -> Ingested:
        tasks: list[Callable[[], Ingested]] = [
            partial(_read, [file], target, options, folder, range(at * step, (at + 1) * step), f"-{at:06}")
            for at, file in enumerate(files)
        ]
        return _stacked(run(tasks))

    return _with_case_variants_apart(read, target, folder)


def _with_case_variants_apart(read: Callable[[Target], Ingested], target: Target, folder: AnyPath) -> Ingested:
    """If only some blocks have both `p` and `P`, the others took them for one column, so all is read again."""
    ingested = read(target)
    if len(ingested.case_variants) < 2:
        return ingested
    for part in (*ingested.accepted.parts, *ingested.rejected.parts):
        remove(folder / part.name)
    return read(replace(target, case_variants=tuple(sorted(set(chain(*ingested.case_variants))))))


def _read(
    files: Sequence[InputFile],
    target: Target,
    options: ReadOptions,
    folder: AnyPath,
    numbers: range | None = None,
    tag: str = "",
) -> Ingested:
    request = Request(options, target.kind, partial(columns.names_required, kind=target.kind))
    ingested = _store(detection.jobs(files, request, numbers), target, options, folder, tag)
    return replace(ingested, passed_over=tuple(request.passed_over))


def ingest_tables(blocks: Iterable[pa.Table], target: Target, options: ReadOptions, folder: AnyPath) -> Ingested:
    """As `ingest`, for tables that have a rising `_row` and a `_file`. Rows with a `_reason` are rejected."""
    return _store(table_jobs(blocks, Origin(f"source '{target.source}'", 0)), target, options, folder)


def table_jobs(tables: Iterable[pa.Table], origin: Origin) -> Iterator[Job]:
    for table in tables:
        step = rows_per_block(table.num_columns)
        for start in range(0, max(len(table), 1), step):
            yield partial(_table_block, table.slice(start, step), origin)


def _table_block(table: pa.Table, origin: Origin) -> Block:
    malformed = []
    if "_reason" in table.column_names and table["_reason"].null_count < len(table):
        faulty = table.filter(table["_reason"].is_valid()).select([n for n in _BOOKKEEPING if n in table.column_names])
        malformed = [
            Malformed(row["_row"], row["_reason"], row.get("__content") or "", row["_file"])
            for row in faulty.to_pylist()
        ]
        table = table.filter(table["_reason"].is_null())
    rows = arrays.view(arrays.whole(table["_row"].cast(pa.int64())), np.int64)
    labels = arrays.whole(table["_file"].cast(pa.string())).dictionary_encode()
    data = [
        (name, column)
        for name, column in zip(table.column_names, table.columns, strict=True)
        if name not in _BOOKKEEPING
    ]
    names, cells = [name for name, _ in data], [arrays.whole(column) for _, column in data]
    return Block(origin, rows, names, cells, malformed, keyed=True, labels=labels)


def _store(jobs: Iterable[Job], target: Target, options: ReadOptions, folder: AnyPath, tag: str = "") -> Ingested:
    rows_by_file: Counter[str] = Counter()
    prefixes: Counter[str] = Counter()
    first_seen: dict[str, dict[ValueKind, str]] = {}
    ontologies: dict[str, Attribution] = {}
    case_variants: set[tuple[str, ...]] = set()
    required = _RequiredColumns(target.kind)
    with (
        PartWriter(folder, target.kind + tag) as accepted,
        PartWriter(folder, f"{target.kind}-rejected{tag}", dict(REJECTED)) as rejected,
    ):
        for block in finished(jobs, partial(conform, target=target, options=options)):
            required.see(block)
            rows_by_file.update(block.rows_by_file)
            count_rows(sum(block.rows_by_file.values()))
            prefixes.update(block.prefixes)
            first_seen = earliest([first_seen, block.first_seen])
            if block.stated:
                ontologies |= dict.fromkeys(block.rows_by_file, block.stated)
            case_variants.add(block.case_variants)
            accepted.add(block.accepted)
            rejected.add(block.rejected)
        required.check()
        counts = rows_by_file.total(), dict(rows_by_file), dict(prefixes)
        rows = replace(accepted.finish(), first_seen=first_seen)
        return Ingested(rows, rejected.finish(), *counts, ontologies, (), tuple(sorted(case_variants)))


def _stacked(files: Sequence[Ingested]) -> Ingested:
    def joined(datasets: Sequence[Dataset]) -> Dataset:
        return Dataset(
            tuple(part for dataset in datasets for part in dataset.parts),
            unify(dataset.columns for dataset in datasets),
            common([dataset.constants for dataset in datasets if dataset.parts]),
            earliest(dataset.first_seen for dataset in datasets),
        )

    rows_by_file: Counter[str] = Counter()
    prefixes: Counter[str] = Counter()
    for file in files:
        rows_by_file.update(file.rows_by_file)
        prefixes.update(file.prefixes)
    accepted, rejected = joined([file.accepted for file in files]), joined([file.rejected for file in files])
    ontologies = {label: stated for file in files for label, stated in file.ontologies.items()}
    passed_over = tuple(label for file in files for label in file.passed_over)
    case_variants = tuple(sorted({names for file in files for names in file.case_variants}))
    counts = rows_by_file.total(), dict(rows_by_file), dict(prefixes)
    return Ingested(accepted, rejected, *counts, ontologies, passed_over, case_variants)


class _RequiredColumns:
    """Fails a file that lacks a required column. In JSON any record may bring it, so the whole file is seen first."""

    def __init__(self, kind: Kind) -> None:
        self._kind = kind
        self._label = ""
        self._names: dict[str, None] = {}
        self._missing: Sequence[str] = ()

    def see(self, block: Conformed) -> None:
        if block.label != self._label or not block.keyed:
            self.check()
            self._label, self._names, self._missing = block.label, {}, REQUIRED[self._kind]
        self._missing = [name for name in self._missing if name in block.missing]
        if self._missing:
            self._names |= dict.fromkeys(block.names)

    def check(self) -> None:
        if not (self._missing and self._names):
            return
        names = list(self._names)
        listed = ", ".join(name[:40] for name in names[:20]) + (", ..." if len(names) > 20 else "")
        missing = " or ".join(f"'{name}'" for name in self._missing)
        hint = column_suggestion(self._missing[0], names)
        raise DataError(
            f"{self._label} has no {missing} column, which {self._kind} need.{hint} "
            f"Its columns are: {listed}. Rename the column, or give the source a transformer."
        )
