"""Replacing and comparing only the rows that changed gives what replacing whole sources gives."""

import json
from unittest.mock import Mock

import pytest
from building import build
from snapshots import clean_content, content

from kgmerge_assets.graph import changed_edges
from kgmerge_assets.publish import exports
from kgmerge_assets.publish.release import release
from kgmerge_assets.rules import edge_ids
from kgmerge_assets.write import database

HEAD = "id→subject→predicate→object→publications→stage\n"
NODES = [f"A:{n}" for n in range(200)]
MAPPINGS = [f"A:{n}→B:{n}" for n in range(200)]


def edges(name, numbers):
    """Some have no id, some repeat an id, and some repeat a statement of this source or the other."""
    ids = {0: "", 1: "same"}
    return HEAD + "".join(
        f"{ids.get(n % 50, f'{name}{n}')}→B:{n % 200}→biolink:affects→A:{n * 7 % 190}→PMID:{name}{n}→B:{n % 200}\n"
        for n in numbers
    )


def files(nodes, mappings):
    return {
        "nodes.tsv": "id\n" + "\n".join(nodes) + "\n",
        "a1.tsv": edges("a", [*range(300), 5, 6]),
        "a2.tsv": edges("c", range(300, 500)),
        "b.tsv": edges("b", [*range(20), *range(600, 900)]),
        "m.sssom.tsv": "subject_id→object_id\n" + "\n".join(mappings) + "\n",
    }


SOURCES = {"n": {"nodes": "nodes.tsv"}, "a": {"edges": ["a1.tsv", "a2.tsv"]}, "b": {"edges": "b.tsv"}}
STEPS = [
    files(NODES, MAPPINGS),
    files([each for each in NODES if each not in ("A:1", "A:5")], MAPPINGS),
    files(NODES, [each for each in MAPPINGS if each != "A:6→B:6"]),
    files(NODES, [each.replace("A:7→", "A:8→") for each in MAPPINGS]),
]


@pytest.mark.parametrize(
    "settings",
    [{}, {"dangling": "keep", "id_columns": "stage", "edge_merge": {"key": "triple"}, "exports": {"formats": "jsonl"}}],
    ids=["defaults", "options"],
)
def test_a_changed_node_or_mapping_patches_a_few_rows(tmp_path, monkeypatch, settings):
    def diff(built):
        return json.loads((built.folder / "qc_report.json").read_text())["previous"]["changes"]

    for number, step in enumerate(STEPS):
        whole = build(tmp_path / "whole", step, sources=SOURCES, **settings)
        with monkeypatch.context() as patch:
            patch.setattr(changed_edges, "LEAST_ROWS", 1)
            # In so small a graph, the nodes and mappings alone would have the file written anew.
            patch.setattr(database, "_MOST_REPLACED", 2)
            patched = build(tmp_path / "patched", step, sources=SOURCES, **settings)
        if number:
            assert diff(patched) == diff(whole)
            assert content(tmp_path / "patched") == content(tmp_path / "whole")
        if number > 1:
            assert 0 < changed_edges.changed_edges(patched.build, "a").summary.rows < 60
    assert release(patched.build).summary.graphs[""].database.replaced_rows > 0
    assert content(tmp_path / "patched") == clean_content(tmp_path / "patched")


def test_derived_ids_and_counts_are_made_again_only_for_sources_that_changed(tmp_path, monkeypatch):
    def project(category, b_edge):
        head = "id→subject→predicate→object→negated→sex_qualifier\n"
        return {
            "a_nodes.tsv": f"id→category\nX:1→biolink:Gene\nX:2→biolink:{category}\n",
            "a_edges.tsv": f"{head}→X:1→biolink:affects→X:2→→S:1\n→X:2→biolink:affects→X:1→false→\n",
            "b_edges.tsv": f"{head}{b_edge}\n",
            "c_edges.tsv": f"{head}→X:1→biolink:causes→X:2→→S:2\n→X:2→biolink:causes→X:2→→\n",
        }

    def result(built):
        schema = json.loads((built.folder / "graph-metadata.json").read_text())["schema"]
        return schema, [(built.folder / name).read_text() for name in ("g_edges.tsv", "g_meta_kg.json")]

    settings = {"exports": {"formats": ["tsv", "meta_kg", "translator"]}}
    built = build(tmp_path / "rebuilt", project("Gene", "→X:1→biolink:treats→X:2→→"), **settings)
    [taken] = built.column("select id from edges where _source = 'a' and subject = 'X:1'")
    steps = [
        (project("Gene", "→X:2→biolink:treats→X:1→→"), "b", 1),
        # It absorbs a row of c, and then gives it back and takes a derived id of a.
        (project("Gene", "→X:1→biolink:causes→X:2→false→S:2"), "bc", 2),
        (project("Gene", f"{taken}→X:1→biolink:treats→X:2→→"), "abc", 1),
        (project("Disease", "→X:1→biolink:treats→X:2→→"), "abc", 3),
    ]
    for number, (step, counted, derived) in enumerate(steps):
        with monkeypatch.context() as patch:
            patch.setattr(exports, "stacked", counting := Mock(wraps=exports.stacked))
            patch.setattr(edge_ids, "needing_ids", deriving := Mock(wraps=edge_ids.needing_ids))
            built = build(tmp_path / "rebuilt", step, **settings)
        assert ("".join(counting.call_args.args[0]), deriving.call_count) == (counted, derived)
        assert result(built) == result(build(tmp_path / str(number), step, **settings))
