"""Python transformers, queries and steps, as far as `joined_graph`."""

import json
import os
import pickle
import re
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kgmerge_assets.engines.duck import DuckEngine
from kgmerge_assets.model.errors import DataError, KgmergeError, UsageError

PAGE = (Path(__file__).parents[2] / "docs" / "transformers.md").read_text()
PAIRS = "a,b\nA:1,B:1\nA:2,\n\nA:3,B:3\n"
EDGES = """
def transform_edges(self, df, **kwargs):
    return df.rename(columns={"a": "subject", "b": "object"}).assign(predicate=%s)
"""


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.S)


@pytest.mark.parametrize("project", blocks("yaml"), ids=["python", "settings"])
def test_the_documented_example_gives_the_documented_edges(lab, project):
    lab.write("genes_to_disease.txt", blocks("tsv")[0])
    lab.write("my_transformers.py", blocks("python")[0])
    lab.write("kgmerge.yaml", project)
    documented = re.findall(r"^\| (NCBIGene\S+) \| (\S+) \| (\S+) \|$", PAGE, re.M)
    assert lab.rows("edges", "subject predicate object", "g2d") == documented != []
    assert lab.rows("edges", "_file _line", "g2d") == [("genes_to_disease.txt", line) for line in (2, 3, 4)]
    assert len(set(lab.rows("nodes", "id", "g2d"))) == 4
    assert len(list(lab.path.rglob("plain_*"))) == 1


def test_a_method_that_is_not_overridden_leaves_its_kind_as_kgx(lab):
    lab.write("nodes.tsv", "id\txref\nA:1\tX:1|X:2\n")
    lab.write("pairs.csv", PAIRS)
    lab.transformer(EDGES % '"p"')
    lab.source(nodes="nodes.tsv", edges="pairs.csv", transformer="mine.Lab")
    assert lab.rows("nodes", "id xref") == [("A:1", "X:1;X:2")]
    assert lab.rows("edges", "subject _line file_source") == [("A:1", 2, "pairs"), ("A:3", 5, "pairs")]
    assert lab.rows("edges", "reason _line", rejected=True) == [("no object", 3)]
    assert lab.summary().transformed == ("edges",)


@pytest.mark.parametrize(
    ("change", "lines"),
    [
        ("df[df.id != 'A:1']", [3, 5]),
        ("df[df.id != 'A:1'].reset_index()", None),
        ("df.sort_values('id', ascending=False)", None),
        ("pd.concat([df, df])", None),
        ("df.groupby('id').size().to_frame('n')", None),
    ],
)
def test_rows_keep_their_lines_only_if_they_can_be_traced(lab, change, lines):
    lab.write("pairs.csv", PAIRS.replace("a,", "id,"))
    lab.transformer(f"def transform_nodes(self, df):\n    return {change}")
    lab.source(nodes="pairs.csv", transformer="mine.Lab")
    rows = lab.rows("nodes", "_file _line file_source input_row")
    file = "pairs.csv" if lines else "output of mine.Lab on ./pairs.csv"
    assert rows == [(file, line, "pairs", None) for line in lines or range(1, len(rows) + 1)] != []
    nodes = lab.summary().kinds["nodes"]
    assert (nodes.rows_in, nodes.ingested.rows_read) == (3, len(rows))


@pytest.mark.parametrize("form", ["parquet", "jsonl"])
def test_gaps_integers_lists_and_dicts_survive_pandas(lab, form):
    records = [
        {"id": "A:1", "n": 2**53 + 1, "x": 0.1, "ok": True, "xref": ["a|b", "c"], "info": {"k": [1]}, "name": "NA"},
        {"id": "A:2", "ns": [1, 2]},
    ]
    lab.write("n.jsonl", "\n".join(map(json.dumps, records)))
    pq.write_table(pa.Table.from_struct_array(pa.array(records)), lab.path / "n.parquet")
    lab.transformer("""
        def transform_nodes(self, df):
            assert (df.n[0], df.xref[0], df["info"][0], df.ns[1]) == (2**53 + 1, ["a|b", "c"], {"k": [1]}, [1, 2])
            return df
    """)
    lab.project(sources={"lab": {"nodes": f"n.{form}", "transformer": "mine.Lab"}, "kgx": {"nodes": f"n.{form}"}})
    columns = "id n x ok xref info name ns _line"
    assert lab.rows("nodes", columns) == lab.rows("nodes", columns, "kgx")
    types = [lab.summary(name).kinds["nodes"].ingested.accepted.columns for name in ("lab", "kgx")]
    assert types[0] == types[1]


def test_output_may_mix_kinds_of_values_in_a_column(lab):
    lab.write("pairs.csv", PAIRS)
    lab.transformer("""
        def transform_nodes(self, df):
            import numpy as np
            xref = [{"b", "a"}, pd.NA, "c|d"]
            return df.assign(id=df.a, xref=xref, n=[np.array([1, 2]), float("nan"), (np.int64(3),)], _row=7)
    """)
    lab.source(nodes="pairs.csv", transformer="mine.Lab")
    assert lab.rows("nodes", "xref n input_row") == [("a;b", "1;2", "7"), (None, None, "7"), ("c;d", "3", "7")]


def test_batches_are_picklable_tasks_that_give_the_rows_of_one_call(lab, monkeypatch):
    monkeypatch.setattr(DuckEngine, "call", lambda _, task: pickle.loads(pickle.dumps(task))())
    monkeypatch.setattr("kgmerge_assets.tables.plain.BLOCK_ROWS", 2)
    for number in range(3):
        lab.write(f"p{number}.csv", f"a,b\nA:{number},x\nB:{number},y\nC:{number},z\n")
    lab.transformer("""
        def transform_nodes(self, df, most):
            assert len(df) <= most
            return df.assign(id=df.a)
    """)
    results = []
    for batch_size, most in [(None, 9), (2, 2)]:
        lab.source(
            nodes="p*.csv", transformer={"object": "mine.Lab", "batch_size": batch_size, "kwargs": {"most": most}}
        )
        results.append(lab.rows("nodes", "id _file _line"))
    assert results[0] == results[1]
    assert results[0][-1] == ("C:2", "p2.csv", 4)


def test_editing_code_or_what_it_imports_rebuilds_that_source_only(lab):
    lab.write("pairs.csv", PAIRS)
    lab.write("nodes.tsv", "id\nA:1\n")
    lab.write("words/first.py", "from .second import WORD")
    lab.write("words/second.py", "WORD = 'p'")
    lab.transformer(EDGES.replace("    return", "    from words import first\n    return") % "first.WORD")
    lab.project(sources={"lab": {"edges": "pairs.csv", "transformer": "mine.Lab"}, "kgx": {"nodes": "nodes.tsv"}})
    assert lab.rows("edges", "predicate")[0] == ("p",)
    before = (lab.path / "words/second.py").stat()
    lab.write("words/second.py", "WORD = 'q'")
    os.utime(lab.path / "words/second.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (lab.rows("edges", "predicate")[0], lab.built) == (("q",), ["joined_graph lab"])
    lab.write("words/unused.py", "")
    lab.summary()
    assert lab.built == list(lab.path.rglob("*.pyc")) == []


def test_a_file_that_the_transformer_reads_rebuilds_it(lab):
    lab.write("pairs.csv", PAIRS)
    lab.transformer(EDGES % 'kwargs["word"].read_text()')
    lab.source(edges="pairs.csv", transformer={"object": "mine.Lab", "files": {"word": "word.txt"}})
    for word in "pq":
        lab.write("word.txt", word)
        assert lab.rows("edges", "predicate")[0] == (word,)


@pytest.mark.parametrize(
    ("file", "code"),
    [
        ("lib/helper.py", "sys.path.insert(0, str(HERE / 'lib')); from helper import WORD"),
        ("pack/helper.py", "from pack import *; WORD = helper.WORD"),
        ("helper.py", "WORD = importlib.import_module('hel' + 'per').WORD"),
        ("loose/helper.py", "WORD = importlib.import_module('.'.join(['loose', 'helper'])).WORD"),
        ("helper.py", "WORD = runpy.run_path(str(HERE / '.'.join(['helper', 'py'])))['WORD']"),
        ("words/w", "WORD = (HERE / 'words/w').read_text()[8]"),
        ("words/w", "WORD = ThreadPoolExecutor().submit((HERE / 'words/w').read_text).result()[8]"),
        ("site-packages/w", "WORD = (HERE / 'site-packages/w').read_text()[8]"),
        ("w 1.csv", "import pandas as pd; WORD = pd.read_csv(HERE / 'w 1.csv').columns[0][8]"),
    ],
)
def test_an_edit_is_seen_however_the_code_reaches_the_file(lab, file, code):
    lab.write("pairs.csv", PAIRS)
    lab.write("pack/__init__.py", "__all__ = ['helper']")
    start = "import importlib, pathlib, runpy, sys\nfrom concurrent.futures import ThreadPoolExecutor\n"
    lab.transformer(EDGES % "WORD")
    lab.write("mine.py", f"{start}HERE = pathlib.Path(__file__).parent\n{code}\n{(lab.path / 'mine.py').read_text()}")
    lab.source(edges="pairs.csv", transformer="mine.Lab")
    path = list(sys.path)
    for word in "pq":
        lab.write(file, f"WORD = {word!r}")
        assert lab.rows("edges", "predicate")[0] == (word,)
    lab.write("notes.txt", "unrelated")
    lab.summary()
    assert (lab.built, sys.path, list(lab.path.rglob("*.pyc"))) == ([], path, [])


@pytest.mark.parametrize(
    ("expression", "runs_always"),
    [
        ("pd.read_parquet(HERE / 'lookups/p 0.parquet').x[0]", False),
        ("os.getenv('LAB_WORD')", False),
        ("pd.read_parquet(HERE / 'lookups').x[0]", True),
        ("pd.read_parquet(path=[str(HERE / 'lookups/p 0.parquet')]).x[0]", True),
        ("__import__('duckdb').read_csv(str(HERE / 'gene names.csv'), header=True).fetchall()[0][0]", True),
        ("importlib.import_module('py' + 'arrow').OSFile(str(HERE / 'gene names.csv')).read().decode()[2]", True),
        ("importlib.import_module('hel' + 'per').word(HERE)", True),
        ("subprocess.check_output(['cat', HERE / 'gene names.csv'], text=True)[2]", True),
    ],
)
def test_a_transformer_is_never_stale_and_is_reused_if_its_reads_are_known(lab, monkeypatch, expression, runs_always):
    lab.write("pairs.csv", PAIRS)
    lab.write(
        "helper.py", "import pyarrow.parquet as pq\nword = lambda here: str(pq.read_table(here / 'lookups')[0][0])"
    )
    lab.transformer(EDGES % expression)
    start = "import importlib, os, pathlib, subprocess\nHERE = pathlib.Path(__file__).parent\n"
    lab.write("mine.py", start + (lab.path / "mine.py").read_text())
    lab.source(edges="pairs.csv", transformer="mine.Lab")
    (lab.path / "lookups").mkdir()
    for word in "pq":
        lab.write("gene names.csv", f"x\n{word}\n")
        pq.write_table(pa.table({"x": [word]}), lab.path / "lookups/p 0.parquet")
        monkeypatch.setenv("LAB_WORD", word)
        assert lab.rows("edges", "predicate")[0] == (word,)
    lab.summary()
    assert lab.built == ["joined_graph lab"] * runs_always


def test_a_new_file_in_a_listed_folder_or_an_optional_one_is_seen(lab):
    lab.write("pairs.csv", PAIRS)
    lab.write("words/a", "")
    here = f"__import__('pathlib').Path({str(lab.path)!r})"
    lab.transformer(EDGES % f"'p%d' % (len(list({here}.glob('words/*'))) + ({here} / 'extra.tsv').exists())")
    lab.source(edges="pairs.csv", transformer="mine.Lab")
    for file, word in [("words/a", "p1"), ("words/b", "p2"), ("extra.tsv", "p3")]:
        lab.write(file, "")
        assert lab.rows("edges", "predicate")[0] == (word,)


def test_an_error_does_not_quote_a_token_from_the_arguments(lab):
    lab.write("pairs.csv", PAIRS)
    lab.transformer("def transform_nodes(self, df, url):\n    raise OSError('no answer for ' + url[17:])")
    lab.source(nodes="pairs.csv", transformer={"object": "mine.Lab", "kwargs": {"url": "https://127.0.0.1/x?t=s3cret"}})
    with pytest.raises(DataError, match=r"no answer for /x\?t=\*\*\*"):
        lab.summary()


def test_two_projects_modules_of_one_name_do_not_mix(lab, other_lab):
    for folder, word in [(lab, "p"), (other_lab, "q")]:
        folder.write("pairs.csv", PAIRS)
        folder.transformer(EDGES % repr(word))
        folder.source(edges="pairs.csv", transformer="mine.Lab")
    assert [each.rows("edges", "predicate")[0] for each in (lab, other_lab)] == [("p",), ("q",)]
    assert "mine" not in sys.modules


def test_an_installed_transformer_is_found_and_followed(lab, other_lab, monkeypatch):
    monkeypatch.syspath_prepend(other_lab.path)
    other_lab.write("team/__init__.py", "")
    lab.write("pairs.csv", PAIRS)
    lab.source(edges="pairs.csv", transformer="team.lab:Lab")
    for word in "pq":
        other_lab.transformer(EDGES % repr(word), "team/lab.py")
        assert lab.rows("edges", "predicate")[0] == (word,)


def test_a_method_without_files_of_its_kind_gets_the_other_table(lab):
    lab.write("pairs.csv", PAIRS)
    lab.source(edges="pairs.csv", transformer="mine.Lab")
    lab.transformer(EDGES % '"p"' + "def transform_nodes(self, df):\n    return pd.DataFrame({'id': df.a})")
    assert lab.rows("nodes", "id") == [("A:1",), ("A:2",), ("A:3",)]

    lab.transformer(EDGES % '"p"' + "def transform_nodes(self, df):\n    return df")
    assert lab.summary().warnings == ("transform_nodes of 'lab' gave no nodes from 3 rows.",)

    lab.transformer(EDGES % '"p"' + "def transform_nodes(self, df):\n    return df[['name']]")
    with pytest.raises(DataError, match=r"write `nodes: \[\]`"):
        lab.summary()
    lab.source(nodes=[], edges="pairs.csv", transformer="mine.Lab")
    assert (lab.rows("nodes", "id"), lab.summary().warnings) == ([], ())


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return df['gene']", r"transform_nodes failed at mine.py, line 5 \(`return df\['gene'\]`\): KeyError"),
        ("return df[['gene']]", "KeyError: .* The table's columns are: a, b"),
        ("return df.gene", "AttributeError: .* The table's columns are: a, b"),
        ("return (", r"importing it failed at mine.py, line 5.*SyntaxError"),
        ("raise SystemExit(0)", "line 5.*SystemExit"),
        ("import absent_module", "line 5.*No module named 'absent_module'"),
        ("pass", "returned NoneType. Return a DataFrame"),
        ("return df", "the output of transform_nodes has no 'id' column"),
        ("return df.set_axis(['id', 'id'], axis=1)", "two columns named 'id'"),
        ("return df.assign(id=df.a, negated='maybe')", "pairs.csv, line 2: 'negated' is 'maybe'"),
    ],
)
def test_an_error_names_the_source_the_transformer_and_the_cause(lab, body, message):
    lab.write("pairs.csv", PAIRS)
    lab.transformer(f"def transform_nodes(self, df):\n    {body}")
    lab.source(nodes="pairs.csv", transformer="mine.Lab")
    with pytest.raises(DataError, match=f"^Source 'lab', transformer mine.Lab: .*{message}"):
        lab.summary()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("mines.Lab", "there is no mines.py.*Did you mean 'mine'"),
        ("mine.Labs", "Did you mean 'Lab'"),
        ("mine.pd", "make it a subclass"),
        ("mine.Lab", "overrides neither"),
        ("Lab", "a module, a dot and a class"),
        ("code.Lab", "is taken"),
    ],
)
def test_a_wrong_object_is_explained(lab, name, message):
    lab.write("pairs.csv", PAIRS)
    lab.transformer("def transform_node(self, df): ...")
    lab.source(nodes="pairs.csv", transformer=name)
    with pytest.raises(UsageError, match=message):
        lab.summary()


def test_malformed_rows_pass_the_transformer_by_and_are_counted(lab):
    lab.write("pairs.csv", "a,b\nA:1,B:1\n1,2,3\nA:2,B:2\n")
    lab.transformer(EDGES % '"p"')
    lab.source(edges="pairs.csv", transformer="mine.Lab", malformed="reject")
    assert lab.rows("edges", "_line content", rejected=True) == [(3, "1,2,3")]
    edges = lab.summary().kinds["edges"]
    assert (edges.rows_in, edges.ingested.rows_read, edges.ingested.accepted.rows) == (3, 3, 2)


@pytest.mark.parametrize("batch_size", [None, 5])
def test_a_table_without_rows_gives_no_rows(lab, batch_size):
    lab.write("pairs.csv", "a,b\n")
    lab.transformer(EDGES % "df.a.str.upper()")
    transformer = {"object": "mine.Lab", "batch_size": batch_size}
    lab.source(edges="pairs.csv", transformer=transformer, transform_edges={"sql": "from input"})
    assert lab.rows("edges", "subject") == []


def test_steps_rename_then_map_then_prefix_each_item(lab):
    lab.write("t.csv", "gene,type,publications\n 007,g,1|PMID:2\nhgnc:8,-,-\n")
    steps = {
        "rename": {"gene": "id", "type": "category"},
        "map_values": {"category": {"g": ["biolink:Gene", "biolink:Protein"], "-": None}, "publications": {"-": None}},
        "add_prefix": {"id": "HGNC", "publications": "PMID:"},
        "constants": {"deprecated": False, "xref": ["a", "b"]},
    }
    lab.source(nodes="t.csv", transform_nodes=steps)
    assert lab.rows("nodes", "id category publications deprecated xref _line") == [
        ("HGNC:007", "biolink:Gene;biolink:Protein", "PMID:1;PMID:2", "false", "a;b", 2),
        ("hgnc:8", None, None, "false", "a;b", 3),
    ]


def test_a_query_sees_types_and_can_keep_lines(lab):
    lab.write("t.jsonl", '{"a": "A:1", "n": 1, "xs": ["x"]}\n{"a": "A:2", "n": 10, "xs": ["y"], "o": {"k": 1}}\n')
    query = "select rowid as input_row, a as id, n + 1 as n, list_append(xs, 'z') as xref, o from input where n > 2;"
    lab.source(nodes="t.jsonl", transform_nodes={"sql": query})
    assert lab.rows("nodes", "id n xref o _file _line") == [("A:2", "11", "y;z", '{"k":1}', "t.jsonl", 2)]


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ({"rename": {"A": "id"}}, "rename: the table has no column 'A'. Did you mean 'a'"),
        ({"rename": {"a": "b"}}, "two columns would be named 'b'"),
        ({"add_prefix": {"id": "X"}}, "add_prefix: .* no column 'id'"),
        ({"sql": "select c as id from input"}, '(?s)sql: the query failed.*"c"'),
        ({"sql": "select cast(a as integer) as id from input"}, "(?s)the query failed.*A:1"),
        ({"sql": "drop table input"}, "one SELECT statement"),
        ({"sql": "from read_csv('pairs.csv')"}, "(?s)the query failed.*disabled"),
        ({"renames": {}}, "Did you mean 'rename'"),
    ],
)
def test_a_wrong_step_is_explained(lab, steps, message):
    lab.write("pairs.csv", PAIRS)
    lab.source(nodes="pairs.csv", transform_nodes=steps)
    with pytest.raises(KgmergeError, match=message):
        lab.summary()


def test_a_word_for_no_id_gets_no_prefix_and_several_papers_are_told_apart(lab):
    rows = ["1;11, 12", "N/A;", "n.d.;", '2;"PMID:13; 14"', "3;11,423,618", "4;n/a", "5;15|16", "Total;"]
    lab.write("t.csv", "\n".join(["id;publications", *rows]))
    lab.source(nodes="t.csv", transform_nodes={"add_prefix": {"id": "X", "publications": "PMID"}})
    assert lab.rows("nodes", "id publications") == [
        ("X:1", "PMID:11;PMID:12"),
        ("X:2", "PMID:13;PMID:14"),
        ("X:3", "PMID:11,423,618"),
        ("X:4", None),
        ("X:5", "PMID:15;PMID:16"),
    ]
