"""The top level of `kgmerge.yaml`, with `engine:` and `schedule:`."""

import re
from itertools import takewhile
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, StrictBool, model_validator

from kgmerge_assets.model.schema import REQUIRED
from kgmerge_assets.settings.base import Location, Many, Model, PublicText
from kgmerge_assets.settings.graph_settings import BiolinkSettings, EdgeMergeSettings, Filter, OptionalClosure
from kgmerge_assets.settings.identity_settings import IdentitySettings, MappingSettings
from kgmerge_assets.settings.release_settings import (
    Dangling,
    EditionSettings,
    ExportSettings,
    GateSettings,
    ReleaseSettings,
    Singletons,
)
from kgmerge_assets.settings.source_settings import EdgeIds, SourceDefaults, SourceSettings
from kgmerge_assets.settings.table_settings import DerivedTables, TableSettings, check_references
from kgmerge_assets.system.remote import is_remote, without_credentials

_SIZE = r"(?i)^\s*[0-9.]+\s*([KMGT]i?B|[KMGT])\s*$"


def _as_text(value: object) -> object:
    return str(value).lower() if isinstance(value, int | float) else value


class EngineSettings(Model):
    kind: Literal["duckdb", "spark"] = Field(default="duckdb", description="What runs the stages.")
    memory_limit: str | None = Field(
        default=None, pattern=_SIZE, description="DuckDB's memory, such as `4GB`. What does not fit goes to disk."
    )
    threads: int | None = Field(default=None, ge=1, description="DuckDB's threads. By default, one per core.")
    master: str | None = Field(
        default=None, description="Spark's master URL. By default, Spark runs on this machine, on loopback."
    )
    remote: SecretStr | None = Field(default=None, description="A Spark Connect address, such as `sc://host:15002`.")
    conf: dict[str, Annotated[SecretStr, BeforeValidator(_as_text)]] = Field(
        default={}, description="Spark's settings. No value is written to a log, to metadata or to the manifest."
    )
    tasks: int = Field(
        default=16,
        ge=1,
        description="How many sources or files are handed to Spark at once. Raise it for a large cluster.",
    )

    @model_validator(mode="after")
    def _names_one_spark(self) -> Self:
        if self.master and self.remote:
            raise ValueError("give `master` or `remote`, not both.")
        if self.remote and not self.remote.get_secret_value().startswith("sc://"):
            raise ValueError("`remote` starts with sc://. Put any other address under `master`.")
        if self.master and self.master.startswith("sc://"):
            raise ValueError("put a Spark Connect address under `remote`.")
        if (self.master or self.remote) and "kind" not in self.model_fields_set:
            raise ValueError("add `kind: spark` to use this cluster.")
        return self

    @property
    def is_cluster(self) -> bool:
        """Whether the work may be done on other machines."""
        return self.kind == "spark" and bool(self.remote or not (self.master or "local").startswith("local"))

    @property
    def secrets(self) -> list[str]:
        """The values that no message may repeat, longest first. Numbers, sizes and switches are no secrets."""
        values = [secret.get_secret_value() for secret in self.conf.values()]
        values += re.findall(r";[^=;]+=([^;]+)", self.remote.get_secret_value()) if self.remote else []
        hidden = (value for value in values if not re.fullmatch(r"(?i)true|false|[0-9.]{0,5}[a-z]{0,2}", value))
        return sorted(hidden, key=len, reverse=True)


FORMAT_VERSION = 1


def _usable_as_name(name: str) -> str:
    if not name.strip() or name.startswith(".") or "..." in name or not name.isprintable() or set(name) & set("/\\"):
        raise ValueError(f"'{name}' cannot be a name: it has a slash, a leading dot, '...' or a control character.")
    return name


def _readable_version(version: int) -> int:
    if version > FORMAT_VERSION:
        raise ValueError(f"this kgmerge reads format {FORMAT_VERSION}. Upgrade it to read format {version}.")
    return version


def _other_column(column: str) -> str:
    if column.lower() in (*REQUIRED["nodes"], *REQUIRED["edges"]):
        raise ValueError(f"remove '{column}': node ids and edges' ends are always mapped, and predicates never.")
    return column


# Names become file names and partition keys.
Name = Annotated[str, AfterValidator(_usable_as_name)]
FolderOrUrl = Annotated[str, AfterValidator(without_credentials)]


class ScheduleSettings(Model):
    """Settings under `schedule:`."""

    cron: str = Field(description="When to rebuild, such as `0 3 * * *`.")
    timezone: str = Field("UTC", description="The time zone of `cron`, such as `Europe/Berlin`.")


class Settings(IdentitySettings):
    """A project."""

    format_version: Annotated[int, AfterValidator(_readable_version)] = Field(
        FORMAT_VERSION, ge=1, description="The version of this file's format."
    )
    name: Name = Field("merged_graph", description="Names the database and the exports.")
    description: PublicText | None = Field(None, description="What the graph is.")
    license: PublicText | None = Field(None, description="The graph's licence: an SPDX id, a URL or any text.")
    url: PublicText | None = Field(None, description="The graph's home page.")
    output: FolderOrUrl = Field("build", description="The folder or URL for `release/` and the cache.")
    cache: StrictBool | FolderOrUrl = Field(
        True, description="Another URL for the cache, or `false` to keep it on local disk."
    )
    work: str = Field(
        "build", description="The working folder, if `output` is a URL. A cluster must share it, if it is given."
    )
    sources: dict[Name, SourceSettings] = Field(
        {}, description="The sources by name, in order of precedence. Each needs `nodes`, `edges` or an `ontology`."
    )
    defaults: SourceDefaults = Field(
        default_factory=SourceDefaults, description="Values for each source that does not give its own."
    )
    discover: Many[FolderOrUrl] = Field((), description="Folders whose KGX files each join a source named after them.")
    tables: dict[Name, TableSettings] = Field({}, description="Plain tables: read from files, or merged from others.")
    dangling: Dangling = Field(
        "prune",
        description="An edge with an end that is no node is set aside, stays as it is, or gets a placeholder node.",
    )
    singletons: Singletons = Field(
        "keep", description="Whether a node without an edge stays, or moves to `singleton_nodes`."
    )
    single_valued: Many[str] = Field((), description="Columns that keep only the first item of a list.")
    id_columns: Many[Annotated[str, AfterValidator(_other_column)]] = Field(
        (), description="Other columns of nodes or edges whose ids are mapped too."
    )
    edge_ids: EdgeIds = Field(
        "keep", description="With `derive`, edges' own ids are dropped for ones made from their content."
    )
    edge_merge: EdgeMergeSettings = Field(
        default_factory=EdgeMergeSettings, description="Which edges count as the same, and become one."
    )
    biolink: BiolinkSettings = Field(
        default_factory=BiolinkSettings,
        description="What the Biolink Model may change: the order of categories and the direction of edges.",
    )
    filters: Many[Filter] = Field((), description="Rules that remove rows, applied in order.")
    closure: OptionalClosure = Field(None, description="Add the hierarchy's closure, and the tables built on it.")
    derived: DerivedTables = Field({}, description="More tables for the release, each made by a query of the others.")
    gates: GateSettings = Field(
        default_factory=GateSettings, description="Conditions that a release must meet. `null` turns a gate off."
    )
    exports: ExportSettings = Field(
        default_factory=ExportSettings.model_construct, description="Which files a release has."
    )
    editions: dict[Name, EditionSettings] = Field({}, description="Other graphs to publish from the same sources.")
    releases: ReleaseSettings = Field(default_factory=ReleaseSettings, description="Which earlier releases are kept.")
    engine: EngineSettings = Field(
        default_factory=EngineSettings, description="What runs the build, and with what resources."
    )
    schedule: ScheduleSettings | None = Field(None, description="When the Dagster daemon rebuilds.")
    watch: bool = Field(False, description="Let the Dagster daemon rebuild when an input or the project file changes.")

    @model_validator(mode="after")
    def _folders_can_be_written(self) -> Self:
        if isinstance(self.cache, str) and not is_remote(self.cache):
            raise ValueError("`cache` is a URL such as s3://bucket/cache. For a folder, write file:///path.")
        if "://" in self.work:
            raise ValueError("`work` is a folder on this machine. Put a URL under `output` or `cache`.")
        if "://" in self.output and not is_remote(self.output):
            raise ValueError("nothing can be published over HTTP. Give `output` a folder, or a URL such as s3://b/kg.")
        return self

    @model_validator(mode="after")
    def _some_source_is_unattached(self) -> Self:
        if self.sources and not self.discover and all(source.attach for source in self.sources.values()):
            raise ValueError("every source has `attach`, so there is no graph to attach them to. Remove it from one.")
        return self

    @model_validator(mode="after")
    def _filters_are_told_apart(self) -> Self:
        for added in ((), *(edition.filters for edition in self.editions.values())):
            names = [rule.name for rule in (*self.filters, *added)]
            if repeated := [name for name in names if names.count(name) > 1]:
                raise ValueError(f"two filters are named '{repeated[0]}'. Give each its own name.")
        return self

    @model_validator(mode="after")
    def _editions_have_folders(self) -> Self:
        folders = [name.casefold() for name in self.editions]
        for name in self.editions:
            if folders.count(name.casefold()) > 1:
                raise ValueError(f"two editions are named '{name}' but for letter case. Give each its own name.")
            if name != name.strip(" .") or set(name) & set('<>:"|?*') or len(name.encode()) > 200:
                raise ValueError(f"the edition '{name}' needs a short name that is fit for a folder, such as 'open'.")
        if self.editions and not (self.sources or self.discover):
            raise ValueError("`editions` are made from `sources`, and there are none.")
        return self

    @model_validator(mode="after")
    def _tables_are_known(self) -> Self:
        users = {f"the source '{name}'": source.tables for name, source in self.sources.items()}
        users["an entry under `mappings`"] = [entry.table for entry in self.all_mappings if entry.table]
        check_references(self.tables, users)
        return self

    @property
    def about(self) -> dict[str, str]:
        """The graph's `license`, `description` and `url`, as far as they are set."""
        given = {"license": self.license, "description": self.description, "url": self.url}
        return {name: value for name, value in given.items() if value}

    @property
    def all_mappings(self) -> list[MappingSettings]:
        """The project's mapping entries, then those that only editions have."""
        others = (
            entry for edition in self.editions.values() for entry in edition.mappings if entry not in self.mappings
        )
        return [*self.mappings, *others]

    @property
    def mapping_tables(self) -> list[str]:
        return [entry.table for entry in self.mappings if entry.table]

    @property
    def rule_files(self) -> list[Location]:
        """The files that say what the graph should be like."""
        gates = self.gates
        wanted = gates.must_have.nodes if gates.must_have else None
        guides = gates.edge_types.sources.values() if gates.edge_types else ()
        named = (self.biolink.model, self.biolink.infores, wanted and wanted.file, *guides)
        return [location for location in named if isinstance(location, Location)]

    @property
    def early_filters(self) -> tuple[Filter, ...]:
        """The filters before the first that needs the whole graph. They can run source by source."""
        return tuple(takewhile(lambda rule: not rule.needs_whole_graph, self.filters))

    @property
    def late_filters(self) -> tuple[Filter, ...]:
        return self.filters[len(self.early_filters) :]
