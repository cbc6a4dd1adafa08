"""What is out of date and why, found without building."""

from dataclasses import dataclass
from typing import Any

from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.stage import OutOfDate, Stage
from kgmerge_assets.model.errors import KgmergeError
from kgmerge_assets.publish.catalog import asset_partitions


@dataclass(frozen=True)
class Status:
    """With neither reasons nor `waits_for`, the output is up to date."""

    stage: str
    partition: str
    reasons: tuple[str, ...] = ()
    # The stage above that is out of date. This one reruns only if that one's content turns out to differ.
    waits_for: str | None = None


def statuses(build: Build) -> list[Status]:
    stages = asset_partitions(build)
    found: list[Status] = []
    said: set[str] = set()
    for stage, partitions in stages.items():
        found += [_status(build, stage, partition, {each.name for each in stages}, said) for partition in partitions]
    return found


def is_up_to_date(build: Build) -> bool:
    return not any(each.reasons or each.waits_for for each in statuses(build))


def _status(build: Build, stage: Stage[Any], partition: str, assets: set[str], said: set[str]) -> Status:
    try:
        stage(build, partition)
    except KgmergeError as error:
        origin = error.key if isinstance(error, OutOfDate) else None
        if origin == (stage.name, partition) and isinstance(error, OutOfDate):
            return Status(stage.name, partition, tuple(error.reasons))
        if origin and origin[0] in assets:
            return Status(stage.name, partition, waits_for=origin[0])
        # A broken input, or a step that is no asset of its own, is reported at the first asset that needs it.
        message = f"{origin[1]}: {error}" if origin and origin[1] not in str(error) else str(error)
        if message in said:
            return Status(stage.name, partition, waits_for="an earlier stage")
        said.add(message)
        return Status(stage.name, partition, (message,))
    return Status(stage.name, partition)
