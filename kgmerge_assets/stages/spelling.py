"""Respelling prefixes: by letter case, by synonym, and from IRI stems."""

from collections.abc import Iterable
from dataclasses import dataclass

from kgmerge_assets import sql


@dataclass(frozen=True)
class Spelling:
    """What to write in place of a prefix as it is spelt, and in place of an IRI stem (longest first)."""

    prefixes: dict[str, str]
    stems: dict[str, str]

    def for_prefixes(self, used: Iterable[str]) -> "Spelling":
        """The part of this spelling that can touch ids with these prefixes. An IRI's prefix is its scheme."""
        present = set(used)
        return Spelling(
            {old: new for old, new in self.prefixes.items() if old in present},
            {stem: new for stem, new in self.stems.items() if stem.partition(":")[0] in present},
        )

    def respelt(self, identifier: str) -> str:
        """An expression for the id with its prefix spelt as the graph spells it."""
        starts = self.stems | {f"{old}:": new for old, new in self.prefixes.items()}
        return sql.case(
            (
                (
                    f"starts_with({identifier}, {sql.text(old)})",
                    f"{sql.text(new + ':')} || substr({identifier}, {len(old) + 1})",
                )
                for old, new in starts.items()
            ),
            identifier,
        )
