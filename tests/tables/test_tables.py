"""Entries under `tables:`: reading, feeding, caching and exporting."""

import json
import re
from pathlib import Path

import duckdb
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kgmerge_assets.graph.table_stages import all_tables, table_export_rows, table_exports, table_warnings
from kgmerge_assets.model.errors import UsageError
from kgmerge_assets.project.project import load_project


@pytest.fixture
def proteins(lab):
    lab.write("ukbb.csv", "id,name\nP:1,one\nP:2,007\n")
    lab.write("arivale.tsv", "id\tpanel\nP:2\tx\nP:3\ty\n")
    [project] = re.findall(r"```yaml\n(.*?)```", (Path(__file__).parents[2] / "docs/tables.md").read_text(), re.S)
    lab.write("kgmerge.yaml", project)
    return lab


def test_stacked_rows_feed_a_source_with_their_files_and_lines(proteins):
    assert proteins.rows("nodes", "id name panel _file _line", "proteins") == [
        ("P:1", "one", None, "ukbb.csv", 2),
        ("P:2", "007", None, "ukbb.csv", 3),
        ("P:3", None, "y", "arivale.tsv", 3),
    ]
    figures = proteins.run(all_tables)["all_proteins"].figures
    assert (figures.rows_in, figures.duplicates_removed) == ({"ukbb": 2, "arivale": 2}, 1)
    assert proteins.run(table_export_rows) == {"tables/all_proteins.tsv": 3, "tables/all_proteins.parquet": 3}


def test_a_change_stops_where_the_content_is_the_same(proteins):
    proteins.summary("proteins")
    proteins.write("arivale.tsv", "id\tpanel\nP:2\tchanged\nP:3\ty\n")
    proteins.summary("proteins")
    assert proteins.built == ["tables arivale", "tables all_proteins"]


def test_a_source_takes_files_and_tables_in_the_order_named(proteins):
    joined = {"dataset_keys": ["u", "a"], "join_on": "id", "join_how": "inner"}
    proteins.project(
        tables={"u": "ukbb.csv", "a": "arivale.tsv", "both": joined},
        sources={"lab": {"nodes": [{"table": "both"}, "ukbb.csv"], "transform_nodes": {"add_prefix": {"name": "N"}}}},
    )
    assert proteins.rows("nodes", "name panel file_source _line") == [
        ("N:007", "x", "both", 1),
        ("N:one", None, "ukbb", 2),
        ("N:007", None, "ukbb", 3),
    ]


def test_every_format_joins_and_keeps_its_types(lab):
    lab.write("a.csv", "k,code\n1,007\n2,NA\n")
    lab.write("b.jsonl", '{"k": 1, "xs": ["x", "y"], "o": {"a": 1}}\n')
    pq.write_table(pa.table({"k": [2], "n": [2**60 + 1]}), lab.path / "c.parquet")
    book = openpyxl.Workbook()
    for row in (["k", "word"], [2, "two"]):
        book.active.append(row)
    book.save(lab.path / "d.xlsx")
    files = {"a": "a.csv", "b": "b.jsonl", "c": "c.parquet", "d": "d.xlsx"}
    lab.project(
        tables=files | {"j": {"dataset_keys": list(files), "join_on": "k", "export": ["jsonl", "parquet", "tsv"]}}
    )
    exports = lab.run(table_exports)
    assert list(map(json.loads, exports["tables/j.jsonl"].read_text().splitlines())) == [
        {"k": "1", "code": "007", "xs": ["x", "y"], "o": {"a": 1}, "n": None, "word": None},
        {"k": "2", "code": "NA", "xs": None, "o": None, "n": 2**60 + 1, "word": "two"},
    ]
    types = duckdb.read_parquet(str(exports["tables/j.parquet"])).types
    assert list(map(str, types)) == ["VARCHAR", "VARCHAR", "VARCHAR[]", "JSON", "BIGINT", "VARCHAR"]
    assert exports["tables/j.tsv"].read_text().splitlines()[2] == f"2\tNA\t\t\t{2**60 + 1}\ttwo"


def test_a_large_merge_is_stored_in_order_whatever_the_threads(lab):
    keys = [str(number * 7919 % 300_000) for number in range(300_000)]
    pq.write_table(pa.table({"k": keys}), lab.path / "a.parquet")
    joined = {"dataset_keys": ["a", "a"], "join_on": "k", "deduplication_column": "k", "export": "parquet"}
    lab.project(tables={"a": "a.parquet", "j": joined}, engine={"threads": 4})
    assert pq.read_table(lab.run(table_exports)["tables/j.parquet"])["k"].to_pylist() == keys


def test_only_csv_escapes_formulas_and_it_says_so(lab):
    lab.write("t.tsv", "k\tv\n1\t=A1\n2\t-1e5\n3\t-\n4\t-log(p)\n")

    def values(form):
        return [line[2:] for line in lab.run(table_exports)[f"tables/t.{form}"].read_text().splitlines()[1:]]

    lab.project(tables={"t": {"file": "t.tsv", "export": ["csv", "tsv"]}})
    assert values("csv") == ["'=A1", "-1e5", "-", "'-log(p)"]
    assert values("tsv") == ["=A1", "-1e5", "-", "-log(p)"]
    assert "apostrophe: 2" in lab.run(lambda build: table_warnings(build, "t"))[0]
    lab.project(tables={"t": {"file": "t.tsv", "export": ["csv", "tsv"], "escape_formulas": False}})
    assert values("csv") == values("tsv")


def test_empty_and_malformed_tables_warn(lab):
    lab.write("empty.csv", "k,v\n")
    lab.write("bad.csv", "k,w\n1,2\n1,3\n1,2,3\n")
    bad = {"file": "bad.csv", "malformed": "reject", "deduplication_column": "k"}
    joined = {"dataset_keys": ["bad", "e"], "join_on": "k", "join_how": "inner", "export": ["csv", "parquet"]}
    lab.project(tables={"e": "empty.csv", "bad": bad, "j": joined})
    found = lab.run(all_tables)
    assert (found["bad"].table.rows, found["j"].figures.warnings) == (1, ("'e' has no rows.",))
    assert "bad.csv, line 4" in found["bad"].figures.warnings[0]
    assert lab.run(table_exports)["tables/j.csv"].read_text() == "k,w,v\n"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tables": {"a": {"dataset_keys": "b"}, "b": {"dataset_keys": "a"}}}, "cycle: a -> b -> a"),
        ({"tables": {"ukbb": "u.csv", "b": {"dataset_keys": "ukb"}}}, "Did you mean 'ukbb'"),
        ({"sources": {"s": {"nodes": {"table": "t"}}}}, "the source 's' names 't', which is no table"),
        ({"tables": {"a": {}}}, "either `file` or `dataset_keys`"),
        ({"tables": {"a": {"file": "a.csv", "join_on": "k"}}}, "a join needs `dataset_keys`"),
        ({"tables": {"a": "a.csv", "b": {"dataset_keys": "a", "sheet": "x"}}}, "`sheet` says how files are read"),
    ],
)
def test_wrong_entries_are_refused_at_load(lab, settings, message):
    lab.project(**settings)
    with pytest.raises(UsageError, match=message):
        load_project(lab.path)
