"""What a build says when its checks block it."""

from collections.abc import Sequence
from textwrap import indent

from kgmerge_assets.incremental.build import Build
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.project.project import FILE_NAME
from kgmerge_assets.qc.checks import CheckResult
from kgmerge_assets.qc.report import Repair
from kgmerge_assets.qc.stamp import stamped
from kgmerge_assets.system.paths import AnyPath


def refusal_for(
    build: Build, checks: Sequence[CheckResult], repairs: Sequence[Repair], page: AnyPath
) -> DataError | None:
    """Why the checks block this build, if they do. Its report is then put where users can open it."""
    blocked_report = build.project.layout.blocked_report
    failed = [check for check in checks if check.blocking and not check.passed]
    if not failed:
        return None
    if not build.only_look:
        blocked_report.write_bytes(stamped(build, page))
    causes = "".join(f"\n  {check.name}: {check.message}" for check in failed)
    return DataError(
        f"A blocking check failed, so nothing was published.{causes}\n"
        f"{top_repair(build, repairs)}This build's report: {blocked_report}"
    )


def top_repair(build: Build, repairs: Sequence[Repair]) -> str:
    """Lines on the setting that would recover the most dangling edges, or nothing."""
    if not (repairs and repairs[0].is_for_dangling_edges):
        return ""
    best = repairs[0]
    note = "" if build.project.file else "`kgmerge merge` takes no settings. The report has a project file with it.\n"
    return (
        f"{best.title.rstrip('.')}. This setting in {FILE_NAME} would recover {best.recovered_edges:,} "
        f"of the dangling edges:\n{indent(best.setting.rstrip(), '  ')}\n{note}"
    )
