"""What the Biolink Model says of a node's list of categories."""

from collections.abc import Iterable
from itertools import combinations

from kgmerge_assets import biolink
from kgmerge_assets.model.schema import ITEM_SEPARATOR
from kgmerge_assets.qc.tally import Cell, Entry, Tally
from kgmerge_assets.rules.node_merge import most_specific_first

NO_NODE = "(no node)"


def _items(stored_list: Cell) -> list[str]:
    return str(stored_list).split(ITEM_SEPARATOR)


@biolink.cached
def main_category(stored_list: Cell) -> str:
    """The one category that a node is counted under: its most specific."""
    return NO_NODE if stored_list is None else _items(most_specific_first(str(stored_list)))[0]


@biolink.cached
def leaves(stored_list: Cell) -> tuple[str, ...]:
    """A node's Biolink categories, without those that another implies."""
    known = [name for name in _items(stored_list) if name in biolink.CATEGORIES]
    implied = {above for name in known for above in biolink.ancestors(name) - {name}}
    return tuple(name for name in known if name not in implied)


@biolink.cached
def can_be(stored_list: Cell, wanted: str | None) -> bool:
    """A vague category, such as NamedThing, may stand for the one that is wanted."""
    own = leaves(stored_list)
    if not own or wanted is None or wanted not in biolink.CATEGORIES:
        return True
    return any(biolink.descendants(name) & biolink.descendants(wanted) for name in own)


def categories(lists: Tally) -> Tally:
    """From nodes counted by their list of categories."""
    return Tally.of((row | {"category": main_category(row["category"])} for row in lists.rows), lists.others)


def named_schema(patterns: Tally) -> Tally:
    """From edges counted by `subject`, `predicate` and `object`, where the ends are lists of categories."""
    return Tally.of(map(_named, patterns.rows), patterns.others)


def _named(pattern: Entry) -> Entry:
    return pattern | {end: main_category(pattern[end]) for end in ("subject", "object")}


def surely_is(stored_list: Cell, wanted: str | None) -> bool:
    """Whether a node is of a kind that says more than NamedThing."""
    return wanted != biolink.ROOT_CATEGORY and any(wanted in biolink.ancestors(name) for name in leaves(stored_list))


def are_unrelated(stored_lists: Iterable[str]) -> bool:
    """Whether two of these nodes' categories could not describe one thing."""
    return any(
        leaves(second) and not any(can_be(first, name) for name in leaves(second))
        for first, second in combinations(stored_lists, 2)
    )
