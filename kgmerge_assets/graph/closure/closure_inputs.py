"""What the closure's stages read of the graph.

These inner steps are quick, and run whenever the graph changes. The stages after them run only if their output does.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from kgmerge_assets.graph.final_graph import graph_of
from kgmerge_assets.graph.joined_graph import having
from kgmerge_assets.graph.mappings.id_map import id_map
from kgmerge_assets.graph.mappings.rewriting import rewrite
from kgmerge_assets.graph.merged_edges import merged_edges
from kgmerge_assets.graph.table_stages import parse_files
from kgmerge_assets.incremental.build import Build, unchecked
from kgmerge_assets.incremental.stage import Needs, Recipe, partitioned, whole
from kgmerge_assets.incremental.stored import Table, store
from kgmerge_assets.inputs.input_files import Input, InputRecord, find_inputs, input_needs, input_records
from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import ENDS, TRIPLE, Kind
from kgmerge_assets.project.project import Project
from kgmerge_assets.rules import filters
from kgmerge_assets.settings.graph_settings import RELATIONS, ClosureSettings
from kgmerge_assets.settings.source_settings import ReadOptions
from kgmerge_assets.system.paths import AnyPath, remove
from kgmerge_assets.tables.plain import TableQuery

# Reading a closure that a reasoner made: a subject, a predicate and an object on each line.


# No id, but a word of a header.
_IS_HEADER = " and ".join(f"not contains(coalesce({column}, ':'), ':')" for column in TRIPLE)


def file_triples(
    build: Build, files: Sequence[Input], max_rows: int, folder: AnyPath
) -> tuple[str, tuple[InputRecord, ...]]:
    """Save the files' triples with their ids mapped. Returns their digest, and the files with their row counts."""
    from kgmerge_assets.rules.hierarchy.triples import Triples

    # Under names that no header has, a header is read as a row, and its names can be anything.
    options = ReadOptions(columns=("first column", "second column", "third column"))
    parsed = parse_files(build, files, options, None, folder, "read")
    rows, counts = _without_headers(build, parsed.table.relation(build.engine, folder)), parsed.rows_by_file
    _refuse_gaps(build, rows)
    counts = dict.fromkeys(counts, 0) | dict(
        build.engine.rows(f"select _file, count(*) from ({rows.query}) as t group by _file")
    )
    if sum(counts.values()) > max_rows:
        raise DataError(
            f"{files[0].file.label}: the closure has more than {max_rows:,} rows. Raise `closure.max_rows` to take it."
        )
    names = (
        (sql.one_of("predicate", [name, f"biolink:{name}"]), sql.text(relation)) for name, relation in RELATIONS.items()
    )
    mapped = rewrite(build).of_columns(rows, ENDS).query
    query = f"select subject, {sql.case(names, 'predicate')} as predicate, object from ({mapped}) as t"
    content = Triples.collected(build.engine, query).save(folder)
    for part in parsed.table.parts:
        remove(folder / part)
    return content, input_records(files, counts)


def _without_headers(build: Build, table: TableQuery) -> Rows:
    cells = {
        name: f"nullif(trim({table.comparable(column)}), '')"
        for name, column in zip(TRIPLE, table.columns, strict=False)
    }
    values = sql.select_list(dict.fromkeys(TRIPLE, sql.NULL_TEXT) | cells)
    rows = Rows(f"select _row, _file, {values} from ({table.query}) as t", TRIPLE)
    first = f"select min(_row) from ({rows.query}) as t group by _file"
    headers = build.engine.rows(
        f"select _row, _file, {sql.names(TRIPLE)} from ({rows.query}) as t where {_IS_HEADER} and _row in ({first})"
    )
    for _, file, *names in headers:
        if any(word in name.lower() for own, name in zip(TRIPLE, names, strict=True) for word in set(TRIPLE) - {own}):
            raise DataError(f"{file}: its columns are {', '.join(names)}. Put them as subject, predicate, object.")
    return rows.where(" and ".join(f"_row <> {row}" for row, *_ in headers) or "true")


def _refuse_gaps(build: Build, rows: Rows) -> None:
    gaps = rows.where(sql.any_of(f"{column} is null" for column in TRIPLE))
    for file, line in build.engine.rows(f"select _file, {sql.LINE} from ({gaps.query}) as t order by _row limit 1"):
        raise DataError(f"{file}, line {line}: a row of a closure needs a subject, a predicate and an object.")


# The partition of `annotations` that `closure_size` reads. No predicate has this name.
PHENOTYPE_PROFILES = "phenotype profiles"
# Those that Monarch's search reads. It divides by `closure_size`, so any other edge there would lower its scores.
_PROFILE_CATEGORIES = ("biolink:GeneToPhenotypicFeatureAssociation", "biolink:DiseaseToPhenotypicFeatureAssociation")


def has_closure(project: Project) -> bool:
    return bool(project.sources and project.settings.closure)


def closure_settings(build: Build) -> ClosureSettings:
    """A stage that calls this declares `closure`, and narrows it in its needs to the keys that it uses."""
    settings = build.settings.closure
    assert settings
    return settings


def graph_needs(build: Build, *kinds: Kind) -> Needs:
    """Narrows `merged_edges` to the final rows of some kinds."""
    graph = graph_of(build)
    digests = {kind: [graph.source_digest(name, kind) for name in graph.sources(kind)] for kind in kinds}
    return {merged_edges: {f"the graph's {kind}": by_source for kind, by_source in digests.items()}}


def _asserted(build: Build, predicates: set[str]) -> str:
    return filters.asserted(graph_of(build).whole("edges", (*TRIPLE, "negated")), sorted(predicates))


def store_labels(build: Build, ids: str, folder: AnyPath) -> Table:
    """The `id` and `name` of each named node in a query of `id`."""
    nodes = graph_of(build).whole("nodes", ("id", "name"))
    query = f"""
        select n.id, {sql.unmarked(sql.first_item("n.name"))} as name from ({nodes.query}) as n
        semi join ({ids}) as i on i.id = n.id where n.name is not null"""
    return store(build.engine, query, folder, "labels")


@dataclass(frozen=True)
class Hierarchy:
    """The folder holds `Triples`: the edges that the closure follows, or the rows of its file."""

    digest: str
    inputs: tuple[InputRecord, ...] = ()


@whole(Hierarchy, upstream=[id_map, merged_edges], settings=["closure"], enabled=has_closure)
def hierarchy(build: Build) -> Recipe[Hierarchy]:
    settings = closure_settings(build)
    if settings.file:
        files, ids = find_inputs(build, [settings.file]), id_map(build).summary
        needs: Needs = {
            **input_needs(files, "closure"),
            id_map: {"id_map": [ids.pair_digests, ids.spelling]},
            merged_edges: {},
            "closure": settings.max_rows,
        }
        return Recipe(lambda folder: Hierarchy(*file_triples(build, files, settings.max_rows, folder)), needs)
    # Any path may take steps of `subclass_of`.
    followed = {"subclass_of", *settings.predicates}

    def make(folder: AnyPath) -> Hierarchy:
        from kgmerge_assets.rules.hierarchy.triples import Triples

        return Hierarchy(Triples.collected(build.engine, _asserted(build, followed)).save(folder))

    return Recipe(make, graph_needs(build, "edges") | {id_map: {}, "closure": sorted(followed)})


@dataclass(frozen=True)
class Annotations:
    """The folder holds the `Triples` of one predicate's edges. `labels` has those of their ends."""

    digest: str
    labels: Table


def _annotating_predicates(build: Build) -> list[str]:
    return list(dict.fromkeys([PHENOTYPE_PROFILES, *closure_settings(build).node_fields]))


def _ontology_files(build: Build) -> dict[str, list[str]]:
    """By source, for those that have any."""
    files = {name: list(rows.ingested.ontologies) for name, rows in having(build, "edges").items()}
    return {name: labels for name, labels in files.items() if labels}


def _phenotype_profiles(build: Build, ontologies: dict[str, list[str]]) -> str:
    """Genes' and diseases' phenotypes. An edge with no category counts, unless only ontologies give it."""
    edges = graph_of(build).whole("edges", (*TRIPLE, "negated", "category", "provided_by"))
    is_profile = filters.overlaps("category", _PROFILE_CATEGORIES)
    is_annotation = "true"
    if ontologies:
        is_in_file = sql.one_of("_file", (label for labels in ontologies.values() for label in labels))
        others = f"list_filter({sql.items('provided_by')}, lambda __item: not {sql.one_of('__item', ontologies)})"
        is_annotation = f"not {is_in_file} or len({others}) > 0"
    chosen = edges.where(f"{is_profile} or ({sql.unless_blank('category')} is null and ({is_annotation}))")
    return filters.asserted(chosen, ["has_phenotype"])


@partitioned(Annotations, _annotating_predicates, upstream=[merged_edges], enabled=has_closure)
def annotations(build: Build, predicate: str) -> Recipe[Annotations]:
    ontologies = unchecked(lambda: _ontology_files(build))

    def make(folder: AnyPath) -> Annotations:
        from kgmerge_assets.rules.hierarchy.triples import Triples

        is_profiles = predicate == PHENOTYPE_PROFILES
        query = _phenotype_profiles(build, ontologies) if is_profiles else _asserted(build, {predicate})
        content = Triples.collected(build.engine, query).save(folder)
        return Annotations(content, store_labels(build, Triples.saved_ids(build.engine, folder), folder))

    return Recipe(make, graph_needs(build, "nodes", "edges") | {"which files are ontologies": ontologies})
