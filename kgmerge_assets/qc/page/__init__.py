"""The report as one self-contained HTML page."""

from dataclasses import asdict
from pathlib import Path

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from kgmerge_assets.model.ledger import total
from kgmerge_assets.qc import wording
from kgmerge_assets.qc.page import diff_tables, escaping, pictures, sections, tally_tables
from kgmerge_assets.qc.report import Report
from kgmerge_assets.qc.tally import Findings, Tally

_LOST = ("rejected", "filtered", "dangling")


def render(report: Report) -> str:
    folder = Path(__file__).parent
    environment = Environment(
        autoescape=True, finalize=escaping.text, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"n": tally_tables.number, "with_code": escaping.with_code, "say": wording.inflected}
    found = Findings(report.figures, report.tables)
    diff = report.previous.changes if report.previous else None
    failed = [each for each in report.checks if not each.passed]
    return environment.from_string((folder / "page.html").read_text("utf-8")).render(
        report=report,
        figures=report.figures,
        style=Markup((folder / "page.css").read_text("utf-8")),
        blockers=[each for each in failed if each.blocking],
        warnings=[each for each in failed if not each.blocking],
        edges_read=total(report.ledger, "edges", "rows_read"),
        edges_lost=sum(total(report.ledger, "edges", outcome) for outcome in _LOST),
        percent=wording.percent,
        sections={name: tally_tables.panels(panels, found) for name, panels in sections.SECTIONS.items()},
        diff=diff,
        changes=tally_tables.panels(diff_tables.PANELS, diff_tables.change_tables(diff)) if diff else None,
        origins=tally_tables.panels(sections.ORIGIN_PANELS, _origins(report)),
        anchors={name: f"source-{number}" for number, name in enumerate(report.sources, 1)},
        source_panels=lambda own: tally_tables.panels(sections.SOURCE_PANELS, own, of_source=True),
        table=lambda rows, others=0: tally_tables.table(Tally(rows, others)),
        pictures=pictures,
    )


def _origins(report: Report) -> Findings:
    """Tables of the versions and licences, if any are known."""
    listed = {"source": report.attributions.sources, "file": report.attributions.mapping_sets}
    tables = {
        f"{key}_origins": Tally([{key: name} | asdict(each) for name, each in entries.items()])
        for key, entries in listed.items()
        if any(each.known() for each in entries.values())
    }
    return Findings({}, tables)
