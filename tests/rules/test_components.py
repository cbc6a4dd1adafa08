import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgmerge_assets.engines.duck import DuckEngine
from kgmerge_assets.model import sql
from kgmerge_assets.rules.components import MOST_COLLECTED, components

NODES = 30
numbers = st.integers(0, NODES - 1)


def naive_groups(links):
    groups = [{n} for n in range(NODES)]
    for link in links:
        touched = [group for group in groups if group & set(link)]
        groups = [group for group in groups if group not in touched] + [set().union(*touched)]
    return sorted(map(sorted, groups))


@pytest.mark.parametrize("most_collected", [0, 3, MOST_COLLECTED])
@given(links=st.lists(st.tuples(numbers, numbers), max_size=40))
@settings(max_examples=15, derandomize=True, deadline=None)
def test_components_are_those_of_a_naive_union(most_collected, links):
    with duckdb.connect() as connection:
        engine = DuckEngine(connection)
        with (
            engine.kept(sql.literal_rows({"a": "integer", "b": "integer"}, links)) as relation,
            components(engine, relation, NODES, most_collected) as found,
        ):
            groups = engine.rows(f"select list(c.n order by c.n) from {found} as c group by c.component")
    assert sorted(group for (group,) in groups) == naive_groups(links)
