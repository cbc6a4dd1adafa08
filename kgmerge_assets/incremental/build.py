"""One run over a project: its engine, its cache, and the stage outputs that it has found or made so far.

A running stage is held to the stages and settings that it declares, since only those enter its fingerprint. If it could
read anything else, a change there would leave a stale result in the cache.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Generic, Literal, TypeVar, cast

from kgmerge_assets import biolink
from kgmerge_assets.engines.base import Engine
from kgmerge_assets.model.errors import KgmergeError
from kgmerge_assets.project.project import Project
from kgmerge_assets.settings.project_settings import Settings
from kgmerge_assets.store.cache import Cache, Entry
from kgmerge_assets.store.fingerprints import Checksums, digest
from kgmerge_assets.store.history import History
from kgmerge_assets.system.paths import AnyPath

S = TypeVar("S")
T = TypeVar("T")
# A stage's name, or a setting's path such as `exports.formats`.
Read = tuple[Literal["stage", "setting"], str]
Reads = set[Read]


class UndeclaredInputError(RuntimeError):
    """A fault in a stage's code, and never a user's."""


@dataclass(frozen=True)
class _Scope:
    """What the running stage may read, and has read. `allowed` is None outside any stage."""

    stage: str = ""
    allowed: Reads | None = None
    seen: Reads = field(default_factory=set)


_scope: ContextVar[_Scope | None] = ContextVar("scope", default=None)


@contextmanager
def _entered(scope: _Scope | None) -> Iterator[None]:
    token = _scope.set(scope)
    try:
        yield
    finally:
        _scope.reset(token)


def within(stage: str, allowed: Reads, run: Callable[[], T]) -> T:
    with _entered(_Scope(stage, allowed)):
        return run()


def unchecked(run: Callable[[], T]) -> T:
    """Run without the check. It is for bookkeeping that cannot change the running stage's output."""
    with _entered(None):
        return run()


def _recorded(run: Callable[[], T]) -> tuple[T, Reads]:
    """A result, with all that was read for it."""
    with _entered(scope := replace(_scope.get() or _Scope(), seen=set())):
        return run(), scope.seen


def require(reads: Reads) -> None:
    """Note these reads, and raise if the running stage does not declare one."""
    if scope := _scope.get():
        scope.seen.update(reads)
        if scope.allowed is not None and (undeclared := sorted(read for read in reads if not _is_allowed(read, scope))):
            kind, name = undeclared[0]
            raise UndeclaredInputError(f"The stage {scope.stage} reads the {kind} {name}, which it does not declare.")


def _is_allowed(read: Read, scope: _Scope) -> bool:
    kind, name = read
    return scope.allowed is None or read in scope.allowed or (kind, name.partition(".")[0]) in scope.allowed


class _GuardedSettings:
    def __init__(self, settings: object, path: str = "") -> None:
        self._settings, self._path = settings, path

    def __getattr__(self, name: str) -> object:
        if isinstance(derived := getattr(type(self._settings), name, None), property):
            return derived.__get__(self)
        path, value, scope = self._path + name, getattr(self._settings, name), _scope.get()
        # A stage may declare single keys of a section, such as `exports.formats`.
        if scope and any(allowed.startswith(f"{path}.") for _, allowed in scope.allowed or ()):
            return _GuardedSettings(value, f"{path}.")
        require({("setting", path)})
        return value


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
    # Takes a sentence on how far the release's files are, from any thread.
    on_progress: Callable[[str], None] = lambda text: None
    # Takes the lines that a source's command prints, from any thread.
    log: Callable[[str], None] = lambda text: None
    outputs: dict[Key, Output[Any] | KgmergeError] = field(default_factory=dict)
    # For an edition, the builds whose outputs it may reuse: the project's own, then those of other editions.
    shares_with: Sequence["Build"] = ()
    began: datetime = field(default_factory=lambda: datetime.now(UTC))
    # Its stages run with this model, even if another project's build is open in the same thread.
    model: biolink.Model = biolink.SHIPPED

    def __post_init__(self) -> None:
        self.cache = Cache(self.project.layout.cluster_cache or self.project.layout.cache, self.project.edition)
        self.checksums = Checksums(self.project.layout.cache / "inputs.json")
        self.locks: defaultdict[Key, threading.Lock] = defaultdict(threading.Lock)
        self._values: dict[str, tuple[Any, Reads]] = {}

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
        return cast(Settings, _GuardedSettings(self.project.settings)) if _scope.get() else self.project.settings

    def near_the_files(self, task: Callable[[], S]) -> S:
        """Run a picklable task on stored files: on the cluster if they lie in its bucket, else on this machine."""
        return self.engine.call(task) if self.project.layout.cluster_cache else task()

    def once(self, name: str, compute: Callable[[], S]) -> S:
        """A value that is computed at its first use. Each stage that uses it must declare what computing it read."""
        with self.locks[("once", name)], biolink.using(self.model):
            if name not in self._values:
                self._values[name] = _recorded(compute)
        value: S
        value, reads = self._values[name]
        require(reads)
        return value
