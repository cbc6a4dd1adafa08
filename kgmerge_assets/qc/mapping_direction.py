"""Mapping files that seem to point the wrong way: they take the nodes' own ids away, for ids that no node file has."""

from collections import Counter

from kgmerge_assets import biolink
from kgmerge_assets.graph.final_graph import Graph
from kgmerge_assets.graph.joined_graph import having, joined_rows
from kgmerge_assets.graph.mappings.id_map import id_map
from kgmerge_assets.graph.mappings.looked_up_mappings import mapping_inputs
from kgmerge_assets.model import sql
from kgmerge_assets.qc.tally import KEPT, Findings, Tally, collect, counted, weight

TABLE = "backward_mappings"


def backward_mappings(graph: Graph) -> Findings:
    build = graph.build
    # With leaders, the direction of a row does not decide which id is canonical.
    if build.settings.core or build.settings.leaders.prefixes or build.settings.leaders.biolink:
        return Findings()
    use = _PrefixUse(graph)
    files = [each.output.summary for each in mapping_inputs(build) if each.reading.origin == "file"]
    # The counts that merging left rule out most graphs without a query.
    suspects = {
        old
        for prefixes in (set(map(use.spelt, each.prefixes)) for each in files)
        for old in prefixes & use.renamed.keys()
        if any(use.is_backward(old, new, use.renamed[old]) for new in prefixes)
    }
    if not suspects:
        return Findings()
    names = {record.path for each in files for record in each.inputs}
    return Findings({}, {TABLE: Tally([row for row in _renamings(graph, use, suspects).rows if row["file"] in names])})


def _renamings(graph: Graph, use: "_PrefixUse", prefixes: set[str]) -> Tally:
    """The node rows that mappings give another prefix, counted by file and prefixes, where that looks backward."""
    build, output = graph.build, id_map(graph.build)
    nodes = sql.union(
        f"select {output.summary.spelling.respelt('id')} as id from ({joined_rows(build, source, 'nodes').query}) as t"
        for source, counts in graph.nodes.resolution.items()
        if any(each.remapped and use.spelt(prefix) in prefixes for prefix, each in counts.items())
    )
    mappings = output.summary.mappings.relation(build.engine, output.folder)
    rows = f"select m.* from {mappings} as m join ({nodes}) as n on n.id = m.object_id"
    keys = {"file": "file", "from": sql.prefix("object_id"), "to": sql.prefix("subject_id")}
    listing = counted(rows, keys, most=KEPT, example="min(concat(object_id, ' → ', subject_id))")
    found = collect(build.engine, {TABLE: listing}).table(TABLE)
    return Tally([row for row in found.rows if use.is_backward(str(row["from"]), str(row["to"]), weight(row))])


class _PrefixUse:
    """How the sources use each prefix, as the graph spells it."""

    def __init__(self, graph: Graph) -> None:
        self._spelling = id_map(graph.build).summary.spelling.prefixes
        self.nodes, self.renamed = Counter[str](), Counter[str]()
        for counts in graph.nodes.resolution.values():
            for prefix, each in counts.items():
                self.nodes[self.spelt(prefix)] += each.ids
                self.renamed[self.spelt(prefix)] += each.remapped
        self.in_edges = {self.spelt(each) for rows in having(graph.build, "edges").values() for each in rows.prefixes}

    def spelt(self, prefix: str) -> str:
        return self._spelling.get(prefix, prefix)

    def is_backward(self, old: str, new: str, rows: int) -> bool:
        """Moving to a vocabulary that no source uses is taken as meant, unless Biolink prefers the one that is left."""
        lacks_nodes = old != new and 2 * self.nodes[new] < rows
        return lacks_nodes and (new in self.in_edges or _biolink_prefers(old, new))


def _biolink_prefers(old: str, new: str) -> bool:
    """Whether every category that lists both prefixes puts the old one first."""
    lists = (each.id_prefixes for each in biolink.CATEGORIES.values())
    verdicts = [each.index(old) < each.index(new) for each in lists if old in each and new in each]
    return bool(verdicts) and all(verdicts)
