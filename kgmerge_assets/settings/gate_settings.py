"""Settings under `gates:`: what a build must meet, each a warning or blocking."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, field_validator, model_validator

from kgmerge_assets.settings.strict_model import Many, Model
from kgmerge_assets.system.remote import without_credentials

BiolinkFinding = Literal[
    "unknown_categories",
    "unknown_predicates",
    "domain_and_range",
    "unexpected_prefixes",
    "missing_provenance",
    "deprecated_ends",
    "contradictions",
]
Severity = Literal["warn", "block"]
_SEVERITY = "`warn` publishes the build with a warning, and `block` keeps the old release."


class Gate(Model):
    """What all gates have."""

    severity: Severity = Field(default="block", description=_SEVERITY)


class FractionGate(Gate):
    """A limit on a fraction of each source's rows. A plain number stands for `share`."""

    severity: Severity = Field(default="warn", description=_SEVERITY)
    share: float = Field(ge=0, le=1, description="The limit, from 0 to 1.")

    @model_validator(mode="before")
    @classmethod
    def _from_number(cls, given: object) -> object:
        return {"share": given} if type(given) in (int, float) else given


class DanglingGate(FractionGate):
    """Settings under `gates.dangling`."""

    share: float = Field(default=0.5, ge=0, le=1, description="Fails when pruning takes more of a source's edges.")


class DropGate(FractionGate):
    """Settings under `gates.drop`."""

    share: float = Field(default=0.2, ge=0, le=1, description="Fails when a source has shrunk by this much or more.")
    baseline: Annotated[str, AfterValidator(without_credentials)] | None = Field(
        default=None,
        description="Another release to compare with: a version, a path or a URL.",
    )


class LeastCounts(Model):
    """The rows that one source must bring into the graph."""

    nodes: int = Field(default=0, ge=0, description="The fewest node rows.")
    edges: int = Field(default=0, ge=0, description="The fewest edge rows.")


class LeastCountsGate(Gate):
    """Settings under `gates.least_counts`."""

    sources: dict[str, LeastCounts] = Field(description="The least counts, by source.")


class RequiredFieldsGate(Gate):
    """Settings under `gates.required_fields`."""

    nodes: Many[str] = Field(default=(), description="Columns that every node row of the inputs must fill.")
    edges: Many[str] = Field(default=(), description="Columns that every edge row of the inputs must fill.")


class BiolinkGate(Gate):
    """Settings under `gates.biolink`."""

    findings: Many[BiolinkFinding] = Field(
        default=("unknown_categories", "unknown_predicates", "domain_and_range"),
        description="The report's Biolink findings that count.",
    )
    most: int = Field(default=0, ge=0, description="How many of each are let through.")


class GateSettings(Model):
    """Settings under `gates:`. `null` turns a gate off."""

    dangling: DanglingGate | None = Field(default_factory=DanglingGate, description="Edges lost to pruning.")
    drop: DropGate | None = Field(default_factory=DropGate, description="Rows lost since the last release.")
    least_counts: LeastCountsGate | None = Field(default=None, description="Rows that sources must bring.")
    required_fields: RequiredFieldsGate | None = Field(default=None, description="Columns that rows must fill.")
    biolink: BiolinkGate | None = Field(default=None, description="Validity by the Biolink Model.")
    qc_expect: str | None = Field(default=None, description="The path of a file like Monarch's `qc_expect.yaml`.")

    @field_validator("qc_expect")
    @classmethod
    def _is_a_path(cls, file: str | None) -> str | None:
        if file and "://" in file:
            raise ValueError("this is a path, not a URL. Download the file into the project's folder.")
        return file
