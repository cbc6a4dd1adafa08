"""An id with several equally good matches is never guessed."""

import pytest
from building import build, rebuild, write_files
from snapshots import clean_content, content

from kgmerge_assets.model.errors import DataError, UsageError
from kgmerge_assets.rules.identity import ambiguity

GRAPH = {
    "a_nodes.tsv": "id\nG:1\nG:2\nG:3\nD:1\n",
    "a_edges.tsv": "id→subject→predicate→object\ne1→P:1→biolink:has_part→D:1\ne2→G:3→biolink:has_part→D:1\n",
}


def sssom(*rows):
    """Each row is a subject, an object, and perhaps a confidence or `Not`."""
    lines = []
    for subject, target, *rest in map(str.split, rows):
        lines.append(f"{subject}→{target}→{'Not→' if rest == ['Not'] else '→' + ''.join(rest)}\n")
    return "subject_id→object_id→predicate_modifier→confidence\n" + "".join(lines)


def subjects(built):
    return built.column("select subject from edges where _line = 2 order by 1")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ([["G:1 P:1", "G:2 P:1"], ["G:3 P:1"]], []),
        ([["G:3 P:1"], ["G:1 P:1", "G:2 P:1"]], ["G:3"]),
        ([["G:1 P:1 0.5", "G:2 P:1 0.9"]], ["G:2"]),
        ([["G:1 P:1 0.9", "G:2 P:1 0.9", "G:3 P:1 0.5"]], []),
        ([["G:1 P:1", "G:1 P:1"]], ["G:1"]),
        ([["G:1 P:1", "G:2 P:1", "G:2 P:1 Not"]], ["G:1"]),
        ([["G:2 P:1", "G:1 P:1", "G:2 P:1 Not"]], ["G:1"]),
        ([["G:1 P:1", "OLD:1 P:1"], ["G:1 OLD:1"]], ["G:1"]),
        ([["G:1 P:1", "P:2 P:1", "G:1 P:2", "G:2 P:2"]], []),
    ],
)
def test_only_a_better_row_or_one_group_settles_an_id(tmp_path, files, expected):
    mappings = {f"m{place}.sssom.tsv": sssom(*rows) for place, rows in enumerate(files)}
    assert subjects(build(tmp_path, GRAPH | mappings, exports={"formats": []})) == expected


def test_a_conflict_names_the_first_few_matches(tmp_path):
    built = build(tmp_path, GRAPH | {"m.sssom.tsv": sssom(*(f"G:{number} P:1" for number in range(7, 0, -1)))})
    assert built.rows("select reason, detail, count(*) from mapping_conflicts group by all") == [
        ("ambiguous", "P:1 matches G:1, G:2, G:3, G:4, G:5 and 2 more", 7)
    ]


def test_copies_follow_the_nodes_through_rebuilds_and_balance_the_ledger(tmp_path):
    files = GRAPH | {"m.sssom.tsv": sssom("G:1 P:1", "G:2 P:1", "G:9 P:1")}
    settings = {"exports": {"formats": ["tsv", "parquet"]}}
    built = build(tmp_path, files, mappings={"file": "m.sssom.tsv", "ambiguous": "each"}, **settings)
    assert subjects(built) == ["G:1", "G:2"]
    assert built.rows("select rows_read, copies, kept from row_ledger where kind = 'edges'") == [(2, 1, 3)]
    assert (built.folder / "g_edges.tsv").read_text().count("P:1") == 2
    for added, expected in (("G:9\n", ["G:1", "G:2", "G:9"]), ("P:1\n", ["P:1"])):
        write_files(tmp_path, {"a_nodes.tsv": GRAPH["a_nodes.tsv"] + added})
        assert subjects(rebuild(tmp_path)) == expected
        assert content(tmp_path) == clean_content(tmp_path)


def test_an_id_with_too_many_matches_is_not_copied(tmp_path):
    files = GRAPH | {"m.sssom.tsv": sssom("G:1 P:1", "G:2 P:1", "G:3 P:1")}
    built = build(tmp_path, files, mappings={"file": "m.sssom.tsv", "ambiguous": "each", "most_matches": 2})
    assert built.column("select id from dangling_edges") == ["e1"]


def test_ambiguity_that_runs_too_deep_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(ambiguity, "MOST_ROUNDS", 3)
    ladder = [row for step in range(4) for row in (f"G:1 P:{step + 1}", f"P:{step} P:{step + 1}")]
    with pytest.raises(DataError, match="more than 3 steps deep"):
        build(tmp_path, GRAPH | {"m.sssom.tsv": sssom("G:1 P:0", "G:2 P:0", *ladder)})


@pytest.mark.parametrize("entry", [{"from_nodes": True, "ambiguous": "each"}, {"file": "m.tsv", "most_matches": 5}])
def test_a_setting_that_would_do_nothing_is_refused(tmp_path, entry):
    with pytest.raises(UsageError, match="ambiguous"):
        build(tmp_path, GRAPH, mappings=[entry])
