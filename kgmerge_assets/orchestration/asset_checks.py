"""The report's checks as asset checks. They are unpartitioned, since a ranged run leaves partitioned ones planned."""

from collections.abc import Iterator

import dagster as dg

from kgmerge_assets.incremental.build import Build
from kgmerge_assets.orchestration.graph_plan import GraphPlan
from kgmerge_assets.orchestration.markdown import table
from kgmerge_assets.qc.checks import checks_of
from kgmerge_assets.qc.release_report import release_report


def check_specs(plan: GraphPlan) -> list[dg.AssetCheckSpec]:
    # A blocking check stops what is downstream only when it fails with the severity ERROR.
    return [
        dg.AssetCheckSpec(check.name, asset=plan.key("release_report"), description=check.description, blocking=True)
        for check in checks_of(plan.project.settings)
    ]


def check_results(build: Build) -> Iterator[dg.AssetCheckResult]:
    for result in release_report(build).summary.checks:
        samples = [list(sample.values()) for sample in result.samples]
        yield dg.AssetCheckResult(
            check_name=result.name,
            passed=result.passed,
            severity=dg.AssetCheckSeverity.ERROR if result.blocking else dg.AssetCheckSeverity.WARN,
            metadata={"explanation": dg.MetadataValue.text(result.message)}
            | ({"samples": table(list(result.samples[0]), samples)} if samples else {}),
        )
