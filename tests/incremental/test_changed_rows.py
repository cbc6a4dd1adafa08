"""Replacing and comparing only the rows that changed gives what replacing whole sources gives."""

import json

import pytest
from building import build
from snapshots import clean_content, content

from kgmerge_assets.graph import changed_edges
from kgmerge_assets.publish.release import release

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
            patched = build(tmp_path / "patched", step, sources=SOURCES, **settings)
        if number:
            assert diff(patched) == diff(whole)
            assert content(tmp_path / "patched") == content(tmp_path / "whole")
        if number > 1:
            assert 0 < changed_edges.changed_edges(patched.build, "a").summary.rows < 60
    assert release(patched.build).summary.graphs[""].database.replaced_rows > 0
    assert content(tmp_path / "patched") == clean_content(tmp_path / "patched")
