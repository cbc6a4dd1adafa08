"""The threads that parse and write blocks, shared by all sources being read. Their jobs never wait on one another."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

from kgmerge_assets.formats.block import Block, Job

T = TypeVar("T")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
POOL = ThreadPoolExecutor(CORES, thread_name_prefix="kgmerge-read")
_LOOK_AHEAD = min(CORES, 8)


def in_order(jobs: Iterable[Job], finish: Callable[[Block], T]) -> Iterator[T]:
    """`finish` of each job's block, computed a few blocks ahead of the caller."""

    def run(job: Job) -> T:
        return finish(job())

    waiting = iter(jobs)
    first = list(islice(waiting, 2))
    if len(first) < 2:
        yield from map(run, first)
        return
    waiting = chain(iter(first), waiting)
    del first
    running: deque[Future[T]] = deque()
    try:
        for job in waiting:
            running.append(POOL.submit(run, job))
            if len(running) > _LOOK_AHEAD:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()
