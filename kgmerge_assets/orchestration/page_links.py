"""Links that open a page, such as the QC report. A browser follows no link from the UI to a local file."""

import re
import uuid
from html import escape
from pathlib import Path
from urllib.parse import quote

import dagster as dg

from kgmerge_assets.model.metadata import Page
from kgmerge_assets.orchestration.dagster_internals import served_page
from kgmerge_assets.store.fingerprints import digest

_NOT_YET = b"<!doctype html><title>No report yet</title><p>There is no report yet. Run the job <code>rebuild</code>."
_TOP_OF_PAGE = re.compile(rb'(<main id="top">)(<p id="notice".*?</p>)?')
_NOTICE = '<p id="notice" class="panel verdict blocked"><strong>{}</strong></p>'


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


def put_notice(link: object, notice: str, instance: dg.DagsterInstance) -> None:
    """Put a line at the top of the instance's copy of a page, in place of any earlier one. It may be empty."""
    name = re.search(r"report-[0-9a-f]+", link.url or "") if isinstance(link, dg.UrlMetadataValue) else None
    if not (name and (page := served_page(instance, name[0])) and page[0].exists()):
        return
    line, before = _NOTICE.format(escape(notice)).encode() if notice else b"", page[0].read_bytes()
    if (after := _TOP_OF_PAGE.sub(lambda top: top[1] + line, before, count=1)) != before:
        _write(page[0], after)


def _write(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(uuid.uuid4().hex)
    draft.write_bytes(content)
    draft.replace(file)
