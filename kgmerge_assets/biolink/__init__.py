"""Facts from the Biolink Model (CC0), read from the digest that `regenerate.py` writes."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Category:
    parents: list[str]
    mixin: bool
    id_prefixes: list[str]


@dataclass(frozen=True)
class Predicate:
    parents: list[str]
    symmetric: bool
    canonical: bool
    inverse: str | None
    domain: str | None
    range: str | None


_digest = json.loads(Path(__file__).with_name("digest.json").read_bytes())

VERSION: str = _digest["version"]
LIST_SLOTS: frozenset[str] = frozenset(_digest["list_slots"])
SINGLE_SLOTS: frozenset[str] = frozenset(_digest["single_slots"])
# The slots that hold no text.
SLOT_TYPES: Mapping[str, Literal["boolean", "integer", "float"]] = _digest["slot_types"]
CATEGORIES: Mapping[str, Category] = {key: Category(**value) for key, value in _digest["categories"].items()}
PREDICATES: Mapping[str, Predicate] = {key: Predicate(**value) for key, value in _digest["predicates"].items()}
PREFIXES: Mapping[str, str] = _digest["prefixes"]
ROOT_CATEGORY = "biolink:NamedThing"
_QUALIFIERS = frozenset(_digest["qualifiers"]) | {"qualifiers"}


def is_qualifier(column: str) -> bool:
    return column.lower() in _QUALIFIERS or column.lower().endswith("_qualifier")


@cache
def relations() -> Mapping[str, str]:
    """The predicate of each RO or BFO relation that has one. This table is ours, and not part of the digest."""
    lines = Path(__file__).with_name("relations.tsv").read_text(encoding="utf-8").splitlines()
    rows = (line.split("\t") for line in lines if not line.startswith("#"))
    return {relation: f"biolink:{predicate}" for relation, _label, predicate in rows}


@cache
def ancestors(term: str) -> frozenset[str]:
    """A category or predicate with all that it descends from, mixins included. An unknown term stands alone."""
    known = CATEGORIES.get(term) or PREDICATES.get(term)
    return frozenset({term}).union(*map(ancestors, known.parents if known else []))


@cache
def descendants(term: str) -> frozenset[str]:
    """A category or predicate with all that descend from it."""
    return frozenset({term, *(other for other in (*CATEGORIES, *PREDICATES) if term in ancestors(other))})
