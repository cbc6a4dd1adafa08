"""Adding the build's time, the release's version and the earlier releases' counts to a copy of the report.

The cached report has none of these, so that equal builds give equal bytes and an unchanged build publishes nothing.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from html import escape

import orjson

from kgmerge_assets.incremental.build import Build
from kgmerge_assets.model.manifest import Manifest
from kgmerge_assets.system.paths import AnyPath

# Where the page's template leaves room. Users' text cannot imitate these, since it is escaped.
_STAMP, _PLOT = b"<!--stamp-->", b"<!--releases-->"


def stamped(build: Build, file: AnyPath, version: str | None = None, releases: Sequence[Manifest] = ()) -> bytes:
    """The content of the cached page or JSON, as users get it. `releases` are oldest first, and end with this one."""
    content = file.read_bytes()
    if file.name.endswith(".json"):
        return content.replace(b"{\n", b'{\n "version": ' + orjson.dumps(version) + b",\n", 1) if version else content
    now = datetime.now(UTC)
    seconds = (now - build.began).total_seconds()
    took = f"{seconds:.1f} s" if seconds < 100 else f"{seconds / 60:.1f} min"
    release = f"Release <bdi>{escape(version)}</bdi>. " if version else ""
    if releases[1:]:
        from kgmerge_assets.qc.page.release_plot import release_plot

        content = content.replace(_PLOT, release_plot({each.version: each.ledger for each in releases}).encode(), 1)
    return content.replace(_STAMP, f"{release}Built {now:%Y-%m-%d %H:%M} UTC, in {took}.".encode(), 1)
