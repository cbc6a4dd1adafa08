"""One module per asset: what it needs, how the stage's queries are run, and what it reports.

The rules are in `stages`, and nothing here imports Dagster.
"""
