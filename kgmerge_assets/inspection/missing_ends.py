"""Saying which id a dangling edge lacks, and which change to the mappings made it so."""

from kgmerge_assets.inspection.changes import Change
from kgmerge_assets.inspection.compared_graph import ComparedGraph
from kgmerge_assets.inspection.fates import TRACE
from kgmerge_assets.model import sql
from kgmerge_assets.rules.endpoints import ENDS


def with_missing_ends(traces: str, change: Change, own: ComparedGraph, other: ComparedGraph) -> str:
    """A relation's traces, where the detail of each dangling one is a sentence. It dangles in `other`."""
    lacks = {end: f"t.__fate = 'dangling' and t.__detail in ('{end}', 'both')" for end in ENDS}
    ids = sql.union(f"select __{end} as id from {traces} as t where {lacks[end]}" for end in ENDS)
    notes = _mapping_notes(ids, change, own, other)
    verb = "is" if change == "removed" else "was"
    sentences = (
        sql.case([(lacks[end], f"concat('the {end} ', t.__{end}, ' {verb} no node', ': ' || {end}_note.note)")])
        for end in ENDS
    )
    values = {name: f"t.{name}" for name in TRACE}
    values["__detail"] = f"coalesce(nullif(concat_ws('; ', {', '.join(sentences)}), ''), t.__detail)"
    joins = " ".join(f"left join notes as {end}_note on {end}_note.id = t.__{end}" for end in ENDS)
    return f"with notes as ({notes}) select t.__n, {sql.select_list(values)} from {traces} as t {joins}"


def _mapping_notes(ids: str, change: Change, own: ComparedGraph, other: ComparedGraph) -> str:
    """For each `id` of a query, a `note` on the mapping that names it and that only one release has."""

    def only_in(graph: ComparedGraph, rival: ComparedGraph, column: str, rank: int) -> str:
        is_new = (graph is other) == (change == "removed")
        does = "', line ' || cast(m.line as text), ' now maps '" if is_new else "' no longer maps '"
        near = f"select m.* from ({rival.mappings}) as m semi join ({ids}) as i on i.id = m.{column}"
        return f"""
            select m.{column} as id, {rank} as rank,
                concat(coalesce(m.file, 'a mapping'), {does}, m.object_id, ' to ', m.subject_id) as note
            from ({graph.mappings}) as m semi join ({ids}) as i on i.id = m.{column}
            anti join ({near}) as r on r.object_id = m.object_id and r.subject_id = m.subject_id"""

    # The missing id lost its way to a node, was given to the edge by a mapping, or was the id that a node got from one.
    notes = [
        only_in(own, other, "object_id", 0),
        only_in(other, own, "subject_id", 1),
        only_in(own, other, "subject_id", 2),
    ]
    return f"""
        select id, note from ({sql.union(notes)}) as t
        qualify row_number() over (partition by id order by rank, note) = 1"""
