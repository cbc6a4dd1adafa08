"""What a build that publishes nothing leaves to be looked at."""

from kgmerge_assets.incremental.build import Build
from kgmerge_assets.qc.comparison import changes_since_release
from kgmerge_assets.qc.release_report import DATA, PAGE, release_report
from kgmerge_assets.qc.stamp import stamped
from kgmerge_assets.system import records

DIFF = "diff.json"


def write_preview(build: Build) -> None:
    """The report, and how the graph differs from the current release, or null if there is none to compare with."""
    layout, folder = build.project.layout, release_report(build).folder
    layout.preview.mkdir(exist_ok=True)
    (layout.preview / layout.report.name).write_bytes(stamped(build, folder / PAGE))
    (layout.preview / layout.report_data.name).write_bytes(stamped(build, folder / DATA))
    records.save(changes_since_release(build), layout.preview / DIFF)
