import duckdb
import pytest
from building import build
from hierarchies import assert_naive_tables, files_for, naive_closure, parquet_tables, random_hierarchy
from releases import report_of, tables_of

pytestmark = [pytest.mark.spark, pytest.mark.usefixtures("spark")]

PREDICATES = ["subclass_of", "part_of"]


def test_the_closure_its_filters_and_derived_tables_are_as_on_duckdb(tmp_path):
    nodes, edges = random_hierarchy(5)
    edges[0]["qualifiers"] = [nodes[1]["id"], nodes[2]["id"]]
    settings = {
        "closure": {"predicates": PREDICATES, "edge_fields": ["subject", "object", "qualifiers"]},
        "core": ["a"],
        "filters": [
            {"name": "below", "drop_nodes": {"under": "X:1"}},
            {"name": "alone", "min_degree": 1, "exempt": "a"},
        ],
        "derived": {
            "counts": {"sql": "select object_id, count(*) from closure group by 1", "export": "tsv"},
            "top": 'select id, has_descendant, sum("count_star()") as n from denormalized_nodes '
            "join counts on id = object_id group by 1, 2 order by n desc, id",
        },
        "exports": {"formats": []},
    }
    files = files_for(nodes, edges) | {"c_nodes.tsv": "id\nX:1\nX:2\n"}
    duck, spark = (build(tmp_path / kind, files, **settings, engine={"kind": kind}) for kind in ("duckdb", "spark"))
    assert len(naive_closure(edges, PREDICATES)) > len(edges)
    with duckdb.connect(str(spark.layout.database), read_only=True) as database:
        assert_naive_tables(database, nodes, edges, PREDICATES)
    assert_naive_tables(parts := parquet_tables(spark), nodes, edges, PREDICATES)
    listed = "select id, qualifiers_closure, qualifiers_category, grouping_key from denormalized_edges order by id"
    assert parts.execute(listed).fetchall() == duck.rows(listed)
    assert tables_of(spark.layout.database) == tables_of(duck.layout.database)
    assert spark.rows("from top") == duck.rows("from top") != []
    assert report_of(spark.layout.report_data) == report_of(duck.layout.report_data)
    assert len({(each.layout.exports / "tables/counts.tsv").read_text() for each in (duck, spark)}) == 1
