"""Seeded random hierarchies with annotations, and their closure's tables by a naive walk."""

import math
import random

import duckdb
import pytest
from small_graphs import edge, files_of, node

IS_A, PART_OF = "rdfs:subClassOf", "BFO:0000050"


def random_hierarchy(seed, terms=14):
    """Nodes and edges. Most steps lead to an earlier term, which makes diamonds, and the others make cycles."""
    chance = random.Random(seed)
    ids = [f"{chance.choice(['T', 'a', 'Z'])}:{number}" for number in range(terms)]
    genes = [f"G:{number}" for number in range(4)]
    nodes = [
        node(each, **({"name": f"name {chance.randrange(terms)}"} if chance.random() < 0.8 else {})) for each in ids
    ]
    statements = set()
    for _ in range(chance.randrange(2 * terms)):
        child, parent = sorted(chance.choices(range(terms), k=2), reverse=chance.random() < 0.85)
        statements.add(f"{ids[child]} {chance.choice(['subclass_of'] * 3 + ['part_of'])} {ids[parent]}")
    statements |= {f"{chance.choice(genes)} has_phenotype {chance.choice(ids)}" for _ in range(6)}
    edges = [
        edge(each, id=f"e{number}", negated=chance.choices([None, False, True], [6, 1, 1])[0])
        for number, each in enumerate(sorted(statements))
    ]
    return [*nodes, *(node(each, name=each.lower()) for each in genes)], edges


def files_for(nodes, edges):
    return files_of(a_nodes=nodes, a_edges=edges[::2], b_edges=edges[1::2])


def _pairs(edges, predicate):
    chosen = (each for each in edges if each["predicate"] == f"biolink:{predicate}" and not each.get("negated"))
    return {(each["subject"], each["object"]) for each in chosen}


def naive_closure(edges, predicates):
    is_a, part_of = _pairs(edges, "subclass_of"), _pairs(edges, "part_of")
    rows = {(term, IS_A, term) for pair in is_a for term in pair}
    rows |= {(a, IS_A, b) for a, b in is_a} | {(a, PART_OF, b) for a, b in part_of}
    while more := {(a, p if p == q else PART_OF, c) for a, p, b in rows for d, q, c in rows if b == d} - rows:
        rows |= more
    wanted = [{"subclass_of": IS_A, "part_of": PART_OF}[each] for each in predicates]
    return sorted(row for row in rows if row[1] in wanted)


def assert_naive_tables(database, nodes, edges, predicates):
    """`database` is a connection that has the release's tables."""
    rows, names = naive_closure(edges, predicates), {each["id"]: each.get("name") for each in nodes}

    def read(columns, table):
        return {key: tuple(rest) for key, *rest in database.execute(f"select {columns} from {table}").fetchall()}

    def listed(ids):
        return sorted(ids) or None, sorted({names[each] for each in ids} - {None}) or None

    def reached(terms, among):
        return {b for a, _, b in among if a in terms}

    def above(terms):
        return reached(terms, rows) | terms

    assert database.execute("select * from closure").fetchall() == rows
    ends = (
        "subject_label, subject_closure, subject_closure_label, object_namespace, object_closure, object_closure_label"
    )
    assert read(f"id, {ends}", "denormalized_edges") == {
        each["id"]: (
            names[each["subject"]],
            *listed(above({each["subject"]})),
            each["object"].split(":")[0],
            *listed(above({each["object"]})),
        )
        for each in edges
    }
    phenotypes = {each: {b for a, b in _pairs(edges, "has_phenotype") if a == each} for each in names}
    below = {each: {c for a, _, b in rows for c in (a, b) if each in (c, b)} for each in names}
    columns = [f"has_phenotype{end}" for end in ("", "_label", "_count", "_closure", "_closure_label")]
    columns += [f"has_descendant{end}" for end in ("", "_label", "_count")]
    assert read(f"id, {', '.join(columns)}", "denormalized_nodes") == {
        each: (*listed(own), len(own), *listed(above(own)), *listed(below[each]), len(below[each]))
        for each, own in phenotypes.items()
    }
    is_a = [row for row in rows if row[1] == IS_A]
    objects = [b for _, _, b in is_a]
    assert dict(database.execute("select term, ic from information_content").fetchall()) == pytest.approx(
        {term: -math.log2(objects.count(term) / len(set(objects))) for term in objects}
    )
    sizes = {each: (len(reached(own, is_a)),) for each, own in phenotypes.items() if reached(own, is_a)}
    assert read("entity, size", "closure_size") == sizes


def parquet_tables(built):
    """A connection with a view of each Parquet table of a release."""
    database = duckdb.connect()
    for folder in (built.layout.exports / "tables").glob("*.parquet"):
        database.read_parquet(sorted(map(str, folder.iterdir()))).create_view(folder.stem)
    return database
