"""The report's advice, and the causes in its diff, are the same on both engines."""

import json

import pyarrow.parquet as pq
import pytest
from building import build
from releases import report_of
from slow_cases import EVERYTHING, slow
from small_models import MODEL

pytestmark = [pytest.mark.spark, pytest.mark.usefixtures("spark")]

# Without a database a release has Parquet tables, which Spark can compare with.
EXPORTS = {"formats": [], "database": False}
HEAD = "id→subject→predicate→object→publications→disease_context_qualifier\n"
MAPPINGS = "subject_id→object_id\nD:1→O:1\nD:1→O:2\nW:1→N:1\n"
BEFORE = {
    "a_nodes.tsv": "id→name→note\nD:1→one\nD:2→two\nO:1\nO:2\nN:1\nOrphanet:5\nK:1\n",
    "a_edges.tsv": f"""{HEAD}e1→D:1→biolink:affects→D:2→P:1→O:1
e2→D:1→biolink:treats→D:2
e3→D:2→biolink:treats→O:3
e4→W:1→biolink:causes→Orphanet:5
e5→W:1→biolink:causes→ORPHA:5
e6→D:2→biolink:causes→D:2
e7→K:1→biolink:affects→D:1
""",
    "b_edges.tsv": f"{HEAD}f1→D:1→biolink:affects→D:2→P:2→O:1\n",
    "m.sssom.tsv": f"{MAPPINGS}D:1→O:3\n",
}
AFTER = BEFORE | {
    "a_edges.tsv": BEFORE["a_edges.tsv"].replace("treats→D:2", "treats→TYPO:1").replace("biolink:causes→D:2", "→D:2"),
    "b_edges.tsv": BEFORE["b_edges.tsv"].replace("P:2", "P:3"),
    "m.sssom.tsv": f"{MAPPINGS}K:2→K:1\n",
}


@slow
def test_both_engines_give_the_same_advice_and_causes(tmp_path):
    reports = {}
    for kind in ("duckdb", "spark"):
        build(tmp_path / kind, BEFORE, exports=EXPORTS)
        built = build(tmp_path / kind, AFTER, exports=EXPORTS, engine={"kind": kind})
        reports[kind] = report_of(built.layout.report_data)
    found = reports["spark"]
    assert found == reports["duckdb"]
    assert {each["cause"]: each["sources"] for each in found["previous"]["edges"]["by_cause"]} == {
        "now dangling": {"a": 2},
        "now rejected": {"a": 1},
        "remapped": {"a": 1},
        "values changed": {"b": 1},
    }
    advised = {each["table"] for each in found["advice"]}
    assert advised >= {"backward_mappings", "unmapped_columns", "fused_nodes", "empty_columns"}
    assert [(each["recovered_edges"], each["added_edges"]) for each in found["repairs"]] == [(1, 0)]


def test_both_engines_apply_the_same_rules_and_gates(tmp_path):
    edge = {"subject": "N:1", "predicate": "biolink:has_phenotype", "object": "G:2", "p_value": "low", "note": "x"}
    edge |= {"sources": [{"resource_id": "lab:1", "resource_role": "helper", "upstream_resource_ids": ["u"]}]}
    edge |= {"agent_type": "a|b", "name": ["a", "b"], "knowledge_source": "lab:2", "onset_qualifier": 5}
    files = {
        "a_nodes.tsv": "id→category→nickname\nG:1→biolink:Gene→x|y\nG:2→biolink:Gene\nno id→biolink:Odd\n",
        "a_edges.jsonl": json.dumps(edge),
        "m.sssom.tsv": "subject_id→object_id\nG:1→N:1\n",
        "m.yaml": MODEL,
    }
    gates = {
        "biolink": {"findings": ["errors", "warnings"], "severity": "warn"},
        "must_have": {"nodes": ["N:1", "N:2"], "edges": [["N:1", "causes", "G:2"]], "severity": "warn"},
        "edge_types": {"a": [], "severity": "warn"},
        "queries": {"none": {"sql": "select id, nickname is null as bare from nodes", "severity": "warn"}},
    }
    for at, biolink in enumerate([{}, {"model": "m.yaml"}] if EVERYTHING else [{}]):
        reports = []
        for kind in ("duckdb", "spark"):
            settings = {"exports": EXPORTS, "engine": {"kind": kind}, "gates": gates, "biolink": biolink}
            built = build(tmp_path / f"{kind}{at}", files, **settings)
            data = json.loads(built.layout.report_data.read_bytes())
            nicknames = pq.read_table(built.folder / "tables/nodes.parquet")["nickname"].drop_null().to_pylist()
            reports.append((data["checks"], data["biolink_patterns"], nicknames))
        assert reports[0] == reports[1]
        assert sum(not check["passed"] for check in data["checks"]) == len(gates)
        assert nicknames == [["x", "y"] if biolink else "x|y"]
