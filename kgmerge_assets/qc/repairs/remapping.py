"""Repairs under `mappings:`: ambiguous ids, close matches, a reversed file, nodes' other ids, and obsolete terms.

A quick look says whether a change touches any missing id. If so, it is put through the real resolver, so that guards,
vetoes and conflicts count as they would in a build.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kgmerge_assets.engines.base import Workspace
from kgmerge_assets.graph.final_graph import Graph
from kgmerge_assets.graph.joined_graph import having, joined_rows
from kgmerge_assets.graph.mappings.id_map import id_map
from kgmerge_assets.graph.mappings.looked_up_mappings import inputs_by_entry, mapping_inputs
from kgmerge_assets.graph.mappings.mapping_rows import MappingInput, claims_of, limits
from kgmerge_assets.graph.mappings.rewriting import rewrite
from kgmerge_assets.graph.mappings.stated_mappings import sssom_files
from kgmerge_assets.graph.pruned_graph import kept_edges
from kgmerge_assets.model import sql
from kgmerge_assets.model.curies import spelt_out
from kgmerge_assets.model.query import Rows, stacked
from kgmerge_assets.model.schema import ENDS, ROW_BITS
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.qc.repairs import Effect, Losses, as_yaml
from kgmerge_assets.qc.report import Repair
from kgmerge_assets.qc.tally import amount, inflected
from kgmerge_assets.rules.identity import reasons
from kgmerge_assets.rules.identity.ambiguity import among_nodes, resolve_without_guessing
from kgmerge_assets.rules.identity.claims import Reading, claims, listed_ids
from kgmerge_assets.rules.identity.replacements import REPLACED_BY, replacement_rows
from kgmerge_assets.rules.identity.resolution import resolve
from kgmerge_assets.settings.identity_settings import MappingSettings

CLOSE_MATCH = "skos:closeMatch"
LISTING_COLUMNS = ("same_as", "equivalent_identifiers", "xref")
_MOST_REVERSED = 5
_MOST_HOPS = 6
# Which input a claim came from.
_INPUT = f"cast((row_rank - row_rank % {1 << ROW_BITS}) / {1 << ROW_BITS} as integer)"


def remapping_repairs(losses: Losses) -> list[Repair]:
    trials = _Trials(losses)
    return [*trials.every_match(), *trials.close_matches(), *trials.reversed_files(), *trials.listed_ids()]


def mappings_setting(entries: Sequence[MappingSettings], *added: object) -> str:
    dumped = [entry.model_dump(mode="json", exclude_defaults=True, exclude_none=True) for entry in entries]
    return as_yaml({"mappings": [*(entry["file"] if list(entry) == ["file"] else entry for entry in dumped), *added]})


class _Trials:
    def __init__(self, losses: Losses) -> None:
        self.losses, self.build, self.engine = losses, losses.build, losses.engine
        self.output, self.inputs = id_map(self.build), mapping_inputs(self.build)
        self.ids, self.entries = self.output.summary, self.build.settings.mappings
        self.spelling = self.ids.spelling
        self.mappings = self.ids.mappings.relation(self.engine, self.output.folder)
        self.seeds = f"""
            select id from {losses.missing} union select {self.spelling.respelt("written")} from {losses.missing}"""
        self.two_way = any(mapping.reading.origin == "from_nodes" for mapping in self.inputs)

    def every_match(self) -> Iterator[Repair]:
        if not self.ids.matches:
            return
        most = MappingSettings.model_fields["most_matches"].default
        matches = self.ids.matches.relation(self.engine, self.output.folder)
        refused = matches.where(f"most_matches = 0 and total <= {most}")
        effect = self.losses.effects(f"""
            with matches as ({among_nodes(refused, self.losses.nodes.query)})
            select 0 as repair, l.written, m.match_id as node from {self.losses.missing} as l
            join matches as m on m.id = l.id""")
        conflicts = self.ids.conflicts.relation(self.engine, self.output.folder)
        is_ambiguous = conflicts.where(f"reason = {sql.text(reasons.AMBIGUOUS)}")
        files = [file for (file,) in self.engine.rows(f"select distinct file from {is_ambiguous} as t")]

        def with_each(entry: MappingSettings, inputs: Sequence[MappingInput]) -> MappingSettings:
            is_named = any(given.may_hold(file) for given in inputs for file in files)
            is_refusing = any(given.reading.most_matches == 0 for given in inputs)
            return entry.model_copy(update={"ambiguous": "each"}) if is_named and is_refusing else entry

        yield self.losses.repair(
            "ambiguous",
            "Copy an ambiguous id's edges to each of its matches",
            "These missing ids have several equally good matches, which `mapping_conflicts` lists. An edge need not "
            "be true of every match, so look at some first.",
            effect.get(0, Effect()),
            mappings_setting(list(map(with_each, self.entries, inputs_by_entry(self.build)))),
        )

    def close_matches(self) -> Iterator[Repair]:
        if reasons.OTHER_PREDICATE not in self.ids.unused:
            return
        again = [
            replace(mapping, reading=replace(mapping.reading, predicates=close))
            for mapping in self.inputs
            if mapping.reading.predicates
            and mapping.output.summary.parts
            and not set(close := spelt_out([CLOSE_MATCH], mapping.output.summary.curie_map))
            & set(mapping.reading.predicates)
        ]
        touching = self._touching(claims_of(self.build, again, self.spelling))
        counts = self.engine.rows(f"select {_INPUT}, count(*) from ({touching}) as t group by 1 order by 1")
        if not (useful := [again[at] for at, _ in counts]):
            return
        added = [mapping.entry.model_copy(update={"predicates": (CLOSE_MATCH,)}) for mapping in useful if mapping.entry]
        yield self.losses.repair(
            "close_matches",
            "Apply the close matches too",
            inflected(sum(count for _, count in counts), f"# unused {CLOSE_MATCH} [row names|rows name] a missing id. ")
            + "A close match need not be the same thing, so look at some first.",
            self._effect(claims_of(self.build, [*self.inputs, *useful], self.spelling), two_way=self.two_way),
            mappings_setting([*self.entries, *added]),
        )

    def reversed_files(self) -> Iterator[Repair]:
        """Mapping rewrites nodes and edges alike, so direction matters only where rows were refused."""
        if not (one_to_many := self.ids.refused.keys() & {reasons.MAPS_ELSEWHERE, reasons.AMBIGUOUS}):
            return
        refused = f"""
            select *, {sql.NULL_TEXT} as unused from {self.ids.conflicts.relation(self.engine, self.output.folder)}
            where {sql.one_of("reason", sorted(one_to_many))}"""
        counts = self.engine.rows(f"""
            select file, count(*) from ({self._touching(refused)}) as t
            group by 1 order by 2 desc, 1 limit {_MOST_REVERSED}""")
        for file, count in counts:
            named = [
                mapping for mapping in self.inputs if mapping.reading.origin == "file" and file.startswith(mapping.name)
            ]
            if named and self._fans_out(suspect := max(named, key=lambda mapping: len(mapping.name))):
                flipped = replace(suspect, reading=replace(suspect.reading, reversed=not suspect.reading.reversed))
                inputs = [flipped if mapping is suspect else mapping for mapping in self.inputs]
                yield self.losses.repair(
                    "reversed",
                    f"Read {suspect.name} the other way round",
                    inflected(
                        count, "# of its rows [names|name] a missing id, and [was|were] refused since the object "
                    )
                    + "has another match. Its other column's ids would become the canonical ones.",
                    self._effect(claims_of(self.build, inputs, self.spelling), two_way=self.two_way, only_adds=False),
                    mappings_setting(list(self._with_reversed(suspect.name))),
                )

    def _fans_out(self, suspect: MappingInput) -> bool:
        """Whether a file has at least as many subjects as objects. If not, reversing it would only refuse more."""
        rows = claims_of(self.build, [suspect], self.spelling)
        query = (
            f"select count(distinct subject_id) >= count(distinct object_id) from ({rows}) as t where unused is null"
        )
        return bool(self.engine.rows(query)[0][0])

    def _with_reversed(self, label: str) -> Iterator[MappingSettings]:
        """The entries, with the glob that holds this file spelt out so that precedence stays as it is."""
        first = next(at for at, files in enumerate(sssom_files(self.build)) if label in files)
        yield from self.entries[:first]
        for name, stated in sssom_files(self.build)[first].items():
            yield stated.entry.model_copy(update={"reversed": stated.entry.reversed != (name == label)})
        yield from self.entries[first + 1 :]

    def listed_ids(self) -> Iterator[Repair]:
        used = {name.lower() for entry in self.entries if entry.from_nodes for name in entry.from_nodes.columns}
        sources = {name: joined_rows(self.build, name, "nodes") for name in having(self.build, "nodes")}
        for column in LISTING_COLUMNS:
            if column in used or not (listing := {name: rows for name, rows in sources.items() if rows.has(column)}):
                continue
            nodes = stacked(listing, ["id", column], self.build.project.ranks)
            items = f"select _source, unnest({sql.items(sql.name(column))}) as item from {nodes.relation} as t"
            counts: dict[str, int] = dict(
                self.engine.rows(f"""
                    select t._source, count(distinct item) from ({items}) as t
                    semi join ({self.seeds}) as m on m.id = {self.spelling.respelt("item")} group by 1""")
            )
            if useful := {name: rows for name, rows in listing.items() if name in counts}:
                yield self.losses.repair(
                    "from_nodes",
                    f"Take the nodes' {column} as mappings",
                    f"Nodes list {amount(sum(counts.values()), 'missing ids')} under {column}. This treats all that "
                    "they list there as the same thing, so look at the largest groups afterwards.",
                    self._effect(self._with_listed(list(useful.values()), column), two_way=True),
                    mappings_setting(self.entries, {"from_nodes": {"columns": [column], "sources": list(useful)}}),
                )

    def _with_listed(self, sources: Sequence[Rows], column: str) -> Query:
        added = claims(
            [(Relation.of(listed_ids(rows, [column])), Reading("from_nodes"), self.spelling) for rows in sources]
        )
        rest = "subject_id, object_id, predicate_id, file, line, origin, unused, confidence, most_matches"
        return f"""
            select row_rank, {rest} from ({claims_of(self.build, self.inputs, self.spelling)}) as t
            union all select row_rank + {len(self.inputs) << ROW_BITS}, {rest} from ({added}) as t"""

    def _touching(self, rows: Query) -> Query:
        """The usable mapping rows that name a missing id."""
        return f"select * from ({_naming(rows, self.seeds)}) as t where unused is null"

    def _effect(self, rows: Query, *, two_way: bool, only_adds: bool = True) -> Effect:
        """What becomes of the dangling edges if these are the claims, less any edges that would then dangle."""
        with Workspace(self.engine) as space:
            rows = f"select * from {space.keep(rows)} where unused is null or unused = {sql.text(reasons.NEGATED)}"
            # Rows that come after all others split no group, so only the missing ids' surroundings matter.
            rows = self._surroundings(space, rows) if only_adds else rows
            applied = resolve_without_guessing(
                space, rows, limits(self.build), has_vetoes=True, two_way=two_way
            ).applied
            roots = space.keep(f"select object_id, root from {applied} as t")
            rooted = self._rooted(self._written_nodes(), roots)
            nodes = space.keep(f"select root, min(written) as written from ({rooted}) as t group by root")
            missing = self._rooted(f"select written from {self.losses.missing}", roots)
            node, join = rewrite(self.build).lookup("n.written", "present")
            fixes = f"""
                select 0 as repair, m.written, {node} as node
                from ({missing}) as m join {nodes} as n on n.root = m.root {join}"""
            effect = self.losses.effects(fixes).get(0, Effect())
            lost = 0 if only_adds or not effect.recovered else self._newly_dangling(roots, nodes)
            return Effect(effect.recovered - lost) if lost else effect

    def _surroundings(self, space: Workspace, rows: Query) -> Query:
        """The rows that can be reached from a missing id; all rows, if that takes many steps."""
        reached, size = self.seeds, -1
        for _ in range(_MOST_HOPS):
            near = space.keep(_naming(rows, reached))
            if size == (size := space.count(near)):
                return f"select * from {near}"
            reached = f"select subject_id as id from {near} union select object_id from {near}"
        return rows

    def _written_nodes(self) -> Query:
        sources = {name: joined_rows(self.build, name, "nodes") for name in having(self.build, "nodes")}
        return f"select id as written from ({stacked(sources, ['id'], self.build.project.ranks).query}) as t"

    def _rooted(self, ids: str, roots: Relation) -> Query:
        respelt = self.spelling.respelt("t.written")
        return f"""
            select t.written, coalesce(r.root, {respelt}) as root
            from ({ids}) as t left join {roots} as r on r.object_id = {respelt}"""

    def _newly_dangling(self, roots: Relation, nodes: Relation) -> int:
        graph = self.losses.graph
        ends = sql.names([*ENDS, *(f"__former_{end}" for end in ENDS)])
        kept = (kept_edges(self.build, source).rows.query for source in graph.sources("edges"))
        edges = sql.union(f"select {ends} from ({query}) as t" for query in kept)
        written = [f"coalesce(l.__former_{end}, l.{end})" for end in ENDS]
        mapped = f"select object_id as written from {self.mappings} union select subject_id from {self.mappings}"
        orphaned = f"""
            select m.written from ({self._rooted(mapped, roots)}) as m anti join {nodes} as n on n.root = m.root"""
        hit = " or ".join(f"{self.spelling.respelt(end)} in ({orphaned})" for end in written)
        is_whole = " and ".join(f"l.{end} in (select id from {self.losses.nodes})" for end in ENDS)
        return int(self.engine.rows(f"select count(*) from ({edges}) as l where ({hit}) and {is_whole}")[0][0])


def _naming(rows: Query, ids: Query) -> Query:
    return f"""
        select r.* from ({rows}) as r
        left join ({ids}) as s on s.id = r.subject_id left join ({ids}) as o on o.id = r.object_id
        where s.id is not null or o.id is not null"""


def obsolete_term_repairs(graph: Graph) -> list[Repair]:
    """The repair that moves edges off obsolete terms. Its `recovered_edges` are the edges that would move."""
    build = graph.build
    used = {name for entry in build.settings.mappings for name in entry.replaced_by}
    nodes = {name: joined_rows(build, name, "nodes") for name in having(build, "nodes")}
    if not (sources := {name: rows for name, rows in nodes.items() if name not in used and rows.has(REPLACED_BY)}):
        return []
    output = id_map(build)
    spelling, mapped = output.summary.spelling, output.summary.mappings.relation(build.engine, output.folder)
    replacements = replacement_rows(list(sources.values()), list(nodes.values()), spelling)
    added = claims([(Relation.of(replacements), Reading(REPLACED_BY), spelling)])
    # The entry comes last, so a term that already maps elsewhere stays as it is.
    free = f"select c.* from ({added}) as c anti join {mapped} as m on m.object_id = c.object_id"
    with Workspace(build.engine) as space:
        applied = resolve(space, free, limits(build), has_vetoes=False, two_way=False).applied
        moved = space.keep(f"""
            select a.object_id as id from {applied} as a left join {mapped} as m on m.object_id = a.root
            where a.object_id <> coalesce(m.subject_id, a.root)""")
        joins = " ".join(f"left join {moved} as {end}_term on {end}_term.id = e.{end}" for end in ENDS)
        [(edges,)] = build.engine.rows(f"""
            select count(*) from ({graph.whole("edges", tuple(ENDS)).query}) as e {joins}
            where {sql.any_of(f"{end}_term.id is not null" for end in ENDS)}""")
        terms = space.count(moved)
    repair = Repair(
        "replaced_by",
        "Move edges to the terms that replace obsolete ones",
        inflected(terms, "# obsolete [term has|terms have] exactly one replacement.")
        + " A replacement need not mean the same, so look at some first.",
        edges,
        mappings_setting(build.settings.mappings, {REPLACED_BY: list(sources)}),
        None,
        "Any that then repeat another edge will merge with it.",
    )
    return [repair] if edges else []
