"""What a build that publishes nothing leaves to be looked at."""

from collections.abc import Sequence
from contextlib import suppress

from kgmerge_assets.incremental.build import Build
from kgmerge_assets.qc.comparison import changes_since_release
from kgmerge_assets.qc.release_report import DATA, PAGE, release_report
from kgmerge_assets.qc.stamp import stamped
from kgmerge_assets.qc.withholding import without_samples
from kgmerge_assets.store.layout import Layout
from kgmerge_assets.system import records

DIFF = "diff.json"


def write_previews(builds: Sequence[Build]) -> None:
    """Each graph's report, and how it differs from the current release, or null if there is none to compare with."""
    layout = builds[0].project.layout
    remove_previews(layout)
    for build in builds:
        source, target = release_report(build).folder, layout.preview / build.subfolder
        target.mkdir(parents=True, exist_ok=True)
        (target / layout.report.name).write_bytes(stamped(build, source / PAGE))
        (target / layout.report_data.name).write_bytes(stamped(build, source / DATA))
        changes = changes_since_release(build)
        if changes and build.project.edition:
            changes = without_samples(changes, build.project.sources)
        records.save(changes, target / DIFF)


def remove_previews(layout: Layout) -> None:
    """They describe an earlier build. Files that someone else put there stay."""
    for diff in (*layout.preview.glob(f"editions/*/{DIFF}"), *layout.preview.glob(DIFF)):
        for name in (layout.report.name, layout.report_data.name, DIFF):
            diff.with_name(name).unlink(missing_ok=True)
        with suppress(OSError):
            diff.parent.rmdir()
            (layout.preview / "editions").rmdir()
