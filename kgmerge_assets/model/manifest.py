"""`manifest.json`: what a release holds and what it was made from. Every later version must read this format."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import AliasChoices, Field

from kgmerge_assets.model.attribution import Attribution
from kgmerge_assets.model.ledger import LedgerRow

FORMAT_VERSION = 2
_OR_AS_IN_FORMAT_1 = Field(validation_alias=AliasChoices("source_digests", "share_digests"))


@dataclass(frozen=True)
class FileRecord:
    """An output's path starts from the manifest's folder, and an input's from the project's."""

    path: str
    sha256: str
    rows: int | None


@dataclass(frozen=True)
class Manifest:
    format_version: int
    name: str
    created: str
    kgmerge_version: str
    biolink_version: str
    # Equal for equal graphs from one version of kgmerge.
    graph_digest: str
    # The graph that the report compares this one with.
    previous_graph_digest: str | None
    settings: dict[str, Any]
    inputs: list[FileRecord]
    outputs: list[FileRecord]
    # The rows of each table of the database.
    tables: dict[str, int]
    ledger: list[LedgerRow]
    # By kind and source. Where two releases have the same digest, that source's rows are the same in both.
    source_digests: Annotated[dict[str, dict[str, str]], _OR_AS_IN_FORMAT_1] = field(default_factory=dict)
    tsv_changes: dict[str, int] = field(default_factory=dict)
    tsv_untyped_columns: dict[str, list[str]] = field(default_factory=dict)
    license: str | None = None
    description: str | None = None
    url: str | None = None
    sources: dict[str, Attribution] = field(default_factory=dict)
    mapping_sets: dict[str, Attribution] = field(default_factory=dict)
    # Format 1 lacks all that follows.
    version: str = ""
    # Whether the user chose the version. Such a release is never removed.
    named: bool = False
    # Counts the project's publications, and so orders them whatever the clock says.
    sequence: int = 0
    # The release that this one replaced.
    previous_version: str | None = None
    # Equal for builds that would publish the same files.
    content_digest: str = ""
    # Tells this project from another with the same output.
    project_file: str | None = None
