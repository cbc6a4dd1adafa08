"""The readers of ontologies. One file gives both nodes and edges."""

import re
import shutil
import tempfile
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import IO, Protocol

import numpy as np

from kgmerge_assets.model.attribution import Attribution
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import KINDS, Kind
from kgmerge_assets.read.files.block import Block, Job, Origin, Request
from kgmerge_assets.read.files.chunks import utf8
from kgmerge_assets.read.files.streams import Member
from kgmerge_assets.read.parsers.documents import has_top_key
from kgmerge_assets.read.parsers.format_reader import Reader
from kgmerge_assets.read.parsers.json_lines import from_records
from kgmerge_assets.read.parsers.ontologies.obo import OboOntology
from kgmerge_assets.read.parsers.ontologies.terms import Edge, Ids, Record, Stems, Term, own_prefixes, short_name

_BLOCK_RECORDS = 10_000
_GRAPHS_KEY = re.compile(rb'"graphs"\s*:\s*\[')
_OBO_START = re.compile(rb"(\xef\xbb\xbf)?\s*(![^\n]*\s*)*+(format-version:|\[Term\])")
_OWL_START = re.compile(rb"<rdf:RDF|<Ontology\b|^Prefix\(|^@prefix ", re.MULTILINE)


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

    @abstractmethod
    def opened(self, handle: IO[bytes], label: str, stems: Stems) -> Ontology: ...

    def kinds(self, member: Member) -> frozenset[Kind]:
        return frozenset(KINDS)

    def jobs(self, member: Member, origin: Origin, request: Request) -> Iterator[Job]:
        # It is read more than once, which a stream from an archive does not allow.
        with tempfile.TemporaryFile(prefix="kgmerge-") as copy:
            shutil.copyfileobj(utf8(member, request.options.encoding), copy, 1 << 20)
            ontology = self.opened(copy, origin.label, request.options.stems)
            records = _records(ontology, origin.label, request)
            batch = list(islice(records, _BLOCK_RECORDS))
            if not batch and request.kind != "edges":
                raise DataError(f"{origin.label} holds no term with a label. Check that it is the right file.")
            while True:
                yield partial(_block, batch, replace(origin, unit=self.unit), ontology.stated)
                if not (batch := list(islice(records, _BLOCK_RECORDS))):
                    return


def _records(ontology: Ontology, label: str, request: Request) -> Iterator[tuple[int, Record]]:
    ids, category = ontology.ids, request.options.category
    names = [name for name in (short_name(ontology.name), short_name(re.split("[/:!]", label)[-1])) if name]
    if request.kind == "edges":
        name = names[0] if names else "ontology"
        return ((position, edge.record(ids, name)) for position, edge in ontology.edges() if edge.is_informative)
    own = own_prefixes(names, (term for _, term in ontology.terms()), ids) if category else ()
    return ((position, term.record(ids, category, own)) for position, term in ontology.terms() if term.is_node)


def _block(batch: Sequence[tuple[int, Record]], origin: Origin, stated: Attribution) -> Block:
    positions = np.array([position for position, _ in batch], np.int64)
    return replace(from_records([record for _, record in batch], positions, origin), stated=stated)


class OboReader(_OntologyReader):
    extensions = graph_extensions = ("obo",)
    unit = "line"

    def recognises(self, member: Member) -> bool:
        return super().recognises(member) or bool(_OBO_START.match(member.start()))

    def opened(self, handle: IO[bytes], label: str, stems: Stems) -> Ontology:
        return OboOntology(handle, label, stems)


class OboGraphsReader(_OntologyReader):
    extensions = graph_extensions = ("json",)
    formats = ("obographs",)
    unit = "record"

    def recognises(self, member: Member) -> bool:
        return b'"graphs"' in member.start() and has_top_key(member.start(), _GRAPHS_KEY)

    def opened(self, handle: IO[bytes], label: str, stems: Stems) -> Ontology:
        from kgmerge_assets.read.parsers.ontologies.obographs import OboGraphsOntology

        return OboGraphsOntology(handle, label, stems)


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
