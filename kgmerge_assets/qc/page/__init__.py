"""The report as one self-contained HTML page."""

import re
from pathlib import Path

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup, escape

from kgmerge_assets.qc.page import diff_tables, pictures, sections, tally_tables
from kgmerge_assets.qc.report import Report
from kgmerge_assets.qc.tally import Tally

MOST_SOURCES = 200


def _with_code(message: str) -> Markup:
    """Messages are written for the terminal, where the names of settings stand in backticks."""
    return Markup(re.sub(r"`([a-z_.: ]+)`", r"<code>\1</code>", str(escape(message))))


def render(report: Report) -> str:
    folder = Path(__file__).parent
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters["n"] = tally_tables.number
    environment.filters["with_code"] = _with_code
    diff = report.previous.changes if report.previous else None
    return environment.from_string((folder / "page.html").read_text("utf-8")).render(
        report=report,
        figures=report.figures,
        style=Markup((folder / "page.css").read_text("utf-8")),
        failed=sorted((each for each in report.checks if not each.passed), key=lambda each: not each.blocking),
        sections={name: tally_tables.panels(panels, report.tables) for name, panels in sections.SECTIONS.items()},
        diff=diff,
        changes=tally_tables.panels(diff_tables.PANELS, diff_tables.change_tables(diff)) if diff else None,
        sources=[
            (name, found.figures, tally_tables.panels(sections.SOURCE_PANELS, found.tables, are_linked=False))
            for name, found in list(report.sources.items())[:MOST_SOURCES]
        ],
        samples=lambda rows: tally_tables.table(Tally(rows)),
        pictures=pictures,
    )
