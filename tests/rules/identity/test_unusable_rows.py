"""Mapping rows that only look usable, and the prefixes of a file's own `curie_map`."""

import pytest

from kgmerge_assets.rules.identity import reasons


def write(folder, name, text):
    (folder.path / f"{name}.tsv").write_text(text)


@pytest.mark.parametrize(
    "side", ["nan", "heart disease: type 1", "C:", "C:nan", "C:1|C:2", "C:1, D:2", "C:1 C:2", "#C:1", "['C:1']"]
)
def test_what_is_not_one_id_applies_only_while_the_graph_holds_it(folder, side):
    write(folder, "m", f"object_id\tsubject_id\nA:1\t{side}\nA:2\tB:2\n")
    built = folder.build(mappings="m.tsv")
    assert (built.pairs, built.summary.unused) == ({"A:2": "B:2"}, {reasons.NOT_AN_ID: 1})
    write(folder, "edges", f"predicate\tsubject\tobject\np\tA:1\t{side}\n")
    assert folder.build(mappings="m.tsv").pairs == {"A:1": side, "A:2": "B:2"}


def test_real_ids_may_hold_spaces_quotes_and_pipes(folder):
    ids = ["ttd.target:Tumor antigen", "X:5'-end", "ROBO_VARIANT:HG38|17|43|C|T", "L:PC(16:0,18:1)", "http://a.org/1"]
    write(folder, "m", "subject_id\tobject_id\n" + "".join(f"{each}\tA:{n}\n" for n, each in enumerate(ids)))
    assert list(folder.build(mappings="m.tsv").pairs.values()) == ids


def test_a_commented_row_does_not_apply_whichever_column_is_first(folder):
    write(folder, "m", "subject_label\tsubject_id\tobject_id\tconfidence\n#one\tB:1\tA:1\t?\ntwo\tB:2\tA:2\t1\n")
    assert folder.build(mappings="m.tsv").pairs == {"A:2": "B:2"}


def test_a_rejected_negation_vetoes_nothing(folder):
    write(
        folder, "m", "subject_id\tobject_id\tpredicate_modifier\treviewer_agreement\nB:1\tA:1\tNot\t-1\nB:1\tA:1\t\t0\n"
    )
    built = folder.build(mappings="m.tsv")
    assert (built.pairs, built.summary.unused) == ({"A:1": "B:1"}, {reasons.DISPUTED: 1})


def test_the_sets_confidence_ranks_the_rows_that_have_none(folder):
    write(folder, "m", "#mapping_set_confidence: .5\nsubject_id\tobject_id\tconfidence\nB:1\tA:1\t\nC:1\tA:1\t0.6\n")
    assert folder.build(mappings="m.tsv").pairs == {"A:1": "C:1"}


def test_a_files_prefix_gives_way_to_the_projects_for_the_same_stem(folder):
    curie_map = "#curie_map:\n#  ORDO: http://o.org/Orphanet_\n#  obo: http://obo.org/\n"
    rows = "M:1\tORDO:1\nM:2\thttp://o.org/Orphanet_2\nM:3\tobo:HP_3\nM:4\tobo:GO_4\n"
    write(folder, "m", f"{curie_map}subject_id\tobject_id\n{rows}")
    write(folder, "other", "subject_id\tobject_id\nM:5\tORDO:5\n")
    prefixes = {"http://o.org/Orphanet_": "Orphanet", "http://obo.org/HP_": "HP"}
    pairs = folder.build(mappings=["m.tsv", "other.tsv"], prefixes=prefixes).pairs
    assert sorted(pairs, key=pairs.get) == ["Orphanet:1", "Orphanet:2", "HP:3", "obo:GO_4", "ORDO:5"]
