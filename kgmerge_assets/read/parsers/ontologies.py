"""The readers of ontologies, and the parser of OBO Graphs JSON. One file gives both nodes and edges."""

import math
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import chain, islice
from typing import IO, Any, Protocol, TypeVar

import ijson

from kgmerge_assets.model.attribution import Attribution
from kgmerge_assets.model.curies import OBO
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import KINDS, Kind
from kgmerge_assets.read.files.block import Block, Job, Origin, Request
from kgmerge_assets.read.files.chunks import utf8
from kgmerge_assets.read.files.streams import Member
from kgmerge_assets.read.parsers.documents import has_top_key
from kgmerge_assets.read.parsers.format_reader import Reader
from kgmerge_assets.read.parsers.json_lines import record_jobs
from kgmerge_assets.read.parsers.obo import OboOntology
from kgmerge_assets.read.parsers.terms import (
    SCOPES,
    Edge,
    Ids,
    Record,
    Stems,
    Term,
    attribution,
    own_prefixes,
    short_name,
)

_GRAPHS_KEY = re.compile(rb'"graphs"\s*:\s*\[')
_OBO_START = re.compile(rb"(\xef\xbb\xbf)?\s*(![^\n]*\s*)*+(format-version:|\[Term\])")
_OWL_START = re.compile(rb"<rdf:RDF|<Ontology\b|^Prefix\(|^@prefix ", re.MULTILINE)

T = TypeVar("T")
# These link properties to each other, or individuals to classes.
_NOT_BETWEEN_CLASSES = ("subPropertyOf", "inverseOf", "type")
_ADVICE = "Correct it, or download the ontology again."


class Ontology(Protocol):
    """Terms and edges come with their positions in the file, in ascending order."""

    # Its own id or IRI, if it states one.
    name: str
    ids: Ids
    stated: Attribution

    def terms(self) -> Iterator[tuple[int, Term]]: ...

    def edges(self) -> Iterator[tuple[int, Edge]]: ...


class _OntologyReader(Reader):
    # What the positions of terms and edges count.
    unit: str
    # The class that parses a file.
    opened: Callable[[IO[bytes], str, Stems], Ontology]

    def kinds(self, member: Member) -> frozenset[Kind]:
        return frozenset(KINDS)

    def jobs(self, member: Member, origin: Origin, request: Request) -> Iterator[Job]:
        # It is read more than once, which a stream from an archive does not allow.
        with tempfile.TemporaryFile(prefix="kgmerge-") as copy:
            shutil.copyfileobj(utf8(member, request.options.encoding), copy, 1 << 20)
            ontology = self.opened(copy, origin.label, request.options.stems)
            records = _records(ontology, origin.label, request)
            first = list(islice(records, 1))
            if not first and request.kind != "edges":
                raise DataError(f"{origin.label} holds no term with a label. Check that it is the right file.")
            for job in record_jobs(chain(first, records), replace(origin, unit=self.unit)):
                yield partial(_with_attribution, job, ontology.stated)


def _records(ontology: Ontology, label: str, request: Request) -> Iterator[tuple[int, Record]]:
    ids, category = ontology.ids, request.options.category
    names = [name for name in (short_name(ontology.name), short_name(re.split("[/:!]", label)[-1])) if name]
    if request.kind == "edges":
        name = names[0] if names else "ontology"
        return ((position, edge.record(ids, name)) for position, edge in ontology.edges() if edge.is_informative)
    own = own_prefixes(names, (term for _, term in ontology.terms()), ids) if category else ()
    return ((position, term.record(ids, category, own)) for position, term in ontology.terms() if term.is_node)


def _with_attribution(job: Job, stated: Attribution) -> Block:
    return replace(job(), stated=stated)


class _UnreadableError(Exception):
    """A fault in a node or an edge, whose line is yet to be found."""


class OboGraphsOntology:
    """OBO Graphs JSON, streamed so that a file of any size takes little memory."""

    def __init__(self, handle: IO[bytes], label: str, stems: Stems) -> None:
        self._handle, self._label = handle, label
        _, meta = next(self._converted("meta", "header", _stated), (0, Attribution()))
        self.stated: Attribution = meta
        _, self.name = next(self._converted("id", "id", lambda iri: (iri or "").strip()), (0, ""))
        self.ids = Ids(self.name.removeprefix(OBO).removesuffix(".owl").removesuffix(".json"), stems)

    def terms(self) -> Iterator[tuple[int, Term]]:
        """Each with its position among the file's nodes."""
        return self._converted("nodes.item", "node", self._class_term)

    def edges(self) -> Iterator[tuple[int, Edge]]:
        """The edges between classes."""
        others = dict(other for _, other in self._converted("nodes.item", "node", _unless_class))
        relation = cache(lambda name: self.ids.relation(name, others.get(name, ())))

        def edge(given: Any) -> Edge | None:
            subject, name, target = (given[key].strip() for key in ("sub", "pred", "obj"))
            if name in _NOT_BETWEEN_CLASSES or subject in others or target in others:
                return None
            return Edge(subject, relation(name), target)

        return self._converted("edges.item", "edge", edge)

    def _class_term(self, node: Any) -> Term | None:
        if _type(node) not in ("CLASS", ""):
            return None
        if (term := _term(node)).is_node:
            return term if self._is_class(node) else None
        term.is_addition = term != Term(term.id) and self.ids.curie(term.id) in self._node_ids
        return term

    def _is_class(self, node: Any) -> bool:
        # The format lets the type be left out.
        return stated == "CLASS" if (stated := _type(node)) else node["id"] in self._in_hierarchy

    @cached_property
    def _in_hierarchy(self) -> set[str]:
        """The ends of `is_a` edges, which are classes."""
        return self._collected("edge", lambda edge: (edge["sub"], edge["obj"]) if edge["pred"] == "is_a" else ())

    @cached_property
    def _node_ids(self) -> set[str]:
        """The CURIEs of the classes that have a label or are deprecated."""
        ids = self._collected("node", lambda node: [node["id"]] if self._is_class(node) and _term(node).is_node else ())
        return {self.ids.curie(identifier.strip()) for identifier in ids}

    def _collected(self, what: str, ids_of: Callable[[Any], Sequence[str]]) -> set[str]:
        """The ids from a pass over all nodes or edges. The pass that it interrupts goes on where it was."""
        position = self._handle.tell()
        collected = {identifier for _, ids in self._converted(f"{what}s.item", what, ids_of) for identifier in ids}
        self._handle.seek(position)
        return collected

    def _converted(self, path: str, what: str, convert: Callable[[Any], T | None]) -> Iterator[tuple[int, T]]:
        self._handle.seek(0)
        try:
            for number, item in enumerate(ijson.items(self._handle, f"graphs.item.{path}"), 1):
                try:
                    converted = convert(item)
                except (KeyError, TypeError, AttributeError, _UnreadableError) as error:
                    causes = {KeyError: f"it has no {error}", _UnreadableError: str(error)}
                    cause = causes.get(type(error), "a value has the wrong type")
                    line = self._line_of(path, number)
                    raise DataError(f"{self._label}, line {line} ({what} {number}): {cause}. {_ADVICE}") from None
                if converted is not None:
                    yield number, converted
        except (ijson.JSONError, UnicodeError) as error:
            said = error.args[0] if isinstance(error, ijson.JSONError) else "this is not UTF-8 text"
            cause = (said.decode(errors="replace") if isinstance(said, bytes) else str(said)).splitlines()[0]
            line = self._line_of(path, math.inf)
            raise DataError(
                f"{self._label}, line {line}: the JSON is broken ({cause.strip(' .')}). {_ADVICE}"
            ) from None

    def _line_of(self, path: str, number: float) -> int:
        """The line at which the item with this number ends, or else at which parsing fails. ijson tells no position."""
        self._handle.seek(0)
        items, count, line = ijson.sendable_list(), 0, 1
        parser = ijson.items_coro(items, f"graphs.item.{path}")
        while text := self._handle.readline(1 << 20):
            try:
                parser.send(text)
            except (ijson.JSONError, UnicodeError):
                break
            if (count := count + len(items)) >= number:
                break
            items.clear()
            line += text.endswith(b"\n")
        return line


def _stated(meta: Any) -> Attribution:
    return attribution(_properties(meta), meta.get("version"))


def _properties(meta: Any) -> list[tuple[str, str]]:
    return [(item["pred"], str(item["val"])) for item in _with_value(meta, "basicPropertyValues")]


def _type(node: Any) -> str:
    stated: str = (node.get("type") or "").strip().upper()
    if stated not in ("CLASS", "PROPERTY", "INDIVIDUAL", ""):
        raise _UnreadableError(f"its type is {node['type']!r}, and not CLASS, PROPERTY or INDIVIDUAL")
    return stated


def _unless_class(node: Any) -> tuple[str, list[str]] | None:
    """The id and xrefs of a property or an individual."""
    return (node["id"], _xrefs(node.get("meta") or {})) if _type(node) in ("PROPERTY", "INDIVIDUAL") else None


def _with_value(meta: Any, key: str) -> list[Any]:
    """Published files have synonyms, xrefs and property values that lack their `val`."""
    return [item for item in meta.get(key) or () if item and item.get("val") not in (None, "")]


def _xrefs(meta: Any) -> list[str]:
    return [str(xref["val"]) for xref in _with_value(meta, "xrefs")]


def _term(node: Any) -> Term:
    meta = node.get("meta") or {}
    term = Term(node["id"].strip(), node.get("lbl"), (meta.get("definition") or {}).get("val"), xrefs=_xrefs(meta))
    term.deprecated = str(meta.get("deprecated")).lower() == "true"
    term.subsets = [subset.strip() for subset in meta.get("subsets") or ()]
    for synonym in _with_value(meta, "synonyms"):
        said = (synonym.get("pred") or "").lower()
        term.synonyms.append((next((scope for scope in SCOPES if scope in said), "related"), str(synonym["val"])))
    for identifier, value in _properties(meta):
        term.add_property(identifier, value)
    return term


class OboReader(_OntologyReader):
    extensions = graph_extensions = ("obo",)
    unit = "line"
    opened = OboOntology

    def recognises(self, member: Member) -> bool:
        return super().recognises(member) or bool(_OBO_START.match(member.start()))


class OboGraphsReader(_OntologyReader):
    extensions = graph_extensions = ("json",)
    formats = ("obographs",)
    unit = "record"
    opened = OboGraphsOntology

    def recognises(self, member: Member) -> bool:
        return b'"graphs"' in member.start() and has_top_key(member.start(), _GRAPHS_KEY)


class OwlReader(Reader):
    """Only says what to use instead. With no extensions, it leaves the OWL files in folders and archives alone."""

    extensions = ()

    def recognises(self, member: Member) -> bool:
        start = member.start()[:4096]
        is_markup = start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"<", b"Prefix(", b"@prefix "))
        return member.extension in ("owl", "owx", "ofn", "omn") or (is_markup and bool(_OWL_START.search(start)))

    def jobs(self, member: Member, origin: Origin, request: Request) -> Iterator[Job]:
        raise DataError(
            f"{origin.label} is OWL or RDF, which kgmerge does not read. Use the ontology's OBO Graphs JSON (.json) "
            "or its OBO file (.obo). Most are published in both, and `robot convert` makes either."
        )
