"""The asset checks, and keeping Dagster's record of `release` true to the history of releases.

The checks are unpartitioned, since a run over a range leaves partitioned ones planned. A rollback changes the history
without building anything, so it needs events of its own.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import dagster as dg

from kgmerge_assets.incremental.build import Build
from kgmerge_assets.orchestration import dagster_internals as internals
from kgmerge_assets.orchestration.asset_metadata import in_dagster_types, put_notice, table
from kgmerge_assets.orchestration.resources import GraphPlan
from kgmerge_assets.publish.catalog import Asset
from kgmerge_assets.publish.editions import editions
from kgmerge_assets.publish.release import is_held_back, release, what_happened
from kgmerge_assets.publish.release_report import release_report
from kgmerge_assets.publish.rollbacks import current_metadata
from kgmerge_assets.publish.status import Status, outdated, waiting_stages
from kgmerge_assets.store.fingerprints import digest
from kgmerge_assets.store.history import History

UP_TO_DATE = "up_to_date"
_ABOUT_UP_TO_DATE = "The release matches the files and settings. Observe `source_files` to check again."


def check_specs(plan: GraphPlan, asset: Asset) -> Iterator[dg.AssetCheckSpec]:
    key = plan.key(asset.name)
    for check in asset.stage.checks.declared(plan.project, asset.partition) if asset.stage.checks else ():
        yield dg.AssetCheckSpec(check.name, asset=key, description=check.description, blocking=check.can_block)
    if asset.stage is release:
        yield dg.AssetCheckSpec(UP_TO_DATE, asset=key, description=_ABOUT_UP_TO_DATE)


def check_results(build: Build, asset: Asset, links: Mapping[str, Any]) -> Iterator[dg.AssetCheckResult]:
    """The results of the checks of an asset that has just been brought up to date."""
    for result in asset.stage.checks.outcomes(build, asset.partition) if asset.stage.checks else ():
        values = {"explanation": dg.MetadataValue.text(result.message), **links}
        if result.samples:
            values["samples"] = table(list(result.samples[0]), [list(sample.values()) for sample in result.samples])
        severity = dg.AssetCheckSeverity.ERROR if result.blocking else dg.AssetCheckSeverity.WARN
        yield dg.AssetCheckResult(check_name=result.name, passed=result.passed, severity=severity, metadata=values)
    if asset.stage is release:
        yield status_result(build, [])


def status_result(build: Build, statuses: Sequence[Status]) -> dg.AssetCheckResult:
    """What `kgmerge status` says. Dagster's own "Unsynced" gives no reason, and follows neither settings nor code."""
    reasons = outdated(statuses)
    if waiting := waiting_stages(statuses):
        reasons["rebuilt after those, where their inputs differ"] = ", ".join(waiting)
    if not reasons and is_held_back(build):
        reasons[release.name] = what_happened(build)
    return up_to_date_result(reasons)


def up_to_date_result(reasons: Mapping[str, str]) -> dg.AssetCheckResult:
    verdict = {"status": "Out of date" if reasons else "Up to date"}
    values = {name: dg.MetadataValue.text(text) for name, text in {**verdict, **reasons}.items()}
    return dg.AssetCheckResult(
        check_name=UP_TO_DATE, passed=not reasons, severity=dg.AssetCheckSeverity.WARN, metadata=values
    )


Event = dg.AssetMaterialization | dg.AssetObservation | dg.AssetCheckEvaluation
# A tag that gives the version of the release that a build made.
BUILT_VERSION = "kgmerge/built_version"
_WITHDRAWN = "withdrawn"
# How far back the links of `release` get the notice that their version is withdrawn.
_RECENT_EVENTS = 25


@dataclass
class ReleaseRecord:
    """Events that renew the last materialization of `release` and the reports, which is all that their pages show.

    The caller must store each event before asking for the next, which may refer to it.
    """

    plan: GraphPlan
    instance: dg.DagsterInstance
    history: History
    run_id: str

    def __post_init__(self) -> None:
        self._key = self.plan.key(release.name)

    def catch_up(self) -> Iterator[Event]:
        """Report what happened where Dagster did not see it, such as a rollback from the command line."""
        recorded = internals.last_materialization(self.instance, self._key)
        if not (recorded and self.history.current):
            return
        shown = _materialization(recorded).metadata.get("releases")
        present = in_dagster_types({"releases": current_metadata(self.history)["releases"]}, self.instance)
        if shown != present["releases"]:
            yield from self.describe(_is_current(self.history.current.version))

    def observed(self) -> Iterator[Event]:
        """Catch up, and also show a release that was never built in this Dagster home."""
        if (current := self.history.current) and not internals.last_materialization(self.instance, self._key):
            yield dg.AssetObservation(self._key, metadata=self._metadata(_is_current(current.version)))
        yield from self.catch_up()

    def describe(self, outcome: str) -> Iterator[Event]:
        """Report the current release, and mark the reports of those that are withdrawn."""
        yield from self.mark_reports()
        for record in self.instance.fetch_materializations(self._key, limit=_RECENT_EVENTS).records:
            values = _materialization(record).metadata
            if version := values.get("version"):
                put_notice(values.get("report"), self._notice(str(version.value)), self.instance)
        values = self._metadata(outcome)
        deps = next(list(self.plan.deps(asset)) for asset in self.plan.assets if asset.stage is release)
        # Without these, Dagster would call it unsynced, although no build would change it.
        tags = internals.provenance_tags(self.instance, self.run_id, deps)
        tags |= internals.version_tags(digest([values.get("version"), values.get("created")]))
        yield dg.AssetMaterialization(self._key, metadata=values, tags=tags)

    def mark_reports(self, built_version: str | None = None) -> Iterator[Event]:
        """Say on each asset with a QC report whether that is of a withdrawn release. A build knows its own version."""
        for asset in (asset for asset in self.plan.assets if asset.stage in (release_report, editions)):
            record = internals.last_materialization(self.instance, self.plan.key(asset.name))
            if not (record and (version := built_version or self._version_of(record))):
                continue
            made, notice = _materialization(record), self._notice(version)
            put_notice(made.metadata.get("report"), notice, self.instance)
            if bool(notice) != (_WITHDRAWN in made.metadata):
                values = {name: value for name, value in made.metadata.items() if name != _WITHDRAWN}
                mark: Mapping[str, Any] = {_WITHDRAWN: notice} if notice else {}
                tags = {**(made.tags or {}), BUILT_VERSION: version}
                yield dg.AssetMaterialization(made.asset_key, metadata={**mark, **values}, tags=tags)
                yield from self._repeated_checks(asset)

    def _metadata(self, outcome: str) -> dict[str, Any]:
        return in_dagster_types({"outcome": outcome, **current_metadata(self.history)}, self.instance)

    def _notice(self, version: str) -> str:
        is_withdrawn = self.history.is_withdrawn(version)
        return f"This is the report of version {version}, which a rollback has withdrawn." if is_withdrawn else ""

    def _version_of(self, report: dg.EventLogRecord) -> str | None:
        """The version that was released right after a report. None for that of a preview or a blocked build."""
        since = dg.AssetRecordsFilter(self._key, after_storage_id=report.storage_id)
        following = self.instance.fetch_materializations(since, limit=1, ascending=True).records
        tags = (_materialization(record).tags or {} for record in (report, *following))
        return next((given[BUILT_VERSION] for given in tags if BUILT_VERSION in given), None)

    def _repeated_checks(self, asset: Asset) -> Iterator[Event]:
        """The UI shows a check's result only for the materialization that it names."""
        for spec in check_specs(self.plan, asset):
            record = self.instance.get_latest_asset_check_evaluation_record(spec.key)
            if last := record and record.event and record.event.asset_check_evaluation:
                result = dg.AssetCheckResult(
                    check_name=spec.name, passed=last.passed, severity=last.severity, metadata=last.metadata
                )
                yield internals.check_evaluation(self.instance, spec.asset_key, result)


def _is_current(version: str) -> str:
    return f"Version {version} is the current release."


def _materialization(record: dg.EventLogRecord) -> dg.AssetMaterialization:
    assert record.asset_materialization
    return record.asset_materialization
