"""What Biolink says about a column: whether it is a list, and whether it holds ids."""

from collections.abc import Sequence

from kgmerge_assets import biolink

PRIMARY_SOURCE = "primary_knowledge_source"
ALL_PRIMARY_SOURCES = "primary_knowledge_sources"
NESTED_SOURCES = "sources"
# How sources write a boolean, in lower case.
TRUE_WORDS = ("true", "t", "yes", "y", "1", "1.0")
FALSE_WORDS = ("false", "f", "no", "n", "0", "0.0")
# Columns in which even a single value is a list of one item.
LISTS = biolink.LIST_SLOTS | {ALL_PRIMARY_SOURCES, "replaced_by"}
IDENTIFIERS = ("id", "subject", "predicate", "object", "original_subject", "original_object", "original_id")
# Lists of CURIEs, in which a fragment without a colon cannot be an item.
ID_LISTS = ("equivalent_identifiers", "same_as")
# These hold only text, whatever type the input gave them, so queries may read them as they are stored.
ALWAYS_TEXT = frozenset(
    {*IDENTIFIERS, *ID_LISTS, PRIMARY_SOURCE, ALL_PRIMARY_SOURCES, "original_predicate", "category", "provided_by"}
)


def most_specific(categories: Sequence[str]) -> str:
    """The first category that is no ancestor of another. A mixin is chosen only if there is no class."""
    classes = [name for name in categories if not (name in biolink.CATEGORIES and biolink.CATEGORIES[name].mixin)]
    candidates = classes or categories
    general = {ancestor for name in candidates for ancestor in biolink.ancestors(name) - {name}}
    return next(name for name in candidates if name not in general)
