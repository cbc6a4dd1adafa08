"""Judging counted categories, predicates and prefixes by the Biolink Model. Only what is surely wrong is a finding."""

from collections.abc import Iterable
from functools import cache
from itertools import combinations

from kgmerge_assets import biolink
from kgmerge_assets.model.schema import ITEM_SEPARATOR
from kgmerge_assets.qc.tally import Cell, Entry, Tally
from kgmerge_assets.rules.node_merge import most_specific_first

NO_NODE = "(no node)"


def _items(stored_list: Cell) -> list[str]:
    return str(stored_list).split(ITEM_SEPARATOR)


@cache
def main_category(stored_list: Cell) -> str:
    """The one category that a node is counted under: its most specific."""
    return NO_NODE if stored_list is None else _items(most_specific_first(str(stored_list)))[0]


@cache
def _leaves(stored_list: Cell) -> tuple[str, ...]:
    """A node's Biolink categories, without those that another implies."""
    known = [name for name in _items(stored_list) if name in biolink.CATEGORIES]
    implied = {above for name in known for above in biolink.ancestors(name) - {name}}
    return tuple(name for name in known if name not in implied)


@cache
def _can_be(stored_list: Cell, wanted: str | None) -> bool:
    """A vague category, such as NamedThing, may stand for the one that is wanted."""
    leaves = _leaves(stored_list)
    if not leaves or wanted not in biolink.CATEGORIES:
        return True
    return any(biolink.descendants(name) & biolink.descendants(wanted) for name in leaves)


@cache
def _prefixes(stored_list: Cell) -> frozenset[str]:
    """None, unless the categories themselves list some: a general category's list is no rule for those below it."""
    own = [prefix for name in _leaves(stored_list) for prefix in biolink.CATEGORIES[name].id_prefixes]
    above = [each for name in _leaves(stored_list) for each in biolink.ancestors(name) if each in biolink.CATEGORIES]
    inherited = [prefix for name in above for prefix in biolink.CATEGORIES[name].id_prefixes]
    return frozenset(map(str.lower, inherited if own else ()))


def node_tables(lists: Tally, by_prefix: Tally) -> dict[str, Tally]:
    """From nodes counted by their list of categories, and by that list and their prefix."""
    unexpected = (
        row | {"category": main_category(row["category"])}
        for row in by_prefix.rows
        if (allowed := _prefixes(row["category"])) and str(row["prefix"]).lower() not in allowed
    )
    return {
        "categories": Tally.of(
            ({"category": main_category(row["category"]), "count": row["count"]} for row in lists.rows), lists.others
        ),
        "unknown_categories": Tally.of(
            row | {"category": name}
            for row in lists.rows
            for name in dict.fromkeys(_items(row["category"]))
            if name not in biolink.CATEGORIES
        ),
        "unexpected_prefixes": Tally.of(unexpected),
    }


def unknown_predicates(predicates: Tally) -> Tally:
    return Tally([row for row in predicates.rows if row["predicate"] not in biolink.PREDICATES])


def named_schema(patterns: Tally) -> Tally:
    """From edges counted by `subject`, `predicate` and `object`, where the ends are lists of categories."""
    return Tally.of(map(_named, patterns.rows), patterns.others)


def _named(pattern: Entry) -> Entry:
    return pattern | {end: main_category(pattern[end]) for end in ("subject", "object")}


def out_of_domain_or_range(patterns: Tally) -> Tally:
    found = []
    for row in patterns.rows:
        if known := biolink.PREDICATES.get(str(row["predicate"])):
            wanted = {"subject": known.domain, "object": known.range}
            if wrong := [f"{end}: {each}" for end, each in wanted.items() if not _can_be(row[end], each)]:
                found.append(_named(row) | {"expected": ", ".join(wrong)})
    return Tally.of(found)


def is_usual_despite_domain(finding: Entry) -> bool:
    """Whether a row of `out_of_domain_or_range` is one that no change to the data would improve.

    Biolink gives `participates_in` and the predicates below it domains that leave out genes, proteins and chemicals,
    though those are what takes part in a process.
    """
    for end, predicate in (("subject", "biolink:participates_in"), ("object", "biolink:has_participant")):
        wanted = (f"{end}: biolink:Occurrent", f"{end}: biolink:PhysicalEntity")
        if finding["expected"] in wanted and predicate in biolink.ancestors(str(finding["predicate"])):
            return _can_be(finding[end], "biolink:PhysicalEssence")
    return False


def are_unrelated(stored_lists: Iterable[str]) -> bool:
    """Whether two of these nodes' categories could not describe one thing."""
    return any(
        _leaves(second) and not any(_can_be(first, name) for name in _leaves(second))
        for first, second in combinations(stored_lists, 2)
    )
