"""Terms and relations from the OBO text format, by the grammar of version 1.4, which also holds for 1.2.

Published files stray from it, so a `!`, a brace or a quote that cannot be syntax where it stands is taken as text.
"""

import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import IO, NamedTuple

from kgmerge_assets.model.attribution import Attribution
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.read.files import limits
from kgmerge_assets.read.parsers.terms import (
    IS_A,
    PROPERTIES,
    SCOPES,
    Edge,
    Ids,
    Stems,
    Term,
    attribution,
    property_name,
)

_FRAME_START = re.compile(r"\[(\w+)\]\s*(!.*)?\s*")
_TAG = re.compile(r"\s*([^\s:!\[]+)\s*:\s*")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "f": "\f", "W": " "}

# The parts of a clause. Version 1.2 lets a qualifier's value go without quotes.
_KEY = r'(?:[^\s=,{}"\\]|\\.)++'
_VALUE = r'"(?:[^"\\]|\\.)*+"|(?:[^,{}"\\]|\\.)*+'
_BLOCK = rf"\{{\s*+(?:{_KEY}\s*=\s*+(?:{_VALUE})[\s,]*+)*+\}}"
_END = rf"\s*+(?P<qualifiers>(?:{_BLOCK}\s*+)*+)(?:!.*)?"
_AT_END = rf"(?:{_BLOCK}\s*+)*+(?:!|$)"
# Blocks that do not end the clause are text. They are taken all at once, or each would look ahead over the rest.
_BRACES = rf"{_BLOCK}(?:\s*+{_BLOCK})*+|\{{"
# `#!` is part of some URLs.
_ID = r'(?:[^\s\\!{"]++|\\.|(?<=#)!)++'
# It ends at the first quote after which the rest of the clause fits.
_QUOTED = r'"(?P<text>(?:[^"\\]++|\\.|")*?)"'
_UNQUOTED = rf"(?:[^\s\\!{{]++|\\.?|(?<=\S)!(?!\s+\S)|(?!{_AT_END})(?:{_BRACES}|\s++(?!{_AT_END})))*+"
_STRAY_QUOTE = rf'(?<=\S)"(?![^"]*"\s*+{_AT_END})'
_XREF = rf'(?:[^\s\\!{{"]++|\\.?|(?<=#)!|{_STRAY_QUOTE}|(?!{_AT_END})(?:{_BRACES}|\s++(?!"|{_AT_END})))*+'
_XREF_LIST = r'\s*\[(?:[^\]"\\]|\\.|"(?:[^"\\]|\\.)*+")*+\]'
_ANY_XREF_LIST = r"(?:\s+\[.*?\])?"
_WORD = r'(?:[^\s\\!{"\[]|\\.)++'
_SCOPE_AND_TYPE = rf"(?:\s*(?P<scope>{_WORD})(?:\s+{_WORD})?)?"


class _Syntax:
    """The readings of a kind of clause, the strictest first, and what to ask for if none fits."""

    def __init__(self, expected: str, *readings: str) -> None:
        self.expected, self._readings = expected, readings

    @cached_property
    def readings(self) -> list[re.Pattern[str]]:
        return [re.compile(reading + _END, re.ASCII) for reading in self._readings]


_IN_QUOTES = "a text between two double quotes, and then its xrefs in square brackets"
_TEXT = _Syntax("a text", f"(?P<text>{_UNQUOTED})")
_ONE_ID = _Syntax("one id", f"(?P<id>{_ID})")
_BOOLEAN = _Syntax("true or false", "(?P<text>(?i:true|false))")
_SYNONYM = _Syntax(_IN_QUOTES, _QUOTED + _SCOPE_AND_TYPE + _XREF_LIST, _QUOTED + _SCOPE_AND_TYPE + _ANY_XREF_LIST)
_SYNONYM_TAGS = ("synonym", *(f"{scope}_synonym" for scope in SCOPES))
_SYNTAX = {
    **dict.fromkeys(("name", "namespace", "ontology", "data-version", "default-namespace"), _TEXT),
    **dict.fromkeys(("id", "alt_id", "is_a", "replaced_by", "subset"), _ONE_ID),
    **dict.fromkeys(("is_obsolete", "is_metadata_tag"), _BOOLEAN),
    **dict.fromkeys(_SYNONYM_TAGS, _SYNONYM),
    "def": _Syntax(_IN_QUOTES, _QUOTED + _XREF_LIST, _QUOTED + _ANY_XREF_LIST),
    "xref": _Syntax("an id, and any description between two double quotes", rf"(?P<id>{_XREF})(?:\s*{_QUOTED})?"),
    "relationship": _Syntax("a relation and an id", rf"(?P<relation>{_ID})\s+(?P<id>{_ID})"),
    "idspace": _Syntax("a prefix and an IRI", rf"(?P<prefix>{_ID})\s+(?P<id>{_ID})(?:\s*{_QUOTED})?"),
    "property_value": _Syntax(
        "a property, and an id or a text between two double quotes",
        rf"(?P<property>{_ID})\s*{_QUOTED}(?:\s*{_ID})?",
        rf"(?P<property>{_ID})\s+(?P<text>{_ID})(?:\s+{_ID})?",
    ),
}
_HEADER_TAGS = {"ontology", "idspace", "data-version", "default-namespace", "property_value"}
_TERM_TAGS = {
    *("id", "name", "def", "namespace", "is_obsolete", "alt_id", "replaced_by", "xref", "subset", "property_value"),
    *_SYNONYM_TAGS,
}


class _Clause(NamedTuple):
    line: int
    tag: str
    # All that follows the tag.
    text: str


@dataclass
class _Frame:
    """A `[Term]` or the like, with its clauses. The file's header is a frame whose kind is empty."""

    line: int
    kind: str
    clauses: list[_Clause] = field(default_factory=list)


class OboOntology:
    """It reads the file several times, since a term may refer to frames that come after it."""

    def __init__(self, handle: IO[bytes], label: str, stems: Stems) -> None:
        self._label = label
        # Bytes that are not UTF-8 are let through here, so that the error can name their line.
        self._text = io.TextIOWrapper(handle, "utf-8", "surrogateescape")
        header = next(self._frames(_HEADER_TAGS))
        values = {clause.tag: self._part(clause, "text") for clause in header.clauses if _SYNTAX[clause.tag] is _TEXT}
        idspaces = [clause for clause in header.clauses if clause.tag == "idspace"]
        self.name, self._namespace = values.get("ontology", ""), values.get("default-namespace")
        self.ids = Ids(self.name, stems, [(self._part(space, "prefix"), self._part(space)) for space in idspaces])
        self.stated: Attribution = attribution(self._properties(header), values.get("data-version"))

    def terms(self) -> Iterator[tuple[int, Term]]:
        """Each term with the line of its last frame. An `alt_id` with no frame of its own is a deprecated term."""
        frames_left: Counter[str] = Counter()
        owners: dict[str, list[str]] = {}
        for identifier, frame in self._entities({"id", "alt_id"}, "term"):
            frames_left[key := self.ids.curie(identifier)] += 1
            for _, former in self._alt_ids(frame):
                if (former_key := self.ids.curie(former)) != key:
                    owners.setdefault(former_key, []).append(identifier)
        unfinished: dict[str, Term] = {}
        for identifier, frame in self._entities(_TERM_TAGS, "term"):
            key = self.ids.curie(identifier)
            term = unfinished.setdefault(key, Term(identifier, namespace=self._namespace))
            self._add_frame(term, frame)
            frames_left[key] -= 1
            if not frames_left[key]:
                term.replaced_by += owners.get(key, []) if term.deprecated else []
                yield frame.line, unfinished.pop(key)
            for line, former in self._alt_ids(frame):
                if self.ids.curie(former) not in frames_left:
                    yield line, Term(former, deprecated=True, replaced_by=[identifier])

    def edges(self) -> Iterator[tuple[int, Edge]]:
        xrefs: dict[str, list[str]] = {}
        annotations, individuals = set(), set()
        for identifier, frame in self._entities({"id", "xref", "is_metadata_tag"}, "typedef", "instance"):
            if frame.kind == "instance":
                individuals.add(identifier)
            for clause in frame.clauses:
                if clause.tag == "xref" and (xref := self._part(clause)):
                    xrefs.setdefault(identifier, []).append(xref)
                elif clause.tag == "is_metadata_tag" and self._part(clause, "text").lower() == "true":
                    annotations.add(identifier)
        relations = {"is_a": IS_A}
        for subject, frame in self._entities({"id", "is_a", "relationship"}, "term"):
            for clause in (clause for clause in frame.clauses if clause.tag != "id"):
                parts = self._parsed(clause)
                name, target = _unescaped(parts.groupdict().get("relation", "is_a")), _unescaped(parts["id"])
                if name in annotations or target in individuals or _is_conditional(parts["qualifiers"]):
                    continue
                if name not in relations:
                    relations[name] = self.ids.relation(name, xrefs.get(name, ()))
                yield clause.line, Edge(subject, relations[name], target)

    def _add_frame(self, term: Term, frame: _Frame) -> None:
        for clause in frame.clauses:
            match clause.tag:
                case "name":
                    term.name = term.name or self._part(clause, "text")
                case "def":
                    term.description = self._part(clause, "text")
                case "namespace":
                    term.namespace = self._part(clause, "text")
                case "is_obsolete":
                    term.deprecated |= self._part(clause, "text").lower() == "true"
                case "replaced_by":
                    term.replaced_by.append(self._part(clause))
                case "xref":
                    term.xrefs.append(self._part(clause))
                case "subset":
                    term.subsets.append(self._part(clause))
                case tag if tag in _SYNONYM_TAGS:
                    parts = self._parsed(clause)
                    scope = tag.removesuffix("_synonym") if tag != "synonym" else (parts["scope"] or "").lower()
                    term.synonyms.append((scope if scope in SCOPES else "related", _unescaped(parts["text"])))
        for name, value in self._properties(frame):
            term.add_property(name, value)

    def _alt_ids(self, frame: _Frame) -> list[tuple[int, str]]:
        return [(clause.line, self._part(clause)) for clause in frame.clauses if clause.tag == "alt_id"]

    def _properties(self, frame: _Frame) -> Iterator[tuple[str, str]]:
        """Only those that are used are parsed. The others are many, and often free text."""
        for clause in frame.clauses:
            name = re.match(_ID, clause.text) if clause.tag == "property_value" else None
            if name and property_name(name[0]) in PROPERTIES:
                yield self._part(clause, "property"), self._part(clause, "text")

    def _entities(self, tags: Collection[str], *kinds: str) -> Iterator[tuple[str, _Frame]]:
        """The frames of these kinds, each after its id."""
        for frame in self._frames(tags):
            ids = [clause for clause in frame.clauses if clause.tag == "id"]
            allowed = 1 if frame.kind else 0
            if len(ids) > allowed:
                raise self._broken(ids[allowed].line, "the line [Term] is missing above this id")
            if frame.kind in kinds:
                if not ids:
                    raise self._broken(frame.line, f"this {frame.kind} has no id")
                yield self._part(ids[0]), frame

    def _frames(self, tags: Collection[str]) -> Iterator[_Frame]:
        """One pass over the file, which keeps the clauses with these tags."""
        self._text.seek(0)
        frame = _Frame(1, "")
        for number, line in enumerate(iter(partial(self._text.readline, limits.LINE_BYTES), ""), 1):
            if len(line) == limits.LINE_BYTES:
                raise self._broken(number, f"it is over {limits.LINE_BYTES >> 20} MB long, which is the limit")
            if not line.isascii() and re.search("[\udc80-\udcff]", line):
                raise self._broken(number, "this is not UTF-8 text. If the rest is not either, set `encoding`")
            if tagged := _TAG.match(line):
                if (tag := tagged[1]) in tags:
                    frame.clauses.append(_Clause(number, tag, line[tagged.end() :].rstrip("\n")))
            elif start := _FRAME_START.fullmatch(line := line.strip()):
                yield frame
                frame = _Frame(number, start[1].lower())
            elif line and not line.startswith("!"):
                raise self._broken(number, "this is neither `tag: value` nor the start of a frame, such as [Term]")
        yield frame

    def _parsed(self, clause: _Clause) -> re.Match[str]:
        syntax = _SYNTAX[clause.tag]
        for reading in syntax.readings:
            if parts := reading.fullmatch(clause.text):
                return parts
        raise self._broken(clause.line, f"`{clause.tag}` needs {syntax.expected}")

    def _part(self, clause: _Clause, name: str = "id") -> str:
        return _unescaped(self._parsed(clause)[name])

    def _broken(self, line: int, cause: str) -> DataError:
        return DataError(f"{self._label}, line {line}: {cause}. Correct it, or download the ontology again.")


def _is_conditional(qualifiers: str) -> bool:
    """Whether a relation holds only under a condition, or only limits what may be related."""
    for name, written in re.findall(rf"({_KEY})\s*=\s*({_VALUE})", qualifiers) if qualifiers else ():
        key, value = name.lower(), written.strip('" ').lower()
        if (
            key in ("gci_relation", "gci_filler")
            or (key in ("all_only", "is_class_level") and value != "false")
            or (key.endswith("cardinality") and value == "0")
        ):
            return True
    return False


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), text) if "\\" in text else text
