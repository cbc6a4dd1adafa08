"""The checks on a build, and their results. Those that are always on and always block are judged here."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field

from kgmerge_assets.incremental.stage import DeclaredCheck
from kgmerge_assets.model.errors import UsageError
from kgmerge_assets.model.ledger import OUTCOMES, LedgerRow, total
from kgmerge_assets.qc.tables import TABLES
from kgmerge_assets.qc.tally import SAMPLES, Entry, Findings, Tally, inflected
from kgmerge_assets.settings.project_settings import Settings

_NAMED = 3


@dataclass(frozen=True)
class CheckResult:
    """A failure that is `blocking` stops the release; any other is a warning."""

    name: str
    passed: bool
    blocking: bool
    message: str
    samples: list[Entry] = field(default_factory=list)
    # How many more cases there are than `samples` lists.
    other_samples: int = 0
    # Whether there was nothing to judge. Such a check stops nothing, so it also counts as passed.
    skipped: bool = False


@dataclass(frozen=True)
class Check:
    name: str
    description: str

    def result(self, problem: str | None, samples: Iterable[Entry] = (), *, blocking: bool = True) -> CheckResult:
        """The check passes if `problem` is None."""
        cases = list(samples) if problem else []
        shown = Tally(cases).first(SAMPLES).rows
        return CheckResult(
            self.name, not problem, blocking, problem or self.description, shown, len(cases) - len(shown)
        )


LEDGER_BALANCES = Check("ledger_balances", "Every row that was read is accounted for, exactly once.")
IDS_ARE_UNIQUE = Check("ids_are_unique", "No two nodes, and no two edges, have the same id.")
NO_DANGLING_EDGES = Check(
    "no_dangling_edges", "Both ends of every edge are nodes, unless the project keeps such edges."
)
EDGES_ARE_KEPT = Check("edges_are_kept", "If edges were read, some are kept.")
TOTALS_AGREE = Check("totals_agree", "The report's tables add up to the ledger.")
ALWAYS = (LEDGER_BALANCES, IDS_ARE_UNIQUE, NO_DANGLING_EDGES, EDGES_ARE_KEPT, TOTALS_AGREE)

# By their keys under `gates:`.
GATES = {
    "dangling": Check("dangling_share", "No source loses too many of its edges to pruning."),
    "drop": Check("drop_since_release", "No source has shrunk too much since the last release."),
    "least_counts": Check("least_counts", "Each source brings the rows that are expected of it."),
    "required_fields": Check("required_fields", "Every input row has the required fields."),
    "biolink": Check("biolink_validity", "The graph follows the Biolink Model."),
    "qc_expect": Check("qc_expect", "Each file brings the rows that `qc_expect` asks for."),
    "must_have": Check("must_have", "The graph has the nodes and edges that it must have."),
    "edge_types": Check("edge_types", "Each source gives only the types of edges that are declared for it."),
}


def query_check(name: str) -> Check:
    return Check(name, "The query returns no rows.")


def checks_of(settings: Settings) -> list[DeclaredCheck]:
    """The checks that `release_report` gives a result for."""
    can_block = dict.fromkeys(ALWAYS, True)
    for key, check in GATES.items():
        if gate := getattr(settings.gates, key):
            # `qc_expect` is a file, in which each line has a severity of its own.
            can_block[check] = getattr(gate, "severity", "block") == "block"
    for name, query in settings.gates.queries.items():
        if name in (check.name for check in (*ALWAYS, *GATES.values())):
            raise UsageError(f"`gates.queries.{name}` has the name of one of kgmerge's own checks. Rename it.")
        can_block[query_check(name)] = query.severity == "block"
    return [DeclaredCheck(check.name, check.description, blocks) for check, blocks in can_block.items()]


def first_few(phrases: Sequence[str], separator: str = "; ") -> str:
    more = [f"and {len(phrases) - _NAMED:,} more"] if len(phrases) > _NAMED else []
    return separator.join([*phrases[:_NAMED], *more])


def _internal(problem: str) -> str:
    return f"{problem}. No input should cause this: build again with --force, and report it if it stays."


def ledger_balances(ledger: Sequence[LedgerRow]) -> CheckResult:
    wrong = [row for row in ledger if not row.balances]
    phrases = [
        f"{row.source} gave {row.rows:,} rows of {row.kind}, "
        f"but {sum(getattr(row, name) for name in OUTCOMES):,} are accounted for"
        for row in wrong
    ]
    return LEDGER_BALANCES.result(_internal(first_few(phrases)) if wrong else None, map(asdict, wrong))


def ids_are_unique(findings: Findings) -> CheckResult:
    repeated = [
        {"kind": kind} | row for kind in ("node", "edge") for row in findings.table(f"repeated_{kind}_ids").rows
    ]
    phrases = [f"{row['count']:,} {row['kind']}s have the id {row['id']}" for row in repeated]
    return IDS_ARE_UNIQUE.result(_internal(first_few(phrases)) if repeated else None, repeated)


def no_dangling_edges(dangling: Tally) -> CheckResult:
    problem = inflected(dangling.total, "# dangling [edge is|edges are] left in the pruned graph")
    return NO_DANGLING_EDGES.result(_internal(problem) if dangling.total else None, dangling.rows)


def edges_are_kept(ledger: Sequence[LedgerRow], missing_ids: Tally) -> CheckResult:
    read, dangling, filtered, rejected, kept = (
        total(ledger, "edges", name) for name in ("rows_read", "dangling", "filtered", "rejected", "kept")
    )
    if kept or not read:
        return EDGES_ARE_KEPT.result(None)
    problem = (
        f"{inflected(read, '# [edge was|edges were]')} read, yet none is kept: "
        f"{dangling:,} dangling, {filtered:,} filtered and {rejected:,} rejected."
    )
    if dangling <= filtered + rejected:
        return EDGES_ARE_KEPT.result(f"{problem} Check the filters and the edge files.")
    missed = ", ".join(f"{row['id']} ({row['count']:,})" for row in missing_ids.first(_NAMED).rows)
    advice = "Add the node files or mappings that hold them, or see the report's repairs."
    return EDGES_ARE_KEPT.result(f"{problem} The most-missed ids are {missed}. {advice}", missing_ids.rows)


def totals_agree(findings: Findings) -> CheckResult:
    expected = {
        name: sum(findings.figures[figure] for figure in table.adds_up_to)
        for name, table in TABLES.items()
        if table.adds_up_to
    }
    wrong: list[Entry] = [
        {"table": name, "total": findings.table(name).total, "ledger": count}
        for name, count in expected.items()
        if findings.table(name).total != count
    ]
    phrases = [f"`{row['table']}` adds up to {row['total']:,} where the ledger has {row['ledger']:,}" for row in wrong]
    return TOTALS_AGREE.result(_internal(first_few(phrases)) if wrong else None, wrong)
