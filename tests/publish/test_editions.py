import json
import re
import shutil
from pathlib import Path

import pytest
from building import build, kgmerge, query_database, rebuild, write_project
from dagster_runs import materializations, run
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from kgmerge_assets import open_release
from kgmerge_assets.model.errors import DataError, UsageError
from kgmerge_assets.orchestration.dagster_internals import RANGE_END, RANGE_START
from kgmerge_assets.orchestration.factory import build_definitions
from kgmerge_assets.publish.editions import edition_build
from kgmerge_assets.publish.release import release
from kgmerge_assets.write import database

SECRET = "zqsecret"
NODES = "id→category→name→synonym→same_as"
EDGES = "subject→predicate→object→publications"
NARROWED = {
    *("filtered_nodes", "filtered_edges", "singleton_nodes", "dangling_edges", "rejected_rows"),
    *("duplicate_nodes", "mappings", "mapping_conflicts", "unused_mappings"),
}


def table(header, rows):
    return "\n".join([header, *("→".join(row) for row in rows)]) + "\n"


def files_of(folder):
    return {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}


def assert_withheld(folder, *words):
    """The database compresses some text, so its tables are read as well as its bytes."""
    for name, path in files_of(folder).items():
        content = path.read_bytes().decode("latin-1")
        if name.endswith(".duckdb"):
            tables = [table for (table,) in query_database(path, "show tables")]
            content += repr([query_database(path, f"from {table}") for table in tables])
        if name.endswith(".parquet"):
            content += repr(query_database(next(folder.glob("*.duckdb")), f"from '{path}'"))
        for word in words:
            at = content.lower().find(word)
            assert at < 0, f"{name}: {content[max(at - 200, 0) : at + 200]}"


def assert_same_graph(edition, alone):
    exports = [name for name in files_of(alone) if name.startswith("open_")]
    assert exports and sorted(exports) == sorted(name for name in files_of(edition) if name.startswith("open_"))
    for name in exports:
        assert (edition / name).read_bytes() == (alone / name).read_bytes(), name
    tables = {name for (name,) in query_database(alone / "open.duckdb", "show tables")} - NARROWED
    for name in tables:
        # The digest also covers the narrowed tables.
        query = (
            f"from {name} where key <> 'graph_digest' order by all"
            if name == "release_info"
            else f"from {name} order by all"
        )
        assert query_database(edition / "open.duckdb", query) == query_database(alone / "open.duckdb", query), name


NUMBERS = st.integers(0, 7)
ROWS = st.tuples(
    st.lists(st.tuples(NUMBERS, st.booleans()), min_size=3, max_size=7),
    st.lists(st.tuples(NUMBERS, NUMBERS, st.booleans()), min_size=2, max_size=8),
)
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "dangling": st.sampled_from(["keep", "placeholders"]),
        "singletons": st.just("remove"),
        "edge_merge": st.just({"key": "triple"}),
        "mappings": st.sampled_from([[], [{"from_nodes": "same_as"}]]),
    },
)


def source_files(name, nodes, edges):
    """Each value of the restricted source has the secret, as has each row that the edition's filters remove."""
    word = SECRET if name == SECRET else name
    node_rows = [("A:0", "biolink:Gene", word, word, "")] + [
        (f"{SECRET}:{n}", "biolink:Drug", f"{SECRET} {name}", SECRET, f"{SECRET}:alias{n}")
        if is_private
        else (f"A:{n}", "biolink:Gene", f"{word} {n}", f"{word}-{n}", f"{word}:alias{n}")
        for n, is_private in nodes
    ]
    edge_rows = [("A:0", "biolink:affects", "A:0", f"{word}:0")] + [
        (f"X:{a}", "biolink:treats", f"A:{b}", f"{SECRET}:{a}")
        if is_private
        else (f"X:{a}", "biolink:affects", f"A:{b}", f"{word}:1")
        for a, b, is_private in edges
    ]
    return {
        f"{name}_nodes.tsv": table(NODES, [*node_rows, ("", "", f"{SECRET} rejected", "", "")]),
        f"{name}_edges.tsv": table(EDGES, edge_rows),
    }


@settings(max_examples=3, phases=[Phase.generate], derandomize=True, deadline=None)
@given(st.permutations(["a", "b", SECRET]), st.tuples(ROWS, ROWS, ROWS), OPTIONS)
def test_an_edition_is_the_stand_alone_project_and_holds_nothing_of_what_it_leaves_out(
    tmp_path_factory, names, rows, options
):
    files = {"m.sssom.tsv": table("subject_id→object_id", [(f"A:{n}", f"X:{n}") for n in range(6)])}
    for name, (nodes, edges) in zip(names, rows, strict=True):
        files |= source_files(name, nodes, edges)
    sources = {name: {"nodes": f"{name}_nodes.tsv", "edges": f"{name}_edges.tsv"} for name in names}
    shared = {
        "mappings": ["m.sssom.tsv", {"from_nodes": "same_as"}],
        "exports": {"formats": ["tsv", "jsonl", "nt", "meta_kg"]},
    }
    filters = [
        {"name": "private nodes", "drop_nodes": {"prefix": SECRET}},
        {"name": "private edges", "drop_edges": {"predicate": "treats"}},
    ]
    edition = {"exclude_sources": [SECRET], "filters": filters, **options}
    folder = tmp_path_factory.mktemp("edition")
    # The edition first has everything, so that its last release is a place to leak from.
    build(folder, files, sources=sources, editions={"open": {}}, **shared)
    built = build(folder, files, sources=sources, editions={"open": edition}, **shared)
    del sources[SECRET]
    alone = build(folder / "alone", files, name="open", sources=sources, filters=filters, **shared | options)
    assert SECRET in (built.folder / "g_nodes.tsv").read_text()
    assert_same_graph(built.folder / "editions/open", alone.folder)
    assert_withheld(built.folder / "editions/open", SECRET)


FILES = {
    "a_nodes.tsv": table(NODES, [(f"A:{n}", "biolink:Gene", f"gene {n}", "", "") for n in range(4)]),
    "a_edges.tsv": table(EDGES, [("A:0", "biolink:affects", f"A:{n}", "P:1") for n in (1, 2)]),
    "b_edges.tsv": table(EDGES, [("A:1", "biolink:treats", "A:2", f"P:{SECRET}")]),
}
SOURCES = {
    "a": {"nodes": "a_nodes.tsv", "edges": "a_edges.tsv", "license": "CC0-1.0"},
    "b": {"edges": "b_edges.tsv"},
}
OPEN = {"open": {"licenses": ["https://creativecommons.org/publicdomain/zero/1.0/"]}}


def made_for(built, edition):
    made = edition_build(built.build, edition).outputs
    return {key for key, output in made.items() if not output.reused}


def test_the_projects_database_starts_from_an_editions_unless_that_has_mappings_of_its_own(tmp_path, monkeypatch):
    def tables(built):
        return {name: built.rows(f"from {name} order by all") for name in built.column("show tables")}

    monkeypatch.setattr(database, "_MOST_REPLACED", 10)
    files = FILES | {
        "a_edges.tsv": FILES["a_edges.tsv"] + "A:0→biolink:affects→A:9→P:2\nA:1→biolink:treats→X:2→P:2\n→→→P:3\n",
        "m.sssom.tsv": table("subject_id→object_id", [("A:2", "X:2"), ("A:2", "Y:2"), ("A:3", "Y:2")]),
    }
    settings = {"sources": SOURCES, "closure": {"predicates": ["affects"]}}
    alone = tables(build(tmp_path / "alone", files, **settings))
    for name, own in {"same": {}, "own": {"mappings": "m.sssom.tsv"}}.items():
        built = build(tmp_path / name, files, editions={"open": {"exclude_sources": "b", **own}}, **settings)
        assert bool(release(built.build).summary.graphs[""].database.replaced_rows) == (not own)
        assert tables(built) == alone


def test_editions_reuse_what_the_project_and_each_other_have_made(tmp_path):
    editions = OPEN | {"twin": {"exclude_sources": "b", "exports": {"formats": "jsonl"}}}
    built = build(tmp_path, FILES, sources=SOURCES, editions=editions)
    assert made_for(built, "open") == {
        (stage, "") for stage in ("repeated_edges", "merged_edges", "attributions", "release_report")
    }
    assert made_for(built, "twin") == {("exports", "a"), ("release_report", "")}
    assert len(built.rows("from edges")) == 3
    alone = build(tmp_path / "alone", FILES, name="open", sources={"a": SOURCES["a"]})
    assert_same_graph(built.folder / "editions/open", alone.folder)
    assert_withheld(built.folder / "editions/open", SECRET)
    again = rebuild(tmp_path)
    assert not again.rebuilt and not made_for(again, "open")


def test_rows_that_a_slice_loses_in_other_ways_are_withheld_too(tmp_path):
    matches = {"C": "exact", "D": "exact", "E": "close"}.items()
    files = FILES | {
        "c_nodes.tsv": f"id→name\nC:{SECRET}→{SECRET} 1\nOLD:{SECRET}→{SECRET} 2\n",
        "c_edges.tsv": table(
            EDGES, [("A:0", "biolink:subclass_of", f"NO:{SECRET}", ""), ("A:1", "biolink:subclass_of", "A:2", "")]
        ),
        "m.sssom.tsv": table(
            "subject_id→object_id→predicate_id",
            [(f"{new}:{SECRET}", f"OLD:{SECRET}", f"skos:{how}Match") for new, how in matches],
        ),
        "lab.tsv": f"note\n{SECRET}\n",
    }
    edition = {
        "filters": [{"name": "unpublished", "drop_edges": {"column": "publications", "values": f"P:{SECRET}"}}],
        "singletons": "remove",
        "exports": {"formats": ["parquet", "neo4j"], "per_source": True},
        "closure": True,
    }
    built = build(
        tmp_path,
        files,
        sources=SOURCES | {"c": {"nodes": "c_nodes.tsv", "edges": "c_edges.tsv"}},
        tables={"lab": {"file": "lab.tsv", "export": "tsv"}},
        derived={"lost": {"sql": "select * from dangling_edges", "export": "tsv"}},
        editions={"slice": edition},
    )
    folder = built.folder / "editions/slice"
    assert_withheld(folder, SECRET)
    assert query_database(folder / "slice.duckdb", "select count(*) from denormalized_nodes") == [(3,)]
    assert query_database(folder / "slice.duckdb", "select count(*) from edges") == [(3,)]
    assert query_database(folder / "slice.duckdb", "select sum(filtered), sum(dangling) from row_ledger") == [(1, 1)]
    assert query_database(folder / "slice.duckdb", "from closure where subject_id <> object_id") == [
        ("A:1", "rdfs:subClassOf", "A:2")
    ]


def test_the_projects_settings_may_name_what_only_an_excluded_source_has(tmp_path):
    files = FILES | {f"{SECRET}_nodes.tsv": "id→flag→other_ids→category\nA:0→x→B:0→lab:Thing\nS:1→drop→→lab:Thing\n"}
    built = build(
        tmp_path,
        files,
        sources={"a": SOURCES["a"], SECRET: {"nodes": f"{SECRET}_nodes.tsv"}},
        core=[SECRET],
        mappings=[{"from_nodes": "other_ids"}, {"from_nodes": {"columns": "other_ids", "sources": SECRET}}],
        filters=[
            {"name": "column", "drop_nodes": {"column": "flag", "values": "drop"}, "exempt": SECRET},
            {"name": "sql", "drop_nodes": {"sql": "flag = 'drop'", "category": "lab:Thing"}},
            {"name": "source", "drop_edges": {"source": SECRET}},
        ],
        gates={"least_counts": {"sources": {SECRET: {"nodes": 1}}}},
        editions={"open": {"exclude_sources": SECRET}},
    )
    alone = build(tmp_path / "alone", FILES, name="open", sources={"a": SOURCES["a"]})
    assert_same_graph(built.folder / "editions/open", alone.folder)
    assert_withheld(built.folder / "editions/open", SECRET)


def test_an_edition_shows_no_setting_that_could_name_what_it_leaves_out(tmp_path):
    accepted = [{"source": ["a", SECRET], "reason": SECRET}, {"prefix": SECRET, "reason": "Ours."}]
    built = build(
        tmp_path,
        FILES,
        sources=SOURCES | {"a": SOURCES["a"] | {"transform_nodes": {"map_values": {"name": {SECRET: "other"}}}}},
        prefixes={SECRET: "LAB"},
        biolink={"extend": {"columns": [SECRET]}},
        derived={"others": f"select id from nodes where name <> '{SECRET}'"},
        gates={"biolink": {"severity": "warn", "accept": accepted}},
        editions=OPEN,
    )
    assert_withheld(built.folder / "editions/open", SECRET)
    assert json.loads((built.folder / "editions/open/manifest.json").read_text())["settings"]["dangling"] == "prune"


def test_an_edition_is_a_release_of_its_own_until_it_is_dropped(tmp_path):
    write_project(tmp_path, FILES, sources=SOURCES, editions=OPEN)
    assert kgmerge("build", tmp_path, "--version", "one").exit_code == 0
    handed_on = shutil.copytree(tmp_path / "build/release/editions/open", tmp_path / "elsewhere")
    assert json.loads((handed_on / "manifest.json").read_text())["version"] == "one"
    assert kgmerge("verify", handed_on).exit_code == 0
    assert "gene 1" in kgmerge("explain", "A:1", "--db", handed_on).output
    assert json.loads(kgmerge("diff", handed_on, tmp_path, "--json").output)["edges"]["added"] == 1
    with open_release(handed_on) as release:
        assert release.manifest["name"] == "open"

    write_project(tmp_path, FILES, sources=SOURCES, editions={"open": OPEN["open"] | {"singletons": "remove"}})
    assert "open" in kgmerge("status", tmp_path).output
    report = json.loads((rebuild(tmp_path).folder / "editions/open/qc_report.json").read_text())
    assert report["previous"]["changes"]["nodes"]["removed"] == 1

    built = build(tmp_path, FILES, sources=SOURCES)
    assert not (built.folder / "editions").exists() and not list(built.build.cache.root.glob("*.*"))
    assert kgmerge("verify", tmp_path / "build/releases/one/editions/open").exit_code == 0


def test_an_editions_blocking_check_holds_back_the_whole_release(tmp_path):
    strict = {"exclude_sources": "b", "gates": {"least_counts": {"sources": {"a": {"edges": 9}}}}}
    with pytest.raises(DataError, match=r"(?s)The edition 'open'.*least_counts"):
        build(tmp_path, FILES, sources=SOURCES, editions={"open": strict})
    assert not (tmp_path / "build/release").exists()


def test_the_page_of_a_blocked_edition_gives_the_full_reason(tmp_path):
    files = FILES | {"expect.yaml": "edges:\n  provided_by:\n    a: {min: 9}\n"}
    with pytest.raises(DataError, match="qc_expect") as blocked:
        build(tmp_path, files, sources=SOURCES, editions={"open": {"gates": {"qc_expect": "expect.yaml"}}})
    page = Path(str(blocked.value).rpartition("report: ")[2]).read_text()
    assert "Blocked by qc_expect" in page and "The details could name rows" not in page


def test_the_project_says_what_an_edition_newly_leaves_out_and_its_earlier_totals_stay_true(tmp_path):
    files = FILES | {"c_nodes.tsv": "id\nC:1\n", "c_edges.tsv": table(EDGES, [("C:1", "biolink:affects", "A:0", "")])}
    files["a_edges.tsv"] += "A:3→biolink:affects→C:1→P:1\n"
    sources = SOURCES | {SECRET: {"nodes": "c_nodes.tsv", "edges": "c_edges.tsv"}}
    build(tmp_path, files, sources=sources, editions={"open": {}})
    write_project(tmp_path, files, sources=sources, editions={"open": OPEN["open"] | {"exclude_sources": "b"}})
    printed, folder = kgmerge("build", tmp_path).output, tmp_path / "build/release"
    left_out = [
        "It leaves out b (`exclude_sources`), with 1 edge.",
        f"It leaves out {SECRET} (`licenses`: no licence), with 1 node and 1 edge.",
        "It loses 1 edge more than the project's graph for lack of a node.",
    ]
    assert "\n  ".join(["Edition open: 4 nodes and 2 edges, from 1 of 3 sources.", *left_out]) in printed
    assert json.loads((folder / "qc_report.json").read_text())["editions"][0]["left_out"] == left_out
    assert f"It leaves out {SECRET}" in (folder / "qc_report.html").read_text()
    assert_withheld(folder / "editions/open", SECRET)
    *_, all_edges = re.findall(r"All edges</td>.*?</tr>", (folder / "editions/open/qc_report.html").read_text(), re.S)
    assert re.findall(r'title="[^"]*: (\d+)"', all_edges) == ["5", "2"]
    earlier = json.loads((folder / "editions/open/qc_report.json").read_text())["previous"]["ledger"]
    assert sum(row["kept"] for row in earlier if row["kind"] == "edges") == 5


@pytest.mark.parametrize(
    ("editions", "message"),
    [
        ({"open": {"exclude_sources": "c"}}, "The edition 'open' names 'c', which is no source"),
        ({"open": {"licenses": "MIT"}}, r"'open': No source is left.*a \(CC0-1.0\), b \(no licence\)"),
        ({"open": {"licenses": []}}, "at least 1"),
        ({"open": {"exclude": "a"}}, "unknown key 'exclude'"),
        ({"../up": {}}, "cannot be a name"),
        ({"open": {}, "Open": {}}, "but for letter case"),
        ({"open": {"filters": {"name": "f", "drop_nodes": {"column": "nme", "values": "x"}}}}, "'open'.*'nme'"),
    ],
)
def test_a_wrong_edition_is_refused(tmp_path, editions, message):
    with pytest.raises(UsageError, match=message):
        build(tmp_path, FILES, sources=SOURCES, editions=editions)


def test_each_edition_is_an_asset_with_its_own_checks(tmp_path):
    lenient = {"gates": {"least_counts": {"sources": {"a": {"edges": 9}}, "severity": "warn"}}}
    write_project(tmp_path, FILES, sources=SOURCES, editions={"open": OPEN["open"] | lenient})
    result = run(build_definitions(tmp_path), {RANGE_START: "a", RANGE_END: "b"})
    metadata = materializations(result)["edition_open", None]
    assert (metadata["edges"], metadata["excluded_sources"]) == (2, "b")
    checks = [each for each in result.get_asset_check_evaluations() if each.asset_key.path == ["edition_open"]]
    assert len(checks) > 5 and [each.check_name for each in checks if not each.passed] == ["least_counts"]


def test_an_edition_is_published_to_a_url_and_its_cache_is_kept_there(tmp_path):
    project = {"sources": SOURCES, "editions": OPEN, "output": f"file://{tmp_path}/bucket"}
    build(tmp_path / "one", FILES, **project)
    [edition] = (tmp_path / "bucket").glob("releases/*/editions/open")
    assert_withheld(edition, SECRET)
    assert kgmerge("verify", f"file://{edition}").exit_code == 0
    assert not made_for(build(tmp_path / "another machine", FILES, **project), "open")


def ontology(prefix, licence):
    stated = f"property_value: http://purl.org/dc/terms/license {licence}\n" if licence else ""
    terms = f"[Term]\nid: {prefix}:1\nname: root\n\n[Term]\nid: {prefix}:2\nname: child\nis_a: {prefix}:1\n"
    return f"format-version: 1.2\n{stated}\n{terms}"


def test_a_files_own_licence_covers_that_file_alone(tmp_path):
    by = "https://creativecommons.org/licenses/by/4.0/"
    files = {
        "hp.obo": ontology("HP", by),
        "hp_edges.tsv": table(EDGES, [("HP:2", "biolink:related_to", "HP:1", f"P:{SECRET}")]),
        "more/open.obo": ontology("MP", by),
        f"more/{SECRET}1.obo": ontology(SECRET, None),
        f"more/{SECRET}2.obo": ontology(f"{SECRET}x", "https://example.org/terms"),
    }
    sources = {"hp": {"ontology": "hp.obo", "edges": "hp_edges.tsv"}, "more": {"ontology": "more/*.obo"}}
    built = build(tmp_path, files, sources=sources, editions={"open": {"licenses": "CC-BY-4.0"}})
    folder = built.folder / "editions/open"
    assert_withheld(folder, SECRET)
    assert query_database(folder / "open.duckdb", "select subject from edges order by 1") == [("HP:2",), ("MP:2",)]
    assert query_database(folder / "open.duckdb", "select license from sources") == [(by,), (by,)]
    assert built.column("select license from sources") == [None, None]


@pytest.mark.parametrize(
    "rule",
    [
        {"drop_nodes": {"source": "r"}},
        {"keep_nodes": {"source": "a"}},
        {"drop_nodes": {"prefix": SECRET}},
        {"drop_nodes": {"column": "name", "values": "private"}},
    ],
)
def test_a_row_that_an_edition_leaves_out_maps_nothing_there(tmp_path, rule):
    files = FILES | {"r_nodes.tsv": f"id→name→same_as\n{SECRET}:1→private→A:1\n"}
    built = build(
        tmp_path,
        files,
        sources={"a": SOURCES["a"], "r": {"nodes": "r_nodes.tsv"}},
        mappings=[{"from_nodes": True}],
        editions={"open": {"filters": {"name": "private", **rule}}},
    )
    folder = built.folder / "editions/open"
    assert_withheld(folder, SECRET)
    assert query_database(folder / "open.duckdb", "select object from edges order by 1") == [("A:1",), ("A:2",)]
    assert f"{SECRET}:1" in built.column("select object from edges")


def test_obsolete_terms_are_replaced_in_an_edition_unless_their_source_is_filtered(tmp_path):
    header = "id→deprecated→replaced_by\n"
    files = FILES | {
        "o_nodes.tsv": f"{header}A:1→true→A:3\n",
        "r_nodes.tsv": f"{header}A:2→true→{SECRET}:2\n{SECRET}:2→→\n",
    }
    filters = [
        {"name": "private", "drop_nodes": {"source": "r"}},
        {"name": "obsolete", "drop_nodes": {"column": "deprecated", "values": True}},
    ]
    built = build(
        tmp_path,
        files,
        sources={"a": SOURCES["a"], "o": {"nodes": "o_nodes.tsv"}, "r": {"nodes": "r_nodes.tsv"}},
        mappings=[{"replaced_by": ["o", "r"]}],
        editions={"open": {"filters": filters}},
    )
    folder = built.folder / "editions/open"
    assert_withheld(folder, SECRET)
    assert query_database(folder / "open.duckdb", "select object from edges order by 1") == [("A:2",), ("A:3",)]
