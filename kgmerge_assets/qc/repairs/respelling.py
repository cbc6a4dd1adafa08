"""Repairs under `prefixes:`: missing ids whose local part is known under another prefix or IRI stem.

Local ids are mostly numbers, which match many prefixes by chance. So a match also needs names that are alike, or
must clearly beat a control: the same ids with their last digit changed.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from kgmerge_assets import biolink
from kgmerge_assets.graph.mappings.id_map import id_map
from kgmerge_assets.model import sql
from kgmerge_assets.model.spelling import Synonyms
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.qc.repairs import Effect, Losses, as_yaml
from kgmerge_assets.qc.report import Repair

MOST_STARTS = 20
_MOST_RIVALS = 100
_SAMPLE = 1000
_LONGEST_START = 200
_STEM = sql.text(r"^.*[/#=_:]")
_REGISTERED = {prefix.lower(): stem for prefix, stem in biolink.PREFIXES.items()}


@dataclass(frozen=True)
class PrefixMatch:
    """Of the `missing` ids that start with `old`, `found` are known under `new`, as are `by_chance` of the controls.

    A start is a prefix with its colon, or an IRI stem.
    """

    old: str
    new: str
    missing: int
    found: int
    by_chance: int
    # Whether some nodes or mappings start with `old`, and so would be respelt too.
    is_in_use: bool = False

    @property
    def is_alike(self) -> bool:
        return _are_alike(self.old, self.new)

    @property
    def is_convincing(self) -> bool:
        coverage = self.found / self.missing
        if (_is_iri(self.old) and _is_iri(self.new)) or _are_known_apart(self.old, self.new):
            return False
        if self.is_alike:
            return coverage >= (0.8 if self.is_in_use else 0.25)
        return not self.is_in_use and self.found >= 10 and coverage >= 0.8 and self.by_chance * 3 <= self.found

    @property
    def setting(self) -> tuple[str, str]:
        """An IRI becomes a CURIE, even if it is the nodes that have the IRIs."""
        old, new = (self.new, self.old) if _is_iri(self.new) else (self.old, self.new)
        return old if _is_iri(old) else old[:-1], new[:-1]


def _is_iri(start: str) -> bool:
    return "://" in start


def _are_known_apart(old: str, new: str) -> bool:
    """Whether Biolink has both, for different things."""
    stems = [_REGISTERED.get(start[:-1].lower()) for start in (old, new)]
    return None not in stems and stems[0] != stems[1]


def _words(start: str) -> list[str]:
    """The runs of letters and digits, in any script."""
    return re.findall(r"[^\W_]+", start.casefold())


def _are_alike(old: str, new: str) -> bool:
    if _is_iri(old + new):
        stem, prefix = (old, new) if _is_iri(old) else (new, old)
        words = _words(stem)
        runs = {"".join(words[first : first + size]) for first in range(len(words)) for size in (1, 2)}
        # A stem that Biolink gives to another prefix is not this one: `.../hgnc.family/` is not `HGNC`.
        return _REGISTERED.get(prefix[:-1].lower()) == stem or (
            "".join(_words(prefix)) in runs and stem not in _REGISTERED.values()
        )
    short, long = sorted(("".join(_words(start)) for start in (old, new)), key=len)
    if not short or re.sub(r"\D", "", short) != re.sub(r"\D", "", long):
        return False
    is_part = (long.startswith(short) or long.endswith(short)) and (len(short) >= 3 or len(long) == len(short) + 1 > 2)
    return is_part or SequenceMatcher(None, short, long).ratio() > 0.8


def _split(ids: Query) -> Query:
    """A query's rows, with the `start` of each `id` and the `local` part after it."""
    start = sql.case([("contains(id, '://')", f"regexp_extract(id, {_STEM}, 0)")], "substr(id, 1, instr(id, ':'))")
    return f"select *, substr(id, length(start) + 1) as local from (select *, {start} as start from ({ids}) as t) as t"


def _known_ids(losses: Losses) -> Query:
    """The nodes' ids and those that mappings rewrite, each with the `node` that it stands for, if there is one."""
    output = id_map(losses.build)
    mappings = output.summary.mappings.relation(losses.engine, output.folder)
    return f"select id, id as node from {losses.nodes} union all select object_id, subject_id from {mappings}"


def respelling_repairs(losses: Losses) -> list[Repair]:
    space, ids = losses.space, _split(f"select * from {losses.missing}")
    missing = space.keep(f"""
        with commonest as (
            select start from ({ids}) as t where start <> '' and length(start) <= {_LONGEST_START}
            group by 1 order by sum(edges) desc, 1 limit {MOST_STARTS}
        )
        select m.* from ({ids}) as m semi join commonest as s on s.start = m.start""")
    known = _split(_known_ids(losses))
    chosen = _chosen(_matches(losses, missing, known), losses.build.settings.prefixes)
    if not chosen:
        return []
    pairs = [(number, match.old, match.new) for number, match in enumerate(chosen)]
    fixed = space.keep(f"""
        select distinct c.repair, m.written, m.id, k.node from {missing} as m
        join ({sql.literal_rows({"repair": "integer", "old": "text", "new": "text"}, pairs)}) as c on c.old = m.start
        join ({_known_ids(losses)}) as k on k.id = concat(c.new, m.local)
        semi join {losses.nodes} as n on n.id = k.node""")
    exact = losses.engine.rows(f"""
        select m.start, count(distinct m.id), count(distinct f.id)
        from {missing} as m left join {fixed} as f on f.written = m.written group by 1""")
    counts = {start: {"missing": ids, "found": known} for start, ids, known in exact}
    # The last number stands for all of them together.
    together = f" union all select {len(chosen)}, written, node from {fixed}" if chosen[1:] else ""
    effects = losses.effects(f"select repair, written, node from {fixed}{together}")
    return _repairs(losses, [replace(match, **counts[match.old]) for match in chosen], effects)


def _matches(losses: Losses, missing: Relation, known: Query) -> list[PrefixMatch]:
    """The convincing matches, judged on a sample of each start's ids that is the same on every engine."""
    sample = f"""
        select id, start, local from (select distinct id, start, local from {missing}) as t
        qualify row_number() over (partition by start order by md5(id)) <= {_SAMPLE}"""
    control = "concat(substr(local, 1, length(local) - 1), translate(right(local, 1), '0123456789', '5678901234'))"
    probes = losses.space.keep(f"""
        with tried as ({sample})
        select start, local, true as is_real from tried
        union all select start, {control}, false from tried where {control} <> local""")
    matched = losses.space.keep(f"""
        select p.is_real, p.start as old, k.start as new, k.node
        from ({known}) as k join {probes} as p on p.local = k.local
        where k.start <> p.start and k.start <> '' and length(k.start) <= {_LONGEST_START}""")
    rows = losses.engine.rows(f"""
        with hits as (
            select old, new, count(case when is_real then 1 end) as found,
                count(case when not is_real then 1 end) as by_chance
            from {matched} as m semi join {losses.nodes} as n on n.id = m.node group by 1, 2
        ),
        probed as (select start, count(*) as ids from {probes} where is_real group by 1)
        select h.old, h.new, p.ids, h.found, h.by_chance from hits as h join probed as p on p.start = h.old
        where h.found > 0
        qualify row_number() over (partition by h.old order by h.found desc, h.new) <= {_MOST_RIVALS}""")
    # A start that is in use needs stronger evidence, so use is looked up only for matches that convince so far.
    if not (likely := [candidate for row in rows if (candidate := PrefixMatch(*row)).is_convincing]):
        return []
    starts = sql.one_of("start", {match.old for match in likely})
    in_use = {start for (start,) in losses.engine.rows(f"select distinct start from ({known}) as t where {starts}")}
    return [candidate for match in likely if (candidate := replace(match, is_in_use=match.old in in_use)).is_convincing]


def _chosen(matches: Iterable[PrefixMatch], given: Mapping[str, str]) -> list[PrefixMatch]:
    """The best match for each start, as long as the settings stay valid together."""
    chosen: dict[str, PrefixMatch] = {}
    setting = dict(given)
    for match in sorted(matches, key=lambda match: (not match.is_alike, -match.found, match.old, match.new)):
        old, new = match.setting
        if match.old in chosen or old in setting:
            continue
        try:
            Synonyms.of(setting | {old: new})
        except ValueError:
            continue
        chosen[match.old], setting[old] = match, new
    return list(chosen.values())


def _repairs(losses: Losses, chosen: list[PrefixMatch], effects: Mapping[int, Effect]) -> list[Repair]:
    repairs, given = [], losses.build.settings.prefixes
    for number, match in enumerate(chosen):
        old, new = match.setting
        shown = [start if _is_iri(start) else start[:-1] for start in (match.old, match.new)]
        evidence = f"Missing {shown[0]} ids that are known as {shown[1]} ids: {match.found:,} of {match.missing:,}."
        repairs.append(
            losses.repair(
                "iri" if _is_iri(old) else "prefix",
                f"Read {old} as {new}",
                evidence + (" The ids of nodes or mappings would be respelt too." if match.is_in_use else ""),
                effects.get(number, Effect()),
                as_yaml({"prefixes": {**given, old: new}}),
            )
        )
    if len(chosen) > 1:
        together = as_yaml({"prefixes": {**given, **dict(match.setting for match in chosen)}})
        title = f"Respell these {len(chosen)} prefixes together"
        evidence = "The repairs of prefixes and IRIs, in one setting."
        repairs.append(losses.repair("all_prefixes", title, evidence, effects.get(len(chosen), Effect()), together))
    return repairs
