"""Intermediate results that an engine holds for the length of a block."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

import pyarrow as pa

from kgmerge_assets.engines.base import Engine
from kgmerge_assets.model import sql
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.system.parallel import Task


class Workspace(ExitStack):
    """Relations that last until the block ends."""

    def __init__(self, engine: Engine) -> None:
        super().__init__()
        self.engine = engine

    def keep(self, query: Query) -> Relation:
        return self.enter_context(self.engine.kept(query))

    def keep_all(self, queries: Sequence[Query]) -> Relation:
        """The relation of all their rows. A query is planned on one core, so several small ones are done sooner."""
        kept = self.engine.run_all([Task(0, partial(self.keep, query)) for query in queries])
        return Relation.of(sql.union(relation.query for relation in kept))

    def repeated(self, hashes: Query, rows: int) -> Relation:
        return self.enter_context(self.engine.repeated(hashes, rows))

    def upload(self, table: pa.Table) -> Relation:
        return self.enter_context(self.engine.uploaded(table))

    def count(self, relation: Relation, condition: str = "true") -> int:
        return int(self.engine.rows(f"select count(*) from {relation} as t where {condition}")[0][0])
