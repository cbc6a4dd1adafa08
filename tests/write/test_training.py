"""Each rule of the training splits, held against a plain reading of the published files."""

import json
import random
from collections import Counter
from itertools import combinations

import pandas as pd
import pytest
from building import build, rebuild, write_project

from kgmerge_assets import KgmergeError
from kgmerge_assets.inputs.session import open_build
from kgmerge_assets.project.project import load_project
from kgmerge_assets.publish.release import release

SPLITS = ("train", "valid", "test")
IS_A, AFFECTS, TREATS = "biolink:subclass_of", "biolink:affects", "biolink:treats"
# Each predicate with the one that says the same from the other end.
INVERSES = {AFFECTS: "biolink:affected_by", TREATS: "biolink:treated_by", "biolink:interacts_with": None}
ODD_ID = 'N:"a'


def random_edges(seed, size=300):
    """Rows of subject, predicate, object and negated, with inverse, symmetric, negated and repeated edges."""
    draw = random.Random(seed)
    ids = [ODD_ID, *(f"N:{n}" for n in range(60))]
    edges = [(draw.choice(ids), IS_A, draw.choice(ids), False) for _ in range(25)]
    edges += [(draw.choice(ids), AFFECTS, f"LEAF:{seed}.{n}", False) for n in range(30)]
    edges += [(draw.choice(ids), f"lab:rare{n}", draw.choice(ids), False) for n in range(10)]
    for _ in range(size):
        subject, predicate, target = draw.choice(ids), draw.choice(list(INVERSES)), draw.choice(ids)
        variants = [
            (subject, predicate, target, False),
            (subject, predicate, target, True),
            (target, INVERSES[predicate] or predicate, subject, False),
            (subject, "biolink:related_to", target, False),
        ]
        edges += draw.choices(variants, [5, 1, 2, 1], k=draw.randint(1, 3))
    return edges


def files_of(edges, name="a"):
    """Each row has a qualifier of its own, so that repeats stay separate edges."""
    rows = (
        dict(zip(("subject", "predicate", "object", "negated"), edge, strict=True), frequency_qualifier=f"F:{n}")
        for n, edge in enumerate(edges)
    )
    return {f"{name}_edges.jsonl": "\n".join(map(json.dumps, rows))}


def settings_for(**training):
    return {"dangling": "placeholders", "exports": {"formats": "training", "training": training}}


def publish(project, version):
    with open_build(load_project(project), version=version) as opened:
        release(opened)


def read(folder, name):
    """As PyKEEN does."""
    path = folder / "training" / f"{name}.tsv"
    if not path.stat().st_size:
        return []
    return list(pd.read_csv(path, sep="\t", header=None, dtype=str, keep_default_na=False).itertuples(False, None))


def splits_of(folder):
    return {split: read(folder, split) for split in SPLITS}


def summary_of(folder):
    return json.loads((folder / "training/summary.json").read_text())


def pair(triple):
    return frozenset((triple[0], triple[2]))


def asserted(edges):
    return {edge[:3] for edge in edges if not edge[3]}


def entailed(splits):
    def above(term):
        reached = {term}
        while more := {o for s, p, o in splits["train"] if p == IS_A and s in reached} - reached:
            reached |= more
        return reached

    ancestors = {term: above(term) for triple in splits["train"] for term in pair(triple)}
    return {
        (s, p, o)
        for s, p, o in splits["test"]
        if any(p == q and wider in ancestors[s] and o in ancestors[narrower] for wider, q, narrower in splits["train"])
    }


def assert_rules_hold(folder, edges):
    splits, summary = splits_of(folder), summary_of(folder)
    assert Counter(triple for split in splits.values() for triple in split) == Counter(asserted(edges))
    assert read(folder, "negated") == sorted({edge[:3] for edge in edges if edge[3]})
    for first, second in combinations(splits.values(), 2):
        assert not set(map(pair, first)) & set(map(pair, second))
    held_out = splits["valid"] + splits["test"]
    assert {word for triple in held_out for word in triple} <= {word for triple in splits["train"] for word in triple}
    assert {predicate for _, predicate, _ in held_out} <= set(summary["held_out_predicates"])
    entities, relations = ({int(n): name for n, name in read(folder, file)} for file in ("entities", "relations"))
    assert entities == dict(enumerate(sorted({node for triple in splits["train"] for node in pair(triple)})))
    for split, triples in splits.items():
        indexes = pd.read_parquet(folder / f"training/{split}.parquet").itertuples(index=False)
        assert sorted((entities[s], relations[p], entities[o]) for s, p, o in indexes) == triples
    assert summary["splits"] == {split: len(triples) for split, triples in splits.items()}
    assert summary["edges"] == len(edges) == sum(summary["splits"].values()) + sum(summary["left_out"].values())
    assert summary["entailed_test_triples"] == len(entailed(splits))
    return splits


@pytest.mark.parametrize(
    ("seed", "predicates", "held_out"),
    [(1, [], None), (3, ["subclass_of", AFFECTS], [AFFECTS, IS_A])],
)
def test_the_rules_hold_on_random_graphs(tmp_path, seed, predicates, held_out):
    edges = random_edges(seed)
    folder = build(tmp_path, files_of(edges), **settings_for(predicates=predicates, seed=seed)).folder
    assert all(assert_rules_hold(folder, edges).values())
    all_but_is_a = sorted({predicate for _, predicate, _ in asserted(edges)} - {IS_A})
    assert summary_of(folder)["held_out_predicates"] == (held_out or all_but_is_a)


def test_a_pair_keeps_its_split_until_the_seed_changes(tmp_path):
    def places(edges, **training):
        splits = splits_of(build(tmp_path, files_of(edges), **settings_for(test=0.3, **training)).folder)
        return {pair(triple): split for split, triples in splits.items() for triple in triples}

    edges = random_edges(4)
    before = places(edges)
    assert 0.2 < Counter(before.values())["test"] / len(before) < 0.35
    after = places([edge for edge in random_edges(5) if edge[1] != IS_A] + edges[::-1])
    # More edges can only free a pair that `train` needed.
    assert all(after[nodes] == split for nodes, split in before.items() if split != "train")
    assert places(edges, seed=9) != before


def test_entailed_triples_can_be_dropped(tmp_path):
    kept = splits_of(build(tmp_path, files_of(random_edges(6)), **settings_for(test=0.3)).folder)
    folder, dropped = build(tmp_path, {}, **settings_for(test=0.3, entailed="drop")).folder, entailed(kept)
    assert splits_of(folder) == kept | {"test": [triple for triple in kept["test"] if triple not in dropped]}
    assert summary_of(folder)["left_out"]["entailed"] == len(dropped) > 0


@pytest.mark.parametrize(("seed", "database"), [(7, True), (8, False)])
def test_a_changed_id_is_no_discovery(tmp_path, seed, database):
    """Between the releases, mappings rename some nodes and join two, and a prefix is respelt."""
    old, added = random_edges(seed), random_edges(seed + 10, 80)
    settings = settings_for(new_since="2027.1") | {"releases": {"keep": 1}}
    settings["exports"]["database"] = database
    first = settings | {"exports": {"formats": [], "database": database}}
    publish(write_project(tmp_path, files_of(old), **first), "2027.1")
    mapped = {f"N:{n}": f"NEW:{max(n, 1)}" for n in range(20)}

    def today(edges):
        return [(*(mapped.get(word, word).replace("LEAF:", "TIP:") for word in edge[:3]), edge[3]) for edge in edges]

    mappings = "subject_id→object_id\n" + "".join(f"{new}→{former}\n" for former, new in mapped.items())
    # The source itself now writes the new ids, so only the mappings tell of the old ones.
    files = files_of(edges := today(old + added)) | {"m.sssom.tsv": mappings}
    splits = assert_rules_hold(build(tmp_path, files, prefixes={"LEAF": "TIP"}, **settings).folder, edges)
    known = set(map(pair, asserted(today(old))))
    in_hierarchy = {pair(edge) for edge in edges if edge[1] == IS_A}
    new = set(map(pair, asserted(edges))) - known - in_hierarchy
    # Each new leaf has one edge, which `train` needs.
    assert set(map(pair, splits["test"])) == {nodes for nodes in new if "TIP:" not in str(nodes)}
    assert splits["valid"] and set(map(pair, splits["valid"])) <= known


def test_an_edition_is_split_by_its_own_graph_and_history(tmp_path):
    old, added = random_edges(9), random_edges(10, 80)
    # The source that is left out had every later edge already.
    secret = files_of([*added, ("SECRET:1", "biolink:causes", "N:1", False)], "b")
    shared = {
        "sources": {name: {"edges": f"{name}_edges.jsonl"} for name in "ab"},
        "dangling": "placeholders",
        "exports": {"formats": []},
    }
    write_project(tmp_path, files_of(old) | secret, editions={"open": {"exclude_sources": "b"}}, **shared)
    publish(tmp_path, "1")
    edition = {"exclude_sources": "b", **settings_for(new_since="1", predicates=["affects", "causes"])}
    folder = build(tmp_path, files_of(old + added), editions={"open": edition}, **shared).folder / "editions/open"
    assert assert_rules_hold(folder, old + added)["test"]
    assert summary_of(folder)["held_out_predicates"] == [AFFECTS]
    with pytest.raises(KgmergeError, match="The edition 'later': Version 1 does not have this graph"):
        build(tmp_path, {}, editions={"later": edition}, **shared)


def test_an_edition_holds_out_the_inherited_predicates_that_it_has(tmp_path):
    secret = [(subject, "lab:secret", target, False) for subject, _, target, _ in random_edges(10, 80)]
    files = files_of(random_edges(9)) | files_of(secret, "b")
    shared = {"sources": {name: {"edges": f"{name}_edges.jsonl"} for name in "ab"}}
    for others in ([AFFECTS], []):
        settings = shared | settings_for(predicates=[*others, "lab:secret"])
        folder = (
            build(tmp_path, files, editions={"open": {"exclude_sources": "b"}}, **settings).folder / "editions/open"
        )
        assert summary_of(folder)["held_out_predicates"] == others
        assert not any(b"lab:secret" in file.read_bytes() for file in folder.rglob("*") if file.is_file())
    with pytest.raises(KgmergeError, match="names 'biolink:afects'"):
        build(tmp_path, {}, editions={"open": settings_for(predicates="afects")}, **settings)


STAR = [("N:0", AFFECTS, f"N:{n}", False) for n in range(1, 30)]
TRIANGLE = [(f"N:{n}", AFFECTS, f"N:{(n + 1) % 3}", False) for n in range(3)]


@pytest.mark.parametrize(
    ("edges", "training", "message"),
    [
        (STAR, {"valid": 0.5, "test": 0.5}, "leave nothing for `train`"),
        (STAR, {"new_since": "1", "test": 0.2}, "Keep one"),
        (STAR, {}, "cannot be met: only 0 of 29 triples"),
        (STAR, {"predicates": "afects"}, "no asserted edge has. Did you mean 'biolink:affects'"),
        (STAR, {"new_since": "2020.1"}, "no release with the version '2020.1'"),
        (TRIANGLE, {"test": 0.0001}, "would be empty: no pair"),
        ([("N:0", IS_A, "N:1", False)], {}, "would be empty: the graph has no predicate to hold out"),
    ],
)
def test_splits_that_cannot_be_made_are_refused(tmp_path, edges, training, message):
    with pytest.raises(KgmergeError, match=message):
        build(tmp_path, files_of(edges), **settings_for(**training))
    assert not (tmp_path / "build/release/manifest.json").exists()


def test_a_dated_release_is_kept_while_the_splits_refer_to_it(tmp_path):
    edges, keep_one = random_edges(11), {"releases": {"keep": 1}}
    first = build(tmp_path, files_of(edges), dangling="placeholders", **keep_one)
    settings = settings_for(new_since=json.loads(first.layout.manifest.read_text())["version"]) | keep_one
    with pytest.raises(KgmergeError, match="would be empty: no held-out predicate joins two nodes that version"):
        build(tmp_path, {}, **settings)
    build(tmp_path, files_of(edges + random_edges(12, 80)), **settings)
    assert not rebuild(tmp_path).rebuilt
