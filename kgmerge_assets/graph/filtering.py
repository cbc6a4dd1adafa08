"""Checking filters against the graph's columns, and running those that need the whole graph."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import duckdb
import pyarrow as pa

from kgmerge_assets import biolink
from kgmerge_assets.engines.base import Workspace
from kgmerge_assets.graph.joined_graph import having, input_columns, joined_graph, joined_rows
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.stage import WHOLE, Recipe, partitioned
from kgmerge_assets.incremental.stored import Table, store
from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import UsageError, suggestion
from kgmerge_assets.model.query import Rows, stacked
from kgmerge_assets.model.schema import Kind, Schema, unify
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.model.typed import typed_query
from kgmerge_assets.rules import filters, node_merge
from kgmerge_assets.rules.components import components, numbered
from kgmerge_assets.rules.pruning import without
from kgmerge_assets.settings.graph_settings import Filter
from kgmerge_assets.system.paths import AnyPath


def attached_sources(build: Build) -> list[str]:
    return [name for name, source in build.project.sources.items() if source.attach]


def unattached_sources(build: Build) -> list[str]:
    return [name for name, source in build.project.sources.items() if not source.attach]


def filter_columns(build: Build, kind: Kind, columns: Schema) -> Schema:
    """What a filter may name. In an edition, that includes the columns of the sources that it leaves out."""
    if not build.project.edition:
        return columns
    own = Rows.none(columns)
    return columns | {name: column for name, column in input_columns(build.main, kind).items() if not own.has(name)}


def checked_filters(
    build: Build, rules: Sequence[Filter], kind: Kind, columns: Callable[[], Schema]
) -> filters.Numbered:
    """The filters of one kind with their numbers. A column that no source has is a mistake, not a match of nothing."""
    chosen = [(build.settings.filters.index(rule), rule) for rule in rules if rule.kind == kind]
    for _, rule in chosen:
        schema = filter_columns(build, kind, columns())
        match, known = rule.match, Rows.none(schema)
        if match and match.column and not known.has(match.column):
            hint = suggestion(match.column, known.columns)
            raise UsageError(f"The filter '{rule.name}' names the column '{match.column}', which no {kind} have.{hint}")
        if match and match.sql:
            trial = f"select 1 from ({typed_query(known, schema)}) as t where {filters.holds(match.sql)}"
            if problem := build.engine.problem_with(trial):
                raise UsageError(f"The filter '{rule.name}' has a SQL condition that cannot run: {problem}")
        for holder, column, term in rule.terms:
            _check_term(build.main, rule, holder, column, term)
    return chosen


def _withholding_filters(build: Build) -> list[Filter]:
    """In an edition: the filters that remove a source's nodes, and its own `drop_nodes` that need no other row."""
    if not (edition := build.project.edition):
        return []
    own = build.main.project.settings.editions[edition].filters
    return [
        rule
        for rule in build.project.settings.filters
        if rule.kind == "nodes" and rule.match and not rule.needs_whole_graph
        if filters.is_by_source_alone(rule) or (rule in own and not rule.keeps)
    ]


@partitioned(
    Table, lambda build: [WHOLE] if _withholding_filters(build) else [], upstream=[joined_graph], settings=["filters"]
)
def left_out_nodes(build: Build, _: str) -> Recipe[Table]:
    """`_source`, `_row` and `by_source` of the node rows that those filters remove, judged before any id is mapped."""
    columns = filter_columns(build, "nodes", unify([input_columns(build, "nodes"), node_merge.ALWAYS]))
    rules = checked_filters(build, _withholding_filters(build), "nodes", columns.copy)

    def make(folder: AnyPath) -> Table:
        sources = {name: joined_rows(build, name, "nodes") for name in having(build, "nodes")}
        rows = stacked(sources, columns, build.project.ranks)
        rows = Rows(f"select *, _source as __sources from ({rows.query}) as t", rows.columns)
        of_sources = [number for number, rule in rules if filters.is_by_source_alone(rule)]
        removals = (
            f"select __key, {number in of_sources} as by_source "
            f"from ({filters.removed(rule, rows, '__rank', columns, '')}) as t"
            for number, rule in rules
        )
        # A filter by values judges the merged node, so it may keep a row for the sake of another with the same id.
        query = f"""
            with removed as (
                select __key, bool_or(by_source) as by_source from ({sql.union(removals)}) as t group by __key),
            judged as (
                select n._source, n._row, n.id, r.by_source
                from ({rows.query}) as n left join removed as r on r.__key = n.__rank),
            kept as (select id from judged where by_source is null)
            select _source, _row, by_source from judged where by_source
            union all
            select j._source, j._row, j.by_source
            from judged as j anti join kept as k on k.id = j.id where not j.by_source"""
        with running(rule for _, rule in rules):
            return store(build.engine, query, folder, "rows")

    return Recipe(make, {"the node columns": columns, "filters": rules})


def nodes_that_map(build: Build, source: str, *, by_values: bool) -> Rows:
    """A source's nodes whose other ids and replacements count. A row that an edition leaves out maps nothing there.

    Without `by_values`, only filters by source count.
    """
    nodes = joined_rows(build, source, "nodes")
    for output in left_out_nodes.each(build).values():
        stored = output.summary.relation(build.engine, output.folder)
        left_out = f"select _row from {stored} where _source = {sql.text(source)} and (by_source or {by_values})"
        nodes = Rows(without(nodes.query, left_out, "_row"), nodes.columns)
    return nodes


def _check_term(build: Build, rule: Filter, kind: Kind, column: str, term: str) -> None:
    """A category or predicate that neither Biolink nor any row has is taken to be misspelt."""
    spellings = filters.terms([term], descendants=False)
    known = set(biolink.CATEGORIES if column == "category" else biolink.PREDICATES)
    if known.isdisjoint(spellings):
        known |= build.once(f"each {column} of the {kind}", lambda: _terms_in_use(build, kind, column))
    if known.isdisjoint(spellings):
        hint = suggestion(term.removeprefix("biolink:"), sorted(name.removeprefix("biolink:") for name in known))
        raise UsageError(
            f"The filter '{rule.name}' names the {column} '{term}', which neither Biolink {biolink.VERSION} "
            f"nor any of the {kind} have.{hint or ' Correct it, or remove it.'}"
        )


def _terms_in_use(build: Build, kind: Kind, column: str) -> set[str]:
    rows = stacked(
        {name: joined_rows(build, name, kind) for name in having(build, kind)}, [column], build.project.ranks
    )
    items = f"select unnest({sql.items(sql.name(column))}) as term from ({rows.query}) as t"
    return {term for (term,) in build.engine.rows(f"select distinct term from ({items}) as t")}


@contextmanager
def running(rules: Iterable[Filter]) -> Iterator[None]:
    """Explains the failure of a SQL condition that is valid, but not for some row's values."""
    try:
        yield
    except (duckdb.DataError, duckdb.InvalidInputException) as error:
        names = " or ".join(f"'{rule.name}'" for rule in rules if rule.match and rule.match.sql)
        if not names:
            raise
        raise UsageError(
            f"The filter {names} has a SQL condition that fails on a row: {str(error).splitlines()[0]}\n"
            "Make it hold for every value, for example with `try_cast`."
        ) from error


def late_removals(
    build: Build, graph: dict[Kind, Rows], columns: dict[Kind, Schema], edge_key: str, known: Query, space: Workspace
) -> dict[Kind, Query]:
    """Run the late filters in order over stacked rows. Returns queries of `_source`, `_row` and `_filter`.

    `edge_key` is equal for edge rows that will merge. `known` is a query of the `id` of each node of the project,
    also of one that is filtered or that this edition lacks.
    """
    unfiltered, graph = graph, dict(graph)
    removals = {kind: [sql.empty({"_source": "text", "_row": "bigint", "_filter": "text"})] for kind in graph}

    def remove(kind: Kind, keys: Query, name: str) -> Relation:
        rows = graph[kind]
        gone = space.keep(f"""
            select t._source, t._row, t.__rank, {rows.value("id", "t")} as id
            from ({rows.query}) as t semi join ({keys}) as k on k.__key = t.__rank""")
        removals[kind].append(f"select _source, _row, {sql.text(name)} from {gone}")
        graph[kind] = Rows(without(rows.query, f"select __rank from {gone}", "__rank"), rows.columns)
        return gone

    if attached_sources(build):
        keys = filters.unneeded_nodes(graph["nodes"], graph["edges"], unattached_sources(build))
        remove("nodes", keys, filters.ATTACH)
    for rule in build.settings.late_filters:
        checked_filters(build, [rule], rule.kind, columns[rule.kind].copy)
        if rule.min_component_size:
            keys = _in_small_components(build, graph, rule, space)
        elif rule.min_degree:
            keys = filters.of_low_degree(rule, graph["nodes"], graph["edges"], edge_key)
        else:
            rows = graph[rule.kind]
            if rule.under:
                terms = [_canonical_term(build, rule, term, unfiltered, known) for term in rule.under]
                rows = filters.marked_under(
                    rows, rule.kind, _terms_below(terms, followed(build, rule), graph["edges"], space)
                )
            schema = filter_columns(build, rule.kind, columns[rule.kind])
            keys = filters.removed(rule, rows, "__rank", schema, graph["nodes"].query)
        with running([rule]):
            gone = remove(rule.kind, keys, rule.name)
        if rule.kind == "nodes":
            edges = graph["edges"].query
            ends = (
                f"select e.__rank as __key from ({edges}) as e join {gone} as n on n.id = e.{end}"
                for end in ("subject", "object")
            )
            remove("edges", sql.union(ends), rule.name)
    return {kind: sql.union(queries) for kind, queries in removals.items()}


def _canonical_term(build: Build, rule: Filter, term: str, graph: dict[Kind, Rows], known: Query) -> str:
    """A term under the id that mappings gave it. One that the graph lacks is taken to be misspelt."""
    nodes, edges, given = graph["nodes"], graph["edges"], sql.text(term)
    searches = (
        f"select id from ({nodes.query}) as t where id = {given}",
        f"select id from ({nodes.query}) as t where {filters.overlaps(nodes.value('equivalent_identifiers'), [term])}",
        f"select {given} from ({edges.query}) as t where subject = {given} or object = {given}",
        f"select id from ({known}) as t where id = {given}",
    )
    for search in searches:
        if rows := build.engine.rows(f"{search} order by 1 limit 1"):
            return str(rows[0][0])
    raise UsageError(
        f"The filter '{rule.name}' names '{term}' in `under`, but no node or edge has that id. "
        "Correct it, or add its ontology as a source."
    )


def followed(build: Build, rule: Filter) -> list[str]:
    """The predicates that a filter's `under` follows."""
    closure, via = build.settings.closure, rule.match.via if rule.match else None
    return sorted({"subclass_of", *(closure.predicates if closure and via is None else via or ())})


def _terms_below(terms: list[str], predicates: list[str], edges: Rows, space: Workspace) -> Relation:
    from kgmerge_assets.rules.hierarchy.transitive import at_or_below
    from kgmerge_assets.rules.hierarchy.triples import Triples

    steps = Triples.collected(space.engine, filters.asserted(edges, predicates))
    return space.upload(pa.table({"id": at_or_below(steps, terms)}))


def _in_small_components(build: Build, graph: dict[Kind, Rows], rule: Filter, space: Workspace) -> Query:
    exempt = f"{filters.overlaps('__sources', rule.exempt)} as exempt"
    nodes = space.keep(numbered(f"select id, __rank, {exempt} from ({graph['nodes'].query}) as t"))
    pairs = space.keep(f"""
        select s.n as a, o.n as b, {exempt} from ({graph["edges"].query}) as e
        join {nodes} as s on s.id = e.subject join {nodes} as o on o.id = e.object""")
    labels = space.enter_context(components(build.engine, pairs, space.count(nodes)))
    # A component stays whole if it holds any row of an exempt source.
    return f"""
        with placed as (select t.n, t.__rank, t.exempt, c.component from {nodes} as t join {labels} as c on c.n = t.n),
        exempt_ends as (select distinct a from {pairs} where exempt),
        small as (
            select p.component from placed as p
            left join exempt_ends as x on x.a = p.n group by p.component
            having count(*) < {rule.min_component_size} and not bool_or(p.exempt or x.a is not null))
        select p.__rank as __key from placed as p semi join small as s on s.component = p.component"""
