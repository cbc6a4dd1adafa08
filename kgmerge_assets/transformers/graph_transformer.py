"""The class that users subclass."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


class GraphTransformer:
    """Turns a source's tables into KGX nodes and edges. A method that is not overridden leaves its kind as it is.

    Text files arrive as text, with empty cells missing. A row keeps its file and line in the release as long as the
    frame keeps its index and its order.
    """

    def transform_nodes(self, nodes_df: "pd.DataFrame", **kwargs: Any) -> "pd.DataFrame":
        """Return a frame with `id` and any other columns."""
        return nodes_df

    def transform_edges(self, edges_df: "pd.DataFrame", **kwargs: Any) -> "pd.DataFrame":
        """Return a frame with `subject`, `predicate`, `object` and any other columns."""
        return edges_df
