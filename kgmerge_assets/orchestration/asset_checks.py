"""Asset checks: those that stages declare, and the one that says whether the release is up to date.

They are unpartitioned, since a run over a range leaves partitioned ones planned.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import dagster as dg

from kgmerge_assets.incremental.build import Build
from kgmerge_assets.orchestration.graph_plan import GraphPlan
from kgmerge_assets.orchestration.markdown import table
from kgmerge_assets.publish.catalog import Asset, Status, outdated, waiting_stages
from kgmerge_assets.publish.release import is_held_back, release, what_happened

UP_TO_DATE = "up_to_date"
_ABOUT_UP_TO_DATE = "The release matches the files and settings. Observe `source_files` to check again."


def check_specs(plan: GraphPlan, asset: Asset) -> Iterator[dg.AssetCheckSpec]:
    key = plan.key(asset.name)
    for each in asset.stage.checks.declared(plan.project, asset.partition) if asset.stage.checks else ():
        yield dg.AssetCheckSpec(each.name, asset=key, description=each.description, blocking=each.can_block)
    if asset.stage is release:
        yield dg.AssetCheckSpec(UP_TO_DATE, asset=key, description=_ABOUT_UP_TO_DATE)


def check_results(build: Build, asset: Asset, links: Mapping[str, Any]) -> Iterator[dg.AssetCheckResult]:
    """Of an asset that has just been brought up to date."""
    for result in asset.stage.checks.outcomes(build, asset.partition) if asset.stage.checks else ():
        values = {"explanation": dg.MetadataValue.text(result.message), **links}
        if result.samples:
            values["samples"] = table(list(result.samples[0]), [list(each.values()) for each in result.samples])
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
