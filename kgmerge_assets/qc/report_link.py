"""The link to the QC report, for the metadata of the assets that it describes."""

from kgmerge_assets.incremental.build import Build
from kgmerge_assets.model.metadata import Metadata, Page
from kgmerge_assets.system.paths import AnyPath


def report_link(build: Build, file: AnyPath | None = None, anchor: str = "") -> Metadata:
    """Without a file it opens the latest report, for an asset that is built before its report exists."""
    report = build.project.layout.report
    return {"report": Page(str(report), str(file or report), file.read_bytes if file else None, anchor)}
