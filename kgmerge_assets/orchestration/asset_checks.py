"""A stage's checks as asset checks. They are unpartitioned, since a ranged run leaves partitioned ones planned."""

from collections.abc import Iterator

import dagster as dg

from kgmerge_assets.incremental.build import Build
from kgmerge_assets.orchestration.graph_plan import GraphPlan
from kgmerge_assets.orchestration.markdown import table
from kgmerge_assets.publish.catalog import Asset


def check_specs(plan: GraphPlan, asset: Asset) -> list[dg.AssetCheckSpec]:
    declared = asset.stage.checks.declared(plan.project, asset.partition) if asset.stage.checks else ()
    return [
        dg.AssetCheckSpec(each.name, asset=plan.key(asset.name), description=each.description, blocking=each.can_block)
        for each in declared
    ]


def check_results(build: Build, asset: Asset) -> Iterator[dg.AssetCheckResult]:
    for result in asset.stage.checks.outcomes(build, asset.partition) if asset.stage.checks else ():
        samples = [list(sample.values()) for sample in result.samples]
        yield dg.AssetCheckResult(
            check_name=result.name,
            passed=result.passed,
            severity=dg.AssetCheckSeverity.ERROR if result.blocking else dg.AssetCheckSeverity.WARN,
            metadata={"explanation": dg.MetadataValue.text(result.message)}
            | ({"samples": table(list(result.samples[0]), samples)} if samples else {}),
        )
