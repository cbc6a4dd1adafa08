"""Terms and relations from the OBO text format, versions 1.2 and 1.4."""

import re
from collections.abc import Iterator
from typing import IO

from kgmerge_assets.model.attribution import Attribution
from kgmerge_assets.model.curies import OBO
from kgmerge_assets.read.parsers.ontologies.obo_clauses import Clause, OboFile, Stanza
from kgmerge_assets.read.parsers.ontologies.obo_ids import as_curie
from kgmerge_assets.read.parsers.ontologies.terms import IS_A, SCOPES, Record, Term, attribution, edge

_HEADER_TAGS = ("ontology", "idspace", "data-version", "default-namespace", "property_value")
_SYNONYM_TAGS = ("synonym", *(f"{scope}_synonym" for scope in SCOPES))
_TERM_TAGS = {
    *("id", "name", "def", "namespace", "is_obsolete", "alt_id", "replaced_by", "xref", "subset", "property_value"),
    *_SYNONYM_TAGS,
}
# A relation with one of these qualifiers holds only under a condition, or only limits what may be related.
_CONDITIONAL = re.compile(r'\b(gci_relation|all_only|is_class_level)\s*=|\b(max_?[cC]|c)ardinality\s*=\s*"?0\b')
# Files often use these without a stanza that gives their ids.
_USUAL_RELATIONS = {"part_of": "BFO:0000050", "has_part": "BFO:0000051"}


class OboOntology:
    """It reads the file several times, since a term may refer to stanzas that come after it."""

    def __init__(self, handle: IO[bytes], label: str) -> None:
        self._file = file = OboFile(handle, label)
        header = next(file.stanzas(_HEADER_TAGS)).clauses
        values = {each.tag: file.value(each) for each in header}
        self._name, self._namespace = values.get("ontology", ""), values.get("default-namespace")
        self._stems = dict(file.words(each, 2) for each in header if each.tag == "idspace")
        properties = (self._property(each) for each in header if each.tag == "property_value")
        self.stated: Attribution = attribution(properties, values.get("data-version"))

    def terms(self) -> Iterator[tuple[int, Term]]:
        """Each with its line. An `alt_id` is a deprecated term, unless a stanza of its own says more."""
        owners: dict[str, list[str]] = {}
        for identifier, stanza in self._stanzas({"id", "alt_id"}):
            for clause in (each for each in stanza.clauses if each.tag == "alt_id"):
                owners.setdefault(self._id(clause), []).append(identifier)
        declared = {each for each, _ in self._stanzas({"id"}) if each in owners} if owners else set()
        for identifier, stanza in self._stanzas(_TERM_TAGS):
            term = self._term(stanza)
            if term.deprecated:
                term.replaced_by += [each for each in owners.get(identifier, ()) if each != identifier]
            yield stanza.line, term
            for clause in (each for each in stanza.clauses if each.tag == "alt_id"):
                if (former := self._id(clause)) not in declared:
                    iri = self._iri(self._file.words(clause, 1)[0])
                    yield clause.line, Term(former, iri, deprecated=True, replaced_by=[identifier])

    def edges(self) -> Iterator[tuple[int, Record]]:
        relations = self._relations()
        for subject, stanza in self._stanzas({"id", "is_a", "relationship"}):
            for clause in stanza.clauses:
                if clause.tag == "id" or _CONDITIONAL.search(self._file.qualifiers(clause)):
                    continue
                if clause.tag == "is_a":
                    yield clause.line, edge(subject, IS_A, self._id(clause))
                    continue
                name, target = self._file.words(clause, 2)
                if relation := relations[name] if name in relations else self._curie(name):
                    yield clause.line, edge(subject, relation, self._curie(target))

    def _relations(self) -> dict[str, str | None]:
        """The CURIE of each relation that has a short name. One that only annotates terms has None."""
        found: dict[str, str | None] = dict(_USUAL_RELATIONS)
        for stanza in self._file.stanzas({"id", "xref", "is_metadata_tag"}):
            values = {each.tag: self._file.value(each) for each in stanza.clauses if stanza.kind == "typedef"}
            if not (name := values.get("id")):
                continue
            xrefs = [self._file.words(each, 1)[0] for each in stanza.clauses if each.tag == "xref" and ":" not in name]
            if values.get("is_metadata_tag") == "true":
                found[name] = None
            elif xrefs:
                found[name] = self._curie(min(xrefs, key=lambda each: not each.startswith(("BFO:", "RO:"))))
        return found

    def _stanzas(self, tags: set[str]) -> Iterator[tuple[str, Stanza]]:
        """The terms' stanzas, each after its id."""
        for stanza in self._file.stanzas(tags):
            ids = [each for each in stanza.clauses if each.tag == "id"]
            if len(ids) > bool(stanza.kind):
                raise self._file.broken(ids[bool(stanza.kind)].line, "the line [Term] is missing above this id")
            if stanza.kind == "term":
                if not ids:
                    raise self._file.broken(stanza.line, "this term has no id")
                yield self._id(ids[0]), stanza

    def _term(self, stanza: Stanza) -> Term:
        file, term = self._file, Term("", "", namespace=self._namespace)
        for clause in stanza.clauses:
            match clause.tag:
                case "id":
                    term.id, term.iri = self._id(clause), self._iri(file.words(clause, 1)[0])
                case "name":
                    term.name = term.name or file.value(clause)
                case "def":
                    term.description = file.quoted(clause)[1]
                case "namespace":
                    term.namespace = file.value(clause)
                case "is_obsolete":
                    term.deprecated |= file.value(clause).lower() == "true"
                case "replaced_by":
                    term.replaced_by.append(self._id(clause))
                case "xref":
                    term.xrefs.append(file.quoted(clause, required=False)[0])
                case "subset":
                    term.subsets.append(re.split("[#/]", file.words(clause, 1)[0])[-1])
                case "property_value":
                    term.add_property(*self._property(clause))
                case tag if tag in _SYNONYM_TAGS:
                    _, text, rest = file.quoted(clause)
                    said = (tag.removesuffix("_synonym"), *rest.lower().split()[:1])
                    term.synonyms.append((next((each for each in said if each in SCOPES), "related"), text or ""))
        return term

    def _property(self, clause: Clause) -> tuple[str, str]:
        name, text, _ = self._file.quoted(clause, required=False)
        if text is None:
            name, text = self._file.words(clause, 2)
            return name, self._curie(text) if "://" not in text else text
        return name, text

    def _id(self, clause: Clause) -> str:
        return self._curie(self._file.words(clause, 1)[0])

    def _curie(self, identifier: str) -> str:
        """As the ontology's JSON form would give it."""
        prefix, colon, local = identifier.partition(":")
        if colon and prefix not in self._stems and not local.startswith("//"):
            return identifier
        shortened = as_curie(iri := self._iri(identifier))
        return identifier if shortened == iri else shortened

    def _iri(self, identifier: str) -> str:
        prefix, colon, local = identifier.partition(":")
        if not colon:
            return f"{OBO}{self._name}#{identifier}"
        return identifier if local.startswith("//") else self._stems.get(prefix, f"{OBO}{prefix}_") + local
