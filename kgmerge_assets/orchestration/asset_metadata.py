"""A stage's metadata in Dagster's types: Markdown tables, and links to pages such as the QC report."""

import re
import uuid
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

import dagster as dg

from kgmerge_assets.incremental.stage import Stage, previews_of
from kgmerge_assets.model.metadata import ColumnTypes, Folder, Grid, Metadata, Page
from kgmerge_assets.model.schema import ITEM_SEPARATOR
from kgmerge_assets.orchestration.dagster_internals import served_page
from kgmerge_assets.orchestration.resources import Run
from kgmerge_assets.store.fingerprints import digest

_LONGEST_CELL = 120
_NOT_YET = b"<!doctype html><title>No report yet</title><p>There is no report yet. Run the job <code>rebuild</code>."
_TOP_OF_PAGE = re.compile(rb'(<main id="top">)(<p id="notice".*?</p>)?')
_NOTICE = '<p id="notice" class="panel verdict blocked"><strong>{}</strong></p>'


def metadata(run: Run, instance: dg.DagsterInstance, stage: Stage[Any], partition: str) -> dict[str, Any]:
    declared = {"reused": stage(run.build, partition).reused, **stage.metadata(run.build, partition)}
    values = in_dagster_types(declared, instance)
    if stage.preview and (preview := previews_of(stage)(run.build, partition).summary).rows:
        # Users' own numbers are not rounded.
        rows = [[str(cell) if isinstance(cell, float) else cell for cell in row] for row in preview.rows]
        values["preview"] = table(preview.header, rows)
    return values


def in_dagster_types(declared: Metadata, instance: dg.DagsterInstance) -> dict[str, Any]:
    def converted(value: object) -> object:
        match value:
            case Grid(header, rows):
                return table(header, rows)
            case ColumnTypes(types):
                return dg.TableSchema([dg.TableColumn(*column) for column in types.items()])
            case Folder(location):
                return dg.MetadataValue.path(location)
            case Page():
                return _link_to(value, instance)
        return _rounded(value)

    return {name: converted(value) for name, value in declared.items()}


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> dg.MarkdownMetadataValue:
    lines = [map(_cell, header), ["---"] * len(header), *(map(_cell, row) for row in rows)]
    return dg.MetadataValue.md("\n".join(f"| {' | '.join(line)} |" for line in lines))


def _cell(value: object) -> str:
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    text = " ".join(str("" if value is None else _rounded(value)).replace(ITEM_SEPARATOR, "|").split())
    text = text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…"
    return escaped(text)


def _rounded(value: object) -> object:
    """A float with four digits that matter. A fraction just short of 1 stays short of it."""
    if not isinstance(value, float):
        return value
    return min(float(f"{value:.4g}"), 0.9999) if abs(value) < 1 else round(value, 4)


def escaped(text: str) -> str:
    return re.sub(r"([\\`*_{}\[\]()<>#!|~&$@])", r"\\\1", text)


def _link_to(page: Page, instance: dg.DagsterInstance) -> dg.MetadataValue[str]:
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
