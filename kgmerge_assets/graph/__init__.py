"""The stages from `raw_sources` to `merged_edges`, and the final graph that they make."""
