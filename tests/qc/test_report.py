import json
import re
from collections import Counter
from html.parser import HTMLParser

import pytest
from building import build, opened, write_project
from hypothesis import given, settings
from hypothesis import strategies as st

from kgmerge_assets.publish.release_report import release_report
from kgmerge_assets.qc.qc_report import qc_report
from kgmerge_assets.qc.tally import Tally


def total(table):
    return sum(row["count"] for row in table["rows"]) + table["others"]


def test_biolink_findings(report, tsv):
    found = report(
        {
            "a_nodes.tsv": tsv.table(
                "id category deprecated",
                "MONDO:1 biolink:NamedThing|biolink:Disease",
                "HP:1 biolink:PhenotypicFeature True",
                "ODD:1 biolink:Gene|my:Thing",
                "X:1",
            ),
            "a_edges.tsv": tsv.table(
                "subject predicate object negated primary_knowledge_source",
                "MONDO:1 biolink:has_phenotype HP:1 false infores:a",
                "MONDO:1 biolink:has_phenotype HP:1 true infores:b",
                "MONDO:1 biolink:has_phenotype ODD:1",
                "MONDO:1 biolink:has_phenotype X:1 true",
                "X:1 likes X:1",
            ),
        }
    )
    assert dict(found.rows["categories"])["biolink:Disease"] == 1
    assert found.rows["unknown_categories"] == [("my:Thing", "ODD:1", 1)]
    assert found.rows["unknown_predicates"] == [("likes", 1)]
    assert found.rows["unexpected_prefixes"] == [("biolink:Gene", "ODD", "ODD:1", 1)]
    assert [row["object"] for row in found.tables["domain_and_range"]["rows"]] == ["biolink:Gene"]
    assert dict(found.rows["missing_provenance"]) == {
        "agent_type": 5,
        "knowledge_level": 5,
        "primary_knowledge_source": 3,
    }
    assert (found.rows["deprecated_ends"], found.rows["deprecated_nodes"]) == ([("a", 2)], [("HP:1", None, 2)])
    assert found.rows["contradictions"] == [("MONDO:1", "biolink:has_phenotype", "HP:1", "a", "a")]


def test_what_mapping_and_merging_did(report, tsv):
    found = report(
        {
            "a_nodes.tsv": tsv.table("id category name", "A:1 biolink:Gene first", "A:2 biolink:Disease two"),
            "b_nodes.tsv": tsv.table("id category name", "B:1 biolink:Disease second", "B:2 biolink:NamedThing two"),
            "b_edges.tsv": tsv.table("subject predicate object", "B:1 p A:1", "A:2 p A:2", " p A:2", "A:1 no A:2"),
            "m.sssom.tsv": tsv.mappings(
                *(
                    f"{s} skos:exactMatch {o}"
                    for s, o in [("A:1", "B:1"), ("A:2", "B:2"), ("A:2", "B:3"), ("A:2", "B:1")]
                ),
                "A:1 skos:broadMatch C:1",
            ),
        },
        filters=[{"name": "refusals", "drop_edges": {"predicate": "no"}}],
        mappings={"file": "m.sssom.tsv", "ambiguous": "first"},
    )
    assert found.rows["lost_node_values"] == [("name", "b", 1)]
    assert found.rows["lost_node_samples"] == [("name", "A:1", "first", "second", "b")]
    assert found.rows["unrelated_groups"] == [("biolink:Disease, biolink:Gene", "A:1", 1)]
    assert found.rows["self_loops_by_mapping"] == [("b", "A:1", "B:1", "p", "A:1")]
    assert found.rows["largest_groups"][0] == ("A:2", "A:2, B:2, B:3", 3)
    assert found.rows["largest_same_prefix_groups"] == [("A:2", "B:2, B:3", 2)]
    assert found.rows["refused_samples"][0][:4] == ("m.sssom.tsv", 5, "A:2", "B:1")
    assert found.rows["unused_mappings"] == [("predicate does not apply", 1)]
    assert found.rows["rejected_rows"] == [("b", "edges", "no subject", "b_edges.tsv, line 4", 1)]
    assert found.rows["filtered_rows"] == [("refusals", "b", "edges", "b_edges.tsv, line 5: A:1 no A:2", 1)]
    assert found.advice[0]["table"] == "unrelated_groups"


def test_edges_that_stayed_apart_are_counted_by_column(report, tsv):
    files = {
        "a_nodes.tsv": tsv.nodes("A:1", "A:2"),
        "a_edges.tsv": tsv.table(
            "subject predicate object p_value note stage_qualifier",
            "A:1 p A:2 0.1 x",
            "A:1 q A:2 1 x",
            "A:1 q A:2 2 x S:1",
        ),
        "b_edges.tsv": tsv.table("subject predicate object p_value", "A:1 p A:2 0.2"),
    }
    found = report(files)
    assert (found.figures["shared_statements"], found.figures["edges_sharing_a_statement"]) == (1, 2)
    assert found.rows["apart_by_column"] == [
        ("note", "A:1 p A:2: x ≠ (empty)", 1),
        ("p_value", "A:1 p A:2: 0.1 ≠ 0.2", 1),
    ]
    merged = report(files, edge_merge={"key": "statement"})
    assert (merged.figures["shared_statements"], merged.rows["lost_edge_values"]) == (0, [("p_value", "b", 1)])


def test_edges_that_nothing_tells_apart_are_counted_too(report, tsv):
    found = report(
        {"a_nodes.tsv": tsv.nodes("A:1"), "a_edges.tsv": tsv.edges("A:1 A:1", "A:1 A:1")}, edge_merge={"key": "none"}
    )
    assert total(found.tables["apart_by_column"]) == found.figures["shared_statements"] == 1


PAIRS = st.lists(st.tuples(st.integers(0, 11), st.sampled_from("pq"), st.integers(0, 11)), min_size=1, max_size=12)


@settings(max_examples=6)
@given(PAIRS, PAIRS, st.sampled_from(["prune", "placeholders"]), st.sampled_from(["keep", "remove"]))
def test_the_figures_are_those_of_the_database(tmp_path_factory, first, second, dangling, singletons):
    files = {"a_nodes.tsv": "id\n" + "".join(f"N:{n}\n" for n in range(10))}
    for name, rows in {"a": [(0, "p", 1), *first], "b": second}.items():
        files[f"{name}_edges.tsv"] = "subject→predicate→object\n" + "".join(f"N:{s}→{p}→N:{o}\n" for s, p, o in rows)
    built = build(tmp_path_factory.mktemp("g"), files, dangling=dangling, singletons=singletons)
    data = json.loads(built.layout.report_data.read_bytes())
    edges, groups = (
        built.rows("select subject, object from edges"),
        {n: {n} for n in built.column("select id from nodes")},
    )
    for subject, object_ in edges:
        groups |= dict.fromkeys(joined := groups[subject] | groups[object_], joined)
    sizes = [len(group) for group in set(map(frozenset, groups.values()))]
    rows = {
        name: {next(iter(row.values())): row.get("count") for row in each["rows"]}
        for name, each in data["tables"].items()
    }
    assert rows["hubs"] == Counter(end for edge in edges for end in edge)
    assert rows["predicates"] == dict(built.rows("select predicate, count(*) from edges group by 1"))
    figures = [data["figures"][name] for name in ("nodes", "edges", "components", "largest_component")]
    assert figures == [len(groups), len(edges), len(sizes), max(sizes)]


@given(st.lists(st.dictionaries(st.text(max_size=2), st.integers(1, 99))), st.integers(0, 5))
def test_capping_and_adding_keep_the_total(counts, most):
    summed = Tally.sum([Tally.of_counts("key", each).first(most) for each in counts]).first(most)
    assert len(summed.rows) <= most and summed.total == sum(sum(each.values()) for each in counts)


def test_long_lists_are_capped_and_still_add_up(report, tsv):
    many = range(3000)
    columns = " ".join(f"c{n}" for n in range(300))
    found = report(
        {
            "a_nodes.tsv": tsv.table("id category", *(f"P{n}:1 C{n}" for n in many)),
            "a_edges.tsv": tsv.table(
                "subject predicate object primary_knowledge_source",
                *(f"P{n}:1 p{n} P0:1 k{n}" for n in many),
                *(f"P{n}:1 p M{n}{'x' * 500}:1 k" for n in many),
            ),
            "b_edges.tsv": tsv.table(
                f"subject predicate object {columns}", *(f"P1:1 p P2:1{f' {n}' * 300}" for n in "12")
            ),
        }
    )
    assert found.failed == {} and len(found.page) < 400_000
    assert max(len(table["rows"]) for table in found.tables.values()) == 100
    totals = [
        total(found.tables[name])
        for name in ("prefixes", "categories", "schema", "dangling_prefixes", "apart_by_column")
    ]
    assert totals == [3000, 3000, 3002, 3000, 300]


class Markup(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("odd", ["<script>\"'&amp;{0}{{x}}%s"])
def test_values_stay_text_and_the_page_needs_no_network(tmp_path, report, tsv, odd):
    def files(name):
        return {
            "n.tsv": tsv.table(
                f"id category name c{odd}",
                f"{odd}:1 {odd} {odd} a{odd}",
                f"{odd}:1 {odd} {odd} {name}{odd}",
                f"A:1 C {name}{odd}",
            ),
            "e.tsv": tsv.table(
                f"subject predicate object negated d{odd}",
                *(f"{odd}:1 {odd} {end} {negated} {n}{odd}" for n, (end, negated) in enumerate(ends)),
            ),
        }

    ends = [("A:1", "false"), ("A:1", "false"), ("A:1", "true"), (f"{odd}:1", "false"), (f"x{odd}:1", "false")]
    project = {"name": odd, "sources": {odd: {"nodes": "n.tsv", "edges": "e.tsv"}}}
    build(tmp_path, files("b"), **project)
    found = report(files("c"), **project, gates={"biolink": {}, "required_fields": {"nodes": odd}})
    page = Markup(found.page)
    assert found.repairs and found.previous["changes"]["nodes"]["changed"] == 1
    assert "script" not in page.tags and page.text.count(odd) > 40
    assert {name for name, _ in page.attributes} <= {
        *(
            "lang",
            "charset",
            "name",
            "content",
            "http-equiv",
            "href",
            "id",
            "class",
            "style",
            "title",
            "type",
            "colspan",
        )
    }
    links = {value for name, value in page.attributes if name == "href"}
    assert links <= {f"#{value}" for name, value in page.attributes if name == "id"}
    assert not re.search(r"url\(|@import", found.page)


def test_dagster_gets_the_same_figures_as_numbers(tmp_path, report, tsv):
    write_project(tmp_path, {"a_nodes.tsv": tsv.nodes("A:1"), "b_edges.tsv": tsv.edges("A:1 A:1", "A:1 Z:9")})
    found = report()
    with opened(tmp_path) as opened_build:
        whole, source = release_report.metadata(opened_build, ""), qc_report.metadata(opened_build, "b")
    assert found.figures.items() <= whole.items() and "Z:9" in whole["missing_ids_table"].rows[0]
    assert found.sources["b"]["figures"].items() <= source.items()
    assert (source["nodes"], source["edges"], source["dangling_edges"], source["missing_provenance"]) == (0, 1, 1, 3)
