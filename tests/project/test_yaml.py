"""How the project file's YAML is read."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgmerge_assets.model.errors import UsageError
from kgmerge_assets.project.project import load_project

SOURCE = "sources: {a: {nodes: n.tsv}}\n"


def loaded(folder, text):
    (folder / "kgmerge.yaml").write_text(text)
    return load_project(folder).settings


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.from_regex(r"[-+]?[0-9][0-9_.:xe+-]{0,5}[0-9]|NO|on|Yes|\.inf|\.nan|=|2024-05-01|9{30}", fullmatch=True))
def test_a_name_is_text_as_typed(tmp_path_factory, name):
    found = loaded(
        tmp_path_factory.mktemp("yaml"),
        f"sources:\n a:\n  nodes: n.tsv\n  version: {name}\n  transform_nodes:\n   constants:\n    c: {name}\n"
        f"filters:\n- name: {name}\n  drop_nodes:\n   column: c\n   values:\n   - {name}\n",
    )
    [source] = found.sources.values()
    assert (source.version, str(source.transform_nodes.constants["c"])) == (name, name)
    assert (found.filters[0].name, found.filters[0].match.values) == (name, (name,))


def test_switches_and_numbers_stay_so_where_one_is_expected(tmp_path):
    found = loaded(
        tmp_path,
        "cache: no\nwatch: On\ngates: {dangling: 0.50}\nengine: {threads: 010}\n"
        "mappings: [{from_nodes: yes}, {file: m.tsv, min_confidence: .90}]\n"
        "sources: {a: {nodes: n.tsv, transformer: {object: m.C, kwargs: {p: 0.50, f: no, n: 0012, gas: NO}}}}",
    )
    assert (found.cache, found.watch, found.gates.dangling.share, found.engine.threads) == (False, True, 0.5, 10)
    assert (found.mappings[0].kind, found.mappings[1].min_confidence) == ("from_nodes", 0.9)
    assert found.sources["a"].transformer.kwargs == {"p": 0.5, "f": False, "n": "0012", "gas": "NO"}


def test_anchors_and_merge_keys_work(tmp_path):
    found = loaded(tmp_path, "sources: {a: &a {nodes: n.tsv, license: MIT}, b: {<<: *a, nodes: m.tsv}}")
    assert (found.sources["b"].license, found.sources["b"].nodes[0].file) == ("MIT", "m.tsv")


@pytest.mark.parametrize(
    "text",
    [
        "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9)),
        "a0: &a0 {k: v}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n}, ' * 9}]}}\n" for n in range(9)),
        "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(500)),
        "core: &loop [*loop]",
        "core: " + "[" * 5000 + "]" * 5000,
        "core:\n" + "- " * 5000 + "x",
    ],
    ids=["anchors", "merge keys", "a chain of anchors", "a loop", "brackets", "dashes"],
)
def test_yaml_past_a_limit_is_refused(tmp_path, text):
    with pytest.raises(UsageError, match=r"kgmerge.yaml, line \d+: this is past a limit"):
        loaded(tmp_path, SOURCE + text)
