"""Finding the input rows that lack a field which the project requires."""

from kgmerge_assets.graph.joined_graph import joined, joined_rows, rejected_rows
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.model import sql
from kgmerge_assets.model.schema import KINDS, Kind
from kgmerge_assets.qc.tally import KEPT, Listing

TABLE = "missing_required_fields"


def listings(build: Build, source: str) -> dict[str, Listing]:
    """The rows that lack each field are counted by file, with the first one's line."""
    gate = build.settings.gates.required_fields
    fields = [(kind, name) for kind in KINDS for name in dict.fromkeys(getattr(gate, kind, ()))]
    if not (gaps := [query for kind, name in fields for query in _gaps(build, source, kind, name)]):
        return {}
    query = f"""
        select _file as file, min({sql.LINE}) as line, kind, field, count(*) as n
        from ({sql.union(gaps)}) as t group by _file, kind, field"""
    return {TABLE: Listing(query, ("file", "line", "kind", "field"), KEPT)}


def _gaps(build: Build, source: str, kind: Kind, name: str) -> list[str]:
    ingested, found = joined(build, source, kind).ingested, []
    if ingested.accepted.rows:
        rows = joined_rows(build, source, kind)
        found.append(rows.where(f"{rows.value(name)} is null"))
    if ingested.rejected.rows:
        # A row without an id or an end never got as far as the others.
        found.append(rejected_rows(build, source, kind).where(f"lower(reason) = {sql.text(f'no {name.lower()}')}"))
    return [each.select([], _file="_file", _row="_row", kind=sql.text(kind), field=sql.text(name)) for each in found]
