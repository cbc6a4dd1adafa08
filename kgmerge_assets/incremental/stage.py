"""A build in progress, and stages that bring themselves up to date when asked for."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar

from pydantic_core import to_json

from kgmerge_assets.engines.base import Engine
from kgmerge_assets.model.errors import KgmergeError, combined
from kgmerge_assets.project.project import Project
from kgmerge_assets.store.cache import Cache, Entry
from kgmerge_assets.store.checksums import Checksums
from kgmerge_assets.store.destinations import Destination, destination_of
from kgmerge_assets.store.fingerprints import code_version, digest
from kgmerge_assets.store.lease import Lease
from kgmerge_assets.system import records
from kgmerge_assets.system.machine import return_freed_memory
from kgmerge_assets.system.parallel import Task, all_of
from kgmerge_assets.system.paths import AnyPath

S = TypeVar("S")
WHOLE = ""
_VERSION = "kgmerge's version"
Key = tuple[str, str]


@dataclass(frozen=True)
class Recipe(Generic[S]):
    """All that an output depends on, by names fit to show, and how to write it into a folder.

    The summary that `make` returns must hold a digest of each table it wrote that a later stage reads.
    """

    needs: Mapping[str, object]
    make: Callable[[AnyPath], S]
    # For an output that lives outside its folder: why a stored summary no longer holds, if it does not.
    stale_reason: Callable[[S], str | None] | None = None
    # About how many rows `make` goes through.
    size: int = 0


@dataclass(frozen=True)
class Output(Generic[S]):
    folder: AnyPath
    summary: S
    entry: Entry
    reused: bool

    @property
    def content(self) -> str:
        """Equal for equal content, however it came about."""
        return digest(self.entry.summary)

    def files_digest(self, prefix: str = "") -> str:
        """A digest of the bytes of the files whose names start so."""
        return digest(
            {name: fingerprint.checksum for name, fingerprint in self.entry.files.items() if name.startswith(prefix)}
        )


class OutOfDate(KgmergeError):
    """Raised in place of building, when a build only looks."""

    def __init__(self, key: Key, reasons: list[str]) -> None:
        super().__init__("; ".join(reasons))
        self.key = key
        self.reasons = reasons


@dataclass
class Build:
    """One run's view of a project. It remembers each output, so that every stage sees the same inputs."""

    project: Project
    engine: Engine
    force: bool = False
    only_look: bool = False
    on_start: Callable[[str, str], None] = lambda stage, partition: None
    outputs: dict[Key, Output[Any] | KgmergeError] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.settings = self.project.settings
        self.cache = Cache(self.project.layout.cluster_cache or self.project.layout.cache)
        self.checksums = Checksums(self.project.layout.cache)
        self.locks: defaultdict[Key, threading.Lock] = defaultdict(threading.Lock)
        self._values: dict[str, Any] = {}
        # Held while the build has its turn at an output that is a URL.
        self.lease: Lease | None = None

    @property
    def destination(self) -> Destination:
        return self.once("destination", lambda: destination_of(self.project.layout, self.lease))

    def near_the_files(self, task: Callable[[], S]) -> S:
        """Run a picklable task that reads or writes stored files: here, unless only the cluster is near them."""
        return self.engine.call(task) if self.project.layout.cluster_cache else task()

    def toward(self, key: Key, step: Callable[[], S]) -> S | None:
        """Take a step toward an output, unless another thread has settled it. An error is kept in its place."""
        with self.locks[key]:
            try:
                return None if key in self.outputs else step()
            except KgmergeError as error:
                self.outputs[key] = error
                return None

    def once(self, name: str, compute: Callable[[], S]) -> S:
        """A value that many partitions' plans share, computed at its first use."""
        with self.locks[("once", name)]:
            if name not in self._values:
                self._values[name] = compute()
        value: S = self._values[name]
        return value


@dataclass(frozen=True)
class Stage(Generic[S]):
    """A cached step. Calling it returns its output, which is made first if it is missing or out of date."""

    name: str
    summary: type[S]
    plan: Callable[[Build, str], Recipe[S]]

    def __call__(self, build: Build, partition: str = WHOLE) -> Output[S]:
        if (self.name, partition) not in build.outputs and (task := self._look(build, partition)):
            task.run()
        if isinstance(output := build.outputs[self.name, partition], KgmergeError):
            raise output
        return output

    def each(self, build: Build, partitions: Iterable[str] | None = None) -> dict[str, Output[S]]:
        """The outputs of all sources, or of some partitions. One's failure stops no other, and all are named."""
        names = list(build.project.sources if partitions is None else partitions)
        unknown = [name for name in names if (self.name, name) not in build.outputs]
        if tasks := list(filter(None, all_of(partial(self._look, build), unknown, build.engine.cluster_tasks))):
            build.engine.run_all(tasks)
            return_freed_memory()
        if errors := [each for name in names if isinstance(each := build.outputs[self.name, name], KgmergeError)]:
            raise errors[0] if build.only_look else combined(errors)
        return {name: self(build, name) for name in names}

    def _look(self, build: Build, partition: str) -> Task[None] | None:
        """Give the build the stored output, or return the task that makes a new one."""
        key, slot = (self.name, partition), build.cache.partition(self.name, partition)

        def note(entry: Entry, reused: bool) -> None:
            build.outputs[key] = Output(slot.folder(entry), self._parse(entry), entry, reused)

        def make(recipe: Recipe[S], needs: Mapping[str, str]) -> None:
            build.on_start(self.name, partition)
            note(slot.fill(needs, lambda folder: to_json(recipe.make(folder)).decode()), reused=False)

        def look() -> Task[None] | None:
            recipe = self.plan(build, partition)
            needs = {_VERSION: code_version(), "the engine": build.settings.engine.kind}
            needs |= {name: digest(value) for name, value in recipe.needs.items()}
            entry = ["forced"] if build.force else slot.find(needs, read_only=build.only_look)
            if (
                recipe.stale_reason
                and isinstance(entry, Entry)
                and (stale_reason := recipe.stale_reason(self._parse(entry)))
            ):
                entry = [stale_reason]
            if isinstance(entry, Entry):
                note(entry, reused=True)
                return None
            if build.only_look:
                raise OutOfDate(key, entry)
            return Task(recipe.size, partial(build.toward, key, partial(make, recipe, needs)))

        return build.toward(key, look)

    def last(self, build: Build, partition: str = WHOLE) -> S | None:
        """The summary that this version of kgmerge stored last, up to date or not. Nothing is built."""
        entry = build.cache.partition(self.name, partition).entry()
        return self._parse(entry) if entry and entry.needs.get(_VERSION) == code_version() else None

    def _parse(self, entry: Entry) -> S:
        return records.parse(self.summary, entry.summary)


def partitioned(summary: type[S]) -> Callable[[Callable[[Build, str], Recipe[S]]], Stage[S]]:
    """Declare a stage with one output per source, table or file. It is named after the function."""
    return lambda plan: Stage(plan.__name__, summary, plan)


def whole(summary: type[S]) -> Callable[[Callable[[Build], Recipe[S]]], Stage[S]]:
    """Declare a stage with one output for the whole graph."""
    return lambda plan: Stage(plan.__name__, summary, lambda build, _: plan(build))
