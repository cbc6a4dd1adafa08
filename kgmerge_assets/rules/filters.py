"""What each filter removes. Rows here have `__sources`: the stored list of the sources that gave them."""

from collections.abc import Iterable, Mapping, Sequence

from kgmerge_assets import biolink
from kgmerge_assets.model import sql
from kgmerge_assets.model.curies import bare
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import ID_COLUMNS, Column, Kind
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.model.typed import typed_query
from kgmerge_assets.read.kgx.declared import stored_forms
from kgmerge_assets.rules.identity.lookup_rules import STRICT, STRICT_RULE
from kgmerge_assets.settings.graph_settings import Filter, Match, Pattern

Numbered = Sequence[tuple[int, Filter]]
# The name and number of what a source's `attach` removes. It goes before the project's own filters.
ATTACH, ATTACH_RULE = "attach", -2


def overlaps(stored_list: str, values: Iterable[str]) -> str:
    """Whether a value, or an item of a list, is one of these."""
    matching = f"list_filter({sql.items(stored_list)}, lambda __item: {sql.one_of('__item', values)})"
    return f"coalesce(len({matching}) > 0, false)"


def terms(given: Iterable[str], descendants: bool = True) -> list[str]:
    """Categories or predicates, which may be written without `biolink:`."""
    full = {term if ":" in term else f"biolink:{term}" for term in given} | set(given)
    return sorted(full.union(*map(biolink.descendants, full)) if descendants else full)


def asserted(edges: Rows, predicates: Iterable[str]) -> Query:
    """The triples of the edges that have one of these Biolink predicates, and are not negated."""
    chosen = sql.one_of("predicate", (f"biolink:{name}" for name in predicates))
    return f"select subject, predicate, object from {edges.relation} as t where {chosen} and {_is_asserted(edges)}"


def _is_asserted(edges: Rows) -> str:
    return f"coalesce({edges.value('negated')}, 'false') = 'false'"


def is_by_source_alone(rule: Filter) -> bool:
    return rule.match is not None and rule.match.conditions == {"source"}


def first_removals(rules: Numbered, rows: Rows, key: str, columns: Mapping[str, Column], nodes: Query = "") -> Query:
    """`__key` and `__rule` (the first rule's number) of each row that one of these row-by-row filters removes."""
    return earliest(
        f"select __key, {number} as __rule from ({removed(rule, rows, key, columns, nodes)}) as t"
        for number, rule in rules
    )


def earliest(removals: Iterable[Query]) -> Query:
    """Queries of `__key` and `__rule` as one, with the first rule that removes each row."""
    return f"""
        with removals as ({sql.union(removals)})
        select __key, min(__rule) as __rule from removals group by __key"""


def rule_name(rules: Sequence[Filter], number: str) -> str:
    names = {ATTACH_RULE: ATTACH, STRICT_RULE: STRICT} | {index: rule.name for index, rule in enumerate(rules)}
    return sql.case((f"{number} = {index}", sql.text(name)) for index, name in names.items())


def removed(rule: Filter, rows: Rows, key: str, columns: Mapping[str, Column], nodes: Query) -> Query:
    """`__key` of each row that the filter removes. `nodes` has the `id` and `category` of the edges' ends."""
    exposed = _not_exempt(rule, rows)
    if rule.drop_patterns:
        return _matching_patterns(rule.drop_patterns, exposed, key, nodes)
    if rule.drop_less_specific:
        return _less_specific(rows, exposed, key)
    if rule.match is None:
        return sql.empty({"__key": "bigint"})
    condition = " and ".join(_conditions(rule.match, rule.kind, rows)) or "true"
    judged = typed_query(exposed, columns, __key=key, __matches=condition)
    matches = f"__matches and {holds(rule.match.sql)}" if rule.match.sql else "__matches"
    return f"""
        with judged as ({judged})
        select __key from judged as t where {"not" if rule.keeps else ""} ({matches})"""


def holds(condition: str) -> str:
    """A user's SQL condition, false where it is null. The line break ends any comment in it."""
    return f"coalesce(({condition}\n), false)"


def _conditions(match: Match, kind: Kind, rows: Rows) -> Iterable[str]:
    if match.source is not None:
        yield overlaps("__sources", match.source)
    if match.column and match.values is not None:
        yield _has_value(rows.value(match.column), match.values)
    if match.category is not None:
        yield overlaps(rows.value("category"), terms(match.category, match.descendants))
    if match.predicate is not None:
        yield sql.one_of("predicate", terms(match.predicate, match.descendants))
    if match.prefix is not None:
        wanted = [bare(prefix).lower() for prefix in match.prefix]
        yield sql.any_of(sql.one_of(f"lower({sql.prefix(end)})", wanted) for end in ID_COLUMNS[kind])
    if match.under is not None:
        yield "__is_under"


def marked_under(rows: Rows, kind: Kind, terms_below: Relation) -> Rows:
    """The rows with `__is_under`: whether the node, or an end of the edge, is one of some distinct `id`s."""
    joins = " ".join(f"left join {terms_below} as u_{end} on u_{end}.id = t.{end}" for end in ID_COLUMNS[kind])
    is_under = sql.any_of(f"u_{end}.id is not null" for end in ID_COLUMNS[kind])
    return Rows(f"select t.*, {is_under} as __is_under from {rows.relation} as t {joins}", rows.columns)


def of_low_degree(rule: Filter, nodes: Rows, edges: Rows, edge_key: str) -> Query:
    """`__key` of each node with too few edges. Rows with one `edge_key` will merge, so they are one edge."""
    return f"""
        with keyed as (select subject, object, {edge_key} as edge from {edges.relation} as t),
        ends as (select unnest([subject, object]) as id, edge from keyed),
        connected as (select id from ends group by id having count(distinct edge) >= {rule.min_degree})
        select n.__rank as __key from {_not_exempt(rule, nodes).relation} as n
        anti join connected as c on c.id = n.id"""


def unattached_edges(edges: Rows, anchors: Query) -> Query:
    """`__key` and `__rule` of each edge that has no end among the ids of `anchors`."""
    return f"""
        with anchors as not materialized ({anchors})
        select e._row as __key, {ATTACH_RULE} as __rule from {edges.relation} as e
        anti join anchors as s on s.id = e.subject anti join anchors as o on o.id = e.object"""


def unneeded_rows(nodes: Rows, edges: Rows, attached: Sequence[str]) -> Query:
    """`__key` and `__rule` of each attached source's row that would merge into a node which its edges do not touch."""
    is_attached = sql.one_of("_source", attached)
    return f"""
        with node_rows as not materialized (select _source, __rank, id from {nodes.relation} as t),
        anchors as (select id from node_rows where not ({is_attached})),
        ends as (select _source, unnest([subject, object]) as id from {edges.relation} as t),
        merging as (select n.* from node_rows as n semi join anchors as a on a.id = n.id where {is_attached})
        select n.__rank as __key, {ATTACH_RULE} as __rule
        from merging as n anti join ends as e on e._source = n._source and e.id = n.id"""


def unneeded_nodes(nodes: Rows, edges: Rows, unattached: Sequence[str]) -> Query:
    """`__key` of each node that only attached sources give, and that no edge touches."""
    return f"""
        with ends as (select unnest([subject, object]) as id from {edges.relation} as t),
        attached as ({nodes.where(f"not {overlaps('__sources', unattached)}").query})
        select n.__rank as __key from attached as n anti join ends as e on e.id = n.id"""


def _not_exempt(rule: Filter, rows: Rows) -> Rows:
    return rows.where(f"not {overlaps('__sources', rule.exempt)}") if rule.exempt else rows


def _has_value(value: str, wanted: Sequence[str]) -> str:
    """Text must be as written. A number is found by its value, and a boolean in any letter case."""
    # YAML's `true` is to find a file's `True` and `TRUE`.
    spellings = [form for word in wanted if word in ("true", "false") for form in (word.title(), word.upper())]
    return overlaps(value, [*wanted, *spellings, *(form for word in wanted for form in stored_forms(word))])


def _matching_patterns(patterns: Iterable[Pattern], edges: Rows, key: str, nodes: Query) -> Query:
    def matches(pattern: Pattern) -> str:
        parts = {"s.category": pattern.subject, "e.predicate": pattern.predicate, "o.category": pattern.object}
        return " and ".join(overlaps(value, terms([term])) for value, term in parts.items() if term) or "true"

    return f"""
        with known_nodes as not materialized ({nodes})
        select e.{key} as __key from {edges.relation} as e
        left join known_nodes as s on s.id = e.subject left join known_nodes as o on o.id = e.object
        where {" or ".join(f"({matches(pattern)})" for pattern in patterns)}"""


def _less_specific(edges: Rows, exposed: Rows, key: str) -> Query:
    """A negated edge neither implies nor is implied here. A symmetric predicate is implied from either direction."""
    pairs = ", ".join(
        f"({sql.text(narrow)}, {sql.text(broad)}, {biolink.PREDICATES[broad].symmetric})"
        for narrow in biolink.PREDICATES
        for broad in sorted(biolink.ancestors(narrow) & biolink.PREDICATES.keys() - {narrow})
    )
    is_asserted = _is_asserted(edges)
    return f"""
        with broader as (select * from (values {pairs}) as p(narrow, broad, either_way)),
        triples as (select distinct subject, predicate, object from {edges.where(is_asserted).relation} as t),
        implied as (
            select e.subject, p.broad, e.object, p.either_way
            from triples as e join broader as p on p.narrow = e.predicate),
        both_ways as (
            select subject, broad, object from implied
            union all select object, broad, subject from implied where either_way)
        select e.{key} as __key from ({exposed.where(is_asserted).query}) as e
        semi join both_ways as i on i.subject = e.subject and i.broad = e.predicate and i.object = e.object"""
