"""The repair that moves edges off obsolete terms, to the terms that replace them."""

from kgmerge_assets.engines.base import Workspace
from kgmerge_assets.graph.final_graph import Graph
from kgmerge_assets.graph.joined_graph import having, joined_rows
from kgmerge_assets.graph.mappings.id_map import id_map
from kgmerge_assets.graph.mappings.mapping_rows import limits
from kgmerge_assets.model import sql
from kgmerge_assets.model.schema import ENDS
from kgmerge_assets.qc.repairs.remapping import mappings_setting
from kgmerge_assets.qc.report import Repair
from kgmerge_assets.qc.wording import inflected
from kgmerge_assets.rules.identity.claims import Reading, claims
from kgmerge_assets.rules.identity.replacements import REPLACED_BY, replacement_rows
from kgmerge_assets.rules.identity.resolution import resolve


def obsolete_term_repairs(graph: Graph) -> list[Repair]:
    """For a graph that has edges on deprecated nodes. Its `recovered_edges` are the edges that would move."""
    build = graph.build
    used = {name for entry in build.settings.mappings for name in entry.replaced_by}
    nodes = {name: joined_rows(build, name, "nodes") for name in having(build, "nodes")}
    if not (sources := {name: rows for name, rows in nodes.items() if name not in used and rows.has(REPLACED_BY)}):
        return []
    output = id_map(build)
    spelling, mapped = output.summary.spelling, output.summary.mappings.relation(build.engine, output.folder)
    replacements = replacement_rows(list(sources.values()), list(nodes.values()), spelling)
    added = claims([(f"({replacements})", Reading(REPLACED_BY), spelling)])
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
