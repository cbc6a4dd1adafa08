"""The top level of `kgmerge.yaml`."""

from itertools import takewhile
from typing import Annotated, Self

from pydantic import AfterValidator, Field, StrictBool, model_validator

from kgmerge_assets.model.schema import REQUIRED
from kgmerge_assets.settings.attribution_settings import PublicText
from kgmerge_assets.settings.closure_settings import OptionalClosure
from kgmerge_assets.settings.derived_settings import DerivedTables
from kgmerge_assets.settings.edition_settings import Dangling, EditionSettings, Singletons
from kgmerge_assets.settings.engine_settings import EngineSettings
from kgmerge_assets.settings.export_settings import ExportSettings
from kgmerge_assets.settings.filter_settings import Filter
from kgmerge_assets.settings.gate_settings import GateSettings
from kgmerge_assets.settings.identity_settings import IdentitySettings, MappingSettings
from kgmerge_assets.settings.merge_settings import BiolinkSettings, EdgeMergeSettings
from kgmerge_assets.settings.release_settings import ReleaseSettings
from kgmerge_assets.settings.source_settings import SourceSettings
from kgmerge_assets.settings.strict_model import Many, Model
from kgmerge_assets.settings.table_settings import TableSettings, check_references
from kgmerge_assets.system.remote import is_remote, without_credentials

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
        True, description="Another URL for the cache. With false, it stays on local disk."
    )
    work: str = Field(
        "build", description="The working folder, if `output` is a URL. A cluster must share it, if it is given."
    )
    sources: dict[Name, SourceSettings] = Field({}, description="The sources, in order of precedence.")
    discover: Many[FolderOrUrl] = Field((), description="Folders whose KGX files each join a source named after them.")
    tables: dict[Name, TableSettings] = Field({}, description="Plain tables: read from files, or merged from others.")
    dangling: Dangling = Field("prune", description="What becomes of an edge with an end that is no node.")
    singletons: Singletons = Field("keep", description="What becomes of a node without an edge.")
    single_valued: Many[str] = Field((), description="Columns that keep only the first item of a list.")
    id_columns: Many[Annotated[str, AfterValidator(_other_column)]] = Field(
        (), description="Other columns whose ids are mapped too."
    )
    edge_merge: EdgeMergeSettings = Field(default_factory=EdgeMergeSettings)
    biolink: BiolinkSettings = Field(default_factory=BiolinkSettings)
    filters: Many[Filter] = Field((), description="Rules that remove rows, applied in order.")
    closure: OptionalClosure = Field(None, description="Add the hierarchy's closure, and the tables built on it.")
    derived: DerivedTables = Field({}, description="More tables for the release, each made by a query of the others.")
    gates: GateSettings = Field(default_factory=GateSettings)
    exports: ExportSettings = Field(default_factory=ExportSettings.model_construct)
    editions: dict[Name, EditionSettings] = Field({}, description="Other graphs to publish from the same sources.")
    releases: ReleaseSettings = Field(default_factory=ReleaseSettings)
    engine: EngineSettings = Field(default_factory=EngineSettings)
    schedule: ScheduleSettings | None = Field(None, description="When the Dagster daemon rebuilds.")
    watch: bool = Field(False, description="Start with the sensor on that rebuilds when files change.")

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
    def _filters_are_told_apart(self) -> Self:
        for added in ((), *(each.filters for each in self.editions.values())):
            names = [each.name for each in (*self.filters, *added)]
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
        check_references(self.tables, {f"the source '{name}'": each.tables for name, each in self.sources.items()})
        return self

    @property
    def about(self) -> dict[str, str]:
        """The graph's `license`, `description` and `url`, as far as they are set."""
        given = {"license": self.license, "description": self.description, "url": self.url}
        return {name: value for name, value in given.items() if value}

    @property
    def all_mappings(self) -> list[MappingSettings]:
        """The project's mapping entries, then those that only editions have."""
        others = (entry for each in self.editions.values() for entry in each.mappings if entry not in self.mappings)
        return [*self.mappings, *others]

    @property
    def early_filters(self) -> tuple[Filter, ...]:
        """The filters before the first that needs the whole graph. They can run source by source."""
        return tuple(takewhile(lambda each: not each.needs_whole_graph, self.filters))

    @property
    def late_filters(self) -> tuple[Filter, ...]:
        return self.filters[len(self.early_filters) :]
