"""What a header's names mean: the stored name of each column, and the type that the header declares."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from kgmerge_assets import biolink
from kgmerge_assets.model import slots
from kgmerge_assets.model.schema import REQUIRED, ItemType, Kind, is_bookkeeping
from kgmerge_assets.system.arrays import SPACES

_ITEMS: dict[str, ItemType] = {
    **dict.fromkeys(("int", "long", "short", "byte"), "integer"),
    **dict.fromkeys(("float", "double"), "float"),
    **dict.fromkeys(("string", "char"), "text"),
    "boolean": "boolean",
}
_TYPED = re.compile(rf"(.+):({'|'.join(_ITEMS)})(\[\])?", re.I)
# `dc:date` is a CURIE, so these count as types only beside other Neo4j headers.
_TEMPORAL = re.compile(r"(.+):(date|(?:local)?(?:date)?time|duration|point)(\[\])?", re.I)
_ROLE = re.compile(r"(.*):(ID|LABEL|START_ID|END_ID|TYPE)(?:\(.*\))?")
_ALIASES: dict[Kind, dict[str, str]] = {
    "nodes": {":ID": "id", ":LABEL": "category"},
    "edges": {":START_ID": "subject", ":END_ID": "object", ":TYPE": "predicate", "edge_label": "predicate"},
}


@biolink.cached
def _slots() -> dict[str, str]:
    """The known columns, by their names in lower case."""
    return {slot.lower(): slot for slot in (*slots.LISTS, *biolink.SINGLE_SLOTS, "file_source", "original_id")}


@dataclass(frozen=True)
class Heading:
    written: str
    name: str
    item: ItemType | None = None
    is_list: bool = False
    # The column that this one is another spelling of, if that one is there too.
    second_to: str | None = None
    # The column that this one stands in for, such as `predicate` for `edge_label`.
    alias_of: str | None = None

    @property
    def is_neo4j_copy(self) -> bool:
        """Whether it is a column such as `:TYPE`, beside the KGX column that it repeats."""
        return self.alias_of is not None and self.written.strip(SPACES).startswith(":")

    @property
    def unnumbered(self) -> str:
        """Its name without the number that tells it from the column that it is `second_to`."""
        return self.name.rpartition("_")[0] if self.second_to else self.name

    @property
    def is_unnamed(self) -> bool:
        return not self.written or bool(re.fullmatch(r"column_\d+", self.written))

    @property
    def is_slot(self) -> bool:
        return self.name.lower() in _slots()


def unique(names: Sequence[str]) -> list[str]:
    """The names, changed where they are empty, repeat in any letter case, or are kept for bookkeeping."""
    reserved = {name.lower() for name in names}
    taken: dict[str, int] = {}
    changed = []
    for position, given in enumerate(names, 1):
        base = f"input{given}" if is_bookkeeping(given) else given.replace("\0", " ") or f"column_{position}"
        name = base
        while name.lower() in taken or (name != given and name.lower() in reserved):
            taken[base.lower()] = number = taken.get(base.lower(), 1) + 1
            name = f"{base}_{number}"
        taken[name.lower()] = 1
        changed.append(name)
    return changed


def _slot(name: str) -> str:
    bare = name[len("biolink:") :] if name.lower().startswith("biolink:") else name
    return _slots().get(re.sub(r"[\s-]+", "_", bare.lower()), bare or name)


def _heading(written: str, kind: Kind, is_first: bool, is_neo4j: bool) -> Heading:
    name = written.strip(SPACES)
    if is_first and _slot(name.lstrip("# ")).lower() in _slots():
        name = name.lstrip("# ")
    if role := _ROLE.fullmatch(name):
        alias = _ALIASES[kind].get(f":{role[2]}")
        return Heading(written, _slot(role[1]) or name, is_list=role[2] == "LABEL", alias_of=alias)
    typed = _TYPED.fullmatch(name) or (is_neo4j and _TEMPORAL.fullmatch(name))
    if typed and typed[1].lower() != "biolink":
        return Heading(written, _slot(typed[1]), _ITEMS.get(typed[2].lower(), "text"), bool(typed[3]))
    name = _slot(name)
    return Heading(written, name, alias_of=_ALIASES[kind].get(name.lower().replace(" ", "_")))


@biolink.cached
def headings(names: tuple[str, ...], kind: Kind) -> tuple[Heading, ...]:
    is_neo4j = any(_ROLE.fullmatch(name) or _TYPED.fullmatch(name) for name in names)
    header = [_heading(name, kind, at == 0, is_neo4j) for at, name in enumerate(names)]
    present = {heading.name for heading in header}
    for at, heading in enumerate(header):
        if heading.alias_of == heading.name or (heading.alias_of and heading.alias_of not in present):
            header[at] = replace(heading, name=heading.alias_of, alias_of=None)
            present.add(heading.alias_of)
    header = [
        replace(heading, name=f"neo4j_{heading.name[1:].partition('(')[0].lower()}")
        if heading.is_neo4j_copy
        else heading
        for heading in header
    ]
    # Of `ID` and `id`, the one that needed no respelling keeps the name, and of `p` and `P` the one in lower case. The
    # order of the header plays no part, so each file gives these columns the same names.
    order = sorted(
        range(len(header)),
        key=lambda at: (header[at].name != header[at].written.strip(SPACES), header[at].name.swapcase()),
    )
    first: dict[str, str] = {}
    for at, name in zip(order, unique([header[at].name or f"column_{at + 1}" for at in order]), strict=True):
        heading = header[at]
        header[at] = replace(heading, name=name, second_to=first.get(heading.name.lower()) if heading.name else None)
        first.setdefault(heading.name.lower(), name)
    return tuple(header)


def case_variants(header: Collection[Heading]) -> tuple[str, ...]:
    """The names that differ only in letter case and are two columns. A slot is one column however it is spelt."""
    pairs = (
        (heading.second_to, heading.unnumbered)
        for heading in header
        if heading.second_to not in (None, heading.unnumbered)
    )
    return tuple(sorted({name for pair in pairs for name in pair if name and name.lower() not in _slots()}))


def headings_beside(variants: Sequence[str], names: Sequence[str], kind: Kind) -> tuple[Heading, ...]:
    """The `headings` that these names would have if the header also had all the `case_variants`."""
    present = {heading.unnumbered for heading in headings(tuple(names), kind)}
    return headings((*names, *(name for name in variants if name not in present)), kind)[: len(names)]


def names_required(names: Sequence[str], kind: Kind) -> bool:
    """Whether a row is a header with all the columns that this kind needs."""
    return set(REQUIRED[kind]) <= {heading.name for heading in headings(tuple(names), kind)}
