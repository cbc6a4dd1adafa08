"""The queries of the two denormalized tables, over the release's other tables by their names."""

from collections.abc import Iterable, Mapping, Sequence

from kgmerge_assets.model import sql
from kgmerge_assets.model.schema import ENDS, Column, Schema
from kgmerge_assets.model.sql import Query
from kgmerge_assets.model.typed import sql_type

# Each term's `closure` and `descendant` lists, with their labels.
TERMS = "closure_terms"
Values = dict[str, str]
_EVIDENCE = ("has_evidence", "publications")
_TAXON = {"taxon": "in_taxon", "taxon_label": "in_taxon_label"}


def field_table(predicate: str) -> str:
    """The table of each subject's `object` and `closure` lists by one predicate, with their labels."""
    return f"node_{predicate}"


def list_columns(table: str) -> dict[str, str]:
    """The columns of `TERMS` or of a `field_table`, with their SQL types."""
    lists = ("closure", "descendant" if table == TERMS else "object")
    return {"id": "text"} | {f"{name}{end}": "text[]" for name in lists for end in ("", "_label")}


def edges_query(columns: Schema, nodes: Schema, fields: Mapping[str, bool], bookkeeping: Iterable[str]) -> Query:
    """`fields` has the edge columns that name nodes, each with whether it gets those nodes' ancestors."""
    edges, nodes = _by_lower_name(columns), _by_lower_name(nodes)
    added = {"evidence_count": _evidence_count(edges), "grouping_key": _grouping_key(edges)}
    joins = []
    for number, (field, with_ancestors) in enumerate(fields.items()):
        # An edition may lack the sources that have the column.
        column = edges.get(field.lower())
        ids = _as_text(sql.names([field], "e"), column) if column else sql.NULL_TEXT
        expand = _of_many_nodes if column and column.is_list else _details
        values, join = expand(ids, nodes, with_ancestors, f"f{number}")
        if field.lower() in ENDS:
            values |= _taxon(field, edges, nodes, f"f{number}")
        added |= {f"{field}_{suffix}": value for suffix, value in values.items()}
        joins.append(join)
    return _select("edges", "e", [*columns, *bookkeeping], added, joins)


def nodes_query(columns: Schema, predicates: Sequence[str], bookkeeping: Iterable[str]) -> Query:
    added = {"namespace": _namespace(_by_lower_name(columns), "n")}
    joins = [f"left join {TERMS} as t on t.id = n.id"]
    for number, predicate in enumerate(predicates):
        alias = f"p{number}"
        joins.append(f"left join {sql.name(field_table(predicate))} as {alias} on {alias}.id = n.id")
        added |= _listed(predicate, f"{alias}.object")
        added |= {f"{predicate}_{name}": f"{alias}.{name}" for name in ("closure", "closure_label")}
    return _select("nodes", "n", [*columns, *bookkeeping], added | _listed("has_descendant", "t.descendant"), joins)


def _by_lower_name(columns: Schema) -> Schema:
    return {name.lower(): Column(column.item, column.is_array) for name, column in columns.items()}


def _select(table: str, alias: str, own: Iterable[str], added: Values, joins: Iterable[str]) -> Query:
    """An added column replaces one of the table's own that has its name."""
    replaced = set(map(str.lower, added))
    kept = {name: sql.names([name], alias) for name in own if name.lower() not in replaced}
    return f"select {sql.select_list(kept | added)} from {table} as {alias} {' '.join(joins)}"


def _listed(name: str, items: str) -> Values:
    return {name: items, f"{name}_label": f"{items}_label", f"{name}_count": _length(items)}


def _length(items: str) -> str:
    return f"cast(coalesce(len({items}), 0) as bigint)"


def _evidence_count(edges: Schema) -> str:
    counts = (
        _length(f"e.{name}") if edges[name].is_list else f"cast(e.{name} is not null as bigint)"
        for name in _EVIDENCE
        if name in edges
    )
    return " + ".join(counts) or "cast(0 as bigint)"


def _grouping_key(edges: Schema) -> str:
    negated = ["coalesce(replace(cast(e.negated as text), 'true', 'NOT'), '')"] if "negated" in edges else []
    return f"concat_ws('|', {', '.join(['e.subject', *negated, 'e.predicate', 'e.object'])})"


def _node_value(nodes: Schema, name: str, alias: str) -> str:
    return sql.names([name], alias) if name in nodes else sql.NULL_TEXT


def _namespace(nodes: Schema, alias: str) -> str:
    """The node's own, if it has one, or else its id's prefix."""
    prefix = sql.prefix(f"{alias}.id")
    if "namespace" not in nodes:
        return prefix
    return f"coalesce({_first_text(nodes, 'namespace', alias)}, {prefix})"


def _first_text(nodes: Schema, name: str, alias: str) -> str:
    """A node's value as text, or its first item."""
    return f"cast({_node_value(nodes, name, alias)}{'[1]' if nodes.get(name, Column()).is_list else ''} as text)"


def _taxon(field: str, edges: Schema, nodes: Schema, alias: str) -> Values:
    """An edge keeps a column of its own that the nodes have nothing for."""
    return {
        suffix: _node_value(nodes, name, alias)
        for suffix, name in _TAXON.items()
        if name in nodes or f"{field}_{suffix}".lower() not in edges
    }


def _details(identifier: str, nodes: Schema, with_ancestors: bool, alias: str) -> tuple[Values, str]:
    """What is added about the node with an id, and the joins that find it."""
    values = {
        "label": _node_value(nodes, "name", alias),
        "category": _node_value(nodes, "category", alias),
        "namespace": f"case when {alias}.id is not null then {_namespace(nodes, alias)} end",
    }
    join = f"left join nodes as {alias} on {alias}.id = {identifier}"
    if with_ancestors:
        # A node outside the hierarchy is its own only ancestor.
        for name, own in (("closure", f"{alias}.id"), ("closure_label", _first_text(nodes, "name", alias))):
            values[name] = f"coalesce({alias}_term.{name}, case when {own} is not null then [{own}] end)"
        join += f" left join {TERMS} as {alias}_term on {alias}_term.id = {alias}.id"
    return values, join


def _as_text(value: str, column: Column) -> str:
    wanted = sql_type(Column(is_list=column.is_list))
    return value if sql_type(column) == wanted else f"cast({value} as {wanted})"


def _of_many_nodes(ids: str, nodes: Schema, with_ancestors: bool, alias: str) -> tuple[Values, str]:
    """For a list of ids, each value is the set over its nodes, so that an edge stays one row."""
    values, join = _details("i.id", nodes, with_ancestors, "n")
    lists = {"closure", "closure_label"}
    lists |= {key for key, name in (("label", "name"), ("category", "category")) if nodes.get(name, Column()).is_list}
    sets = {key: _united(value, key in lists) for key, value in values.items()}
    query = f"""
        with __lists as (select distinct {ids} as ids from edges as e),
        __items as (select ids, unnest(ids) as id from __lists)
        select i.ids, {sql.select_list(sets)} from __items as i {join} group by i.ids"""
    return {key: f"{alias}.{key}" for key in sets}, f"left join ({query}) as {alias} on {alias}.ids = {ids}"


def _united(value: str, is_list: bool) -> str:
    """Aggregate: the sorted set of the values or of their items, or null."""
    items = f"list({value}) filter (where {value} is not null)"
    return f"list_sort(list_distinct({f'flatten({items})' if is_list else items}))"
