"""The terms below some terms, without the whole closure."""

import numpy as np
import pyarrow as pa
from scipy.sparse.csgraph import dijkstra

from kgmerge_assets.rules.hierarchy.triples import Triples, lookup, sorted_set
from kgmerge_assets.system import arrays


def at_or_below(steps: Triples, terms: list[str]) -> pa.Array:
    """The terms, and each id from which steps lead to one of them."""
    reached = [arrays.texts(terms).cast(pa.large_string())]
    if len(roots := lookup(reached[0], steps.ids).indices):
        distances = dijkstra(steps.of_any().T.tocsr(), indices=roots, unweighted=True, min_only=True)
        reached.append(steps.ids.filter(arrays.numbers(np.isfinite(distances))))
    return sorted_set(pa.concat_arrays(reached))
