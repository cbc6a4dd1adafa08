"""Intermediate results that an engine holds for the length of a block."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

import pyarrow as pa

from kgmerge_assets.engines.base import Engine
from kgmerge_assets.model import sql
from kgmerge_assets.system.parallel import Task


class Workspace(ExitStack):
    """Relations that last until the block ends."""

    def __init__(self, engine: Engine) -> None:
        super().__init__()
        self.engine = engine

    def keep(self, query: str) -> str:
        return self.enter_context(self.engine.kept(query))

    def keep_all(self, queries: Sequence[str]) -> str:
        """The relation of all their rows. A query is planned on one core, so several small ones are done sooner."""
        kept = self.engine.run_all([Task(0, partial(self.keep, query)) for query in queries])
        return f"({sql.union(f'select * from {each}' for each in kept)})"

    def repeated(self, hashes: str, rows: int) -> str:
        return self.enter_context(self.engine.repeated(hashes, rows))

    def upload(self, table: pa.Table) -> str:
        return self.enter_context(self.engine.uploaded(table))

    def count(self, relation: str, condition: str = "true") -> int:
        return int(self.engine.rows(f"select count(*) from {relation} as t where {condition}")[0][0])
