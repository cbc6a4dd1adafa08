import json
from pathlib import Path

import pytest

from kgmerge_assets.graph.mappings.looked_up_mappings import ids_to_look_up, mapping_stages
from kgmerge_assets.inputs.session import open_build
from kgmerge_assets.model.errors import DataError, UsageError
from kgmerge_assets.project.project import load_project
from kgmerge_assets.rules.identity import reasons
from kgmerge_assets.rules.identity.mapping_tables import Group

REAL = Path(__file__).parents[4] / "shared" / "real"
EXACT = "skos:exactMatch"


def test_a_project_needs_no_mappings(folder):
    built = folder.build()
    assert (built.mappings, built.conflicts, built.summary.labels) == ([], [], None)


def test_each_step_of_a_chain_names_its_row(folder):
    folder.sssom(m="B:1 C:1;A:1 B:1")
    assert folder.build(mappings="m.tsv").mappings == [
        ("B:1", "A:1", "A:1", EXACT, "m.tsv", 3),
        ("C:1", "A:1", "B:1", EXACT, "m.tsv", 2),
    ]


def test_the_earlier_file_wins_and_a_repeat_is_no_conflict(folder):
    folder.sssom(z="A:1 B:1", a="A:2 B:1;A:1 B:1")
    built = folder.build(mappings=["z.tsv", "[az].tsv"])
    assert built.pairs == {"B:1": "A:1"}
    detail = "z.tsv, line 2 joins B:1 to A:1"
    assert built.conflicts == [("A:2", "B:1", reasons.MAPS_ELSEWHERE, detail, EXACT, "a.tsv", 2)]
    assert (built.summary.unused, built.summary.refused) == ({reasons.REPEAT: 1}, {reasons.MAPS_ELSEWHERE: 1})
    assert [(each.path, each.rows) for each in built.summary.inputs] == [("z.tsv", 1), ("a.tsv", 2)]


def test_confidence_ranks_rows_only_within_a_file(folder):
    folder.write(
        a="subject_id object_id confidence;A:1 B:1 0.2;A:2 B:1 .9;A:3 B:2 0.99;A:4 B:2",
        b="subject_id object_id confidence;A:5 B:1 1",
    )
    assert folder.build(mappings=["a.tsv", "b.tsv"]).pairs == {"B:1": "A:2", "B:2": "A:4"}


def test_a_row_refused_for_a_cycle_frees_its_object(folder):
    folder.sssom(m="A:1 B:1;B:1 A:1;C:1 A:1")
    built = folder.build(mappings="m.tsv")
    assert built.pairs == {"A:1": "C:1", "B:1": "C:1"}
    assert [row[:3] for row in built.conflicts] == [("B:1", "A:1", reasons.CYCLE)]


def test_a_negated_row_of_a_later_file_vetoes_a_chain_if_its_predicate_applies(folder):
    folder.sssom(m="A:1 B:1;B:1 C:1;A:2 B:2")
    folder.write(
        no=f"subject_id object_id predicate_id predicate_modifier;C:1 A:1 {EXACT} Not;A:2 B:2 skos:broadMatch Not"
    )
    built = folder.build(mappings=["m.tsv", "no.tsv"])
    assert built.pairs == {"B:1": "A:1", "B:2": "A:2"}
    assert [row[2:4] for row in built.conflicts] == [(reasons.VETOED, "no.tsv, line 2 says that C:1 is not A:1")]


def test_unused_rows_are_counted_by_reason(folder):
    rows = {
        reasons.MISSING_ID: f"A:1  {EXACT}",
        reasons.NO_TERM: f"sssom:NoTermFound B:1 {EXACT}",
        reasons.OTHER_PREDICATE: "A:1 B:2 skos:closeMatch",
        reasons.SAME_ID: f"A:1 a:1 {EXACT}",
        reasons.LOW_CONFIDENCE: f"A:1 B:3 {EXACT} 0.69",
        reasons.LITERAL: f"A:1 B:4 {EXACT}  rdfs_literal",
        None: "A:1 B:5 http://www.w3.org/2002/07/owl#sameAs 0.7",
    }
    folder.write(m=";".join(["subject_id object_id predicate_id confidence object_type", *rows.values()]))
    file = folder.path / "m.tsv"
    file.write_text(file.read_text().replace("rdfs_literal", "rdfs literal"))
    built = folder.build(mappings={"file": "m.tsv", "min_confidence": 0.7})
    assert built.pairs == {"B:5": "A:1"}
    assert built.summary.unused == dict.fromkeys(filter(None, rows), 1)
    assert [row[-1] for row in built.rows] == list(rows)


def test_a_file_may_be_taken_again_with_other_predicates(folder):
    folder.write(m=f"subject_id object_id predicate_id;A:2 B:1 skos:closeMatch;A:1 B:1 {EXACT};A:2 B:2 skos:closeMatch")
    close = {"file": "m.tsv", "predicates": "http://www.w3.org/2004/02/skos/core#closeMatch"}
    assert folder.build(mappings=["m.tsv", close]).pairs == {"B:1": "A:1", "B:2": "A:2"}
    assert folder.build(mappings="m.tsv", match_predicates="skos:closeMatch").pairs == {"B:1": "A:2", "B:2": "A:2"}


def test_a_glob_passes_over_a_file_that_was_reversed(folder):
    folder.sssom(m1="B:1 A:1", m2="A:2 B:2")
    built = folder.build(mappings=[{"file": "m1.tsv", "reversed": True}, "m?.tsv"])
    assert (built.pairs, built.conflicts) == ({"B:1": "A:1", "B:2": "A:2"}, [])


def test_a_file_without_rows_maps_nothing(folder):
    folder.write(m="subject_id predicate_id object_id")
    assert folder.build(mappings="m.tsv").pairs == {}


def test_guards_refuse_rows_and_say_why(folder):
    folder.sssom(m="A:1 B:1;A:1 B:2;A:1 C:1;A:1 C:2;A:2 C:2")
    built = folder.build(mappings="m.tsv", guards={"max_group_size": 3, "one_id_prefixes": "b"})
    assert built.pairs == {"B:1": "A:1", "C:1": "A:1", "C:2": "A:2"}
    assert [row[1:4] for row in built.conflicts] == [
        ("B:2", reasons.SAME_PREFIX, "both groups have an id with the prefix b"),
        ("C:2", reasons.TOO_LARGE, "a group may hold 3 ids"),
    ]


def test_large_groups_and_repeated_prefixes_are_always_reported(folder):
    folder.sssom(m="A:1 B:1;A:1 B:2;A:1 B:3;A:1 A:9;A:2 B:4;x y")
    folder.write(nodes="id;x;y")
    found = folder.build(mappings="m.tsv").summary.findings
    assert (found.groups, found.same_prefix_groups) == (3, 1)
    assert found.largest[:2] == (Group("A:1", 5, ("A:1", "A:9", "B:1", "B:2", "B:3")), Group("A:2", 2, ("A:2", "B:4")))
    assert found.same_prefix == (Group("A:1", 3, ("B:1", "B:2", "B:3"), "B"), Group("A:1", 2, ("A:1", "A:9"), "A"))


def test_only_what_id_map_reads_rebuilds_it(folder):
    folder.sssom(m="A:1 B:1")
    folder.write(edges="subject predicate object;A:1 p B:1")
    assert not folder.build(mappings="m.tsv").reused
    folder.write(nodes="id;A:1;Z:1", edges="subject predicate object;B:1 p Y:2;B:1 p A:1")
    assert folder.build(mappings="m.tsv").reused
    folder.write(nodes="id;b:1")
    assert folder.build(mappings="m.tsv").pairs == {"b:1": "A:1"}
    folder.sssom(m="A:2 B:1")
    assert folder.build(mappings="m.tsv").pairs == {"b:1": "A:2"}


def test_live_partitions_are_listed_without_building(folder):
    folder.sssom(m="A:1 B:1")
    (folder.path / "kgmerge.yaml").write_text(
        "sources: {s: {nodes: nodes.tsv}}\nmappings: [m.tsv, {babel: x.txt}, {from_nodes: same_as}]"
    )
    with open_build(load_project(folder.path)) as build:
        assert {stage.name: stage.partitions(build) for stage in (ids_to_look_up, *mapping_stages())} == {
            "mapping_files": ["m.tsv"],
            "checked_mapping_files": ["m.tsv"],
            "node_identities": ["3 s"],
            "ids_to_look_up": ["2"],
            "normalizer_replies": [],
            "replaced_terms": [],
            "babel_cliques": ["2"],
        }
        assert not build.outputs


def test_all_broken_files_are_named_at_once(folder):
    folder.write(a="from to;B:1 A:1", b="x y;1 2")
    with pytest.raises(DataError, match=r"(?s)a\.tsv.*b\.tsv"):
        folder.build(mappings=["a.tsv", "b.tsv"])


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"file": "m.tsv", "babel": "b.txt"}, "exactly one of"),
        ({"babel": "b.txt", "reversed": True}, "goes with a `file` or a `table`"),
        ({"table": "t"}, "names 't', which is no table"),
        ({"table": "t", "delimiter": ";"}, "goes with a `file`"),
        ({"babel": {"file": "b.db", "query": "select 1"}}, "no `table` or `query`"),
        ({"normalizer": "nodenorm"}, "starts with http"),
        ({"file": "m.tsv", "min_confidence": 80}, "less than or equal to 1"),
    ],
)
def test_a_wrong_entry_is_explained(folder, entry, words):
    with pytest.raises(UsageError, match=words):
        folder.build(mappings=[entry])


@pytest.mark.skipif(not REAL.exists(), reason="needs the published data")
def test_published_files_give_the_expected_number_of_mappings(folder):
    expected = json.loads((REAL / "expected.json").read_text())["sssom"]
    counted = {
        name: folder.build(mappings={"file": str(REAL / name), "ambiguous": "first"}).summary.mappings.rows
        for name in expected
    }
    assert counted == expected


def test_metadata_beside_a_file_contracts_its_iris_and_counts_as_an_input(folder):
    folder.sssom(**{"m.sssom": "A:1 http://x.org/1"})
    for prefix in ("X", "Y"):
        (folder.path / "m.sssom.yml").write_text(f"curie_map: {{{prefix}: 'http://x.org/'}}")
        assert folder.build(mappings="m.sssom.tsv").pairs == {f"{prefix}:1": "A:1"}
