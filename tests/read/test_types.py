"""Every type of Arrow and DuckDB comes through whole: from a source, a plain table and a derived query."""

import json
import uuid
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from building import build

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.typed import is_true

NANOS = 1577836800123456001
STAMP = "2020-01-01T00:00:00.123456001"
# Each column, with the value that must be exported of it.
ARROW = {
    "ns": (pa.array([NANOS], pa.timestamp("ns")), STAMP),
    "ns_zoned": (pa.array([NANOS], pa.timestamp("ns", "+02:00")), "2020-01-01T02:00:00.123456001+02:00"),
    "ns_early": (pa.array([-1], pa.timestamp("ns")), "1969-12-31T23:59:59.999999999"),
    "ns_whole": (pa.array([0], pa.timestamp("ns")), "1970-01-01T00:00:00"),
    "ns_list": (pa.array([[NANOS, None]], pa.list_(pa.timestamp("ns"))), [STAMP, None]),
    "ns_map": (pa.array([[(NANOS, NANOS)]], pa.map_(pa.timestamp("ns"), pa.timestamp("ns"))), {STAMP: STAMP}),
    "clock": (pa.array([1], pa.time64("ns")), "00:00:00.000000001"),
    "clock_ms": (pa.array([1], pa.time32("ms")), "00:00:00.001000"),
    "span": (pa.array([1001], pa.duration("ns")), "0:00:00.000001001"),
    "day": (pa.array([1], pa.date32()), "1970-01-02"),
    "day64": (pa.array([86_400_000], pa.date64()), "1970-01-02"),
    "map": (pa.array([[("a", "b")]], pa.map_(pa.string(), pa.string())), {"a": "b"}),
    "repeats": (
        pa.array([[(1, 2), (1, 3)]], pa.map_(pa.int8(), pa.int8())),
        [{"key": 1, "value": 2}, {"key": 1, "value": 3}],
    ),
    "maps": (pa.array([[[(1, [2])]]], pa.list_(pa.map_(pa.int8(), pa.list_(pa.int8())))), [{"1": [2]}]),
    "record": (pa.array([{"a": {"b": [1]}}]), {"a": {"b": [1]}}),
    "unsigned": (pa.array([2**64 - 1], pa.uint64()), 2**64 - 1),
    "half": (pa.array([1.5], pa.float32()).cast(pa.float16()), 1.5),
    "wide": (pa.array([Decimal(10**50 + 1)], pa.decimal256(60, 0)), 10**50 + 1),
    "narrow": (pa.array([Decimal("1.5")], pa.decimal32(3, 1)), 1.5),
    "flag": (pa.array([False]), False),
    "bytes": (pa.array([b"\xff"], pa.large_binary()), "/w=="),
    "fixed_bytes": (pa.array([b"ab"], pa.binary(2)), "ab"),
    "viewed": (pa.array(["a"], pa.string_view()), "a"),
    "large": (pa.array([["a"]], pa.large_list(pa.large_string())), ["a"]),
    "fixed": (pa.array([[1, 2]], pa.list_(pa.int8(), 2)), [1, 2]),
    "list_view": (pa.array([[1, 2]], pa.list_view(pa.int8())), [1, 2]),
    "coded": (pa.array(["a"]).dictionary_encode(), "a"),
    "uuid": (pa.array([uuid.UUID(int=1).bytes], pa.uuid()), str(uuid.UUID(int=1))),
    "json": (pa.array(['{"a": 1}'], pa.json_()), {"a": 1}),
}
DUCKDB = {
    "{'HUGEINT': 1::hugeint, 'an INTERVAL': interval 1 day}": {"HUGEINT": 1, "an INTERVAL": "1 day"},
    "'HUGEINT'::enum('HUGEINT')": "HUGEINT",
    "interval 14 months": "1 year 2 months",
    "'01:02:03+04'::timetz": "01:02:03+04",
    "'24:00:00'::time": "24:00:00",
    f"'{STAMP}'::timestamp_ns": STAMP,
    "'infinity'::date": "infinity",
    "'-infinity'::timestamp": "-infinity",
    "'12345-01-01'::timestamp": "12345-01-01T00:00:00.000000",
    "'0101'::bit": "0101",
    "union_value(age := 5)": {"age": 5},
    "{'a': [1]}::variant": {"a": [1]},
    """{'a': '{"b": 1}'::json}""": {"a": {"b": 1}},
    "map {'a': 1::hugeint}": {"a": 1},
    "[[1, 2]::int[2], null]": [[1, 2], None],
}


def exported(tmp_path, file, **settings):
    """The first row of the file, as a source and as a table."""
    tables = {"t": {"file": file, "export": ["jsonl", "csv", "parquet"]}}
    build(tmp_path, {}, sources={"s": {"nodes": file}}, tables=tables, exports={"formats": ["jsonl"]}, **settings)
    return [first_row(tmp_path, name) for name in ("g_nodes", "tables/t")]


def first_row(tmp_path, name):
    return json.loads((tmp_path / f"build/release/{name}.jsonl").read_bytes().splitlines()[0])


def test_arrow_types_come_through_whole(tmp_path):
    pq.write_table(
        pa.table({"id": ["A:1"]} | {name: each for name, (each, _) in ARROW.items()}), tmp_path / "n.parquet"
    )
    for row in exported(tmp_path, "n.parquet"):
        assert {name: row[name] for name in ARROW} == {name: value for name, (_, value) in ARROW.items()}


def test_duckdb_types_come_through_whole(tmp_path):
    query = "select 'A:1' as id, " + ", ".join(f"{each} as v{at}" for at, each in enumerate(DUCKDB))
    with duckdb.connect(tmp_path / "n.duckdb") as database:
        database.execute(f"create table nodes as {query}, * from test_all_types() offset 1 limit 1")
        names = database.table("nodes").columns
    rows = exported(tmp_path, "n.duckdb", derived={"d": {"sql": f"{query}, null as n", "export": "jsonl"}})
    for row in rows:
        assert set(names) <= set(row)
        assert (row["hugeint"], row["uhugeint"]) == (2**127 - 1, 2**128 - 1)
    for row in [*rows, first_row(tmp_path, "tables/d")]:
        assert {each: row[f"v{at}"] for at, each in enumerate(DUCKDB)} == DUCKDB


@pytest.mark.parametrize(
    ("value", "cast", "kind", "expected"),
    [
        ("interval 14 months", "text", "INTERVAL", "1 year 2 months"),
        ("[interval 1 day]", "text[]", "INTERVAL", ["1 day"]),
        ("{'a': [1]}::variant", "json", "VARIANT", '{"a":[1]}'),
    ],
)
def test_parquet_types_that_arrow_cannot_decode_are_refused(read, tmp_path, value, cast, kind, expected):
    def rows(expression):
        duckdb.sql(f"select {expression} as span").write_parquet(str(tmp_path / "t.parquet"))
        return read.table((tmp_path / "t.parquet").read_bytes(), "t.parquet")

    with pytest.raises(DataError, match=f"the column 'span.*' has the type {kind}"):
        rows(value)
    assert rows(f"cast({value} as {cast})") == [{"span": expected}]


def test_edges_that_differ_by_nanoseconds_stay_apart(tmp_path):
    edges = {"subject": ["A:1"] * 2, "predicate": ["biolink:related_to"] * 2, "object": ["A:1"] * 2}
    pq.write_table(pa.table(edges | {"at": pa.array([NANOS, NANOS + 1], pa.timestamp("ns"))}), tmp_path / "e.parquet")
    built = build(tmp_path, {"n.tsv": "id\nA:1\n"}, sources={"s": {"nodes": "n.tsv", "edges": "e.parquet"}})
    assert built.column('select "at" from edges order by 1') == [STAMP, STAMP[:-1] + "2"]


def test_the_words_for_true_are_the_same_in_a_boolean_column_and_in_text(tmp_path):
    words = {"true": True, "T": True, "Yes": True, "y": True, "1": True, "1.0": True, "n": False, "0": False}
    nodes = "id→flag→name\n" + "".join(f"A:{at}→{word}→{word}\n" for at, word in enumerate(words))
    built = build(tmp_path, {"n.tsv": nodes}, sources={"s": {"nodes": "n.tsv", "column_types": {"flag": "boolean"}}})
    assert built.rows(f"select flag, {is_true('name')} from nodes order by id") == [
        (each, each) for each in words.values()
    ]
