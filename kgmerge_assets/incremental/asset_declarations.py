"""What a stage may declare about its assets and checks, in types that know nothing of Dagster."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from kgmerge_assets.incremental.build import Build
from kgmerge_assets.model.errors import KgmergeError
from kgmerge_assets.project.project import Project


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
