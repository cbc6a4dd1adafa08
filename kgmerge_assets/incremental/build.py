"""One run over a project: its engine, its cache, and the stage outputs that it has found or made so far."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Generic, TypeVar

from kgmerge_assets.engines.base import Engine
from kgmerge_assets.incremental import declared_inputs
from kgmerge_assets.model.errors import KgmergeError
from kgmerge_assets.project.project import Project
from kgmerge_assets.settings.project_settings import Settings
from kgmerge_assets.store.cache import Cache, Entry
from kgmerge_assets.store.checksums import Checksums
from kgmerge_assets.store.fingerprints import digest
from kgmerge_assets.store.history import History
from kgmerge_assets.system.paths import AnyPath

S = TypeVar("S")
# A stage's name and a partition's.
Key = tuple[str, str]


@dataclass(frozen=True)
class Output(Generic[S]):
    """One partition of a stage: the folder of its files, and the summary that describes them."""

    folder: AnyPath
    summary: S
    entry: Entry
    reused: bool

    @property
    def content(self) -> str:
        """A digest that is equal for equal content, whatever it was made from."""
        return digest(self.entry.summary)

    def files_digest(self, prefix: str = "") -> str:
        """A digest of the bytes of the files whose names start with the prefix."""
        return digest({name: file.checksum for name, file in self.entry.files.items() if name.startswith(prefix)})


@dataclass
class Build:
    """It remembers each output and each failure, so that all stages see the same inputs."""

    project: Project
    engine: Engine
    history: History
    force: bool = False
    # The name that the user gives the release.
    version: str | None = None
    # If not, the build ends with the gates, the report and the diff.
    publish: bool = True
    # Whether stages that are out of date raise `OutOfDate`, in place of running.
    only_look: bool = False
    on_start: Callable[[str, str], None] = lambda stage, partition: None
    outputs: dict[Key, Output[Any] | KgmergeError] = field(default_factory=dict)
    # For an edition, the builds whose outputs it may reuse: the project's own, then those of other editions.
    shares_with: Sequence["Build"] = ()
    began: datetime = field(default_factory=lambda: datetime.now(UTC))

    def __post_init__(self) -> None:
        self.cache = Cache(self.project.layout.cluster_cache or self.project.layout.cache, self.project.edition)
        self.checksums = Checksums(self.project.layout.cache)
        self.locks: defaultdict[Key, threading.Lock] = defaultdict(threading.Lock)
        self._values: dict[str, tuple[Any, declared_inputs.Reads]] = {}

    def of_edition(self, project: Project, earlier: Sequence["Build"]) -> "Build":
        def on_start(stage: str, partition: str) -> None:
            self.on_start(stage, f"{partition} (edition {project.edition})".lstrip())

        edition = replace(self, project=project, on_start=on_start, outputs={}, shares_with=(self, *earlier))
        edition.cache.on_filled = self.cache.on_filled
        return edition

    @property
    def main(self) -> "Build":
        """The build of the project's own graph."""
        return self.shares_with[0] if self.shares_with else self

    @property
    def subfolder(self) -> str:
        """Where this graph's files are within the release."""
        return f"editions/{self.project.edition}" if self.project.edition else ""

    @property
    def settings(self) -> Settings:
        """Within a stage, reading a setting that the stage does not declare raises."""
        return declared_inputs.guarded(self.project.settings)

    def near_the_files(self, task: Callable[[], S]) -> S:
        """Run a picklable task on stored files: on the cluster if they lie in its bucket, else on this machine."""
        return self.engine.call(task) if self.project.layout.cluster_cache else task()

    def once(self, name: str, compute: Callable[[], S]) -> S:
        """A value that is computed at its first use. Each stage that uses it must declare what computing it read."""
        with self.locks[("once", name)]:
            if name not in self._values:
                self._values[name] = declared_inputs.recorded(compute)
        value: S
        value, reads = self._values[name]
        declared_inputs.require(reads)
        return value
