"""Terms and relations from OBO Graphs JSON, streamed so that a file of any size takes little memory."""

import math
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import IO, Any, TypeVar

import ijson

from kgmerge_assets.model.attribution import Attribution
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.read.parsers.ontologies.obo_ids import as_curie
from kgmerge_assets.read.parsers.ontologies.terms import IS_A, SCOPES, Record, Term, attribution, edge

T = TypeVar("T")
# These link properties to each other, or individuals to classes.
_NOT_BETWEEN_CLASSES = ("subPropertyOf", "inverseOf", "type")
_ADVICE = "Mend it, or download the ontology again."


class _UnreadableError(Exception):
    """A fault in a node or an edge, whose line is yet to be found."""


class OboGraphsOntology:
    def __init__(self, handle: IO[bytes], label: str) -> None:
        self._handle, self._label = handle, label
        _, meta = next(self._each("meta", "header", _stated), (0, Attribution()))
        self.stated: Attribution = meta

    def terms(self) -> Iterator[tuple[int, Term]]:
        """Each with its position among the file's nodes."""
        return self._each("nodes.item", "node", lambda node: _term(node) if self._is_class(node) else None)

    def edges(self) -> Iterator[tuple[int, Record]]:
        return self._each("edges.item", "edge", _edge)

    def _is_class(self, node: Any) -> bool:
        stated = (node.get("type") or "").strip().upper()
        if stated not in ("CLASS", "PROPERTY", "INDIVIDUAL", ""):
            raise _UnreadableError(f"its type is {node['type']!r}, and not CLASS, PROPERTY or INDIVIDUAL")
        # The format lets the type be left out.
        return stated == "CLASS" if stated else node["id"] in self._in_hierarchy

    @cached_property
    def _in_hierarchy(self) -> set[str]:
        """The ends of `is_a` edges, which are classes. The pass over the nodes goes on where it was."""
        position = self._handle.tell()
        pairs = self._each(
            "edges.item", "edge", lambda given: (given["sub"], given["obj"]) if given["pred"] == "is_a" else ()
        )
        ends = {end for _, pair in pairs for end in pair}
        self._handle.seek(position)
        return ends

    def _each(self, path: str, what: str, convert: Callable[[Any], T | None]) -> Iterator[tuple[int, T]]:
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
    return [(each["pred"], str(each["val"])) for each in meta.get("basicPropertyValues") or () if "val" in each]


def _term(node: Any) -> Term:
    meta = node.get("meta") or {}
    term = Term(as_curie(node["id"]), node["id"], node.get("lbl"), (meta.get("definition") or {}).get("val"))
    term.deprecated = str(meta.get("deprecated")).lower() == "true"
    term.xrefs = [each["val"] for each in meta.get("xrefs") or ()]
    term.subsets = [re.split("[#/]", each)[-1] for each in meta.get("subsets") or ()]
    for synonym in meta.get("synonyms") or ():
        said = synonym.get("pred", "").lower()
        term.synonyms.append((next((each for each in SCOPES if each in said), "related"), synonym["val"]))
    for identifier, value in _properties(meta):
        term.add_property(identifier, value)
    return term


def _edge(given: Any) -> Record | None:
    if given["pred"] in _NOT_BETWEEN_CLASSES:
        return None
    relation = IS_A if given["pred"] == "is_a" else as_curie(given["pred"])
    return edge(as_curie(given["sub"]), relation, as_curie(given["obj"]))
