"""What is out of date, and why. Nothing here builds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from kgmerge_assets.graph.raw_sources import raw_sources
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.stage import OutOfDate, Stage
from kgmerge_assets.model.errors import KgmergeError
from kgmerge_assets.publish.catalog import asset_partitions
from kgmerge_assets.qc.comparison import published


@dataclass(frozen=True)
class Status:
    """With neither reasons nor `waits_for`, the output is up to date."""

    stage: str
    partition: str
    reasons: tuple[str, ...] = ()
    # The stage above that is out of date. This one reruns only if that one's content turns out to differ.
    waits_for: str | None = None

    @property
    def is_current(self) -> bool:
        return not self.reasons and not self.waits_for


def statuses(build: Build) -> list[Status]:
    stages = asset_partitions(build)
    outputs: list[Status] = []
    reported: set[str] = set()
    for stage, partitions in stages.items():
        outputs += [
            _status(build, stage, partition, {known.name for known in stages}, reported) for partition in partitions
        ]
    return outputs if all(status.is_current for status in outputs) else [*_vanished_sources(build), *outputs]


def _vanished_sources(build: Build) -> list[Status]:
    """The sources that were removed from the project. No stage reports them, since they have none any more."""
    try:
        manifest = published(build)
    except KgmergeError:
        return []
    released = dict.fromkeys(row.source for row in manifest.ledger) if manifest else {}
    reason = "the release has this source, and the project no longer does"
    return [Status(raw_sources.name, name, (reason,)) for name in released if name not in build.project.sources]


def outdated(outputs: Iterable[Status]) -> dict[str, str]:
    """The reasons of each stage that has some of its own. Partitions with the same reasons are named together."""
    groups: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for status in outputs:
        if status.reasons:
            groups.setdefault((status.stage, status.reasons), []).append(status.partition)
    return {
        f"{stage} [{', '.join(partitions)}]" if any(partitions) else stage: "; ".join(reasons)
        for (stage, reasons), partitions in groups.items()
    }


def waiting_stages(outputs: Iterable[Status]) -> list[str]:
    return list(dict.fromkeys(status.stage for status in outputs if status.waits_for))


def described_status(outputs: Sequence[Status]) -> list[str]:
    """The lines that `kgmerge status` prints, and that the UI shows."""
    lines = [f"  {name}: {reasons}" for name, reasons in outdated(outputs).items()]
    if waiting := waiting_stages(outputs):
        lines.append(f"Rebuilt after those, where their inputs turn out to differ: {', '.join(waiting)}.")
    return ["Out of date:", *lines] if lines else ["Everything is up to date."]


def is_up_to_date(build: Build) -> bool:
    return all(status.is_current for status in statuses(build))


def _status(build: Build, stage: Stage[Any], partition: str, assets: set[str], reported: set[str]) -> Status:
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
        if message in reported:
            return Status(stage.name, partition, waits_for="an earlier stage")
        reported.add(message)
        return Status(stage.name, partition, (message,))
    return Status(stage.name, partition)
