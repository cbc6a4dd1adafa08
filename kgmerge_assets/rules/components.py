"""Connected components of a graph of any size."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import cast

import numpy as np
import pyarrow as pa

from kgmerge_assets.engines.base import Engine
from kgmerge_assets.engines.workspace import Workspace
from kgmerge_assets.system import arrays

# The most edges held in this process. A cluster first contracts a larger graph; one machine takes it in slices.
MOST_COLLECTED = 10_000_000
# The fewest edges that are joined in one step.
FEWEST_EDGES = 1 << 16


def numbered(nodes: str) -> str:
    """The nodes' rows with `n`, a number from 0 up."""
    return f"select *, cast(row_number() over (order by (select 1)) - 1 as integer) as n from ({nodes}) as t"


@contextmanager
def components(engine: Engine, edges: str, nodes: int, most_collected: int = MOST_COLLECTED) -> Iterator[str]:
    """A relation of every `n` below `nodes` with its `component`. `edges` is a relation of node numbers `a` and `b`."""
    with Workspace(engine) as space:
        steps: list[str] = []
        while (size := engine.rows(f"select count(*) from {edges}")[0][0]) > most_collected and engine.cluster_tasks:
            steps.append(space.keep(_representatives(edges, salt=len(steps))))
            edges = space.keep(_contracted(edges, steps[-1]))
        count = size // (most_collected + 1) + 1
        slices = (engine.arrow(f"select a, b from {edges} where a % {count} = {each}") for each in range(count))
        found = space.upload(_labels(slices, nodes))
        labels = f"select n, n as at, 0 as rounds from {found}"
        for number, step in enumerate(steps, 1):
            # A node whose component has shrunk to a point drops out, and is known by that point and that round.
            labels = f"""
                select l.n, coalesce(s.representative, l.at) as at,
                    case when s.n is null then l.rounds else {number} end as rounds
                from ({labels}) as l left join {step} as s on s.n = l.at and l.rounds = {number - 1}"""
        yield (
            f"""(
            select l.n, case when l.rounds = {len(steps)} then f.component
                else cast({nodes} as bigint) * (l.rounds + 1) + l.at end as component
            from ({labels}) as l join {found} as f on f.n = l.at)"""
            if steps
            else found
        )


def _representatives(edges: str, salt: int) -> str:
    """Each node picks the lowest of itself and its neighbours in a shuffled order, which removes a fixed fraction."""
    lowest = f"arg_min(b, hash(b, {salt}))"
    return f"""
        with nearest as (
            select a, {lowest} as b from (select a, b from {edges} union all select b, a from {edges}) as t group by a)
        select a as n, case when hash(a, {salt}) < hash(b, {salt}) then a else b end as representative from nearest"""


def _contracted(edges: str, step: str) -> str:
    return f"""
        select distinct least(x.representative, y.representative) as a,
            greatest(x.representative, y.representative) as b
        from {edges} as l join {step} as x on x.n = l.a join {step} as y on y.n = l.b
        where x.representative <> y.representative"""


def _labels(slices: Iterable[pa.Table], nodes: int) -> pa.Table:
    """Hook the higher root of each edge to the lower, and flatten the trees, until no edge joins two."""
    # After the first few steps, most edges join nothing new. Each step costs a pass over the nodes.
    root, step = np.arange(nodes, dtype=np.int32), max(nodes, FEWEST_EDGES)
    for edges in (each.slice(at, step) for each in slices for at in range(0, len(each), step)):
        a, b = (cast(np.ndarray, np.from_dlpack(edges[end].combine_chunks())) for end in "ab")
        while (apart := (a := root[a]) != (b := root[b])).any():
            a, b = a[apart], b[apart]
            np.minimum.at(root, np.maximum(a, b), np.minimum(a, b))
            while not np.array_equal(above := root[root], root):
                root = above
    return pa.table({"n": arrays.numbers(np.arange(nodes, dtype=np.int32)), "component": arrays.numbers(root)})
