"""The rules of the Biolink Model, for `kgmerge check`, the gate and the report. Only what is surely wrong is a finding.

Each rule judges one distinct value or pattern, which `validation.py` counts in SQL.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from difflib import get_close_matches
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from kgmerge_assets import biolink
from kgmerge_assets.biolink import Slot
from kgmerge_assets.model import slots
from kgmerge_assets.model.errors import suggestion
from kgmerge_assets.model.schema import ENDS, ITEM_SEPARATOR, JSON_MARK, TRIPLE, Kind
from kgmerge_assets.qc.tally import Entry
from kgmerge_assets.qc.vocabulary import can_be, leaves, main_category, surely_is
from kgmerge_assets.rules.direction import inverses
from kgmerge_assets.settings.graph_settings import OwnTerms
from kgmerge_assets.settings.release_settings import Rule

PROVENANCE = (slots.PRIMARY_SOURCE, "knowledge_level", "agent_type")
# The Python type of each range that is no text, and its name in a sentence.
TYPES: Mapping[str, tuple[type, str]] = {
    "boolean": (bool, "true or false"),
    "integer": (int, "a whole number"),
    "float": (float, "a number"),
    "date": (date, "a date such as 2024-05-31"),
}
_LONGEST_VALUE = 100
_LISTED_CHOICES = 8


@dataclass(frozen=True)
class Violation:
    """The rows that break one rule in one way. `pattern` has the keys that `gates.biolink.accept` matches."""

    finding: Rule
    message: str
    pattern: dict[str, str] = field(default_factory=dict)
    kind: Kind = "edges"
    count: int = 0
    # The first of the rows: its source, its `_row`, and once they are looked up, its id or triple, file and line.
    source: str = ""
    row: int | None = None
    example: str | None = None
    file: str | None = None
    line: int | None = None
    # For `domain_and_range`, the categories that the predicate asks for.
    expected: str = ""

    @property
    def place(self) -> Entry:
        return {"example": self.example, "file": self.file, "line": self.line}


def _short(term: str) -> str:
    return term.removeprefix("biolink:")


def _shown(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"


def _decoded(item: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(item[1:]) if item.startswith(JSON_MARK) else item
    return item[1:]


def _misspelt(word: str, choices: Sequence[str]) -> str:
    """A suggestion, but only of a very like word: most unknown names are not meant to be Biolink's."""
    longer = (choice for choice in choices if "_" in word and choice.endswith(f"_{word}"))
    return suggestion(word, get_close_matches(word, choices, n=1, cutoff=0.85) or longer)


def is_declared(term: str, declared: Sequence[str]) -> bool:
    """Whether `biolink.extend` has the term, its prefix, or its start."""
    return any(
        term.startswith(entry[:-1])
        if entry.endswith("*")
        else term == entry or term.startswith(f"{entry.removesuffix(':')}:")
        for entry in declared
    )


@biolink.cached
def slot_in(name: str, category: str | None) -> Slot:
    """A slot as the row's most specific classes define it."""
    overrides = (biolink.class_slots(leaf).get(name, {}) for leaf in reversed(leaves(category)))
    return replace(biolink.SLOTS.get(name, Slot()), **{key: value for own in overrides for key, value in own.items()})


@biolink.cached
def slot_variants(name: str) -> frozenset[Slot]:
    """Every definition that a slot has, in any class."""
    users = (category for category, facts in biolink.CATEGORIES.items() if facts.slots.get(name))
    return frozenset(slot_in(name, category) for category in (None, *users))


@biolink.cached
def required_slots(kind: Kind) -> list[str]:
    """Those that some class of nodes, or of edges, requires. The reader sees to ids and triples."""
    classes = biolink.descendants(biolink.ROOT_CATEGORY if kind == "nodes" else biolink.ROOT_ASSOCIATION)
    used = {name for category in classes for name in biolink.class_slots(category)} - {"id", *TRIPLE}
    required = {name for name in used if any(slot.required for slot in slot_variants(name))}
    return sorted(required | (biolink.SLOTS.keys() & PROVENANCE if kind == "edges" else set()))


@biolink.cached
def _known_prefixes() -> dict[str, str]:
    """Each prefix as it is spelt, by that spelling and by its lower case."""
    listed = (prefix for category in biolink.CATEGORIES.values() for prefix in category.id_prefixes)
    known = [*biolink.PREFIXES, *biolink.current().digest["declared_prefixes"], *listed]
    return {prefix.lower(): prefix for prefix in known} | {prefix: prefix for prefix in known}


@biolink.cached
def _listed_prefixes(category: str | None) -> list[str]:
    """None, unless the categories themselves list some: a general category's list is no rule for those below it."""
    own = [prefix for name in leaves(category) for prefix in biolink.CATEGORIES[name].id_prefixes]
    above = sorted({ancestor for name in leaves(category) for ancestor in biolink.ancestors(name)})
    return [*own, *(prefix for name in above for prefix in biolink.CATEGORIES[name].id_prefixes)] if own else []


def _predicates_of(slot: Slot) -> Sequence[str]:
    """The predicates that a class names for a slot. It allows any if there are none."""
    return [slot.subproperty_of] if slot.subproperty_of else biolink.ENUMS.get(slot.range, ())


@biolink.cached
def _classes_naming(predicate: str) -> list[str]:
    classes = biolink.descendants(biolink.ROOT_ASSOCIATION)
    return [name for name in classes if predicate in _predicates_of(slot_in("predicate", name))]


def _discouraged(term: biolink.Category | biolink.Predicate) -> str:
    return "deprecated" if term.deprecated else "abstract" if term.abstract else "a mixin" if term.mixin else ""


@cache
def _validator(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def judge_ends(subject: str | None, predicate: str, target: str | None, category: str | None) -> Iterator[Violation]:
    """The ends are stored lists of categories, or None if unknown. `category` is the edge's own."""
    ends = {"subject": subject, "object": target}
    pattern = {"subject": main_category(subject), "predicate": predicate, "object": main_category(target)}
    triple = " ".join(map(_short, pattern.values()))

    def misfits(ranges: Sequence[str | None]) -> dict[str, str]:
        wanted = zip(ENDS, ranges, strict=True)
        return {end: name for end, name in wanted if name and not can_be(ends[end], name)}

    def class_ends(name: str) -> list[str]:
        return [slot_in(end, name).range for end in ENDS]

    def needs(wrong: Mapping[str, str]) -> str:
        return " and ".join(f"its {end} to be {_short(name)}" for end, name in wrong.items())

    if (known := biolink.PREDICATES.get(predicate)) and (wrong := misfits([known.domain, known.range])):
        # The class must name a kind that the end in question surely is, and not leave that end open.
        is_allowed = any(
            not misfits(class_ends(name)) and all(surely_is(ends[end], slot_in(end, name).range) for end in wrong)
            for name in _classes_naming(predicate)
        )
        if not is_allowed:
            is_reversed = subject and target and not misfits([known.range, known.domain])
            advice = "The ends would fit if they were swapped." if is_reversed else "Change it or the category."
            expected = ", ".join(f"{end}: {name}" for end, name in wrong.items())
            message = f"{triple}: the predicate needs {needs(wrong)}. {advice}"
            yield Violation("domain_and_range", message, pattern, expected=expected)
    for name in (leaf for leaf in leaves(category) if biolink.ROOT_ASSOCIATION in biolink.ancestors(leaf)):
        slot = slot_in("predicate", name)
        allowed = biolink.descendants(slot.subproperty_of) if slot.subproperty_of else _predicates_of(slot)
        wrong = {end: kind for end, kind in misfits(class_ends(name)).items() if kind != biolink.ROOT_CATEGORY}
        advice = "Change that, or give the edge another category."
        if allowed and predicate not in allowed:
            named = " or ".join(map(_short, _predicates_of(slot)))
            message = f"The class {_short(name)} takes the predicate {named}, not {_short(predicate)}. {advice}"
            yield Violation("association_classes", message, {"predicate": predicate, "category": name})
        elif wrong:
            message = f"{triple}: the class {_short(name)} needs {needs(wrong)}. {advice}"
            yield Violation("association_classes", message, pattern | {"category": name})


def is_models_own_fault(subject: str, predicate: str, target: str) -> bool:
    """Whether the model refuses an end that its narrower predicates take, so that changing the data would not help.

    So it is with a gene that takes part in a process. `participates_in` refuses the gene, although `is_substrate_of`
    below it asks for genes, and `is_input_of` links anything to a process.
    """
    ends = {"subject": subject, "object": target}

    def wanted(name: str, end: str) -> str | None:
        facts = biolink.PREDICATES.get(name)
        return (facts.domain if end == "subject" else facts.range) if facts else None

    def refused(name: str) -> set[str]:
        return {end for end in ENDS if not can_be(ends[end], wanted(name, end))}

    if len(wrong := refused(predicate)) != 1:
        return False
    [end], [other] = wrong, set(ENDS) - wrong
    refusing = (name for name in biolink.ancestors(predicate) if end in refused(name))
    narrower = {name for broader in refusing for name in biolink.descendants(broader)}
    is_asked_for = any(surely_is(ends[end], wanted(name, end)) for name in narrower)
    return is_asked_for and any(not refused(name) and surely_is(ends[other], wanted(name, other)) for name in narrower)


@dataclass(frozen=True)
class ValueRules:
    """The rules on one column of nodes or edges. `catalog` has the status of each infores id, if there is one."""

    kind: Kind
    own: OwnTerms
    catalog: Mapping[str, str] | None = None

    def judge(self, column: str, value: str | None, context: str | None) -> Iterator[Violation]:
        """`context` is the row's categories, or for `sources` its primary source. An empty value is a sound one."""
        if value is None:
            yield from self._absent(column, context)
        elif column not in biolink.SLOTS:
            hint = _misspelt(column.lower(), list(biolink.SLOTS))
            message = f"Biolink has no slot '{column}'.{hint} Rename it, or declare it."
            yield Violation("unknown_columns", message, {"column": column})
        elif column == slots.NESTED_SOURCES:
            yield from self._sources(value, context)
        elif value and column in ("id", *ENDS):
            yield from self._id(column, value, context if self.kind == "nodes" else None)
        elif value and column == "category":
            yield from self._categories(list(dict.fromkeys(value.split(ITEM_SEPARATOR))))
        elif value and column == "predicate":
            yield from self._predicate(value)
        elif value:
            yield from self._values(column, value, slot_in(column, context))

    def _absent(self, column: str, category: str | None) -> Iterator[Violation]:
        owners = [name for name in leaves(category) if column in biolink.class_slots(name)]
        if column == "category" and self.kind == "nodes":
            yield Violation("missing_categories", "A node has no category. Give it one, such as biolink:Gene.")
        elif column in PROVENANCE and self.kind == "edges":
            choices = biolink.ENUMS.get(slot_in(column, None).range, ("infores:hgnc",))
            advice = f"Give a value such as {' or '.join(choices[:2])}, as a column or in the source's settings."
            message = f"{column} is missing. {advice}"
            yield Violation("missing_provenance", message, {"column": column})
        elif column == "id":
            message = "An edge has no id, which Biolink requires. A merge gives it one."
            yield Violation("required_slots", message, {"column": column})
        elif requiring := [name for name in owners if slot_in(column, name).required]:
            message = f"{column} is missing, which {_short(requiring[0])} requires. Fill it in."
            yield Violation("required_slots", message, {"category": requiring[0], "column": column})

    def _id(self, column: str, form: str, category: str | None) -> Iterator[Violation]:
        """`form` is the id's prefix and a colon, or else words for what is wrong with it."""
        prefix, listed = form.removesuffix(":"), _listed_prefixes(category)
        if prefix == form:
            message = f"The {column} has {form}. Write it as PREFIX:LOCAL, such as HGNC:1884."
            yield Violation("malformed_ids", message, {"column": column, "value": form})
        elif listed and prefix.lower() not in map(str.lower, listed):
            name = main_category(category)
            advice = f"Check the category, or map the ids to one such as {listed[0]}."
            message = f"{_short(name)} does not list the prefix {prefix}. {advice}"
            yield Violation("unexpected_prefixes", message, {"category": name, "prefix": prefix})
        elif _known_prefixes().get(prefix) != prefix and not is_declared(form, self.own.categories):
            spelling = _known_prefixes().get(prefix.lower())
            advice = f"It is spelt {spelling}." if spelling else "Map the ids to one that it knows, if you can."
            advice = "Write these IRIs as CURIEs." if prefix in ("http", "https") else advice
            yield Violation("unknown_prefixes", f"Biolink has no prefix {prefix}. {advice}", {"prefix": prefix})

    def _unknown(self, finding: Rule, role: str, term: str, known: Mapping[str, object]) -> Violation:
        hint = _misspelt(_short(term), list(map(_short, known)))
        advice = hint.replace("'", "'biolink:", 1) or " Use one that it has, or declare it under `biolink.extend`."
        message = f"Biolink {biolink.VERSION} has no {role} '{_shown(term)}'.{advice}"
        return Violation(finding, message, {role: _shown(term)})

    def _categories(self, names: Sequence[str]) -> Iterator[Violation]:
        is_node = self.kind == "nodes"
        root = biolink.ROOT_CATEGORY if is_node else biolink.ROOT_ASSOCIATION
        known = {name: biolink.CATEGORIES[name] for name in names if name in biolink.CATEGORIES}
        for name in names:
            if name not in known and not is_declared(name, self.own.categories):
                choices = dict.fromkeys(sorted(biolink.descendants(root)))
                yield self._unknown(
                    "unknown_categories" if is_node else "unknown_associations", "category", name, choices
                )
        faults = {
            name: _discouraged(facts) or ("" if root in biolink.ancestors(name) else f"no kind of {_short(root)}")
            for name, facts in known.items()
        }
        if len(faults) == len(names) and all(faults.values()):
            name = main_category(ITEM_SEPARATOR.join(names))
            message = f"The category {_short(name)} is {faults[name]}. Give a class of {self.kind} that is in use."
            yield Violation("discouraged_terms", message, {"category": name})

    def _predicate(self, name: str) -> Iterator[Violation]:
        if not (known := biolink.PREDICATES.get(name)):
            if not is_declared(name, self.own.predicates):
                yield self._unknown("unknown_predicates", "predicate", name, biolink.PREDICATES)
        elif fault := _discouraged(known):
            message = f"The predicate {_short(name)} is {fault}. Use another, if one says the same."
            yield Violation("discouraged_terms", message, {"predicate": name})
        elif not known.canonical and (inverse := inverses().get(name)) and biolink.PREDICATES[inverse].canonical:
            message = f"{_short(name)} is not canonical. Swap the ends, and write {_short(inverse)}."
            yield Violation("noncanonical_predicates", message, {"predicate": name})

    def _values(self, column: str, stored: str, slot: Slot) -> Iterator[Violation]:
        if not slot.multivalued and not stored.startswith(JSON_MARK):
            stored = stored.replace("|", ITEM_SEPARATOR)
        items = [item for item in map(_decoded, stored.split(ITEM_SEPARATOR)) if item not in ("", None)]
        if len(items) > 1 and not slot.multivalued:
            advice = (
                "Name the others as aggregators." if column == slots.PRIMARY_SOURCE else "Keep one, or split the row."
            )
            yield Violation(
                "several_values", f"{column} holds several values, and takes one. {advice}", {"column": column}
            )
            return
        # A row counts once for each distinct fault.
        yield from {str(fault): fault for item in items for fault in self._item(column, item, slot)}.values()

    def _item(self, column: str, item: Any, slot: Slot) -> Iterator[Violation]:
        text = _shown(item)
        pattern = {"column": column, "value": text}
        if choices := biolink.ENUMS.get(slot.range):
            if text not in choices:
                listed = ", ".join(choices[:_LISTED_CHOICES]) + (" and so on" if choices[_LISTED_CHOICES:] else "")
                advice = suggestion(text, choices) or f" Use one of: {listed}."
                yield Violation("enum_values", f"'{text}' is no value of {column}.{advice}", pattern)
        elif slot.range in TYPES:
            try:
                # The reader has converted every word that a build takes for `negated`.
                _validator(TYPES[slot.range][0]).validate_python(item, strict=column == "negated")
            except ValidationError:
                message = f"{column} must be {TYPES[slot.range][1]}, and holds values like '{text}'."
                yield Violation("wrong_types", message, {"column": column})
        elif not isinstance(item, str):
            message = f"{column} holds a number, a boolean or a nested value. Write it as text."
            yield Violation("wrong_types", message, {"column": column})
        elif slot.pattern and not re.search(slot.pattern, item):
            message = f"{column} must have the form {slot.pattern}, and holds values like '{text}'."
            yield Violation("wrong_types", message, {"column": column})
        elif slot.is_knowledge_source:
            yield from self._knowledge_source(column, item)
        elif column == "qualified_predicate":
            if item not in biolink.PREDICATES and not is_declared(item, self.own.predicates):
                message = f"'{text}' is no value of {column}. Give a predicate, such as biolink:causes."
                yield Violation("enum_values", message, pattern)
            elif slot.subproperty_of and item not in biolink.descendants(slot.subproperty_of):
                message = f"The edge's class needs {column} to be {slot.subproperty_of}, not {text}."
                yield Violation("association_classes", message, pattern)

    def _knowledge_source(self, column: str, source: str) -> Iterator[Violation]:
        pattern = {"column": column, "value": (text := _shown(source))}
        if not re.fullmatch(r"infores:[^\s|]+", source):
            # Some graphs give each record's own id, which would make a pattern of every row.
            prefix, colon, _ = text.partition(":")
            if colon and prefix != "infores":
                text, pattern = f"{prefix}:…", {"column": column, "prefix": prefix}
            message = f"{column} holds '{text}'. Give an id of the infores catalog, such as infores:hgnc."
            yield Violation("malformed_sources", message, pattern)
        elif self.catalog is not None and self.catalog.get(source, "deprecated") == "deprecated":
            verb = "deprecates" if source in self.catalog else "lacks"
            message = f"The catalog {verb} {text}. Use a current id, or register this one."
            yield Violation("unlisted_sources", message, pattern)

    def _sources(self, fields: str, primary: str | None) -> Iterator[Violation]:
        """`fields` has the entries' ids and roles. The primary source has been judged in its own column."""
        column, judged = slots.NESTED_SOURCES, (primary or "").split("|")
        faults, primaries = [], set()
        for entry in fields.split(ITEM_SEPARATOR):
            given = dict(re.findall(r'"resource_(id|role)":\s*"([^"]*)"', entry))
            if len(given) < 2:
                message = f"An entry of {column} is no object with resource_id and resource_role as text. Give both."
                faults.append(Violation("wrong_types", message, {"column": column}))
                continue
            faults += self._item("resource_role", given["role"], slot_in("resource_role", None))
            primaries |= {given["id"]} if given["role"] == slots.PRIMARY_SOURCE else set()
            upstream = re.findall(r'"([^"]*)"', "".join(re.findall(r"\[.*?\]", entry)))
            for source in sorted({given["id"], *upstream}.difference(judged)):
                faults += self._knowledge_source(column, source)
        if len(primaries) > 1 == len(judged):
            message = f"{column} has several primary sources. Name the others as aggregators."
            faults.append(Violation("several_values", message, {"column": column}))
        yield from {str(fault): fault for fault in faults}.values()
