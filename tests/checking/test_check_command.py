"""`kgmerge check`: each rule finds its planted fault, and nothing else."""

import json

import pytest
from building import REAL, build, kgmerge, write_files
from small_models import CATALOG, MODEL

GENE = {"id": "HGNC:1", "category": ["biolink:Gene"], "name": "one|two"}
DISEASE = {"id": "MONDO:1", "category": ["biolink:Disease", "biolink:NamedThing"]}
EDGE = {
    "id": "e1",
    "subject": "HGNC:1",
    "predicate": "biolink:contributes_to",
    "object": "MONDO:1",
    "primary_knowledge_source": "infores:omim",
    "knowledge_level": "knowledge_assertion",
    "agent_type": "manual_agent",
    "p_value": 0.5,
}
PRIMARY = {"resource_id": "infores:omim", "resource_role": "primary_knowledge_source"}
MISFIT = {"predicate": "biolink:has_phenotype", "subject": "MONDO:1", "object": "HGNC:1"}
# By changes to the last node or edge. The second item is the rule, or None if the row is still valid.
NODE_FAULTS = [
    ({"id": "a gene"}, "malformed_ids"),
    ({"id": "HGNC:1|HGNC:2"}, "malformed_ids"),
    ({"id": None}, "unusable_rows"),
    ({"category": None}, "missing_categories"),
    ({"category": ["biolink:Gene", "biolink:Jean"]}, "unknown_categories"),
    ({"name": ["a", "b"]}, "several_values"),
    ({"name": 5}, "wrong_types"),
    ({"deprecated": "perhaps"}, "wrong_types"),
    ({"category": ["biolink:ThingWithTaxon"]}, "discouraged_terms"),
    ({"category": ["biolink:BiologicalEntity"]}, "discouraged_terms"),
    ({"category": ["biolink:GeneOrGeneProduct", "biolink:Gene"]}, None),
    ({"id": "CHEBI:1"}, "unexpected_prefixes"),
    ({"id": "lab:1", "category": ["biolink:NamedThing"]}, "unknown_prefixes"),
    ({"id": "HGNC:1"}, "repeated_ids"),
    ({"id": "PMID:1", "category": ["biolink:Publication"]}, "required_slots"),
    ({"shoe_size": 3}, "unknown_columns"),
]
EDGE_FAULTS = [
    ({"object": "MONDO:9"}, "missing_nodes"),
    ({"predicate": "biolink:likes"}, "unknown_predicates"),
    ({"category": ["biolink:Liking"]}, "unknown_associations"),
    ({"knowledge_level": "hearsay"}, "enum_values"),
    ({"object_direction_qualifier": "up"}, "enum_values"),
    ({"qualified_predicate": "causes"}, "enum_values"),
    ({"sources": [PRIMARY, {"resource_id": "infores:a", "resource_role": "helper"}]}, "enum_values"),
    ({"p_value": "<0.05"}, "wrong_types"),
    *(({"negated": value}, "wrong_types") for value in ("nope", "on", 2, {"a": 1})),
    *(({"negated": value}, None) for value in ("NOT", "no", 1, True, [False])),
    ({"update_date": "2023-02-29"}, "wrong_types"),
    ({"update_date": "2024-02-29", "sources": [PRIMARY]}, None),
    ({"sources": ["infores:omim"]}, "wrong_types"),
    ({"agent_type": "manual_agent|automated_agent"}, "several_values"),
    ({"primary_knowledge_source": ["infores:a", "infores:b"]}, "several_values"),
    ({"sources": [PRIMARY, PRIMARY | {"resource_id": "infores:b"}]}, "several_values"),
    ({"primary_knowledge_source": "OMIM"}, "malformed_sources"),
    ({"aggregator_knowledge_source": ["infores:a", "omim:1"]}, "malformed_sources"),
    ({"sources": [PRIMARY | {"upstream_resource_ids": ["omim"]}]}, "malformed_sources"),
    (MISFIT, "domain_and_range"),
    ({"category": ["biolink:GeneToDiseaseAssociation"]}, None),
    ({"category": ["biolink:GeneToDiseaseAssociation"], "predicate": "biolink:related_to"}, "association_classes"),
    ({"category": ["biolink:DiseaseToPhenotypicFeatureAssociation"]}, "association_classes"),
    ({"agent_type": None}, "missing_provenance"),
    ({"predicate": "biolink:interacts_with"}, "discouraged_terms"),
    ({"predicate": "biolink:caused_by"}, "noncanonical_predicates"),
    ({"id": "e1"}, "repeated_ids"),
]


def lines(*rows):
    return "".join(json.dumps({key: cell for key, cell in row.items() if cell is not None}) + "\n" for row in rows)


def graph(folder, node=(), edge=()):
    nodes = lines(GENE, DISEASE, GENE | {"id": "HGNC:2"} | dict(node))
    write_files(folder, {"nodes.jsonl": nodes, "edges.jsonl": lines(EDGE, EDGE | {"id": "e2"} | dict(edge))})
    return folder


def check(*arguments):
    result = kgmerge("check", "--json", *arguments)
    data = json.loads(result.stdout)
    assert result.exit_code == bool(data["errors"])
    return [*data["errors"], *data["warnings"]]


def rules(*arguments):
    return [finding["finding"] for finding in check(*arguments)]


@pytest.mark.parametrize(("kind", "faults", "sound"), [("nodes", NODE_FAULTS, GENE), ("edges", EDGE_FAULTS, EDGE)])
def test_each_fault_is_found_on_its_line_and_nowhere_else(tmp_path, kind, faults, sound):
    """One run tries them all. Findings of one pattern are added up."""
    files = {"a_nodes.jsonl": lines(GENE, DISEASE), "a_edges.jsonl": lines(EDGE)}
    rows = [sound | {"id": f"HGNC:{at + 10}"} | change for at, (change, _) in enumerate(faults)]
    write_files(tmp_path, files | {f"b_{kind}.jsonl": lines(*rows)})
    findings = check(tmp_path)
    expected = [rule for _, rule in faults if rule]
    assert sorted(finding["finding"] for finding in findings for _ in range(finding["count"])) == sorted(expected)
    for finding in findings:
        assert finding["file"].endswith(f"b_{kind}.jsonl") and faults[finding["line"] - 1][1] == finding["finding"]


def test_a_valid_graph_and_its_release_have_no_finding(tmp_path):
    assert kgmerge("check", graph(tmp_path)).stdout.startswith("0 errors and 0 warnings in 3 nodes and 2 edges")
    built = build(graph(tmp_path, edge={"sources": [PRIMARY], "p_value": 0.1}), {})
    assert rules(tmp_path) == rules(built.layout.database) == []


@pytest.mark.parametrize("database", [True, False])
def test_a_release_is_checked_by_the_same_rules(tmp_path, database):
    built = build(
        graph(tmp_path, edge=MISFIT | {"agent_type": "robot", "sources": [PRIMARY]}), {}, exports={"database": database}
    )
    assert rules(built.folder) == ["enum_values", "domain_and_range"]


def test_one_bad_row_among_many_is_found_with_its_line(tmp_path):
    rows = [f"HGNC:{at}→biolink:affects→HGNC:1→0.{at}\n" for at in range(60_000)]
    rows[41_234] = "HGNC:1→biolink:affects→HGNC:1→0,5\n"
    write_files(tmp_path, {"edges.tsv": "subject→predicate→object→p_value\n" + "".join(rows)})
    first = check(tmp_path)[0]
    assert (first["finding"], first["count"], first["line"]) == ("wrong_types", 1, 41_236)


def test_an_association_class_can_allow_what_the_predicate_does_not(tmp_path):
    nodes = "id→category\nHGNC:1→biolink:Gene\nMONDO:1→biolink:Disease\n"
    edges = "subject→predicate→object\nHGNC:1→biolink:helps→HGNC:1\nMONDO:1→biolink:helps→HGNC:1\n"
    write_files(tmp_path, {"nodes.tsv": nodes, "edges.tsv": edges, "m.yaml": MODEL})
    misfits = [row for row in check(tmp_path, "--biolink", tmp_path / "m.yaml") if row["finding"] == "domain_and_range"]
    assert [row["pattern"]["subject"] for row in misfits] == ["biolink:Disease"]


def test_edges_alone_are_checked_as_far_as_they_can_be(tmp_path):
    edges = graph(tmp_path, edge={"subject": "nobody", "object": "MONDO:9"}) / "edges.jsonl"
    assert rules(edges) == ["malformed_ids"]
    assert "Without all the nodes" in kgmerge("check", edges).stdout


def test_an_unreadable_file_is_an_error_that_hides_no_other(tmp_path):
    write_files(graph(tmp_path, edge={"agent_type": "robot"}), {"bad_edges.tsv": "from→to\na→b\n"})
    assert rules(tmp_path) == ["unreadable_files", "enum_values"]


def test_a_bad_cell_or_row_hides_nothing_and_nor_does_a_file_of_the_same_name(tmp_path):
    edges = "subject→predicate→object→negated\nA:1→causes→A:1→nope\nA:1→causes→A:1→→extra\nA:1→causes→A:1→true\n"
    write_files(tmp_path, {"a_nodes.tsv": "id→category\nA:1→\n", "a_edges.tsv": edges, "a_nodes.jsonl": "{\n"})
    errors = {(row["finding"], row["kind"], row["line"]) for row in check(tmp_path)}
    assert errors >= {("wrong_types", "edges", 2), ("unusable_rows", "edges", 3), ("unusable_rows", "nodes", 1)}
    assert ("unknown_predicates", "edges", 2) in errors
    write_files(tmp_path, {"a_edges.tsv": "from→to\na→b\n"})
    assert {"unreadable_files", "missing_categories"} <= set(rules(tmp_path))


def test_a_project_and_its_release_are_judged_by_their_own_settings(tmp_path):
    edge = EDGE | {"predicate": "METPO:1", "lab_score": 1, "primary_knowledge_source": "infores:old"}
    files = {"a_nodes.jsonl": lines(GENE, DISEASE), "a_edges.jsonl": lines(edge), "c.yaml": CATALOG}
    files["newer.yaml"] = CATALOG.replace("deprecated", "released")
    release = build(tmp_path, files, biolink={"extend": {"predicates": "METPO"}, "infores": "c.yaml"}).folder
    version = json.loads((release / "manifest.json").read_text())["version"]
    for path in (tmp_path, release, f"{tmp_path}@{version}"):
        assert rules(path) == ["unlisted_sources", "unknown_columns"]
    assert rules(tmp_path, "--extend", "lab_*", "--infores", tmp_path / "newer.yaml") == []
    (tmp_path / "c.yaml").unlink()
    assert "c.yaml, which is not at hand" in kgmerge("check", release).stdout


def test_own_terms_and_the_catalog(tmp_path):
    edge = {"predicate": "METPO:1", "lab_score": 1, "aggregator_knowledge_source": ["infores:old", "infores:new"]}
    write_files(graph(tmp_path, edge=edge), {"c.yaml": CATALOG})
    assert rules(tmp_path) == ["unknown_predicates", "unknown_columns"]
    findings = check(tmp_path, "--extend", "METPO", "--extend", "lab_*", "--infores", tmp_path / "c.yaml")
    assert [row["message"].split(".")[0] for row in findings] == [
        "The catalog deprecates infores:old",
        "The catalog lacks infores:new",
    ]


def test_another_model_changes_the_verdict_for_that_run_only(tmp_path):
    write_files(graph(tmp_path, edge={"sources": [PRIMARY]}), {"m.yaml": MODEL})
    assert set(rules(tmp_path, "--biolink", tmp_path / "m.yaml")) == {"unknown_predicates", "unknown_columns"}
    assert rules(tmp_path) == []


@pytest.mark.parametrize(
    ("option", "text", "words"),
    [
        ("--biolink", "a: [", "line 2: this is not valid YAML"),
        ("--biolink", CATALOG, "must define the classes"),
        ("--biolink", MODEL.replace("is_a: named thing", "is_a: thing"), "'thing' is named as a parent"),
        ("--biolink", MODEL.replace("named thing: {", "named thing: {is_a: gene, "), "cycle"),
        ("--biolink", "classes: 5", "no usable Biolink model"),
        ("--infores", MODEL, "no infores catalog"),
        ("--infores", "<html>", "Is this the right file?"),
    ],
)
def test_a_broken_model_or_catalog_is_wrong_usage(tmp_path, option, text, words):
    write_files(graph(tmp_path), {"x.yaml": text})
    result = kgmerge("check", tmp_path, option, tmp_path / "x.yaml")
    assert result.exit_code == 2 and words in result.stderr


def test_nothing_to_check_is_wrong_usage(tmp_path):
    write_files(tmp_path, {"rows.tsv": "id\nHGNC:1\n"})
    assert [kgmerge("check", *names).exit_code for names in ([], [tmp_path / "no.tsv"], [tmp_path / "rows.tsv"])] == [
        2
    ] * 3
    assert rules("-n", tmp_path / "rows.tsv") == ["missing_categories"]


def test_the_page_and_the_terminal_keep_text_as_text(tmp_path):
    result = kgmerge("check", graph(tmp_path, edge={"agent_type": "<b>\x1b[2J"}), "--report", tmp_path / "p.html")
    page = (tmp_path / "p.html").read_text()
    assert "&lt;b&gt;" in page and "<b>" not in page and "\x1b" not in result.stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["edges.jsonl", "nodes.jsonl", "p.html"]


@pytest.mark.skipif(not REAL.exists(), reason="needs the published graphs")
def test_a_source_id_for_every_row_is_one_finding():
    first, second, *_ = check(REAL / "kgx/microbe-bacdive")
    assert (first["pattern"]["prefix"], first["count"], second["finding"]) == ("bacdive", 16_591, "missing_provenance")
