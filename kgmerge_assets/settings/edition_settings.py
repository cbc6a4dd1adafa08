"""Settings of one entry under `editions:`."""

from typing import Any, Literal

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from kgmerge_assets.settings.attribution_settings import PublicText
from kgmerge_assets.settings.closure_settings import OptionalClosure
from kgmerge_assets.settings.derived_settings import DerivedTables
from kgmerge_assets.settings.export_settings import ExportSettings
from kgmerge_assets.settings.filter_settings import Filter
from kgmerge_assets.settings.gate_settings import GateSettings
from kgmerge_assets.settings.identity_settings import MappingSettings
from kgmerge_assets.settings.merge_settings import EdgeMergeSettings
from kgmerge_assets.settings.strict_model import Many, Model

Dangling = Literal["prune", "keep", "placeholders"]
Singletons = Literal["keep", "remove"]
_REPLACES = "Replaces the project's."


class EditionSettings(Model):
    """Another graph from the project's sources. A key that is not given is as in the project."""

    exclude_sources: Many[str] = Field((), description="Sources that it leaves out.")
    licenses: Many[str] = Field((), min_length=1, description="Take only the sources that have one of these licences.")
    filters: Many[Filter] = Field((), description="Filters that follow the project's.")
    mappings: Many[MappingSettings] = Field((), description=_REPLACES)
    edge_merge: EdgeMergeSettings = Field(default_factory=EdgeMergeSettings, description=_REPLACES)
    dangling: Dangling = Field("prune", description=_REPLACES)
    singletons: Singletons = Field("keep", description=_REPLACES)
    gates: GateSettings = Field(default_factory=GateSettings, description=_REPLACES)
    exports: ExportSettings = Field(default_factory=ExportSettings.model_construct, description=_REPLACES)
    closure: OptionalClosure = Field(None, description=_REPLACES)
    derived: DerivedTables = Field({}, description=_REPLACES)
    description: PublicText | None = Field(None, description=_REPLACES)
    license: PublicText | None = Field(None, description=_REPLACES)
    url: PublicText | None = Field(None, description=_REPLACES)

    @model_serializer(mode="wrap")
    def _as_given(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """The defaults above never apply, so a manifest must not show them."""
        return {key: value for key, value in serialize(self).items() if key in self.model_fields_set}

    @property
    def replacements(self) -> dict[str, Any]:
        """The project's settings that it replaces, with their values."""
        return {key: getattr(self, key) for key in self.model_fields_set - {"exclude_sources", "licenses", "filters"}}
