"""Facts from the Biolink Model (CC0): those of the digest that `regenerate.py` writes, unless `using` gives others.

Each build has its own model, so read `biolink.NAME` where it is used, and never at import. Remember what you derive
from it only with `cached`.
"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, lru_cache, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])
T = TypeVar("T")


@dataclass(frozen=True)
class Category:
    parents: list[str]
    mixin: bool
    id_prefixes: list[str]
    # The slots that it adds to its parents', each with the fields of `Slot` that it overrides.
    slots: dict[str, dict[str, Any]]
    abstract: bool = False
    deprecated: bool = False


@dataclass(frozen=True)
class Predicate:
    parents: list[str]
    symmetric: bool
    canonical: bool
    inverse: str | None
    domain: str | None
    range: str | None
    mixin: bool = False
    abstract: bool = False
    deprecated: bool = False


@dataclass(frozen=True)
class Slot:
    # A category, an enum, or one of: text, uriorcurie, boolean, integer, float, date.
    range: str = "text"
    multivalued: bool = False
    required: bool = False
    pattern: str | None = None
    # Its values are this predicate and those below it.
    subproperty_of: str | None = None
    is_knowledge_source: bool = False


class Model:
    """One version of the model. `checksum` stands for the files that its digest was made from."""

    def __init__(self, digest: Mapping[str, Any], checksum: str) -> None:
        self.digest, self.checksum = digest, checksum
        slots = {name: Slot(**fields) for name, fields in digest["slots"].items()}
        lists = frozenset(name for name, slot in slots.items() if slot.multivalued)
        types = ("boolean", "integer", "float")
        self.facts = {
            "VERSION": digest["version"],
            "SLOTS": slots,
            "LIST_SLOTS": lists,
            "SINGLE_SLOTS": frozenset(slots) - lists,
            "SLOT_TYPES": {name: slot.range for name, slot in slots.items() if slot.range in types},
            "QUALIFIERS": frozenset(digest["qualifiers"]) | {"qualifiers"},
            "ENUMS": digest["enums"],
            "CATEGORIES": {key: Category(**value) for key, value in digest["categories"].items()},
            "PREDICATES": {key: Predicate(**value) for key, value in digest["predicates"].items()},
        }


SHIPPED = Model(json.loads(Path(__file__).with_name("digest.json").read_bytes()), "shipped")
# The model's YAML has only a part of the prefix map, so this one serves every version.
PREFIXES: Mapping[str, str] = SHIPPED.digest["prefixes"]
ROOT_CATEGORY = "biolink:NamedThing"
ROOT_ASSOCIATION = "biolink:Association"
_model = ContextVar("biolink_model", default=SHIPPED)

if TYPE_CHECKING:
    VERSION: str
    SLOTS: Mapping[str, Slot]
    LIST_SLOTS: frozenset[str]
    SINGLE_SLOTS: frozenset[str]
    # The slots that hold no text.
    SLOT_TYPES: Mapping[str, Literal["boolean", "integer", "float"]]
    ENUMS: Mapping[str, Sequence[str]]
    CATEGORIES: Mapping[str, Category]
    PREDICATES: Mapping[str, Predicate]
else:

    def __getattr__(name):
        if name not in SHIPPED.facts:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return _fact(name)


def _fact(name: str) -> Any:
    return _model.get().facts[name]


def current() -> Model:
    return _model.get()


@contextmanager
def using(model: Model) -> Iterator[None]:
    """For the block, this thread and those that get a copy of its context have this model."""
    token = _model.set(model)
    try:
        yield
    finally:
        _model.reset(token)


def call_using(model: Model, task: Callable[[], T]) -> T:
    with using(model):
        return task()


def cached(function: Function) -> Function:
    """Remember a function's results, apart for each model."""
    remembering = lru_cache(maxsize=1 << 14)(lambda _, *arguments: function(*arguments))
    return cast(Function, wraps(function)(lambda *arguments: remembering(_model.get(), *arguments)))


def is_qualifier(column: str) -> bool:
    return column.lower() in _fact("QUALIFIERS") or column.lower().endswith("_qualifier")


@cache
def relations() -> Mapping[str, str]:
    """The predicate of each RO or BFO relation that has one. This table is ours, and not part of the digest."""
    lines = Path(__file__).with_name("relations.tsv").read_text(encoding="utf-8").splitlines()
    rows = (line.split("\t") for line in lines if not line.startswith("#"))
    return {relation: f"biolink:{predicate}" for relation, _label, predicate in rows}


@cached
def ancestors(term: str) -> frozenset[str]:
    """A category or predicate with all that it descends from, mixins included. An unknown term stands alone."""
    known = _fact("CATEGORIES").get(term) or _fact("PREDICATES").get(term)
    return frozenset({term}).union(*map(ancestors, known.parents if known else []))


@cached
def descendants(term: str) -> frozenset[str]:
    """A category or predicate with all that descend from it."""
    terms = (*_fact("CATEGORIES"), *_fact("PREDICATES"))
    return frozenset({term, *(other for other in terms if term in ancestors(other))})


@cached
def class_slots(category: str) -> Mapping[str, dict[str, Any]]:
    """All the slots of a class, with what it overrides. Its own word counts most, then a mixin's, then its parent's."""
    known = _fact("CATEGORIES")[category]
    united: dict[str, dict[str, Any]] = {}
    for slots in (*map(class_slots, known.parents), known.slots):
        for name, overrides in slots.items():
            united[name] = united.get(name, {}) | overrides
    return united
