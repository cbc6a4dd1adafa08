"""Settings that say which identifiers are the same thing."""

from pydantic import Field

from kgmerge_assets.project.locations import Location
from kgmerge_assets.project.model import Many, Model

IDENTITY_PREDICATES = ("skos:exactMatch", "owl:equivalentClass", "owl:equivalentProperty", "owl:sameAs")


class MappingSettings(Location):
    """One entry under `mappings:`."""


class IdentitySettings(Model):
    """The project's top-level keys that feed `id_map`."""

    mappings: Many[MappingSettings] = Field((), description="SSSOM files, in order of precedence.")
    match_predicates: Many[str] = Field(IDENTITY_PREDICATES, description="The mapping predicates that mean identity.")
    prefixes: dict[str, str] = Field({}, description="Prefix synonyms and IRI stems, each with the prefix to use.")
