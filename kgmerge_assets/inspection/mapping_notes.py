"""Naming the change to the mappings that remapped a row, or left an edge without a node."""

from kgmerge_assets.inspection.changes import Change
from kgmerge_assets.inspection.compared_graph import ComparedGraph
from kgmerge_assets.inspection.content import Content
from kgmerge_assets.inspection.fates import TRACE
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import ENDS


def with_missing_ends(traces: str, change: Change, own: ComparedGraph, other: ComparedGraph) -> str:
    """A relation's traces, where the detail of each dangling one is a sentence. It dangles in `other`."""
    lacks = {end: f"t.__fate = 'dangling' and t.__detail in ('{end}', 'both')" for end in ENDS}
    ids = sql.union(f"select __{end} as id from {traces} as t where {lacks[end]}" for end in ENDS)
    # The missing id lost its way to a node, was given to the edge by a mapping, or was the id that a node got from one.
    is_old = change == "removed"
    notes = _best(
        _notes(ids, own, other, "object_id", is_old=is_old),
        _notes(ids, other, own, "subject_id", is_old=not is_old),
        _notes(ids, own, other, "subject_id", is_old=is_old),
    )
    verb = "is" if is_old else "was"
    sentences = (
        sql.case([(lacks[end], f"concat('the {end} ', t.__{end}, ' {verb} no node', ': ' || {end}_note.note)")])
        for end in ENDS
    )
    values = {name: f"t.{name}" for name in TRACE}
    values["__detail"] = f"coalesce(nullif(concat_ws('; ', {', '.join(sentences)}), ''), t.__detail)"
    joins = " ".join(f"left join notes as {end}_note on {end}_note.id = t.__{end}" for end in ENDS)
    return f"with notes as ({notes}) select t.__n, {sql.select_list(values)} from {traces} as t {joins}"


def remapping_notes(ids: str, old: ComparedGraph, new: ComparedGraph) -> str:
    """A `note` for each `__n` of a query, if the mappings differ on an `id` that the query gives it."""
    notes = _best(_notes(ids, new, old, "object_id", is_old=False), _notes(ids, old, new, "object_id", is_old=True))
    return f"select i.__n, min(m.note) as note from ({ids}) as i join ({notes}) as m on m.id = i.id group by 1"


def known_ids(rows: Rows, content: Content) -> str:
    """Each row's `__n`, beside each `id` that it has or that its source wrote."""
    former = ["equivalent_identifiers"] if content.kind == "nodes" else [f"original_{end}" for end in ENDS]
    ids = f"concat_ws({sql.SEPARATOR}, __former, {', '.join(map(rows.value, (*content.ids, *former)))})"
    return f"select __n, unnest({sql.items(ids)}) as id from ({rows.query}) as t"


def _notes(ids: str, graph: ComparedGraph, rival: ComparedGraph, column: str, *, is_old: bool) -> str:
    """An `id` and a `note` for each mapping that one graph has and its rival lacks, whose column is one of the ids."""
    does = "' no longer maps '" if is_old else "', line ' || cast(m.line as text), ' now maps '"
    ours, theirs = (
        f"select m.* from ({each.mappings}) as m semi join ({ids}) as i on i.id = m.{column}" for each in (graph, rival)
    )
    return f"""
        select m.{column} as id,
            concat(coalesce(m.file, 'a mapping'), {does}, m.object_id, ' to ', m.subject_id) as note
        from ({ours}) as m anti join ({theirs}) as r on r.object_id = m.object_id and r.subject_id = m.subject_id"""


def _best(*notes: str) -> str:
    """One note for each id, from the first query that has any."""
    ranked = sql.union(f"select *, {rank} as rank from ({query}) as t" for rank, query in enumerate(notes))
    return f"select id, note from ({ranked}) as t qualify row_number() over (partition by id order by rank, note) = 1"
