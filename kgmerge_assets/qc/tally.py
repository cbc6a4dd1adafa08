"""The report's one shape of table: the first rows of a list of any length, and how much the rest comes to.

Also the queries that collect such tables, and the wording of their numbers.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kgmerge_assets.engines.base import Engine
from kgmerge_assets.model import sql
from kgmerge_assets.model.sql import Query

Cell = str | int | float | None
Entry = dict[str, Cell]

# A source keeps more rows than are shown, so that the sums over sources are exact for all but the longest lists.
KEPT = 1000
SAMPLES = 10
LONGEST_VALUE = 300
# Room for a node's whole list of categories, which is judged before it is shown.
_LONGEST_COLLECTED = 4000


def weight(entry: Entry) -> int:
    """An entry without a `count` is a sample, and stands for itself."""
    return int(entry.get("count", 1) or 0)


def _rank(entry: Entry) -> tuple[Any, ...]:
    return -weight(entry), *((value is not None, value) for value in entry.values())


def _clipped(value: Cell) -> Cell:
    return f"{value[: LONGEST_VALUE - 1]}…" if isinstance(value, str) and len(value) > LONGEST_VALUE else value


@dataclass(frozen=True)
class Tally:
    rows: list[Entry] = field(default_factory=list)
    others: int = 0

    @classmethod
    def of(cls, entries: Iterable[Entry], others: int = 0) -> "Tally":
        """Largest first. Entries that differ only in `count` and `example` are added up."""
        merged: dict[object, Entry] = {}
        for position, entry in enumerate(entries):
            key = tuple(value for name, value in entry.items() if name not in ("count", "example"))
            if "count" not in entry:
                merged[position] = entry
            elif key in merged:
                merged[key] = merged[key] | {"count": weight(merged[key]) + weight(entry)}
            else:
                merged[key] = entry
        return cls(sorted(merged.values(), key=_rank), others)

    @classmethod
    def of_counts(cls, column: str, counts: Mapping[str, int]) -> "Tally":
        return cls.of({column: key, "count": count} for key, count in counts.items() if count)

    @classmethod
    def sum(cls, tallies: Sequence["Tally"]) -> "Tally":
        return cls.of((row for tally in tallies for row in tally.rows), sum(tally.others for tally in tallies))

    @property
    def total(self) -> int:
        return sum(map(weight, self.rows)) + self.others

    def first(self, most: int) -> "Tally":
        """As it is stored and shown: a few rows, of short values."""
        rows = [{name: _clipped(value) for name, value in row.items()} for row in self.rows[:most]]
        return Tally(rows, self.others + sum(map(weight, self.rows[most:])))

    def by(self, *columns: str) -> "Tally":
        """The counts by fewer columns."""
        return Tally.of(({name: row[name] for name in (*columns, "count")} for row in self.rows), self.others)


@dataclass(frozen=True)
class Findings:
    """Numbers and tables, by the names that they have in the JSON and in Dagster's metadata."""

    figures: dict[str, int] = field(default_factory=dict)
    tables: dict[str, Tally] = field(default_factory=dict)

    @classmethod
    def sum(cls, parts: Iterable["Findings"]) -> "Findings":
        figures: dict[str, int] = {}
        tables: dict[str, list[Tally]] = {}
        for part in parts:
            for name, figure in part.figures.items():
                figures[name] = figures.get(name, 0) + figure
            for name, tally in part.tables.items():
                tables.setdefault(name, []).append(tally)
        return cls(
            figures,
            {name: Tally.sum(same_name) if same_name[1:] else same_name[0] for name, same_name in tables.items()},
        )

    def table(self, name: str) -> Tally:
        return self.tables.get(name, Tally())

    def first(self, most: int, **exceptions: int) -> "Findings":
        tables = {name: tally.first(exceptions.get(name, most)) for name, tally in self.tables.items()}
        return Findings(self.figures, tables)


@dataclass(frozen=True)
class Listing:
    """A query of `columns` and a count `n`, of which the largest `most` rows are collected."""

    query: Query
    columns: tuple[str, ...]
    most: int
    is_counted: bool = True
    # The columns that are whole numbers. All others are collected as text.
    numbers: tuple[str, ...] = ("line",)


def counted(rows: Query, keys: Mapping[str, str], n: str = "count(*)", most: int = KEPT, example: str = "") -> Listing:
    """A query's rows counted by some expressions. `example` is an aggregate that shows one of each."""
    values = {**keys, **({"example": example} if example else {})}
    positions = ", ".join(str(at + 1) for at in range(len(keys)))
    query = f"select {sql.select_list({**values, 'n': n})} from ({rows}) as t group by {positions}"
    return Listing(query, tuple(values), most)


def sampled(rows: Query, values: Mapping[str, str], most: int = SAMPLES) -> Listing:
    """The first of a query's rows, in the order of these expressions."""
    return Listing(f"select {sql.select_list(values)}, 1 as n from ({rows}) as t", tuple(values), most, False)


def collect(engine: Engine, listings: Mapping[str, Listing], shared: Mapping[str, str] | None = None) -> Findings:
    """Run many listings as one query. They may read the `shared` queries by name."""
    if not listings:
        return Findings()
    width = max(len(listing.columns) for listing in listings.values())
    stacked = sql.union(_top(name, listing, width) for name, listing in listings.items())
    named = ", ".join(f"{name} as ({query})" for name, query in (shared or {}).items())
    entries: dict[str, list[Entry]] = {name: [] for name in listings}
    rest = dict.fromkeys(listings, 0)
    for name, count, total, *cells in engine.rows(f"{named and f'with {named} '}select * from ({stacked}) as t"):
        listing = listings[name]
        entry: Entry = {
            column: int(cell) if cell and column in listing.numbers else cell
            for column, cell in zip(listing.columns, cells, strict=False)
        }
        rest[name] = (rest[name] if entries[name] else total) - count
        entries[name].append(entry | {"count": count} if listing.is_counted else entry)
    return Findings({}, {name: Tally.of(sorted(entries[name], key=_rank), rest[name]) for name in listings})


def _top(name: str, listing: Listing, width: int) -> Query:
    cells = [f"substr(cast({sql.name(column)} as text), 1, {_LONGEST_COLLECTED})" for column in listing.columns]
    padded = {f"c{at}": cell for at, cell in enumerate(cells + [sql.NULL_TEXT] * (width - len(cells)))}
    order = ", ".join(f"{sql.name(column)} nulls first" for column in listing.columns)
    return f"""
        with listed as ({listing.query}),
        largest as (select *, sum(n) over () as total from listed order by n desc, {order} limit {listing.most})
        select {sql.text(name)} as listing, cast(n as bigint) as n, cast(total as bigint) as total,
            {sql.select_list(padded)}
        from largest"""


def inflected(count: int, phrase: str) -> str:
    """The phrase with the count in place of `#`, and the fitting form of each `[singular|plural]`."""
    chosen = re.sub(r"\[([^|\]]*)\|([^\]]*)\]", lambda forms: forms[1 if count == 1 else 2], phrase)
    return chosen.replace("#", f"{count:,}")


def amount(count: int, plural: object) -> str:
    """Such as "1 edge" or "1,200 edges"."""
    return f"{count:,} {str(plural).removesuffix('s') if count == 1 else plural}"


def percent(part: int, whole: int) -> str:
    """Rounding never turns a few into none, or most into all."""
    shown = f"{100 * part / max(whole, 1):.1f}".removesuffix(".0")
    if 0 < part < whole:
        shown = {"0": "<0.1", "100": ">99.9"}.get(shown, shown)
    return f"{shown}%"
