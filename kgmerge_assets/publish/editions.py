"""`editions`: other graphs from the project's sources. Each is a build of its own that reuses what it can."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from kgmerge_assets.graph.attributions import attributions
from kgmerge_assets.graph.raw_sources import raw_sources
from kgmerge_assets.incremental.asset_declarations import Checks, DeclaredCheck, PartitionAsset
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.declared_inputs import unchecked
from kgmerge_assets.incremental.stage import Needs, OutOfDate, Recipe, partitioned
from kgmerge_assets.model.errors import KgmergeError
from kgmerge_assets.model.metadata import Metadata
from kgmerge_assets.project.edition_projects import edition_project, edition_settings
from kgmerge_assets.project.project import Project
from kgmerge_assets.publish.derived import CLOSURE_STAGES, derived
from kgmerge_assets.publish.edition_sources import account_of, edition_sources
from kgmerge_assets.publish.exports import exports
from kgmerge_assets.qc.checks import CheckResult, checks_of
from kgmerge_assets.qc.qc_report import qc_report
from kgmerge_assets.qc.release_report import refusal, release_report


@dataclass(frozen=True)
class Edition:
    sources: tuple[str, ...]


def edition_build(build: Build, name: str) -> Build:
    """It may reuse the outputs of the project's own graph, and of the editions that are listed before it."""

    def make() -> Build:
        names = list(build.project.settings.editions)
        raw_sources.each(build)
        earlier = [edition_build(build, each) for each in names[: names.index(name)]]
        with about_edition(name):
            return build.of_edition(edition_project(build.project, name, edition_sources(build, name)), earlier)

    return unchecked(lambda: build.once(f"edition {name}", make))


def edition_builds(build: Build) -> list[Build]:
    """Those of all editions, brought up to date one by one, since each takes the memory of a whole build."""
    names = editions.partitions(build)
    for name in names:
        editions(build, name)
    return [edition_build(build, name) for name in names]


@contextmanager
def about_edition(name: str | None) -> Iterator[None]:
    """Makes errors say which edition they are about."""
    try:
        yield
    except KgmergeError as error:
        raise (_named(error, name) if name else error) from None


def _named(error: KgmergeError, name: str) -> KgmergeError:
    if isinstance(error, OutOfDate):
        return OutOfDate((editions.name, name), [f"{' of '.join(filter(None, error.key))}: {error}"])
    return type(error)(f"The edition '{name}': {error}")


def _assets(project: Project) -> dict[str, PartitionAsset]:
    return {
        name: PartitionAsset(f"edition_{name}", each.description or f"The edition {name}, with its QC and exports.")
        for name, each in project.settings.editions.items()
    }


def _metadata(build: Build, name: str) -> Metadata:
    edition = edition_build(build, name)
    left_out = [source for source in build.project.sources if source not in edition.project.sources]
    return {
        **release_report.metadata(edition, ""),
        "sources": ", ".join(editions(build, name).summary.sources),
        "excluded_sources": ", ".join(left_out),
        "left_out": " ".join(account_of(edition).left_out),
    }


def _declared_checks(project: Project, name: str) -> Iterable[DeclaredCheck]:
    return checks_of(edition_settings(project.settings, name))


def _outcomes(build: Build, name: str) -> Iterable[CheckResult]:
    return release_report(edition_build(build, name)).summary.checks


def _refusal(build: Build, name: str) -> KgmergeError | None:
    error = refusal(edition_build(build, name))
    return error and _named(error, name)


@partitioned(
    Edition,
    lambda build: build.settings.editions,
    # The project's own outputs go first, so that an edition finds them ready.
    upstream=[attributions, qc_report, exports, *CLOSURE_STAGES, derived],
    group="editions",
    assets=_assets,
    checks=Checks(_declared_checks, _outcomes, _refusal),
    enabled=lambda project: bool(project.sources and project.settings.editions),
    metadata=_metadata,
)
def editions(build: Build, name: str) -> Recipe[Edition]:
    """Another graph from the project's sources, with its own QC and exports."""
    for stage in editions.inputs:
        stage.each(build)
    edition = edition_build(build, name)

    def contents() -> Needs:
        return {
            f"its {stage.name}": [output.content for output in stage.each(edition).values()]
            for stage in (*editions.inputs, release_report)
        }

    with about_edition(name):
        needs = unchecked(contents)
    return Recipe(lambda _: Edition(tuple(edition.project.sources)), {stage: {} for stage in editions.inputs} | needs)
