"""The closure of the hierarchy, the cycles in it, and the refusal of one that is too large."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, connected_components, dijkstra

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.rules.hierarchy.triples import (
    Matrix,
    Numbers,
    Triples,
    chunks,
    lookup,
    matrix_of,
    row_sizes,
    sorted_set,
)
from kgmerge_assets.settings.graph_settings import RELATIONS, SUBCLASS_OF
from kgmerge_assets.system import arrays

# All that each vertex of a directed graph leads to.
# Each cycle is shrunk to one group, which leaves levels. A group's ancestors are then the union of its parents'.


class TooManyPairs(Exception):
    """`vertex` is the one most to blame, and has at least so many `ancestors`."""

    def __init__(self, vertex: int, ancestors: int) -> None:
        super().__init__(vertex, ancestors)
        self.vertex, self.ancestors = vertex, ancestors


def cycle_groups(steps: Matrix) -> Numbers:
    """A number for each vertex, which it shares with those that it leads to and that lead back to it."""
    groups: Numbers = connected_components(steps, connection="strong")[1]
    return groups


def reachable(steps: Matrix, most_pairs: int) -> Matrix:
    """Each vertex with itself and all its ancestors, in order. Raises as soon as they are sure to be too many."""
    if not steps.shape[0]:
        return steps
    groups = cycle_groups(steps)
    levels = _levels(_parents(steps, groups), groups, most_pairs)
    groups = np.argsort(np.concatenate(levels))[groups]
    members = _members(groups)
    ancestors = _Ancestors(_parents(steps, groups), groups, most_pairs).of_levels(list(map(len, levels)))
    pairs = (members @ ancestors) @ members.T.tocsr()
    pairs.sort_indices()
    return pairs


def _members(groups: Numbers) -> Matrix:
    return matrix_of(np.arange(len(groups)), groups, (len(groups), int(groups.max()) + 1))


def _parents(steps: Matrix, groups: Numbers) -> Matrix:
    """The steps between different groups."""
    child, parent = (groups[ends] for ends in steps.nonzero())
    apart, size = child != parent, int(groups.max()) + 1
    return matrix_of(child[apart], parent[apart], (size, size))


def _first_member(groups: Numbers, group: int) -> int:
    return int(np.argmax(groups == group))


def _levels(parents: Matrix, groups: Numbers, most_pairs: int) -> list[Numbers]:
    """The groups by the length of their longest path to a root."""
    sizes, children, waiting = np.bincount(groups), parents.T.tocsr(), row_sizes(parents)
    levels: list[Numbers] = []
    level, fewest_pairs = np.flatnonzero(waiting == 0), 0
    while len(level):
        fewest_pairs += int(sizes[level] @ (sizes[level] + len(levels)))
        if fewest_pairs > most_pairs:
            largest = level[sizes[level].argmax()]
            raise TooManyPairs(_first_member(groups, largest), int(sizes[largest]) + len(levels))
        levels.append(level)
        below = children[level].indices
        np.subtract.at(waiting, below, 1)
        level = np.unique(below[waiting[below] == 0])
    return levels


class _Ancestors:
    """A matrix that grows by a level's rows at a time. Groups are numbered level by level."""

    def __init__(self, parents: Matrix, groups: Numbers, most_pairs: int) -> None:
        self.parents, self.groups, self.most_pairs = parents, groups, most_pairs
        self.sizes = np.bincount(groups)
        # Each finished group's ancestors, counted as vertices.
        self.counts = np.zeros_like(self.sizes)
        self.pairs = self.rows = 0
        kind = np.int32 if most_pairs < 1 << 30 else np.int64
        self.indptr, self.indices, self.data = np.zeros(len(self.sizes) + 1, kind), np.empty(0, kind), np.ones(0, bool)

    def of_levels(self, level_sizes: list[int]) -> Matrix:
        for size in level_sizes:
            done, parents = self._so_far(), self.parents[self.rows : self.rows + size, : self.rows]
            if parents.nnz:
                # A group has at least the ancestors of any one parent.
                fewest = np.maximum.reduceat(self.counts[parents.indices], parents.indptr[:-1])
                self._check(int(fewest @ self.sizes[self.rows : self.rows + size]))
            for rows in chunks(parents @ self.counts[: self.rows]):
                self._append(parents[rows] @ done)
        return self._so_far()

    def _so_far(self) -> Matrix:
        end = self.indptr[self.rows]
        return Matrix((self.data[:end], self.indices[:end], self.indptr[: self.rows + 1]), shape=(self.rows, self.rows))

    def _append(self, inherited: Matrix) -> None:
        own = np.arange(self.rows, self.rows + inherited.shape[0])
        self.counts[own] = inherited @ self.sizes[: inherited.shape[1]] + self.sizes[own]
        self.pairs += int(self.counts[own] @ self.sizes[own])
        self._check()
        start, added = int(self.indptr[self.rows]), np.insert(inherited.indices, inherited.indptr[:-1], own)
        if (end := start + len(added)) > len(self.indices):
            self.indices = np.concatenate([self.indices[:start], np.empty(end, self.indices.dtype)])
            self.data = np.ones(len(self.indices), bool)
        self.indices[start:end] = added
        self.indptr[own + 1] = start + np.cumsum(row_sizes(inherited) + 1)
        self.rows += len(own)

    def _check(self, coming: int = 0) -> None:
        if self.pairs + coming > self.most_pairs:
            # The group that hands the most ancestors down.
            worst = int((self.counts * (self.sizes + self.parents.T @ self.sizes)).argmax())
            raise TooManyPairs(_first_member(self.groups, worst), int(self.counts[worst]))


_SHOWN_TERMS = 8


def closure_of(steps: Triples, predicates: Sequence[str], max_rows: int) -> Triples:
    """The closure by Biolink's predicates. A path that mixes several counts for the one that is listed last.

    `subclass_of` always comes first and `part_of` next, and any path may take steps of `subclass_of`.
    """
    is_a, size = steps.of("biolink:subclass_of"), len(steps.ids)
    others = sorted((name for name in predicates if name != "subclass_of"), key=lambda name: name != "part_of")
    pairs, earlier = {}, is_a
    try:
        if "subclass_of" in predicates:
            # A term that only other predicates touch is no subclass of itself.
            untouched = np.setdiff1d(np.arange(size), np.concatenate(is_a.nonzero()))
            pairs[SUBCLASS_OF] = reachable(is_a, max_rows + len(untouched)) > matrix_of(
                untouched, untouched, is_a.shape
            )
        for name in others:
            own = steps.of(f"biolink:{name}")
            pairs[RELATIONS.get(name, f"biolink:{name}")] = _paths_with(own, earlier, max_rows)
            earlier = earlier + own
        closure = sparse.hstack([pairs[name] for name in sorted(pairs)], format="csr")
        if closure.nnz > max_rows:
            raise TooManyPairs(int(row_sizes(closure).argmax()), int(row_sizes(closure).max()))
    except TooManyPairs as error:
        raise DataError(
            f"The closure would have more than {max_rows:,} rows. {_cause(steps, error, max_rows)} "
            "Correct those edges or remove them with a filter, or else raise `closure.max_rows`."
        ) from None
    closure.sort_indices()
    return Triples(steps.ids, sorted(pairs), closure)


def _paths_with(own: Matrix, earlier: Matrix, max_rows: int) -> Matrix:
    """The ends of the paths that take at least one of their `own` steps, and any number of `earlier` ones.

    It walks two copies of the terms. A path starts in the second, and its first own step takes it to the first.
    """
    if not (size := own.shape[0]):
        return own
    both = sparse.block_array([[earlier + own, None], [own, earlier]], format="csr")
    # The first copy has no more pairs than the second.
    return reachable(both, 2 * (max_rows + size))[size:, :size]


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


def at_or_below(steps: Triples, terms: list[str]) -> pa.Array:
    """The terms, and each id from which steps lead to one of them."""
    reached = [arrays.texts(terms).cast(pa.large_string())]
    if len(roots := lookup(reached[0], steps.ids).indices):
        distances = dijkstra(steps.of_any().T.tocsr(), indices=roots, unweighted=True, min_only=True)
        reached.append(steps.ids.filter(arrays.numbers(np.isfinite(distances))))
    return sorted_set(pa.concat_arrays(reached))
