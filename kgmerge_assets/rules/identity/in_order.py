"""The rule for mappings, taken one row at a time on this machine: for the few rows whose outcome depends on order."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from kgmerge_assets.model.sql import Relation
from kgmerge_assets.rules.identity import reasons
from kgmerge_assets.system import arrays

# An outcome is an index into this list.
OUTCOMES = (
    reasons.REPEAT,
    reasons.MAPS_ELSEWHERE,
    reasons.CYCLE,
    reasons.VETOED,
    reasons.SAME_PREFIX,
    reasons.TOO_LARGE,
)
_REPEAT, _MAPS_ELSEWHERE, _CYCLE, _VETOED, _SAME_PREFIX, _TOO_LARGE = range(len(OUTCOMES))
_NONE = -1


@dataclass(frozen=True)
class Limits:
    """What no group may exceed. The prefixes match in any letter case."""

    max_size: int | None = None
    one_id_prefixes: tuple[str, ...] = ()
    # Each `id` that does not count for `one_id_prefixes`.
    exempt: Relation | None = None


class _Groups:
    """Union-find over ids numbered from 0, which says in constant time why two groups must stay apart."""

    def __init__(self, ids: int, vetoes: Iterable[tuple[int, int, int]], marks: dict[int, int], cap: int) -> None:
        self._parent = array("i", range(ids))
        self._size = array("i", [1]) * ids
        self._cap = cap
        # A bit for each one-id prefix that a group holds.
        self._marks = marks
        # For each group, the groups that it must not join, each with the rank of a row that says so.
        self._barred: defaultdict[int, dict[int, int]] = defaultdict(dict)
        for row_rank, one, other in vetoes:
            self._barred[one].setdefault(other, row_rank)
            self._barred[other].setdefault(one, row_rank)

    def find(self, member: int) -> int:
        parent = self._parent
        while (above := parent[member]) != member:
            parent[member] = parent[above]
            member = parent[above]
        return member

    def obstacle(self, one: int, other: int) -> tuple[int, int] | None:
        if one == other:
            return _CYCLE, _NONE
        if one in self._barred and other in self._barred[one]:
            return _VETOED, self._barred[one][other]
        if self._marks and (shared := self._marks.get(one, 0) & self._marks.get(other, 0)):
            return _SAME_PREFIX, shared.bit_length() - 1
        if self._size[one] + self._size[other] > self._cap:
            return _TOO_LARGE, _NONE
        return None

    def join(self, one: int, other: int) -> None:
        # The smaller group moves, so each of its vetoes moves only a logarithmic number of times.
        kept, gone = (one, other) if self._size[one] >= self._size[other] else (other, one)
        self._parent[gone] = kept
        self._size[kept] += self._size[gone]
        if gone in self._marks:
            self._marks[kept] = self._marks.get(kept, 0) | self._marks.pop(gone)
        if gone in self._barred:
            for third, row_rank in self._barred.pop(gone).items():
                del self._barred[third][gone]
                first = min(row_rank, self._barred[kept].get(third, row_rank))
                self._barred[kept][third] = self._barred[third][kept] = first


def left_out(rows: pa.Table, vetoes: pa.Table, marked: pa.Table, limits: Limits) -> pa.Table:
    """The rows that do not apply: `row_rank`, `outcome`, and `cause`: the row or prefix that stood in the way.

    `rows` and `vetoes` have `row_rank` and the integer codes `subject` and `object`. `marked` has the `code` of each id
    that has a one-id prefix, and that prefix's index as `mark`.
    """
    order = np.argsort(_numbers(rows, "row_rank"))
    codes = np.unique(np.concatenate([_numbers(rows, "subject"), _numbers(rows, "object")]))

    def dense(table: pa.Table, column: str) -> NDArray[np.int32]:
        return np.searchsorted(codes, _numbers(table, column)).astype(np.int32)

    barred = zip(
        _numbers(vetoes, "row_rank").tolist(), dense(vetoes, "subject").data, dense(vetoes, "object").data, strict=True
    )
    marks = zip(dense(marked, "code").data, _numbers(marked, "mark").tolist(), strict=True)
    groups = _Groups(
        len(codes), sorted(barred), {code: 1 << mark for code, mark in marks}, limits.max_size or len(codes)
    )
    ranked = (_numbers(rows, "row_rank")[order], dense(rows, "subject")[order], dense(rows, "object")[order])
    refused = array("q")
    for refusal in _refusals(groups, len(codes), *(column.data for column in ranked)):
        refused.extend(refusal)
    columns = np.frombuffer(refused, np.int64).reshape(-1, 3).T
    return pa.Table.from_arrays(list(map(arrays.numbers, columns)), ["row_rank", "outcome", "cause"])


def _refusals(
    groups: _Groups, ids: int, ranks: Sequence[int], subjects: Sequence[int], objects: Sequence[int]
) -> Iterator[tuple[int, int, int]]:
    applied = array("i", [_NONE]) * ids
    for row, (subject, target) in enumerate(zip(subjects, objects, strict=True)):
        if (earlier := applied[target]) != _NONE:
            yield ranks[row], _REPEAT if subjects[earlier] == subject else _MAPS_ELSEWHERE, ranks[earlier]
            continue
        one, other = groups.find(subject), groups.find(target)
        if obstacle := groups.obstacle(one, other):
            yield ranks[row], *obstacle
        else:
            groups.join(one, other)
            applied[target] = row


def _numbers(table: pa.Table, column: str) -> arrays.Integers:
    return arrays.view(arrays.whole(table[column]), np.int64)
