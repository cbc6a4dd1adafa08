"""The forms of SQL that mean something else on Spark when taken word for word, and the engine's other duties."""

import json
import os
import shutil
import subprocess
import sys
from functools import partial

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from building import write_project

from kgmerge_assets.engines.duck import DuckEngine
from kgmerge_assets.engines.line_files import read_text
from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import DataError, UsageError
from kgmerge_assets.read.files.limits import check_columns
from kgmerge_assets.settings.project_settings import EngineSettings
from kgmerge_assets.system.remote import Remote
from kgmerge_assets.write.assembly import write_file
from kgmerge_assets.write.parquet import JoinedParquet

pytestmark = pytest.mark.spark

NEEDS_ESCAPING = "a\\b\\n 'q' \"d\" `t` ${spark.app.name} {x} :y ? \x07\t\n é😀 -- /* \\u0041"
ROWS = "(values ('a', 2, 'x'), ('a', 1, null), ('a', 3, 'y'), ('b', null, 'z'), ('c', 1, null)) as t(k, r, v)"
LONG_LIST = f"repeat('1.5' || {sql.SEPARATOR}, 50000) || '2'"
SPARSE = "(values (5, 'b'), (null, 'd'), (9000000000, 'c'), (5, 'a'), (-1, 'z'), (9000000001, 'x')) as t(_row, v)"
NUMBERED = f"select *, row_number() over (order by t._row, v) as n from {SPARSE} where v <> 'x' order by v"
QUERIES = [
    NUMBERED,
    f"select {sql.text(NEEDS_ESCAPING)}, {sql.text('a' + chr(0))}",
    f'select t.{sql.name(NEEDS_ESCAPING)}, t."a.b" from (select 1 as {sql.name(NEEDS_ESCAPING)}, 2 as "a.b") as t',
    "select concat('a', null, 1), concat_ws('-', 'a', null, 2), 'a' || null, least(1, null), greatest(null, 2)",
    "select string_split('a|b||', '|'), string_split('a.b', '.'), string_split('', '|'), split_part('a.b', '.', 2)",
    "select list_transform(['a', 'b'], lambda x, n: {'item': x, 'n': n})[2].n, len([1, 2]), length('é😀')",
    "select without_repeats(concat_ws(chr(31), 'b', 'a', 'b'))",
    "select list_sort(list_distinct(['b', null, 'a', 'b'])), list_sort([2, null, 1])",
    f"select k, {sql.first_value('v', 'r')}, arg_min(v, r), arg_max(v, r) from {ROWS} group by k order by k",
    f"select k, {sql.list_union('v', 'coalesce(r, 0)')}, list_sort(list(v)) from {ROWS} group by k order by k",
    f"select k, list_sum(list(r) filter (where r > 1)) from {ROWS} group by k order by k",
    f"select k, unnest(string_split(v, 'y')) as item from {ROWS} order by 1, 2",
    f"select t.v from {ROWS} qualify row_number() over (partition by k order by r desc) = 1 order by t.k desc limit 2",
    f"select k, sum(r) over (), count(*) over () from {ROWS} where v is not null order by r nulls first limit 2",
    f"select row_number() over (order by (select 1)) * 4000000000 as n from {ROWS} order by 1",
    f"select k from {ROWS} anti join (select 'a' as j) as g on g.j = k semi join (select 1 as n) as o on o.n = r",
    sql.union(f"with c as (select {n} as n) select * from c" for n in (1, 2)) + " order by 1",
    f"select {sql.prefix(sql.text('A:1'))}, {sql.prefix(sql.text('none'))}, 7 / 2, 7 // 2, 1 / 3.0",
    "select regexp_matches('a' || chr(10), '^a$'), regexp_matches(chr(11), '\\s'), regexp_matches(chr(13), '.')",
    "select regexp_matches('[', '[[:digit:][]'), regexp_full_match('ab', 'a'), regexp_extract('ab1', '([a-z])1', 1)",
    "select regexp_replace('a1b2', '([0-9])', '$\\1', 'g')",
    f"select {sql.holds_numbers(LONG_LIST)}, {sql.holds_numbers(sql.text('1 x'))}",
    "select hash('a', null) = hash(null, 'a'), least(hash(1), hash(2), hash(3), hash(4)) >= 0",
    "select count(distinct hash(unpack(collision_safe(columns(*))))) "
    "from (values ('a', null), (null, 'a'), ('a', null)) as t(x, y)",
    "select cast(['1', '2'] as bigint[]), cast('{}' as json), cast('-inf' as double), try_cast('x' as double)",
    sql.empty({"a": "text[]", "b": "json"}),
]


@pytest.fixture
def engine(spark, tmp_path):
    from kgmerge_assets.engines.spark.engine import SparkEngine

    settings = EngineSettings(kind="spark", conf={"spark.hadoop.fs.token": "s3cret-value"})
    (scratch := tmp_path / "a [1] {b}%20*").mkdir()
    with duckdb.connect() as connection, SparkEngine(settings, scratch, DuckEngine(connection)) as engine:
        yield engine


@pytest.mark.parametrize("query", QUERIES, ids=range(len(QUERIES)))
def test_a_query_means_what_it_does_on_duckdb(engine, query):
    assert engine.rows(query) == engine.local.rows(query)


def test_json_reads_back_as_the_value(engine):
    values = [sql.text(NEEDS_ESCAPING), "'}'", "['a', '}']", "cast(0.00001 as double)", "7", "true"]
    [written] = engine.rows(f"select {', '.join(f'cast(to_json({each}) as text)' for each in values)}")
    assert list(map(json.loads, written)) == [NEEDS_ESCAPING, "}", ["a", "}"], 0.00001, 7, True]
    assert engine.rows(f"select to_json({sql.NULL_TEXT})") == [(None,)]


def test_scan_stacks_columns_whatever_their_letter_case(engine, tmp_path):
    tables = [{"Name": ["a"], "x.y z": ["1"]}, {"name": pa.array(["b"]).dictionary_encode()}]
    for place, table in enumerate(tables):
        pq.write_table(pa.table(table), tmp_path / f"{place}.parquet")
    relation = engine.scan([tmp_path / f"{place}.parquet" for place in range(2)])
    assert engine.rows(f'select name, "x.y z" from {relation} order by 1') == [("a", "1"), ("b", None)]


def test_an_empty_result_keeps_its_columns_and_leaves_only_parts(engine, tmp_path):
    engine.write(sql.empty({"a": "bigint"}), path := tmp_path / "t.parquet")
    assert [part.name for part in path.iterdir()] == ["part-000000.parquet"]
    assert engine.arrow(f"select * from {engine.scan([path])}").schema.types == [pa.int64()]


def test_exported_files_can_be_joined_whatever_is_known_of_their_nulls(engine, tmp_path):
    queries = [
        "select 'a' as id, string_split('x|y', '|') as xs",
        "select cast(null as text) as id, cast(null as text[]) as xs",
    ]
    for writer in (engine, engine.local):
        paths = [tmp_path / f"{id(writer)}-{number}.parquet" for number in range(2)]
        for query, path in zip(queries, paths, strict=True):
            writer.write_parquet(query, path)
        write_file(JoinedParquet(paths), whole := tmp_path / "whole.parquet")
        assert duckdb.read_parquet(str(whole)).fetchall() == [("a", ["x", "y"]), (None, None)]


def test_a_kept_result_is_computed_once(engine):
    with engine.kept("select uuid() as u") as kept:
        assert engine.rows(f"select u from {kept}") == engine.rows(f"select u from {kept}")


def test_lines_are_written_in_row_order(engine, tmp_path):
    rows = [(1 << 40, "e"), (5, "c"), (-1, "a"), (1 << 20, "d\nd"), (4, "b")]
    query = sql.literal_rows({"_row": "bigint", "line": "text"}, [(row, f"{line}\n") for row, line in rows])
    assert engine.write_lines(query, [], tmp_path / "lines") == 5
    assert b"".join(read_text(tmp_path / "lines")) == b"a\nb\nc\nd\nd\ne\n"


def test_a_tasks_error_comes_back_as_itself(engine):
    assert engine.call(partial(max, 1, 2)) == 2
    with pytest.raises(DataError, match=r"^wide\.tsv has more than"):
        engine.call(partial(check_columns, 1 << 20, "wide.tsv"))


def test_an_executor_without_the_shared_folder_says_so(engine, tmp_path):
    assert engine.session
    shutil.rmtree(next(tmp_path.iterdir()))
    with pytest.raises(UsageError, match="cannot see"):
        engine.call(int)


def test_a_spark_without_the_connector_says_how_to_go_on(engine):
    with pytest.raises(DataError, match=r"lacks the connector.*set `work`"):
        engine.write("select 1 as n", Remote("memory://bucket/table.parquet"))


def test_a_failure_has_no_stack_trace_and_no_secret(engine):
    with pytest.raises(DataError, match="Spark failed") as failure:
        engine.rows("select cast('s3cret-value' as bigint)")
    assert "s3cret" not in str(failure.value) and "\tat " not in str(failure.value)


def test_a_condition_that_only_duckdb_can_run_is_a_problem(engine):
    assert engine.problem_with("select 1 where 'a' like 'a%'") is None
    assert "Spark cannot run it" in engine.problem_with("select jaro_winkler_similarity('a', 'b')")
    assert "Spark cannot run it" in engine.problem_with("select regexp_replace('aa', 'a', 'b')")


def test_spark_without_java_says_what_to_install(tmp_path):
    write_project(tmp_path, {"a_nodes.tsv": "id\nA:1\n"}, engine={"kind": "spark"})
    command = [sys.executable, "-m", "kgmerge_assets", "build", tmp_path]
    done = subprocess.run(command, env=os.environ | {"JAVA_HOME": str(tmp_path)}, capture_output=True, text=True)
    assert done.returncode == 2 and "needs Java" in done.stderr and "Traceback" not in done.stderr
