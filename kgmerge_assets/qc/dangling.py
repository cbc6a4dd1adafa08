"""The edges with an end that is no node: by prefix, by missing id, and a few in full."""

from kgmerge_assets.graph.pruned_graph import flagged_edges, pruned_graph
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import rank
from kgmerge_assets.model.schema import ENDS, TRIPLE
from kgmerge_assets.qc.tally import KEPT, Listing, counted
from kgmerge_assets.rules import pruning

MOST_MISSED = 50


def loose_edges(build: Build, source: str) -> int:
    """How many of a source's edges lack an end and stay, since the project does not prune."""
    return pruned_graph(build, source).summary.counts.get(pruning.KEPT_DANGLING, 0)


def _lacking(build: Build, source: str) -> str | None:
    if not pruned_graph(build, source).summary.dangling and not loose_edges(build, source):
        return None
    ends = ", ".join(f"case when _missing in ('{end}', 'both') then {end} end as missing_{end}" for end in ENDS)
    return f"select *, {ends} from {flagged_edges(build, source)} where __outcome <> {sql.text(pruning.FILTERED)}"


def lacking_edges(build: Build) -> str | None:
    """A query of any such edges: `__rank`, the triple, and `missing_*` and `written_*` for each end."""
    written = ", ".join(f"coalesce(__former_{end}, {end}) as written_{end}" for end in ENDS)
    queries = [
        f"""select {rank(position)} as __rank, subject, predicate, object, missing_subject, missing_object, {written}
            from ({query}) as t"""
        for source, position in build.project.ranks.items()
        if (query := _lacking(build, source))
    ]
    return sql.union(queries) if queries else None


def missing_ids(edges: str) -> Listing:
    """Each edge counts once for each id that it lacks."""
    others = {"subject": "true", "object": "missing_object is distinct from missing_subject"}
    ends = sql.union(
        f"""select missing_{end} as id, subject, predicate, object from ({edges}) as t
            where missing_{end} is not null and {condition}"""
        for end, condition in others.items()
    )
    return counted(ends, {"id": "id"}, most=MOST_MISSED, example="min(concat_ws(' ', subject, predicate, object))")


def source_listings(build: Build, source: str) -> dict[str, Listing]:
    if not (edges := _lacking(build, source)):
        return {}
    prefixes = {
        f"missing_{end}": sql.case([(f"missing_{end} is not null", sql.prefix(f"missing_{end}"))]) for end in ENDS
    }
    firsts = f"select min(_row) as _row, count(*) as n from ({edges}) as t group by {', '.join(prefixes.values())}"
    samples = f"""
        select d._file as file, d.{sql.LINE} as line, {sql.names(TRIPLE, "d")}, d._missing as missing, f.n
        from ({edges}) as d join ({firsts}) as f on f._row = d._row"""
    return {
        "dangling_prefixes": counted(edges, {"source": sql.text(source), **prefixes}),
        "dangling_samples": Listing(samples, ("file", "line", *TRIPLE, "missing"), KEPT),
    }
