"""What Biolink says about a column: whether it is a list, and whether it holds ids."""

from collections.abc import Iterable, Iterator, Sequence, Set
from typing import Any

from kgmerge_assets import biolink

PRIMARY_SOURCE = "primary_knowledge_source"
ALL_PRIMARY_SOURCES = "primary_knowledge_sources"
NESTED_SOURCES = "sources"
# How sources write a boolean, in lower case.
TRUE_WORDS = ("true", "t", "yes", "y", "1", "1.0")
FALSE_WORDS = ("false", "f", "no", "n", "0", "0.0")
IDENTIFIERS = ("id", "subject", "predicate", "object", "original_subject", "original_object", "original_id")
# Lists of CURIEs, in which a fragment without a colon cannot be an item.
ID_LISTS = ("equivalent_identifiers", "same_as")
# These hold only text, whatever type the input gave them, so queries may read them as they are stored.
ALWAYS_TEXT = frozenset(
    {*IDENTIFIERS, *ID_LISTS, PRIMARY_SOURCE, ALL_PRIMARY_SOURCES, "original_predicate", "category", "provided_by"}
)


class _Lists(Set[str]):
    """A view that follows the running build's model."""

    def __contains__(self, name: object) -> bool:
        return name in biolink.LIST_SLOTS or name in _OWN_LISTS

    def __iter__(self) -> Iterator[str]:
        return iter(biolink.LIST_SLOTS | _OWN_LISTS)

    def __len__(self) -> int:
        return len(biolink.LIST_SLOTS | _OWN_LISTS)

    @classmethod
    def _from_iterable(cls, names: Iterable[Any]) -> frozenset[Any]:
        return frozenset(names)


_OWN_LISTS = {ALL_PRIMARY_SOURCES, "replaced_by"}
# Columns in which even a single value is a list of one item.
LISTS = _Lists()


def most_specific(categories: Sequence[str]) -> str:
    """The first category that is no ancestor of another. A mixin is chosen only if there is no class."""
    classes = [name for name in categories if not (name in biolink.CATEGORIES and biolink.CATEGORIES[name].mixin)]
    candidates = classes or categories
    general = {ancestor for name in candidates for ancestor in biolink.ancestors(name) - {name}}
    return next(name for name in candidates if name not in general)
