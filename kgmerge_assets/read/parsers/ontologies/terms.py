"""An ontology's terms and relations as KGX records, whichever format they were read from."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from kgmerge_assets import biolink
from kgmerge_assets.model.attribution import Attribution
from kgmerge_assets.model.curies import prefix_of
from kgmerge_assets.read.parsers.ontologies.obo_ids import as_curie

Record = dict[str, Any]
IS_A = "rdfs:subClassOf"
SCOPES = ("exact", "related", "broad", "narrow")
_BY_NAMESPACE = {
    "biological_process": "BiologicalProcess",
    "molecular_function": "MolecularActivity",
    "cellular_component": "CellularComponent",
}
_BY_PREFIX = {
    "HP": "PhenotypicFeature",
    "MONDO": "Disease",
    "UBERON": "AnatomicalEntity",
    "CL": "Cell",
    "CHEBI": "ChemicalEntity",
    "PR": "Protein",
    "NCBITaxon": "OrganismTaxon",
}


def property_name(identifier: str) -> str:
    """The last word of a property's IRI or CURIE. Converters spell the rest in many ways."""
    for separator in "#/:":
        identifier = identifier.rpartition(separator)[2]
    return identifier.removeprefix("IAO_").removeprefix("skos_").removeprefix("owl_").removeprefix("dcterms_")


@dataclass
class Term:
    id: str
    iri: str
    name: str | None = None
    description: str | None = None
    namespace: str | None = None
    deprecated: bool = False
    # Each synonym after its scope.
    synonyms: list[tuple[str, str]] = field(default_factory=list)
    xrefs: list[str] = field(default_factory=list)
    subsets: list[str] = field(default_factory=list)
    same_as: list[str] = field(default_factory=list)
    replaced_by: list[str] = field(default_factory=list)

    def add_property(self, identifier: str, value: str) -> None:
        """Take a property value, if it is one that has a column."""
        match property_name(identifier):
            case "0100001":
                self.replaced_by.append(as_curie(value))
            case "exactMatch":
                self.same_as.append(as_curie(value))
            case "deprecated":
                self.deprecated |= value.lower() == "true"
            case "hasDbXref":
                self.xrefs.append(value)
            case "hasOBONamespace":
                self.namespace = value

    @property
    def is_node(self) -> bool:
        """A live class without a label only refers to another ontology's term."""
        return bool(self.name or self.deprecated)

    def record(self, category: str | None) -> Record:
        known = _BY_NAMESPACE.get(self.namespace or "") or _BY_PREFIX.get(prefix_of(self.id))
        category = category or known or "OntologyClass"
        lists = {
            "synonym": [text for _, text in self.synonyms],
            **{f"{scope}_synonym": [text for each, text in self.synonyms if each == scope] for scope in SCOPES},
            "xref": self.xrefs,
            "subsets": self.subsets,
            "same_as": self.same_as,
            "replaced_by": self.replaced_by,
        }
        return {
            "id": self.id,
            "category": [category if ":" in category else f"biolink:{category}"],
            "name": self.name,
            "description": self.description,
            "iri": self.iri,
            "deprecated": self.deprecated or None,
            # The two formats list them in different orders.
            **{column: sorted(set(items)) or None for column, items in lists.items()},
        }


def edge(subject: str, relation: str, object_: str) -> Record:
    predicate = "biolink:subclass_of" if relation == IS_A else biolink.predicate_of(relation) or "biolink:related_to"
    return {"subject": subject, "predicate": predicate, "object": object_, "relation": relation}


def attribution(properties: Iterable[tuple[str, str]], version: str | None) -> Attribution:
    """From an ontology's own property values. `version` is its `data-version` or version IRI."""
    stated = {property_name(identifier): value for identifier, value in properties}
    return Attribution(version=stated.get("versionInfo") or version, license=stated.get("license"))
