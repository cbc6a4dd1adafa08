import json
import sqlite3
from contextlib import closing

import pytest
from building import build

NODES = [
    {"id": "G:1", "name": "FBN1", "category": ["biolink:Gene"], "synonym": ["fibrillin é", 'a "b"'], "rowid": 7},
    {"id": "D:1", "name": "Marfan syndrome", "synonym": "MFS", "size": 9007199254740993, 'it\'s "x"': {"k": [1]}},
    {"id": "D:2", "name": "disease", "deprecated": True, "score": 0.5},
]
FILES = {
    "a_nodes.jsonl": "\n".join(map(json.dumps, NODES)),
    "a_edges.tsv": "subject→predicate→object→negated\nOLD:9→biolink:causes→D:1→False\nD:1→biolink:subclass_of→D:2\n",
    "b_nodes.tsv": "id→name→hiddencolumn\nHIDDEN:1→hiddenname→x\n",
    "b_edges.tsv": "subject→predicate→object\nD:2→biolink:subclass_of→HIDDEN:1\n",
    "m.sssom.tsv": "subject_id→object_id\nG:1→OLD:9\n",
}
SETTINGS = {
    "sources": {name: {"nodes": f"{name}_nodes.*", "edges": f"{name}_edges.tsv"} for name in "ab"},
    "closure": True,
    "exports": {"formats": "sqlite", "per_source": True},
    "editions": {"open": {"exclude_sources": "b"}},
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return build(tmp_path_factory.mktemp("sqlite"), FILES, **SETTINGS)


def rows(folder, query):
    [path] = folder.glob("*.sqlite")
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
        return database.execute(query).fetchall()


def test_values_keep_their_types_and_lists_are_json_arrays(built):
    assert rows(built.folder, 'select synonym, size, "it\'s ""x""", deprecated, score, rowid_ from nodes limit 3') == [
        ('["fibrillin é","a \\"b\\""]', None, None, None, None, 7),
        ('["MFS"]', 9007199254740993, '{"k":[1]}', None, None, None),
        (None, None, None, 1, 0.5, None),
    ]
    for query in ("select id, subject, predicate, object, negated from edges", "select * from closure"):
        assert sorted(rows(built.folder, query)) == sorted(built.rows(query))


@pytest.mark.parametrize("text", ["fbn1", "fibrillin", '"OLD:9"'])
def test_a_search_finds_names_synonyms_and_equivalent_ids(built, text):
    query = f"select id from nodes where rowid in (select rowid from nodes_fts where nodes_fts match '{text}')"
    assert rows(built.folder, query) == [("G:1",)]


def test_edges_refer_to_nodes_through_indexes(built):
    keys = rows(built.folder, 'select "from", "table", "to" from pragma_foreign_key_list(\'edges\') order by 1')
    assert keys == [("object", "nodes", "id"), ("subject", "nodes", "id")]
    assert rows(built.folder, "pragma foreign_key_check") == []
    for end in ("subject", "object"):
        assert "USING INDEX" in rows(built.folder, f"explain query plan select * from edges where {end} = 'D:1'")[0][3]


def test_an_editions_file_holds_no_trace_of_what_it_leaves_out(built):
    assert b"hidden" in (built.folder / "g.sqlite").read_bytes()
    assert b"hidden" not in (built.folder / "editions/open/open.sqlite").read_bytes().lower()
    assert len(rows(built.folder / "editions/open", "select * from closure")) == 3


def test_a_graph_without_nodes_or_a_closure_has_a_file_too(tmp_path):
    folder = build(
        tmp_path, {"a_edges.tsv": FILES["a_edges.tsv"]}, dangling="keep", exports={"formats": "sqlite"}
    ).folder
    assert rows(folder, "select (select count(*) from nodes), (select count(*) from edges)") == [(0, 2)]
    assert rows(folder, "select name from sqlite_master where name = 'closure'") == []


def test_an_edition_with_the_projects_own_tables_needs_no_duckdb_file(tmp_path):
    exports = {"formats": "sqlite", "database": False}
    folder = build(tmp_path, FILES, exports=exports, editions={"same": {}}).folder
    assert rows(folder / "editions/same", "select * from edges") == rows(folder, "select * from edges") != []
