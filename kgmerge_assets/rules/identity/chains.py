"""Following chains of mappings. Each round doubles the distance covered, so a chain of a million takes twenty.

The rows given have `place`, `subject_id` and `object_id`, and no object twice. They are followed by `place`,
since integers join faster than ids.
"""

from dataclasses import dataclass

from kgmerge_assets.engines.workspace import Workspace


def _links(rows: str) -> str:
    return f"select a.place, b.place as ahead from {rows} as a join {rows} as b on a.subject_id = b.object_id"


@dataclass(frozen=True)
class Roots:
    """Where chains end."""

    # The `place` and `root` of each row whose subject maps on. None if there is no such row.
    chained: str | None
    # How many rows lead into a cycle. Their root is null.
    endless: int = 0

    def added_to(self, rows: str) -> str:
        """The rows with `root`, the id at the end of their chain."""
        if not self.chained:
            return f"(select *, subject_id as root from {rows} as t)"
        return f"""(
            select r.*, case when e.place is null then r.subject_id else e.root end as root
            from {rows} as r left join {self.chained} as e on r.place = e.place)"""


def follow(space: Workspace, rows: str) -> Roots:
    held = space.enter_context(Workspace(space.engine))
    links = held.keep(f"select place, ahead, false as ended from ({_links(rows)}) as t")
    before, unended = None, space.count(links)
    if not unended:
        return Roots(None)
    # Each round ends some chain until only those that never end are left.
    while unended and unended != before:
        with held:
            following = Workspace(space.engine)
            links = following.keep(f"""
                select a.place, coalesce(b.ahead, a.ahead) as ahead, coalesce(b.ended, true) as ended
                from {links} as a left join {links} as b on a.ahead = b.place where not a.ended
                union all select place, ahead, ended from {links} where ended""")
        held.push(following)
        before, unended = unended, space.count(links, "not ended")
    roots = space.keep(f"""
        select l.place, case when l.ended then r.subject_id end as root
        from {links} as l join {rows} as r on l.ahead = r.place""")
    held.close()
    return Roots(roots, unended)


def onward(space: Workspace, rows: str, starts: str) -> str:
    """The `place` of each row that lies on the way from one of the starting places to the end of its chain."""
    held = space.enter_context(Workspace(space.engine))
    reached, jumps = held.keep(f"select place from {starts} as t"), held.keep(_links(rows))
    while space.count(jumps):
        with held:
            following = Workspace(space.engine)
            reached = following.keep(f"""
                select place from {reached}
                union select j.ahead from {reached} as r join {jumps} as j on r.place = j.place""")
            jumps = following.keep(f"select a.place, b.ahead from {jumps} as a join {jumps} as b on a.ahead = b.place")
        held.push(following)
    return reached
