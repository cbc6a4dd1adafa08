"""An ontology's ids, terms and relations as KGX records, whichever format they were read from."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from kgmerge_assets import biolink
from kgmerge_assets.model.attribution import Attribution
from kgmerge_assets.model.curies import BUILT_IN, OBO, Contraction, obo_curie, prefix_of

Record = dict[str, Any]
# Each prefix with its IRI stem.
Stems = Sequence[tuple[str, str]]
IS_A = "rdfs:subClassOf"
SCOPES = ("exact", "related", "broad", "narrow")
# The properties that are read, by `property_name`. IAO:0100001 is "term replaced by".
PROPERTIES = ("0100001", "exactMatch", "deprecated", "hasDbXref", "hasOBONamespace", "versionInfo", "license")
# Ontologies often use these by name, or under an IRI of their own.
_USUAL_RELATIONS = {"is_a": IS_A, "subClassOf": IS_A, "part_of": "BFO:0000050", "has_part": "BFO:0000051"}
# Every class lies between these two, so they say nothing.
_TOP_AND_BOTTOM = {
    f"{start}{name}" for start in ("owl:", f"{OBO}owl_", BUILT_IN["owl"]) for name in ("Thing", "Nothing")
}
_SHORT_FORM = re.compile(r"(?:obo:)?([A-Za-z]\w*_\w+)")
# An ontology's infores id is its name, except for these.
_INFORES = {"hp": "hpo", "doid": "disease-ontology", "ncbitaxon": "ncbi-taxonomy"}
_BY_NAMESPACE = {
    "biological_process": "BiologicalProcess",
    "molecular_function": "MolecularActivity",
    "cellular_component": "CellularComponent",
}
_PREFIXES_BY_CATEGORY = {
    "AnatomicalEntity": "UBERON AEO BTO CARO DDANAT EHDAA2 EMAPA FAO FBbt FMA MA WBbt XAO ZFA",
    "Behavior": "NBO",
    "Cell": "CL PCL",
    "CellLine": "CLO",
    "ChemicalEntity": "CHEBI",
    "ClinicalMeasurement": "CMO",
    "Disease": "MONDO DOID Orphanet",
    "EnvironmentalFeature": "ENVO",
    "EvidenceType": "ECO",
    "Food": "FOODON",
    "GeographicLocation": "GAZ",
    "InformationContentEntity": "IAO",
    "LifeStage": "FBdv HsapDv MmusDv WBls ZFS",
    "OrganismTaxon": "NCBITaxon VTO",
    "Pathway": "PW",
    "PhenotypicFeature": "HP APO DDPHENO FLOPO FYPO MP OBA PHIPO PLANP SYMP TO UPHENO VT WBPhenotype XPO ZP",
    "PhenotypicQuality": "PATO",
    "Procedure": "MAXO",
    "Protein": "PR",
}
_BY_PREFIX = {prefix.lower(): name for name, listed in _PREFIXES_BY_CATEGORY.items() for prefix in listed.split()}
# These hold terms of many kinds. A file that has them, and is not named for them, has imported them.
_MIXED_ONTOLOGIES = ("bfo", "cob", "go", "obi", "ogms", "so", "ncit")


class Ids:
    """Turns an ontology's ids into CURIEs: by the project's stems, then the file's, then OBO's rule and Biolink's."""

    def __init__(self, ontology: str = "", project: Stems = (), declared: Stems = ()) -> None:
        self._ontology = ontology
        self._project = _contraction(project) if project else None
        self._declared, self._by_file = dict(declared), _contraction(declared) if declared else None

    def iri(self, identifier: str) -> str:
        prefix, colon, local = identifier.partition(":")
        if not colon:
            return f"{OBO}{self._ontology}#{identifier}"
        return identifier if local.startswith("//") else self._declared.get(prefix, f"{OBO}{prefix}_") + local

    def curie(self, identifier: str) -> str:
        """An IRI that no stem fits stays whole."""
        if self._project and (shortened := self._project(iri := self.iri(identifier))) != iri:
            return shortened
        prefix, colon, local = identifier.partition(":")
        if colon and prefix not in self._declared and not local.startswith("//"):
            return identifier
        iri = self.iri(identifier)
        usual = _usual_curie(iri)
        own = self._by_file(iri) if self._by_file else iri
        # A stem that stops short of the usual one would give `efo:EFO_1` where the JSON form gives `EFO:1`.
        return own if own != iri and len(own.partition(":")[2]) <= len(usual.partition(":")[2]) else usual

    def replacement(self, value: str) -> str:
        """Curators type these by hand, and often as the end of an IRI: `GO_1` for `GO:1`."""
        short = _SHORT_FORM.fullmatch(value.strip())
        return self.curie(obo_curie(short[1]) if short else value.strip())

    def usual(self, identifier: str) -> str:
        """The CURIE that tables here know an id by, whatever the project and the file call it."""
        prefix, colon, local = identifier.partition(":")
        is_plain = colon and prefix not in self._declared and not local.startswith("//")
        return identifier if is_plain else _usual_curie(self.iri(identifier))

    def relation(self, identifier: str, xrefs: Sequence[str] = ()) -> str:
        """A relation's CURIE. One that the ontology names itself, such as `part_of`, may give its id as an xref."""
        if ":" in identifier and "#" not in identifier:
            xrefs = ()
        names = [self.usual(name) for name in (identifier, *xrefs)]
        in_ro = [name for name in names[1:] if re.fullmatch(r"(BFO|RO):(HOM)?\d+", name)]
        by_name = [_USUAL_RELATIONS[word] for name in names if (word := property_name(name)) in _USUAL_RELATIONS]
        return [*in_ro, *by_name, *names[1:], names[0]][0]


def _contraction(stems: Stems) -> Contraction:
    """Shortens IRIs by these stems, whether they are written with http or https."""
    other_scheme = [(prefix, re.sub("^https?", scheme, stem)) for prefix, stem in stems for scheme in ("http", "https")]
    return Contraction([*stems, *other_scheme])


def _usual_curie(iri: str) -> str:
    plain = iri.replace("https://", "http://", 1)
    return obo_curie(plain) if plain.startswith(OBO) else _by_biolink()(iri)


@cache
def _by_biolink() -> Contraction:
    """A bare host is no stem. Biolink writes Orphanet's ids as `Orphanet:93`, but has no stem that gives them."""
    stems = [
        (prefix, stem) for prefix, stem in sorted(biolink.PREFIXES.items()) if not re.fullmatch(r"\w+://[^/]*/?", stem)
    ]
    return _contraction([("Orphanet", "http://www.orpha.net/ORDO/Orphanet_"), *stems])


def property_name(identifier: str) -> str:
    """The last word of a property's IRI or CURIE. Converters spell the rest in many ways."""
    for separator in "#/:":
        identifier = identifier.rpartition(separator)[2]
    return identifier.removeprefix("IAO_").removeprefix("skos_").removeprefix("owl_").removeprefix("dcterms_")


@dataclass
class Term:
    """A class of an ontology. Its ids are as the file writes them."""

    id: str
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
    # Whether it only adds to a node that the file states elsewhere. Their rows merge, as those of any two nodes do.
    is_addition: bool = False

    def add_property(self, identifier: str, value: str) -> None:
        """Take a property value, if it is one that has a column."""
        match property_name(identifier):
            case "0100001":
                self.replaced_by.append(value)
            case "exactMatch":
                self.same_as.append(value)
            case "deprecated":
                self.deprecated |= value.lower() == "true"
            case "hasDbXref":
                self.xrefs.append(value)
            case "hasOBONamespace":
                self.namespace = value

    @property
    def is_node(self) -> bool:
        """A live class without a label only refers to another ontology's term."""
        return bool(self.name or self.deprecated or self.is_addition) and self.id not in _TOP_AND_BOTTOM

    def record(self, ids: Ids, own_category: str | None, own_prefixes: Collection[str]) -> Record:
        prefix = _prefix(self, ids)
        known = _BY_NAMESPACE.get(self.namespace or "") or _BY_PREFIX.get(prefix)
        category = own_category if own_category and prefix in own_prefixes else known
        lists: dict[str, Iterable[str]] = {
            "synonym": [text for _, text in self.synonyms],
            **{f"{scope}_synonym": [text for said, text in self.synonyms if said == scope] for scope in SCOPES},
            "xref": self.xrefs,
            "subsets": [re.split("[#/]", subset)[-1] for subset in self.subsets],
            "same_as": [ids.curie(other) if ":" in other else other for other in self.same_as],
            "replaced_by": map(ids.replacement, filter(None, self.replaced_by)),
        }
        return {
            "id": ids.curie(self.id),
            # A term with none becomes a NamedThing when nodes merge, unless another source knows better.
            "category": [category if ":" in category else f"biolink:{category}"] if category else None,
            "name": self.name or None,
            "description": self.description or None,
            "iri": ids.iri(self.id),
            "deprecated": self.deprecated or None,
            # The two formats list them in different orders.
            **{column: sorted(set(items) - {""}) or None for column, items in lists.items()},
        }


def _prefix(term: Term, ids: Ids) -> str:
    return prefix_of(ids.usual(term.id)).lower()


def own_prefixes(names: Sequence[str], terms: Iterable[Term], ids: Ids) -> Collection[str]:
    """The prefixes of an ontology's own terms, in lower case. The rest it imports.

    That is the prefix that it is named for, or else those of no well-known ontology, or else the commonest.
    """
    counts = Counter(_prefix(term, ids) for term in terms if term.is_node)
    named = [name for name in names if name in counts]
    unknown = [prefix for prefix in counts if prefix not in _BY_PREFIX and prefix not in _MIXED_ONTOLOGIES]
    return named[:1] or unknown or [prefix for prefix, _ in counts.most_common(1)]


def short_name(ontology: str) -> str:
    """`go` from an ontology's id, IRI or file name, such as `go/subsets/goslim_generic` or `go-basic.obo`."""
    path = re.sub(r"^https?://purl\.obolibrary\.org/obo/", "", ontology).strip("/#").lower()
    name = path.rpartition("/")[2] if "://" in path else path.partition("/")[0]
    return re.sub(r"[-_](base|basic|full|simple|plus|edit|lite|core|international)\b.*", "", name.partition(".")[0])


class Edge(NamedTuple):
    """Its ends are as the file writes them, and its relation is a CURIE."""

    subject: str
    relation: str
    object: str

    @property
    def is_informative(self) -> bool:
        return _TOP_AND_BOTTOM.isdisjoint((self.subject, self.object))

    def record(self, ids: Ids, ontology: str) -> Record:
        mapped = "biolink:subclass_of" if self.relation == IS_A else biolink.relations().get(self.relation)
        return {
            "subject": ids.curie(self.subject),
            "predicate": mapped or "biolink:related_to",
            "object": ids.curie(self.object),
            "relation": self.relation,
            "primary_knowledge_source": f"infores:{_INFORES.get(ontology, ontology).replace(' ', '-')}",
            "knowledge_level": "knowledge_assertion",
            "agent_type": "manual_agent",
        }


def attribution(properties: Iterable[tuple[str, str]], version: str | None) -> Attribution:
    """From an ontology's own property values. `version` is its `data-version` or version IRI."""
    stated = {property_name(identifier): value for identifier, value in properties}
    return Attribution(version=stated.get("versionInfo") or version, license=stated.get("license"))
