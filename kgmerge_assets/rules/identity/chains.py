"""Following chains of mappings. Each round doubles the distance covered, so a chain of a million takes twenty.

The rows given have `row_rank`, `subject_id` and `object_id`, and no object twice. They are followed by `row_rank`,
since integers join faster than ids.
"""

from dataclasses import dataclass

from kgmerge_assets.engines.workspace import Workspace
from kgmerge_assets.model.sql import Query, Relation


def _steps(rows: Relation) -> Query:
    """Each row whose subject maps on, with the rank of the row `ahead` that maps it."""
    return f"select a.row_rank, b.row_rank as ahead from {rows} as a join {rows} as b on a.subject_id = b.object_id"


@dataclass(frozen=True)
class Roots:
    """Where chains end."""

    # The `row_rank` and `root` of each row whose subject maps on. None if there is no such row.
    chained: Relation | None
    # How many rows lead into a cycle. Their root is null.
    endless: int = 0

    def added_to(self, rows: Relation) -> Relation:
        """The rows with `root`, the id at the end of their chain."""
        if not self.chained:
            return Relation.of(f"select *, subject_id as root from {rows} as t")
        return Relation.of(f"""
            select r.*, case when e.row_rank is null then r.subject_id else e.root end as root
            from {rows} as r left join {self.chained} as e on r.row_rank = e.row_rank""")


def follow(space: Workspace, rows: Relation) -> Roots:
    """Find where each row's chain ends. Each round's table is dropped once the next one is made."""
    held = space.enter_context(Workspace(space.engine))
    steps = held.keep(f"select row_rank, ahead, false as ended from ({_steps(rows)}) as t")
    before, unended = None, space.count(steps)
    if not unended:
        return Roots(None)
    # Each round ends some chain until only those that never end are left.
    while unended and unended != before:
        with held:
            following = Workspace(space.engine)
            steps = following.keep(f"""
                select a.row_rank, coalesce(b.ahead, a.ahead) as ahead, coalesce(b.ended, true) as ended
                from {steps} as a left join {steps} as b on a.ahead = b.row_rank where not a.ended
                union all select row_rank, ahead, ended from {steps} where ended""")
        held.push(following)
        before, unended = unended, space.count(steps, "not ended")
    roots = space.keep(f"""
        select l.row_rank, case when l.ended then r.subject_id end as root
        from {steps} as l join {rows} as r on l.ahead = r.row_rank""")
    held.close()
    return Roots(roots, unended)


def onward(space: Workspace, rows: Relation, starts: Relation) -> Relation:
    """The `row_rank` of each row that lies on the way from one of the starting rows to the end of its chain."""
    held = space.enter_context(Workspace(space.engine))
    reached, jumps = held.keep(f"select row_rank from {starts} as t"), held.keep(_steps(rows))
    while space.count(jumps):
        with held:
            following = Workspace(space.engine)
            reached = following.keep(f"""
                select row_rank from {reached}
                union select j.ahead from {reached} as r join {jumps} as j on r.row_rank = j.row_rank""")
            jumps = following.keep(
                f"select a.row_rank, b.ahead from {jumps} as a join {jumps} as b on a.ahead = b.row_rank"
            )
        held.push(following)
    return reached
