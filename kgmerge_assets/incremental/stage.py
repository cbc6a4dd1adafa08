"""A stage: one cached step of a build, declared once. Its asset, lineage, status and fingerprint derive from that."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property, partial, wraps
from operator import attrgetter
from typing import Any, Generic, Protocol, TypeVar

from pydantic_core import to_json

from kgmerge_assets import biolink
from kgmerge_assets.incremental.build import Build, Key, Output, Reads, require, unchecked, within
from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import KgmergeError, combined
from kgmerge_assets.model.metadata import Grid, Metadata, RowPreview, grid
from kgmerge_assets.project.project import Project
from kgmerge_assets.store.cache import Entry
from kgmerge_assets.store.fingerprints import code_version, digest
from kgmerge_assets.system import records
from kgmerge_assets.system.parallel import Task, all_of, return_freed_memory
from kgmerge_assets.system.paths import AnyPath, remove
from kgmerge_assets.write.database import ReleaseTable

S = TypeVar("S")
T = TypeVar("T")
# The one partition of a stage that works on the whole graph.
WHOLE = ""
# Every output depends on these, unless its recipe narrows them.
VERSION, ENGINE, MODEL = "kgmerge's version", "the engine", "the Biolink model"
# Keyed by a name to show, a setting's path or a stage. See `Recipe`.
Needs = dict[Any, Any]
PREVIEW_ROWS = 5
PREVIEW_COLUMNS = 12


@dataclass(frozen=True)
class PartitionAsset:
    """A partition that is an asset of its own, as each entry under `tables:` is."""

    # It is respelt if another asset has it, or if Dagster would refuse it.
    name: str
    # Plain text.
    description: str
    # Whether Python does the work, and not the engine.
    in_python: bool = False


@dataclass(frozen=True)
class DeclaredCheck:
    name: str
    description: str
    # False for a check whose failure is only ever a warning.
    can_block: bool


class CheckOutcome(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def passed(self) -> bool: ...
    @property
    def blocking(self) -> bool: ...
    @property
    def message(self) -> str: ...
    @property
    def samples(self) -> Sequence[Mapping[str, object]]: ...


@dataclass(frozen=True)
class Checks:
    """The checks on a stage's asset. Each function also takes the partition. A per-source stage can have none."""

    declared: Callable[[Project, str], Iterable[DeclaredCheck]]
    # One for each declared check.
    outcomes: Callable[[Build, str], Iterable[CheckOutcome]]
    # The error that ends the run, if a blocking check failed.
    refusal: Callable[[Build, str], KgmergeError | None]


@dataclass(frozen=True)
class Recipe(Generic[S]):
    """How to write one output into a folder. The summary must hold a digest of each table that a later stage reads.

    An output depends on the whole of each stage and setting that its stage declares. `needs` adds what else it depends
    on, such as files, by names that `kgmerge status` can show. It can also narrow a declared input to what really
    matters, which spares rebuilds: a setting's path gets that part as its value, and a stage a dict of named parts.
    """

    make: Callable[[AnyPath], S]
    needs: Needs = field(default_factory=dict)
    # For an output that lives outside its folder: why the stored summary no longer holds, or None if it does.
    stale_reason: Callable[[S], str | None] | None = None
    # About how many rows `make` goes through, so that the largest partitions start first.
    size: int = 0
    # What a build does in place of `make` if it reuses the output. Planning itself must change nothing.
    on_reuse: Callable[[S], None] | None = None


class OutOfDate(KgmergeError):
    """Raised in place of building, when a build only looks."""

    def __init__(self, key: Key, reasons: list[str]) -> None:
        super().__init__("; ".join(reasons))
        self.key = key
        self.reasons = reasons


def each_source(build: Build) -> list[str]:
    return list(build.project.sources)


def has_sources(project: Project) -> bool:
    return bool(project.sources)


@dataclass(frozen=True, eq=False)
class _Declaration(Generic[S]):
    """What `@whole` and `@partitioned` say of a stage."""

    summary: type[S]
    _: KW_ONLY
    # The stages that it reads. A function may give them, for stages that read each other's other partitions.
    upstream: Sequence["Stage[Any]"] | Callable[[], Sequence["Stage[Any]"]] = ()
    # Upstream stages to which it stores only changes. Its readers may read them too, and depend on them.
    amends: Sequence["Stage[Any]"] = ()
    # The paths of the settings that it reads, such as `dangling` or `exports.formats`.
    settings: Sequence[str] = ()
    # Its group in the UI. A stage without one is an inner step, which gets no asset.
    group: str | None = None
    # Makes each partition an asset of its own. A stage without it is one asset.
    assets: Callable[[Project], Mapping[str, PartitionAsset]] | None = None
    # Narrows the lineage that the UI draws, which by default leads from all assets of `upstream`: for some stages, the
    # only partitions that this partition reads. An empty list drops that stage, and the stage may name itself.
    partitions_read: Callable[[Project, str], Mapping["Stage[Any]", Iterable[str]]] = lambda project, partition: {}
    checks: Checks | None = None
    # Whether Python does the work, and not the engine.
    in_python: bool = False
    # Whether a project has it.
    enabled: Callable[[Project], bool] = has_sources
    metadata: Callable[[Build, str], Metadata] = lambda build, partition: {}
    # Rows to show in the UI.
    preview: Callable[[Build, str], RowPreview] | None = None
    # What it adds to the release database.
    tables: Callable[[Build], Iterable[ReleaseTable]] = lambda build: ()


@dataclass(frozen=True, eq=False)
class Stage(_Declaration[S]):
    """Calling a stage returns its output, which is made first if it is missing or out of date."""

    name: str
    plan: Callable[[Build, str], Recipe[S]]
    partition_names: Callable[[Build], Iterable[str]]
    # What users read in the UI.
    description: str = ""

    @property
    def is_per_source(self) -> bool:
        return self.partition_names is each_source

    @property
    def inputs(self) -> list["Stage[Any]"]:
        return [*self.amends, *(self.upstream() if callable(self.upstream) else self.upstream)]

    @property
    def with_amended(self) -> list["Stage[Any]"]:
        return list(dict.fromkeys([self, *(stage for base in self.amends for stage in base.with_amended)]))

    def partitions(self, build: Build) -> list[str]:
        """The partitions that the project has now."""
        return unchecked(lambda: list(self.partition_names(build) if self.enabled(build.project) else ()))

    def __call__(self, build: Build, partition: str = WHOLE) -> Output[S]:
        require({("stage", self.name)})
        if (self.name, partition) not in build.outputs and (task := self._look_up(build, partition)):
            task.run()
        if isinstance(output := build.outputs[self.name, partition], KgmergeError):
            raise output
        return output

    def each(self, build: Build, partitions: Iterable[str] | None = None) -> dict[str, Output[S]]:
        """The outputs of all partitions, or of some. One's failure stops no other, and the error names them all."""
        require({("stage", self.name)})
        names = self.partitions(build) if partitions is None else list(partitions)
        unknown = [name for name in names if (self.name, name) not in build.outputs]
        if tasks := list(filter(None, all_of(partial(self._look_up, build), unknown, build.engine.cluster_tasks))):
            build.engine.run_all(tasks)
            return_freed_memory()
        if errors := [output for name in names if isinstance(output := build.outputs[self.name, name], KgmergeError)]:
            raise errors[0] if build.only_look else combined(errors)
        return {name: self(build, name) for name in names}

    def last(self, build: Build, partition: str = WHOLE) -> S | None:
        """The summary that this version of kgmerge stored last, up to date or not. Nothing is built."""
        entry = build.cache.partition(self.name, partition).entry()
        return self._parse(entry) if entry and entry.needs.get(VERSION) == code_version() else None

    def last_output(self, build: Build, partition: str) -> Output[S] | None:
        """The output that `last` describes, if its files are whole. They stay until its successor is complete."""
        cached, summary = build.cache.partition(self.name, partition), self.last(build, partition)
        entry = cached.entry()
        if build.force or not (summary and entry and isinstance(cached.find(entry.needs, read_only=True), Entry)):
            return None
        return Output(cached.folder(entry), summary, entry, reused=True)

    def _look_up(self, build: Build, partition: str) -> Task[None] | None:
        """Give the build the cached output, or return the task that makes a new one."""
        key, cached = (self.name, partition), build.cache.partition(self.name, partition)

        def note(entry: Entry, reused: bool) -> None:
            build.outputs[key] = Output(cached.folder(entry), self._parse(entry), entry, reused)

        def make(recipe: Recipe[S], needs: Mapping[str, str]) -> None:
            build.on_start(self.name, partition)
            note(cached.fill(needs, lambda folder: to_json(recipe.make(folder)).decode()), reused=False)

        def reuse(recipe: Recipe[S], entry: Entry) -> None:
            if recipe.on_reuse and not build.only_look:
                recipe.on_reuse(self._parse(entry))
            note(entry, reused=True)

        def look() -> Task[None] | None:
            recipe = self.plan(build, partition)
            needs = self._fingerprint(build, recipe)
            if shared := self._shared_output(build, partition, needs):
                build.outputs[key] = replace(shared, reused=True)
                if not build.only_look:
                    remove(cached.path)
                return None
            entry = ["forced"] if build.force else cached.find(needs, read_only=build.only_look)
            if recipe.stale_reason and isinstance(entry, Entry) and (reason := recipe.stale_reason(self._parse(entry))):
                entry = [reason]
            if isinstance(entry, Entry):
                reuse(recipe, entry)
                return None
            if build.only_look:
                raise OutOfDate(key, entry)
            return Task(recipe.size, partial(self._attempt, build, key, partial(make, recipe, needs)))

        return self._attempt(build, key, look)

    def _shared_output(self, build: Build, partition: str, needs: Mapping[str, str]) -> Output[S] | None:
        """For an edition, another graph's output that has the same fingerprint."""
        for other in build.shares_with:
            # It is brought up to date first, since an outdated output would be deleted while the edition reads it.
            with suppress(KgmergeError):
                if partition in self.partitions(other) and (output := self(other, partition)).entry.needs == needs:
                    return output
        return None

    def _attempt(self, build: Build, key: Key, step: Callable[[], T]) -> T | None:
        """Run a step unless another thread has the output by now. A user's error is remembered as the output."""
        with build.locks[key], biolink.using(build.model):
            try:
                return None if key in build.outputs else within(self.name, self._readable, step)
            except KgmergeError as error:
                build.outputs[key] = error
                return None

    def _fingerprint(self, build: Build, recipe: Recipe[S]) -> dict[str, str]:
        """A digest of each thing that the output depends on, by name."""
        settings, needs = build.project.settings, recipe.needs
        needs = {path: attrgetter(path)(settings) for path in self.settings} | needs
        for upstream in self.inputs:
            if upstream in needs:
                needs |= needs.pop(upstream)
            else:
                for stage in upstream.with_amended:
                    needs[stage.name] = {name: output.content for name, output in stage.each(build).items()}
        digests = {name: digest(value) for name, value in needs.items()}
        common = {VERSION: code_version(), ENGINE: settings.engine.kind, MODEL: build.model.checksum}
        return common | digests

    @cached_property
    def _readable(self) -> Reads:
        stages = [self, *(stage for upstream in self.inputs for stage in upstream.with_amended)]
        # The engine's limits change no result, and its kind is in every fingerprint.
        settings: Reads = {("setting", path) for path in (*self.settings, "engine")}
        return settings | {("stage", stage.name) for stage in stages}

    def _parse(self, entry: Entry) -> S:
        return records.parse(self.summary, entry.summary)


@dataclass(frozen=True, eq=False)
class partitioned(_Declaration[S]):
    """Declare a stage with one output per source, table or file. The function gives its name and description."""

    partition_names: Callable[[Build], Iterable[str]] = each_source

    def __call__(self, plan: Callable[[Build, str], Recipe[S]]) -> Stage[S]:
        return Stage(name=plan.__name__, plan=plan, description=inspect.getdoc(plan) or "", **vars(self))


class whole(_Declaration[S]):
    """Declare a stage with one output for the whole graph. The function gives its name and description."""

    def __call__(self, plan: Callable[[Build], Recipe[S]]) -> Stage[S]:
        return partitioned(partition_names=lambda _: [WHOLE], **vars(self))(wraps(plan)(lambda build, _: plan(build)))


def lineage(last: Stage[Any]) -> list[Stage[Any]]:
    """A stage and all that lead to it, each after those that it reads."""
    seen: set[Stage[Any]] = set()

    def ending_in(stage: Stage[Any]) -> list[Stage[Any]]:
        seen.add(stage)
        return [
            *(earlier for upstream in stage.inputs if upstream not in seen for earlier in ending_in(upstream)),
            stage,
        ]

    return ending_in(last)


def previews_of(stage: Stage[Any]) -> Stage[Grid]:
    """A few rows of a stage's output, for the UI. They are cached, so that a reused partition costs no query."""

    def plan(build: Build, partition: str) -> Recipe[Grid]:
        def make(_: object) -> Grid:
            assert stage.preview
            sample = stage.preview(build, partition)
            columns = dict(list(sample.columns.items())[:PREVIEW_COLUMNS])
            query = f"select {sql.select_list(columns)} from {sample.relation} limit {PREVIEW_ROWS}"
            return grid(columns, build.engine.rows(query) if columns else [])

        return Recipe(make, {stage: {stage.name: stage(build, partition).content}})

    return Stage(Grid, f"{stage.name}_preview", plan, stage.partition_names, upstream=[stage], enabled=stage.enabled)
