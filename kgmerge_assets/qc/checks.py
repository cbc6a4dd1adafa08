"""The checks on a build, and their results."""

from dataclasses import dataclass, field

from kgmerge_assets.project.settings import Settings


@dataclass(frozen=True)
class Check:
    name: str
    description: str


@dataclass(frozen=True)
class CheckResult:
    """A failure that is `blocking` stops the release; any other is a warning."""

    name: str
    passed: bool
    blocking: bool
    message: str
    samples: list[dict[str, str | int | float | None]] = field(default_factory=list)


LEDGER_BALANCES = Check("ledger_balances", "Every row that was read is accounted for, exactly once.")
EDGES_ARE_KEPT = Check("edges_are_kept", "If edges were read, some are kept.")


def checks_of(settings: Settings) -> list[Check]:
    """The checks that `release_report` gives a result for."""
    return [LEDGER_BALANCES, EDGES_ARE_KEPT]
