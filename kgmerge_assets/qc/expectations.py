"""Monarch's `qc_expect.yaml`: the least rows that each input file should bring into the graph."""

from dataclasses import dataclass
from pathlib import Path

from kgmerge_assets.graph.final_graph import Graph, table_rows
from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import UsageError
from kgmerge_assets.model.schema import KINDS, Kind
from kgmerge_assets.project.project import read_yaml
from kgmerge_assets.qc.checks import GATES, CheckResult, first_few
from kgmerge_assets.qc.tally import Entry
from kgmerge_assets.qc.wording import amount

BLOCKS_UNDER_PERCENT = 70


@dataclass(frozen=True)
class Expectation:
    kind: Kind
    stem: str
    least: int


def read_expectations(file: Path) -> list[Expectation]:
    if not file.is_file():
        raise UsageError(f"{file}: there is no such file. Correct `gates.qc_expect`.")
    content, found = read_yaml(file), []
    form = "Write `nodes` or `edges`, then `provided_by`, then a file's stem, then `min` and a whole number."
    for kind in KINDS:
        section = content.get(kind) or {"provided_by": None}
        stems = section.get("provided_by", False) if isinstance(section, dict) else False
        if not isinstance(stems, dict | None):
            raise UsageError(f"{file}: `{kind}` has no files under `provided_by`. {form}")
        for stem, entry in (stems or {}).items():
            least = entry.get("min") if isinstance(entry, dict) else None
            if type(least) is not int or least < 0:
                raise UsageError(f"{file}: `{kind}.provided_by.{stem}` has no usable `min`. {form}")
            found.append(Expectation(kind, stem, least))
    if not found:
        raise UsageError(f"{file}: nothing is expected. {form}")
    return found


def _brought(graph: Graph, kind: Kind, stems: list[str]) -> dict[str, int]:
    """Each file's rows that are in the graph, on their own or merged into another."""
    queries = [
        each.select(["file_source"])
        for source in graph.build.project.sources
        for each in (
            *table_rows(graph, kind, source),
            *(rows.where("not _first") for rows in table_rows(graph, f"duplicate_{kind}", source)),
        )
    ]
    if not queries or not stems:
        return {}
    wanted = sql.one_of("file_source", stems)
    query = f"select file_source, count(*) from ({sql.union(queries)}) as t where {wanted} group by 1"
    return dict(graph.build.engine.rows(query))


def judge(graph: Graph, expected: list[Expectation]) -> CheckResult:
    counts = {kind: _brought(graph, kind, [each.stem for each in expected if each.kind == kind]) for kind in KINDS}
    blocking: list[Entry] = []
    warning: list[Entry] = []
    for each in expected:
        rows = counts[each.kind].get(each.stem, 0)
        entry: Entry = {"file": each.stem, "kind": each.kind, "rows": rows, "min": each.least}
        if not rows or rows * 100 < each.least * BLOCKS_UNDER_PERCENT:
            blocking.append(entry)
        elif rows < each.least:
            warning.append(entry)
    phrases = [
        f"{row['file']} brings {amount(int(row['rows'] or 0), row['kind'])}, and should bring {row['min']:,}"
        for row in (*blocking, *warning)
    ]
    rule = f"A file that is absent or under {BLOCKS_UNDER_PERCENT}% of its `min` blocks the release."
    problem = f"{first_few(phrases)}. {rule} Check the inputs, or lower `min`." if phrases else None
    return GATES["qc_expect"].result(problem, [*blocking, *warning], blocking=bool(blocking or not warning))
