"""Links that open a page, such as the QC report. A browser follows no link from the UI to a local file."""

import uuid
from pathlib import Path
from urllib.parse import quote

import dagster as dg

from kgmerge_assets.model.metadata import Page
from kgmerge_assets.orchestration.dagster_internals import served_page
from kgmerge_assets.store.fingerprints import digest

_NOT_YET = b"<!doctype html><title>No report yet</title><p>There is no report yet. Run the job <code>rebuild</code>."


def link_to(page: Page, instance: dg.DagsterInstance) -> dg.MetadataValue[str]:
    """The instance keeps a copy of each version, so that an old build's link still opens that build's page."""
    latest = served_page(instance, f"latest-{digest(page.name)[:16]}")
    if not latest:
        return dg.MetadataValue.path(page.location)
    file, url = latest
    if page.read:
        _write(file, content := page.read())
        file, url = served_page(instance, f"report-{digest(content.decode())[:16]}") or latest
        if not file.exists():
            _write(file, content)
    elif not file.exists():
        _write(file, _NOT_YET)
    return dg.MetadataValue.url(f"{url}#{quote(page.anchor)}" if page.anchor else url)


def _write(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(uuid.uuid4().hex)
    draft.write_bytes(content)
    draft.replace(file)
