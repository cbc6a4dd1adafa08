import pytest
from building import opened, write_project

from kgmerge_assets.inputs import session
from kgmerge_assets.system import parallel


@pytest.mark.parametrize(
    ("gigabytes", "engine", "limit"),
    [(1, {}, "409.5 MiB"), (2, {}, "1.0 GiB"), (20, {}, "16.0 GiB"), (1, {"memory_limit": "3GiB"}, "3.0 GiB")],
)
def test_a_small_container_keeps_room_beside_duckdb(tmp_path, monkeypatch, gigabytes, engine, limit):
    monkeypatch.setattr(parallel, "memory", lambda: gigabytes << 30)
    monkeypatch.setattr(session, "workers", lambda: 2)
    with opened(write_project(tmp_path, {"nodes.tsv": "id\nA:1\n"}, engine=engine)) as made:
        assert made.engine.rows("select current_setting('memory_limit')") == [(limit,)]
