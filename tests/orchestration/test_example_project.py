from building import kgmerge, query_database
from dagster_runs import change_settings, materializations, run

from kgmerge_assets.orchestration.factory import build_definitions


def test_the_example_has_a_closure_and_an_edition_as_assets(tmp_path):
    assert kgmerge("init", tmp_path).exit_code == 0
    change_settings(tmp_path, lambda given: given.update(derived={"roots": "from information_content where ic = 0"}))
    made = materializations(run(build_definitions(tmp_path)))
    release = tmp_path / "build/release"
    tables = ("closure", "information_content", "closure_size", "denormalized_nodes", "denormalized_edges", "roots")
    for table in tables:
        [(rows,)] = query_database(release / "example.duckdb", f"select count(*) from {table}")
        assert made[table, None]["dagster/row_count"] == rows > 0
        described = query_database(release / "example.duckdb", f"describe {table}")
        assert [each.name for each in made[table, None]["dagster/column_schema"].columns] == [
            row[0] for row in described
        ]
    assert made["edition_open", None]["excluded_sources"] == "clinic"
    eye = "select name from denormalized_nodes where list_contains(has_phenotype_closure, 'HP:0000478')"
    assert query_database(release / "editions/open/open.duckdb", eye) == [("Marfan syndrome",)]
