"""Rules that follow the graph's hierarchy.

An engine numbers the terms, and the walks are then products of sparse matrices. A query for each level would take
minutes on a deep hierarchy. SciPy is slow to load, so stages import these modules only when they run.
"""
