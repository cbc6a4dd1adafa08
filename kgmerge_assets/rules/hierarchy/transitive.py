"""The closure of `subclass_of` and `part_of`, the cycles in it, and the refusal of one that is too large."""

from collections.abc import Collection

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.rules.hierarchy.reachability import TooManyPairs, cycle_groups, reachable
from kgmerge_assets.rules.hierarchy.triples import Matrix, Numbers, Triples, matrix_of, row_sizes
from kgmerge_assets.settings.closure_settings import PART_OF, SUBCLASS_OF

_SHOWN_TERMS = 8


def closure_of(steps: Triples, predicates: Collection[str], max_rows: int) -> Triples:
    """`steps` has Biolink's predicates. `predicates` and the result have the closure's names for them."""
    is_a, part_of = steps.of("biolink:subclass_of"), steps.of("biolink:part_of")
    try:
        if PART_OF not in predicates:
            return Triples(steps.ids, [SUBCLASS_OF], reachable(is_a, max_rows))
        closure = _with_parts(is_a, part_of, max_rows)
        closure = closure if SUBCLASS_OF in predicates else closure[:, : len(steps.ids)]
        if closure.nnz > max_rows:
            raise TooManyPairs(int(row_sizes(closure).argmax()), int(row_sizes(closure).max()))
        return Triples(steps.ids, sorted(predicates), closure)
    except TooManyPairs as error:
        raise DataError(
            f"The closure would have more than {max_rows:,} rows. {_cause(steps, error, max_rows)} "
            "Correct those edges or remove them with a filter, or else raise `closure.max_rows`."
        ) from None


def _with_parts(is_a: Matrix, part_of: Matrix, max_rows: int) -> Matrix:
    """Walks two copies of the terms. A path starts in the second, and its first `part_of` takes it to the first."""
    size = is_a.shape[0]
    if not size:
        return is_a
    both = sparse.block_array([[is_a + part_of, None], [part_of, is_a]], format="csr")
    # The first copy has no more pairs than the second.
    closure = reachable(both, 2 * (max_rows + size))[size:]
    # A term that only `part_of` touches is no subclass of itself.
    untouched = np.setdiff1d(np.arange(size), np.concatenate(is_a.nonzero()))
    return closure > matrix_of(untouched, untouched + size, closure.shape)


def _cause(steps: Triples, error: TooManyPairs, max_rows: int) -> str:
    graph, vertex = steps.of_any(), error.vertex % len(steps.ids)
    for members in cycles(steps, 1)[1]:
        affected = len(breadth_first_order(graph.T.tocsr(), members[0], return_predecessors=False))
        if 2 * affected * len(members) > max_rows or vertex in members:
            return f"Cycles make {len(members):,} terms each other's ancestors, such as {cycle_path(steps, members)}."
    return f"The term {steps.ids[vertex].as_py()} alone has at least {error.ancestors:,} ancestors."


def cycles(steps: Triples, most: int) -> tuple[Numbers, list[Numbers]]:
    """The size of each set of terms that are each other's ancestors, and the members of the largest sets."""
    if not len(steps.ids):
        return np.zeros(0, int), []
    groups = cycle_groups(steps.of_any())
    _, first, sizes = np.unique(groups, return_index=True, return_counts=True)
    largest = [group for group in np.lexsort((first, -sizes))[:most] if sizes[group] > 1]
    return sizes[sizes > 1], [np.flatnonzero(groups == group) for group in largest]


def cycle_path(steps: Triples, members: Numbers) -> str:
    """A shortest cycle through the first of such a set, as `A -> B -> A`."""
    inside = steps.of_any()[members][:, members]
    order, before = breadth_first_order(inside, 0)
    children = inside[:, :1].nonzero()[0]
    path = [0, order[1:][np.isin(order[1:], children)][0]]
    while path[-1]:
        path.append(before[path[-1]])
    path.reverse()
    terms = [steps.ids[int(members[member])].as_py() for member in path[:_SHOWN_TERMS]]
    return " -> ".join(terms if len(path) <= _SHOWN_TERMS else [*terms[:-1], "...", terms[0]])
