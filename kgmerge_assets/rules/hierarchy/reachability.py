"""All that each vertex of a directed graph leads to.

Each cycle is shrunk to one group, which leaves levels. A group's ancestors are then the union of its parents'.
"""

import numpy as np
from scipy.sparse.csgraph import connected_components

from kgmerge_assets.rules.hierarchy.triples import Matrix, Numbers, chunks, matrix_of, row_sizes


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
