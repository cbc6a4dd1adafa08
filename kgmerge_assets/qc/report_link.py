"""The link to the QC report, for the metadata of the assets that it describes."""

from collections.abc import Callable

from kgmerge_assets.model.metadata import Metadata, Page
from kgmerge_assets.store.layout import Layout
from kgmerge_assets.system.paths import AnyPath


def report_link(
    layout: Layout, file: AnyPath | None = None, anchor: str = "", read: Callable[[], bytes] | None = None
) -> Metadata:
    """Without a file it opens the latest report, for an asset that is built before its report exists."""
    report = layout.report
    return {"report": Page(str(report), str(file or report), read or (file.read_bytes if file else None), anchor)}
