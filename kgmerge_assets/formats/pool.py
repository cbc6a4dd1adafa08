"""The threads that parse and write blocks, shared by all sources being read. Their jobs never wait on one another."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from kgmerge_assets.formats.block import Block, Job
from kgmerge_assets.machine import cores
from kgmerge_assets.parallel import ahead, workers

T = TypeVar("T")


@cache
def pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cores(), thread_name_prefix="kgmerge-read")


def in_order(jobs: Iterable[Job], finish: Callable[[Block], T]) -> Iterator[T]:
    """`finish` of each job's block, computed a few blocks ahead of the caller."""
    return ahead(pool(), lambda job: finish(job()), jobs, workers() + 1)
