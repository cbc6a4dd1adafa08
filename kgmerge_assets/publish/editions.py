"""`editions`: other graphs from the project's sources. Each is a build of its own that reuses what it can."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import orjson

from kgmerge_assets.graph.attributions import attributions
from kgmerge_assets.graph.filtering import attached_sources
from kgmerge_assets.graph.raw_sources import raw_sources, source_attribution
from kgmerge_assets.incremental.build import Build, unchecked
from kgmerge_assets.incremental.stage import (
    Checks,
    DeclaredCheck,
    Needs,
    OutOfDate,
    PartitionAsset,
    Recipe,
    partitioned,
)
from kgmerge_assets.inputs.input_files import find_inputs, full_label
from kgmerge_assets.model.attribution import Attribution
from kgmerge_assets.model.errors import KgmergeError, UsageError
from kgmerge_assets.model.ledger import total
from kgmerge_assets.model.metadata import Metadata
from kgmerge_assets.model.schema import KINDS
from kgmerge_assets.project.project import Project, edition_project, edition_settings
from kgmerge_assets.publish.derived import derived
from kgmerge_assets.publish.exports import exports
from kgmerge_assets.publish.release_report import refusal, release_report
from kgmerge_assets.publish.release_tables import FURTHER_STAGES
from kgmerge_assets.qc.checks import CheckResult, checks_of
from kgmerge_assets.qc.qc_report import ledger, qc_report
from kgmerge_assets.qc.tally import amount
from kgmerge_assets.rules.filters import ATTACH
from kgmerge_assets.settings.base import Location
from kgmerge_assets.settings.source_settings import SourceSettings

# Where the report's template leaves room for the accounts of editions.
_PLACE = b"<!--editions-->"


@dataclass(frozen=True)
class Edition:
    sources: tuple[str, ...]


def edition_build(build: Build, name: str) -> Build:
    """It may reuse the outputs of the project's own graph, and of the editions that are listed before it."""

    def make() -> Build:
        names = list(build.project.settings.editions)
        raw_sources.each(build)
        earlier = [edition_build(build, other) for other in names[: names.index(name)]]
        with about_edition(name):
            return build.of_edition(edition_project(build.project, name, _edition_sources(build, name)), earlier)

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
        name: PartitionAsset(f"edition_{name}", edition.description or f"The edition {name}, with its QC and exports.")
        for name, edition in project.settings.editions.items()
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
    upstream=[attributions, qc_report, exports, *FURTHER_STAGES, derived],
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


# The sources and files that an edition takes, and an account of what it leaves out.


@dataclass(frozen=True)
class EditionAccount:
    """Sentences for the project's own report. They name what the edition withholds, so its report lacks them."""

    name: str
    headline: str
    left_out: list[str]
    failed_checks: list[str]


def _edition_sources(build: Build, edition: str) -> dict[str, SourceSettings]:
    """The sources that an edition takes from the project's own build."""
    settings = build.settings.editions[edition]
    sources = {
        name: _licensed_part(build, name, settings.licenses) if settings.licenses else source
        for name, source in build.project.sources.items()
        if name not in settings.exclude_sources
    }
    if not any(sources.values()):
        licenses = ", ".join(f"{name} ({_license(source_attribution(build, name))})" for name in build.project.sources)
        raise UsageError(f"No source is left. Change `exclude_sources` or `licenses`. The sources are: {licenses}.")
    return {name: source for name, source in sources.items() if source}


def _licensed_part(build: Build, name: str, licenses: tuple[str, ...]) -> SourceSettings | None:
    """The source with only those of its files that have one of these licences."""
    source = build.project.sources[name]
    if source_attribution(build, name).is_licensed_under(licenses):
        return source
    # Code and steps may mix the rows of several files.
    if source.command or source.transformer or any(map(source.steps, KINDS)):
        return None

    def licensed(location: Location) -> list[Location]:
        files = [given.file for given in find_inputs(build, [location])]
        allowed = [file for file in files if source_attribution(build, name, file.label).is_licensed_under(licenses)]
        if allowed and allowed == files:
            return [location]
        # What a glob matches is named one by one.
        return [Location.model_validate(full_label(build, file.label)) for file in allowed]

    kept = {
        key: tuple(part for location in getattr(source, key) for part in licensed(location))
        for key in (*KINDS, "ontology")
    }
    return source.model_copy(update=kept) if any(kept.values()) else None


def account_of(edition: Build) -> EditionAccount:
    main, report = edition.main, release_report(edition).summary
    name, figures = edition.project.edition or "", report.findings.figures
    size = " and ".join(amount(figures[kind], kind) for kind in KINDS)
    return EditionAccount(
        name,
        f"Edition {name}: {size}, from {len(edition.project.sources)} of {len(main.project.sources)} sources.",
        [*_inputs_left_out(edition), *_rows_lost(edition)],
        [f"{check.name}: {check.message}" for check in report.checks if not check.passed],
    )


def with_accounts(report: bytes, name: str, editions: Sequence[Build]) -> bytes:
    """The project's own report as the page or JSON of that name, with an account of each edition."""
    if not (accounts := [account_of(edition) for edition in editions]):
        return report
    if name.endswith(".json"):
        return report.replace(b"{\n", b'{\n "editions": ' + orjson.dumps(accounts) + b",\n", 1)
    from kgmerge_assets.qc.page.elements import with_code

    panels = (
        f'<div class="panel"><h3>{with_code(account.headline)}</h3>'
        + "".join(f"<p>{with_code(line)}</p>" for line in (*account.left_out, *account.failed_checks))
        + "</div>"
        for account in accounts
    )
    return report.replace(_PLACE, f'<h2 id="editions">Editions</h2>{"".join(panels)}'.encode(), 1)


def _inputs_left_out(edition: Build) -> Iterator[str]:
    main = edition.main
    excluded = main.settings.editions[edition.project.edition or ""].exclude_sources
    for name, source in main.project.sources.items():
        if name not in edition.project.sources:
            why = "`exclude_sources`" if name in excluded else f"`licenses`: {_license(source_attribution(main, name))}"
            rows = " and ".join(amount(row.rows_read, row.kind) for row in ledger(main) if row.source == name)
            yield f"It leaves out {name} ({why}), with {rows or 'no rows'}."
        elif edition.project.sources[name] != source:
            taken = {record.path for record in raw_sources(edition, name).summary.inputs}
            for record in raw_sources(main, name).summary.inputs:
                if record.path not in taken:
                    why = f"`licenses`: {_license(source_attribution(main, name, record.path))}"
                    yield f"It leaves out the file {record.path} of {name} ({why}), with {amount(record.rows, 'rows')}."


def _rows_lost(edition: Build) -> Iterator[str]:
    """What the sources that it takes lose in the edition, beyond what they lose in the project's graph."""
    names = [*([ATTACH] if attached_sources(edition) else []), *(rule.name for rule in edition.settings.filters)]
    filters = ", ".join(f"'{name}'" for name in names)
    causes = {
        "dangling": "for lack of a node",
        "filtered": f"to filters ({filters})" if filters else "to a strict look-up",
        "singleton": "for having no edge",
    }
    shared = [row for row in ledger(edition.main) if row.source in edition.project.sources]
    for outcome, cause in causes.items():
        for kind in KINDS:
            if (more := total(ledger(edition), kind, outcome) - total(shared, kind, outcome)) > 0:
                yield f"It loses {amount(more, kind)} more than the project's graph {cause}."


def _license(attribution: Attribution) -> str:
    return attribution.license or "no licence"
