"""A set of triples as a sparse matrix over numbered ids."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray
from scipy import sparse

from kgmerge_assets.engines.base import Engine, Workspace
from kgmerge_assets.model import sql
from kgmerge_assets.model.sql import Query
from kgmerge_assets.store.fingerprints import digest_of_files
from kgmerge_assets.system import arrays
from kgmerge_assets.system.paths import AnyPath

# Booleans by compressed row. Each row is a set of column numbers, and a product of matrices unites such sets.
Matrix: TypeAlias = sparse.csr_array
Numbers = NDArray[Any]
# How many entries are worked on at once.
CHUNK_ENTRIES = 2_000_000
_FILES = ("ids.parquet", "predicates.parquet", "triples.npz")


def matrix_of(rows: Numbers, columns: Numbers, shape: tuple[int, int]) -> Matrix:
    kind = sparse.get_index_dtype(maxval=max(shape))
    coordinates = rows.astype(kind, copy=False), columns.astype(kind, copy=False)
    return Matrix((np.ones(len(rows), bool), coordinates), shape=shape)


def row_sizes(matrix: Matrix) -> Numbers:
    return np.asarray(np.diff(matrix.indptr), np.int64)


def chunks(sizes: Numbers) -> Iterator[slice]:
    """Ranges of rows with about `CHUNK_ENTRIES` entries each. No rows give one empty range."""
    starts = np.flatnonzero(np.diff(np.cumsum(sizes + 1) // CHUNK_ENTRIES)) + 1
    return map(slice, [0, *starts], [*starts, len(sizes)])


def sorted_set(values: pa.Array) -> pa.Array:
    distinct = values.drop_null().unique()
    return distinct.take(pc.sort_indices(distinct))


def lookup(values: pa.Array, known: pa.Array) -> Matrix:
    """A row for each value, which holds its position among the `known` if it is there."""
    positions = pc.index_in(values, known)
    rows = arrays.where(positions.is_valid())
    return matrix_of(rows, arrays.view(positions, np.int32)[rows], (len(values), len(known)))


def texts_of(column: pa.ChunkedArray) -> pa.Array:
    return arrays.whole(column.cast(pa.large_string()))


@dataclass(frozen=True)
class Triples:
    """`matrix` has a row for each of `ids`, and a column for each of them under each predicate in turn.

    Ids and predicates are sorted, so the entries are in the order of subject, predicate and object.
    """

    ids: pa.Array
    predicates: Sequence[str]
    matrix: Matrix

    @classmethod
    def collected(cls, engine: Engine, query: Query) -> "Triples":
        """The distinct rows of a query of `subject`, `predicate` and `object`. Each id leaves the engine once."""
        with Workspace(engine) as space:
            rows = space.keep(f"select subject, predicate, object from ({query}) as t")
            ends = engine.arrow(f"select subject as id from {rows} union select object from {rows}")
            ids = sorted_set(texts_of(ends["id"]))
            predicates = sorted(name for (name,) in engine.rows(f"select distinct predicate from {rows}"))
            size = len(ids)
            numbers = space.upload(pa.table({"id": ids, "n": arrays.numbers(np.arange(size, dtype=np.int32))}))
            starts = ((name, rank * size) for rank, name in enumerate(predicates))
            cells = engine.arrow(f"""
                with starts as ({sql.literal_rows({"predicate": "text", "start": "bigint"}, starts)})
                select s.n as a, p.start + o.n as b from {rows} as t
                join {numbers} as s on s.id = t.subject join {numbers} as o on o.id = t.object
                join starts as p on p.predicate = t.predicate""")
        a, b = arrays.view(arrays.whole(cells["a"]), np.int32), arrays.view(arrays.whole(cells["b"]), np.int64)
        return cls(ids, predicates, matrix_of(a, b, (size, size * len(predicates))))

    def of(self, predicate: str) -> Matrix:
        """Each id's objects by one predicate."""
        size = len(self.ids)
        if predicate not in self.predicates:
            return Matrix((size, size), dtype=bool)
        start = self.predicates.index(predicate) * size
        return self.matrix[:, start : start + size] if len(self.predicates) > 1 else self.matrix

    def of_any(self) -> Matrix:
        """Each id's objects by all predicates."""
        if len(self.predicates) == 1:
            return self.matrix
        size, matrix = len(self.ids), self.matrix
        united = Matrix((matrix.data.copy(), matrix.indices % max(size, 1), matrix.indptr.copy()), shape=(size, size))
        united.sum_duplicates()
        return united

    def save(self, folder: AnyPath) -> str:
        """Returns a digest of the triples."""
        ids, predicates, matrix = paths = [folder / name for name in _FILES]
        for path, values in ((ids, self.ids), (predicates, arrays.texts(self.predicates))):
            with path.open("wb") as file:
                pq.write_table(pa.table({"id": values}), file, compression="lz4", use_dictionary=False)
        with matrix.open("wb") as file:
            sparse.save_npz(file, self.matrix, compressed=False)
        return digest_of_files(paths)

    @classmethod
    def load(cls, folder: AnyPath) -> "Triples":
        ids, predicates, matrix = (folder / name for name in _FILES)
        with matrix.open("rb") as file:
            return cls(_read_texts(ids), _read_texts(predicates).to_pylist(), sparse.load_npz(file))

    @staticmethod
    def saved_ids(engine: Engine, folder: AnyPath) -> Query:
        """A query of each `id`."""
        return f"select id from {engine.scan([folder / _FILES[0]])}"


def _read_texts(path: AnyPath) -> pa.Array:
    with path.open("rb") as file:
        return texts_of(pq.ParquetFile(file).read()["id"])
