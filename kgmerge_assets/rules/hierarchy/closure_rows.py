"""The rows of the closure's tables, a chunk at a time. Ids and labels stay numbers until they are written."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from kgmerge_assets.rules.hierarchy.triples import (
    Matrix,
    Numbers,
    Triples,
    chunks,
    lookup,
    matrix_of,
    row_sizes,
    sorted_set,
    texts_of,
)
from kgmerge_assets.settings.graph_settings import SUBCLASS_OF
from kgmerge_assets.system import arrays
from kgmerge_assets.system.parallel import read_ahead
from kgmerge_assets.system.paths import AnyPath

_ROW_GROUP = 122_880


def write_rows(tables: Iterable[pa.Table], path: AnyPath) -> int:
    """Write one or more chunks as a Parquet file, and count their rows."""
    remaining = iter(tables)
    first, rows = next(remaining), 0
    # Without Arrow's schema, readers see plain text and no dictionaries. Statistics would take half of the time.
    options = {"store_schema": False, "write_statistics": first.column_names[:1], "compression": "zstd"}
    with path.open("wb") as file, pq.ParquetWriter(file, first.schema, compression_level=1, **options) as writer:
        # Each chunk is written while the next is computed.
        for table in chain([first], read_ahead(remaining)):
            writer.write_table(table)
            rows += len(table)
    return rows


def _decoded(numbers: Numbers, values: pa.Array) -> pa.Array:
    """The values at these positions. Parquet stores a dictionary as it is, so it holds only those in use."""
    used = np.zeros(len(values), bool)
    used[numbers] = True
    indices = (np.cumsum(used, dtype=np.int32) - 1)[numbers]
    dictionary = values.filter(arrays.numbers(used)).cast(pa.string())
    return pa.DictionaryArray.from_arrays(arrays.numbers(indices), dictionary, safe=False)


def _lists(sets: Matrix, values: pa.Array) -> pa.Array:
    """Each row as a sorted list, or null if it is empty."""
    sets.sort_indices()
    offsets, is_empty = arrays.numbers(sets.indptr.astype(np.int32)), arrays.numbers(row_sizes(sets) == 0)
    return pa.ListArray.from_arrays(offsets, _decoded(sets.indices, values), mask=is_empty)


class _Labelled:
    """Writes sets of ids as two columns: the ids, and the set of their labels."""

    def __init__(self, ids: pa.Array, labels: pa.Table) -> None:
        names = texts_of(labels["name"])
        self.ids, self.labels = ids, sorted_set(names)
        self.label_of = lookup(ids, texts_of(labels["id"])) @ lookup(names, self.labels)

    def columns(self, name: str, sets: Matrix) -> dict[str, pa.Array]:
        return {name: _lists(sets, self.ids), f"{name}_label": _lists(sets @ self.label_of, self.labels)}


def triple_rows(closure: Triples) -> Iterator[pa.Table]:
    matrix, predicates = closure.matrix, arrays.texts(closure.predicates)
    for start in range(0, matrix.nnz or 1, _ROW_GROUP):
        end = min(start + _ROW_GROUP, matrix.nnz)
        subjects = np.searchsorted(matrix.indptr, np.arange(start, end, dtype=matrix.indptr.dtype), "right") - 1
        predicate, objects = np.divmod(matrix.indices[start:end], max(len(closure.ids), 1))
        yield pa.table(
            {
                "subject_id": _decoded(subjects, closure.ids),
                "predicate_id": _decoded(predicate, predicates),
                "object_id": _decoded(objects, closure.ids),
            }
        )


def term_rows(closure: Triples, labels: pa.Table) -> Iterator[pa.Table]:
    """Each term's ancestors and descendants, by any predicate. `labels` has `id` and `name`."""
    terms, above = _Labelled(closure.ids, labels), _with_themselves(closure.of_any())
    below = above.T.tocsr()
    for rows in chunks(row_sizes(above) + row_sizes(below)):
        lists = terms.columns("closure", above[rows]) | terms.columns("descendant", below[rows])
        yield pa.table({"id": closure.ids[rows], **lists})


def _with_themselves(ancestors: Matrix) -> Matrix:
    """The closure has no row from a term to itself if only `part_of` edges touch it."""
    terms = np.arange(ancestors.shape[0])
    return ancestors + matrix_of(terms, terms, ancestors.shape)


def node_field_rows(closure: Triples, labels: pa.Table, edges: Triples, object_labels: pa.Table) -> Iterator[pa.Table]:
    """Each subject of some edges with its objects and all their ancestors."""
    # An object outside the hierarchy is a term too, whose only ancestor is itself.
    known = sorted_set(pa.concat_arrays([closure.ids, edges.ids]))
    renumbered = lookup(closure.ids, known)
    ancestors = _with_themselves(renumbered.T.tocsr() @ closure.of_any() @ renumbered)
    terms, objects = _Labelled(known, pa.concat_tables([labels, object_labels])), _Labelled(edges.ids, object_labels)
    for ids, own, inherited in _inherited(edges, known, ancestors):
        yield pa.table({"id": ids, **objects.columns("object", own), **terms.columns("closure", inherited)})


def closure_size_rows(closure: Triples, edges: Triples) -> Iterator[pa.Table]:
    for ids, _, inherited in _inherited(edges, closure.ids, closure.of(SUBCLASS_OF)):
        sizes = row_sizes(inherited)
        yield pa.table({"entity": ids, "size": arrays.numbers(sizes)}).filter(arrays.numbers(sizes > 0))


def _inherited(edges: Triples, terms: pa.Array, ancestors: Matrix) -> Iterator[tuple[pa.Array, Matrix, Matrix]]:
    """Chunks of the edges' subjects, with their objects and with those objects' ancestors."""
    objects = edges.of_any()
    is_subject = row_sizes(objects) > 0
    subjects, objects = edges.ids.filter(arrays.numbers(is_subject)), objects[is_subject]
    as_terms = objects @ lookup(edges.ids, terms)
    for rows in chunks(as_terms @ row_sizes(ancestors) + row_sizes(objects)):
        yield subjects[rows], objects[rows], as_terms[rows] @ ancestors


def information_content_rows(closure: Triples) -> Iterator[pa.Table]:
    descendants = closure.of(SUBCLASS_OF).T @ np.ones(len(closure.ids), np.int32)
    counts = descendants[descendants > 0]
    terms = closure.ids.filter(arrays.numbers(descendants > 0))
    # Subtracting from zero gives a root 0.0, where negating would give -0.0.
    yield pa.table({"term": terms, "ic": arrays.numbers(0 - np.log2(counts / max(len(counts), 1)))})
