"""Respelling prefixes: by letter case, by synonym, and from IRI stems."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from kgmerge_assets import biolink
from kgmerge_assets.model import sql
from kgmerge_assets.model.curies import bare, folded_start, prefix_of


@dataclass(frozen=True)
class Spelling:
    """What to write in place of a prefix as it is spelt, and in place of an IRI stem (longest first)."""

    prefixes: dict[str, str]
    stems: dict[str, str]
    # How each prefix is spelt, by its lower case: for columns whose prefixes nobody counted.
    by_lower_case: dict[str, str] = field(default_factory=dict)

    def for_prefixes(self, used: Iterable[str]) -> "Spelling":
        """The part of this spelling that can touch ids with these prefixes. An IRI's prefix is its scheme."""
        present = set(used)
        return Spelling(
            {old: new for old, new in self.prefixes.items() if old in present},
            {stem: new for stem, new in self.stems.items() if prefix_of(stem) in present},
        )

    def for_curie_map(self, curie_map: Mapping[str, str], used: Iterable[str]) -> "Spelling":
        """The same for a file with its own prefixes. An id whose IRI starts with a stem takes that stem's prefix."""
        present = set(used)
        own, declared = self.for_prefixes(present), {prefix.lower(): stem for prefix, stem in curie_map.items()}
        stems = {
            f"{prefix}:{stem[len(start) :]}": new
            for stem, new in self.stems.items()
            for prefix in sorted(present)
            if (start := curie_map.get(prefix) or declared.get(prefix.lower()))
            and folded_start(stem).startswith(folded_start(start))
        }
        return Spelling({old: new for old, new in own.prefixes.items() if f"{old}:" not in stems}, stems | own.stems)

    def spelt(self, used: Iterable[str]) -> list[str]:
        """The prefixes that ids with these prefixes can have once they are respelt."""
        return sorted({*(self.prefixes.get(prefix, prefix) for prefix in used), *self.stems.values()})

    def ranges(self, used: Iterable[str]) -> list[sql.Range]:
        """Where such ids can lie."""
        return list(map(sql.range_of, self.spelt(used)))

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


@dataclass(frozen=True)
class Synonyms:
    """The `prefixes:` setting, with chains followed to their end. Keys of `prefixes` and schemes are in lower case."""

    prefixes: dict[str, str]
    stems: dict[str, str]
    # The keys as the user wrote them.
    written: tuple[str, ...]

    @classmethod
    def of(cls, given: Mapping[str, str]) -> "Synonyms":
        """Raises ValueError, in words for the user, if the setting contradicts itself."""
        direct: dict[str, str] = {}
        for old, new in given.items():
            key, target = folded_start(old if old.partition(":")[2] else bare(old)), bare(new)
            if not key or target.split() != [target] or ":" in target:
                raise ValueError(f"'{old}' cannot become '{new}'. Give a prefix or IRI stem, and then a plain prefix.")
            if direct.setdefault(key, target) != target:
                raise ValueError(f"'{old}' is given twice, in different letter case. Keep one.")
        ends = {key: _end_of_chain(key, direct) for key in sorted(direct, key=len, reverse=True)}
        return cls(
            {key: end for key, end in ends.items() if ":" not in key},
            {key: end for key, end in ends.items() if ":" in key},
            tuple(old.partition(":")[0] for old in given),
        )

    def renamed(self, prefix: str) -> str:
        return self.prefixes.get(prefix.lower(), prefix)

    def other_spellings(self) -> list[tuple[str, str]]:
        """Each prefix that is renamed, as the user wrote it, with the family that it joins."""
        return [(old, self.family(old)) for old in dict.fromkeys(self.written) if self.renamed(old) != old]

    def family(self, prefix: str) -> str:
        """Equal for all spellings of one prefix."""
        return self.renamed(prefix).lower()

    def families(self, prefixes: Iterable[str]) -> tuple[str, ...]:
        """The families of prefixes that settings name, in order and each once."""
        return tuple(dict.fromkeys(self.family(bare(prefix)) for prefix in prefixes))

    def folded(self, identifier: str) -> str:
        """Equal for all spellings of one id."""
        prefix, colon, rest = identifier.partition(":")
        if not colon:
            return identifier
        for stem, new in self.stems.items():
            if folded_start(identifier).startswith(stem):
                return f"{new.lower()}:{identifier[len(stem) :]}"
        return f"{self.family(prefix)}:{rest}"


def _end_of_chain(key: str, direct: Mapping[str, str]) -> str:
    seen = set()
    while True:
        seen.add(key)
        new = direct[key]
        if new.lower() == key or new.lower() not in direct:
            return new
        if (key := new.lower()) in seen:
            raise ValueError(f"the synonyms of '{new}' run in a circle. Remove one of them.")


def decide_spelling(
    synonyms: Synonyms, nodes: Iterable[Mapping[str, int]], edges: Iterable[Mapping[str, int]], mapped: Sequence[str]
) -> Spelling:
    """Choose one spelling for each prefix: Biolink's if a source uses it, else the best-ranked source's.

    `nodes` and `edges` count prefixes source by source, in order of rank. All three are in order of first sight.
    """
    counts = [list(nodes), list(edges)]
    in_nodes, in_edges = (
        [prefix for source in by_source for prefix in _most_used_first(synonyms, source)] for by_source in counts
    )
    as_in_biolink = [prefix for prefix in (*in_nodes, *in_edges) if prefix in biolink.PREFIXES]
    asked_for = [new for old, new in synonyms.prefixes.items() if old == new.lower()]
    targets = [*synonyms.prefixes.values(), *synonyms.stems.values()]
    chosen: dict[str, str] = {}
    for prefix in (*asked_for, *as_in_biolink, *in_nodes, *targets, *in_edges, *map(synonyms.renamed, mapped)):
        chosen.setdefault(prefix.lower(), prefix)
    seen = sorted({*synonyms.written, *targets, *mapped}.union(*counts[0], *counts[1]))
    return Spelling(
        {old: new for old in seen if (new := chosen.get(synonyms.family(old), old)) != old},
        {
            scheme + stem[stem.index(":") :]: chosen[new.lower()]
            for stem, new in synonyms.stems.items()
            for scheme in seen
            if stem.startswith(f"{scheme.lower()}:")
        },
        {old.lower(): chosen.get(synonyms.family(old), old) for old in seen if old},
    )


def _most_used_first(synonyms: Synonyms, counts: Mapping[str, int]) -> list[str]:
    total: Counter[str] = Counter()
    for prefix, ids in counts.items():
        total[synonyms.renamed(prefix)] += ids
    return [prefix for prefix, _ in total.most_common()]
