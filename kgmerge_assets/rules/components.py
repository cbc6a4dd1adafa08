"""Connected components of a graph of any size."""

from contextlib import AbstractContextManager

import numpy as np
import pyarrow as pa

from kgmerge_assets.engines.base import Engine
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.system import arrays

# The most edges that this process holds at once. A larger graph is taken in slices.
MOST_COLLECTED = 10_000_000


def numbered(nodes: Query) -> Query:
    """The nodes' rows with `n`, a number from 0 up."""
    return f"select *, cast(row_number() over (order by (select 1)) - 1 as integer) as n from ({nodes}) as t"


def components(
    engine: Engine, edges: Relation, nodes: int, most_collected: int = MOST_COLLECTED
) -> AbstractContextManager[Relation]:
    """Every `n` below `nodes` with its `component`, for the block. `edges` has the node numbers `a` and `b`."""
    # SciPy is slow to load, and a build that reuses its report never needs it.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    [(size,)] = engine.rows(f"select count(*) from {edges}")
    slices = size // (most_collected + 1) + 1
    component = np.arange(nodes, dtype=np.int32)
    for number in range(slices if size else 0):
        part = engine.arrow(f"select a, b from {edges} where a % {slices} = {number}")
        # An edge joins the components that earlier slices have put its ends in.
        ends = tuple(component[arrays.view(arrays.whole(part[end]), np.int32)] for end in "ab")
        links = coo_array((np.ones(len(part), bool), ends), shape=(nodes, nodes))
        component = connected_components(links, directed=False)[1][component]
    numbers = np.arange(nodes, dtype=np.int32)
    return engine.uploaded(pa.table({"n": arrays.numbers(numbers), "component": arrays.numbers(component)}))
