"""SQLite and DuckDB files as inputs, with and without a query."""

import gzip
import sqlite3
from contextlib import closing

import duckdb
import pytest
from building import build

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.read.files.block import InputFile
from kgmerge_assets.read.kgx.tabular import read_table
from kgmerge_assets.settings.source_settings import ReadOptions

GENES = [
    "create table genes (gene integer, symbol text, protein text)",
    "insert into genes values (1, 'TP53', 'P:1'), (2, '007', null)",
]
LINKS = ["create table links (protein text, gene integer)", "insert into links values ('P:1', 2)"]
CONNECT = {"sqlite": lambda path: sqlite3.connect(path, isolation_level=None), "duckdb": duckdb.connect}


def write(path, statements, engine="sqlite"):
    with closing(CONNECT[engine](path)) as database:
        for statement in statements:
            database.execute(statement)
    return path


@pytest.fixture(scope="module", params=CONNECT)
def database(request, tmp_path_factory):
    """Its name tells no format. Afterwards, it must be unchanged and alone in its folder."""
    journal = ["pragma journal_mode = wal"] if request.param == "sqlite" else []
    path = write(tmp_path_factory.mktemp("db") / "lab #1?.data", [*journal, *GENES, *LINKS], request.param)
    before = path.read_bytes()
    yield path
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == before


def blocks(path, query=None):
    return read_table([InputFile(path, "lab.db", query)], ReadOptions())


def rows(path, query=None):
    return [tuple(row.values())[:-2] for block in blocks(path, query) for row in block.to_pylist()]


def test_a_query_gives_its_rows_with_their_types(database):
    assert rows(database, "select * from genes order by gene; ") == [(1, "TP53", "P:1"), (2, "007", None)]
    assert rows(database, "with n as (select count(*) as n from genes) select n from n -- counted") == [(2,)]
    [empty] = blocks(database, "select symbol from genes where false")
    assert (len(empty), empty.column_names[0]) == (0, "symbol")


def test_nothing_lies_beside_the_file_while_it_is_read(database):
    for _ in blocks(database, "select * from genes"):
        assert list(database.parent.iterdir()) == [database]


@pytest.mark.parametrize(
    "query",
    [
        "delete from genes",
        "with one as (select 1) delete from genes",
        "create temp table copied as select * from genes",
        "select 1; drop table genes",
        "attach '{folder}/other.db' as other",
        "-- nothing",
    ],
)
def test_only_one_select_is_run(database, query):
    with pytest.raises(DataError, match=r"lab\.db: its `query` must be one `select`"):
        rows(database, query.format(folder=database.parent))


@pytest.mark.parametrize(
    "query", ["vacuum into (select '{file}.copy')", "select * from read_csv('{file}')", "pragma user_version = 3"]
)
def test_a_query_reaches_no_other_file(database, tmp_path, query):
    (other := tmp_path / "other.csv").write_text("a\n1\n")
    with pytest.raises(DataError, match=r"lab\.db: .*query"):
        rows(database, query.format(file=other))
    assert list(tmp_path.iterdir()) == [other]


@pytest.mark.parametrize(("query", "cause"), [(None, "no single table"), ("select * from gene", "query failed.* gene")])
def test_a_missing_table_is_answered_with_those_that_exist(database, query, cause):
    with pytest.raises(DataError, match=f"{cause}.*tables are: genes, links"):
        rows(database, query)


@pytest.mark.parametrize("engine", CONNECT)
def test_a_lone_table_needs_no_query_and_may_be_compressed(read, tmp_path, engine):
    path = write(tmp_path / "lab.db", ['create table "a ""b" as select \'A:1\' as id'], engine)
    assert read.nodes(gzip.compress(path.read_bytes()), "lab.db.gz")["id"] == ["A:1"]


def test_a_damaged_file_is_refused(database, tmp_path):
    content = database.read_bytes()
    for damaged in (content[: len(content) // 2], content[:8192].ljust(len(content), b"\xff")):
        (path := tmp_path / "lab.db").write_bytes(damaged)
        with pytest.raises(DataError, match=r"lab\.db cannot be read as a (SQLite|DuckDB) file"):
            rows(path, "select * from links")


def test_a_locked_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("kgmerge_assets.read.parsers.sqlite._LOCK_SECONDS", 0)
    with closing(CONNECT["sqlite"](path := write(tmp_path / "lab.db", GENES))) as writer:
        writer.execute("begin exclusive")
        with pytest.raises(DataError, match=r"locked.*Close any program"):
            rows(path)


def test_a_query_on_another_format_is_refused(tmp_path):
    (path := tmp_path / "lab.csv").write_text("a\n1\n")
    with pytest.raises(DataError, match="no SQLite or DuckDB file"):
        rows(path, "select 1")


def test_each_value_of_a_sqlite_column_keeps_its_type(read, tmp_path):
    values = f"values ('A:1', {2**63 - 1}), ('A:2', 0.5), ('A:3', 'é'), ('A:4', null)"
    path = write(tmp_path / "lab.db", ["create table t (id, mixed)", f"insert into t {values}"])
    assert read.nodes(path).values("mixed") == [2**63 - 1, 0.5, "é", None]
    assert rows(path, "values ('a' || char(0) || 'b', 0.5), ('c', null)") == [("a\0b", 0.5), ("c", None)]
    counting = "with recursive n as (select 1 i union all select i + 1 from n limit 300)"
    late_null = rows(path, f"{counting} select nullif('x' || i, 'x300') from n")
    assert late_null == [*((f"x{number}",) for number in range(1, 300)), (None,)]
    assert rows(path, "select value from json_each('[1, 2]')") == [(1,), (2,)]


def test_an_endless_query_streams_in_small_blocks(tmp_path):
    endless = "with recursive n as (select 1 i union all select i + 1 from n) select hex(zeroblob(5000)) || i from n"
    with closing(blocks(write(tmp_path / "lab.db", GENES), endless)) as tables:
        assert next(tables).nbytes < 4 << 20


@pytest.mark.parametrize("engine", CONNECT)
def test_a_project_queries_one_file_wherever_it_names_files(tmp_path, engine):
    path = write(tmp_path / "lab.db", [*GENES, *LINKS], engine)

    def built(match="gene"):
        def query(select):
            return {"file": "lab.db", "query": f"select {select}"}

        nodes = [query(f"'G:' || gene as id from genes where gene = {gene}") for gene in (1, 2)]
        edges = query("protein as subject, 'biolink:affects' as predicate, 'G:' || gene as object from links")
        return build(
            tmp_path,
            {},
            tables={"links": edges},
            sources={"genes": {"nodes": nodes}, "links": {"edges": {"table": "links"}}},
            mappings=[query(f"'G:' || ({match}) as subject_id, protein as object_id from genes")],
            editions={"open": {"exclude_sources": "links"}},
        )

    graph = built()
    assert graph.rows("select id, _file, _line from nodes order by 1") == [
        ("G:1", "lab.db", 1),
        ("G:2", "lab.db (query 2)", 1),
    ]
    assert graph.rows("select subject, object from edges") == [("G:1", "G:2")]
    graph = built(match="gene + 1")
    assert graph.rows("select subject, object from edges") == [("G:2", "G:2")]
    assert {stage for stage, _ in graph.rebuilt}.isdisjoint({"raw_sources", "tables"})

    with closing(CONNECT[engine](path)) as writer:
        if engine == "sqlite":
            writer.execute("pragma journal_mode = wal")
        writer.execute("insert into links values ('P:1', 1)")
        with pytest.raises(DataError, match=r"latest changes are still in lab\.db.wal"):
            built()
    assert built().column("select object from edges order by 1") == ["G:1", "G:2"]
