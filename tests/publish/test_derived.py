import json

import pyarrow.parquet as pq
import pytest
from building import build, opened, rebuild, write_files, write_project
from hierarchies import parquet_tables
from small_graphs import edge, files_of, node

from kgmerge_assets.model.errors import UsageError
from kgmerge_assets.project.project import load_project
from kgmerge_assets.publish.catalog import assets_of
from kgmerge_assets.publish.derived import derived
from kgmerge_assets.publish.release_tables import RELEASE_TABLES

FILES = files_of(
    a_nodes=[node("G:1", name="one"), node("G:2"), node("T:a", name="=a"), node("T:root")],
    a_edges=[edge("T:a subclass_of T:root", id="is_a")],
    b_edges=[edge("G:1 has_phenotype T:a"), edge("G:2 has_phenotype T:a"), edge("G:2 has_phenotype X:1")],
)
DERIVED = {
    "gene_counts": {"sql": "select object, count(*) as genes from edges group by 1", "export": ["tsv", "parquet"]},
    "Total": "select sum(genes) as genes from GENE_COUNTS; -- of all; really",
    "ranked": {
        "sql": "with n as (from denormalized_nodes) select name, has_descendant from n "
        "where id like 'T%' order by id desc",
        "export": ["jsonl", "csv"],
    },
    "none": {"sql": "select id from nodes where false", "export": "tsv"},
}


def test_each_is_a_table_and_is_exported(tmp_path):
    built = build(tmp_path, FILES, closure=True, derived=DERIVED)
    tables = built.layout.exports / "tables"
    assert built.rows("from gene_counts") == [("T:a", 2), ("T:root", 1)]
    assert built.rows("select genes, typeof(genes) from total") == [(3, "BIGINT")]
    assert built.rows("from ranked") == [(None, ["T:a", "T:root"]), ("=a", ["T:a"])]
    assert (tables / "gene_counts.tsv").read_text() == "object\tgenes\nT:a\t2\nT:root\t1\n"
    assert pq.read_table(tables / "gene_counts.parquet").to_pydict() == {"object": ["T:a", "T:root"], "genes": [2, 1]}
    assert json.loads((tables / "ranked.jsonl").read_text().splitlines()[1]) == {
        "name": "=a",
        "has_descendant": ["T:a"],
    }
    assert "\n'=a," in (tables / "ranked.csv").read_text()
    assert (tables / "none.tsv").read_text() == "id\n"


def test_values_keep_their_types_through_another_derived_table(tmp_path):
    values = """'{"a": [1]}'::json as j, {'b': ['x']} as s, interval 1 day as i, null as n, date '2020-01-02' as d"""
    built = build(tmp_path, FILES, derived={"a": f"select {values}", "b": {"sql": "from a", "export": "jsonl"}})
    types = ["JSON", "STRUCT(b VARCHAR[])", "VARCHAR", "VARCHAR", "DATE"]
    assert [row[1] for row in built.rows("describe b")] == types
    exported = json.loads((built.layout.exports / "tables/b.jsonl").read_text())
    assert exported == {"j": {"a": [1]}, "s": {"b": ["x"]}, "i": "1 day", "n": None, "d": "2020-01-02"}


def test_integers_past_64_bits_come_through_whole(tmp_path):
    long, longest = 2**100 + 1, 2**128 - 1
    values = f"sum(n) as small, sum(n) + {long - 3} as long, [{-long}::hugeint] as list, {longest}::uhugeint as longest"
    entry = {"sql": f"select {values} from range(3) as t(n)", "export": ["jsonl", "tsv"]}
    built = build(tmp_path, FILES, derived={"d": entry})
    assert [row[1] for row in built.rows("describe d")] == ["BIGINT", "DECIMAL(38,0)", "JSON[]", "JSON"]
    assert built.rows("from d") == [(3, long, [str(-long)], str(longest))]
    tables = built.layout.exports / "tables"
    assert (tables / "d.jsonl").read_text() == f'{{"small":3,"long":{long},"list":[{-long}],"longest":{longest}}}\n'
    assert (tables / "d.tsv").read_text().splitlines()[1] == f"3\t{long}\t[{-long}]\t{longest}"


def test_a_release_of_parquet_tables_has_them(tmp_path):
    settings = {"closure": True, "exports": {"database": False}}
    tables = parquet_tables(build(tmp_path, FILES, derived=DERIVED, **settings))
    assert tables.execute("from gene_counts").fetchall() == [("T:a", 2), ("T:root", 1)]
    tables = parquet_tables(build(tmp_path, FILES, derived={"none": "select 1 as other where false"}, **settings))
    assert tables.sql("from none").columns == ["other"]


def test_every_table_of_the_release_can_be_read(tmp_path):
    built = build(tmp_path, FILES, closure=True)
    counts = " union all ".join(f"select '{name}', count(*) from {name}" for name in built.column("show tables"))
    expected = sorted(built.rows(counts))
    assert build(tmp_path, FILES, closure=True, derived={"counts": counts}).rows("from counts") == expected


def test_one_is_made_again_only_if_what_it_reads_has_changed(tmp_path):
    queries = {"e": "select count(*) from edges", "n": "from nodes", "c": "from closure", "of_e": "from e"}

    def remade(**tables):
        write_files(tmp_path, files_of(**tables))
        return {name for stage, name in rebuild(tmp_path).rebuilt if stage == "derived"}

    build(tmp_path, FILES, closure=True, derived=queries)
    assert remade(b_edges=[edge("G:1 has_phenotype T:a")]) == {"e", "of_e"}
    assert remade(b_edges=[edge("G:2 has_phenotype T:a")]) == {"e"}
    assert rebuild(tmp_path).rows("from of_e") == [(2,)]


def test_its_lineage_is_what_it_reads(tmp_path):
    assets = assets_of(load_project(write_project(tmp_path, FILES, closure=True, derived=DERIVED)))
    read = {asset.name: {each.name for each in upstream} for asset, upstream in assets.items()}
    assert [read[name] for name in DERIVED] == [
        {"merged_edges"},
        {"gene_counts"},
        {"denormalized_nodes"},
        {"merged_edges"},
    ]
    assert read["closure_size"] == {"closure"}
    assert {*DERIVED, "closure", "denormalized_edges", "information_content"} <= read["release"]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("from read_text('{file}')", r"calls read_text\(\)"),
        ("from query('select 1')", r"calls query\(\)"),
        ("from '{file}'", "is not a table that it can read"),
        ('from (with "{file}" as (select 1) select 1), "{file}"', "has a query that fails"),
        ("from information_schema.tables", "without a schema"),
        ("select 1; copy nodes to '{file}'", "one `select`"),
        ("delete from nodes", "one `select`"),
        ("with gone as (delete from nodes returning id) from gone", "one `select`|cannot be parsed"),
        ("show tables", "one `select`"),
        ("-- nothing", "one `select`"),
        ("selec 1", "cannot be parsed"),
        ("from edgs", "Did you mean 'edges'"),
        ("from closure", "Set `closure: true`"),
        ("from later", "only those written above it"),
        ("select nme from nodes", "'t' has a query that fails.*nme"),
        ("select id, name as ID from nodes", "two columns named 'id'"),
        ("select cast(id as integer) from nodes", "'t' has a query that fails.*Conversion"),
    ],
)
def test_anything_but_a_select_over_the_release_is_refused(tmp_path_factory, query, message):
    # One folder for all cases, so that the graph is built once.
    folder = tmp_path_factory.getbasetemp() / "refused_derived"
    queries = {"t": query.format(file=folder / "private.csv"), "later": "select 1"}
    with pytest.raises(UsageError, match=message):
        build(folder, FILES | {"private.csv": "a\n1\n"}, derived=queries)
    assert (folder / "private.csv").read_text() == "a\n1\n"


def test_it_cannot_take_the_name_of_any_table_that_a_stage_publishes(tmp_path):
    published = [name for (name,) in build(tmp_path, FILES, closure=True).rows("show tables")]
    assert set(published) > set(RELEASE_TABLES)
    with opened(write_project(tmp_path, {}, closure=True, derived=dict.fromkeys(published, "select 1"))) as clashing:
        for name in published:
            with pytest.raises(UsageError, match=f"'{name}' has the name of one of the release's own tables"):
                derived(clashing, name)


def test_a_table_that_is_not_registered_is_not_published(tmp_path, monkeypatch):
    monkeypatch.delitem(RELEASE_TABLES, "row_ledger")
    with pytest.raises(LookupError, match="row_ledger"):
        build(tmp_path, FILES, derived={"row_ledger": "select 1"})


def test_it_cannot_take_the_name_of_another_table(tmp_path):
    with pytest.raises(UsageError, match="has the name of one of the release's own tables"):
        build(tmp_path, FILES, derived={"Edges": "select 1"})
