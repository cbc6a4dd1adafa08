"""Any order of builds, names, rollbacks and losses, held against a small model of the history.

`KGMERGE_HISTORIES=200` tries so many longer histories, with fresh seeds.
"""

import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from building import write_project
from histories import Consumer, publish
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from kgmerge_assets.project.project import load_project
from kgmerge_assets.publish.rollbacks import roll_back

HISTORIES = int(os.environ.get("KGMERGE_HISTORIES", "0"))


@dataclass(frozen=True)
class Inputs:
    """Only `rows` changes what the graph says."""

    rows: str
    blank_line: bool
    gate: bool


@dataclass(frozen=True)
class Publication:
    """A release that is given a name is still the same publication."""

    number: int
    inputs: Inputs


class Histories(RuleBasedStateMachine):
    def __init__(self, is_graph, is_url):
        super().__init__()
        self.project, self.is_graph = Path(tempfile.mkdtemp()), is_graph
        self.out = self.project / "out"
        self.output = self.out.as_uri() if is_url else "out"
        self.keep, self.inputs = 3, Inputs("first", False, False)
        self.kept, self.manifests, self.named, self.count = {}, {}, set(), 0
        self.current = self.replaced = None
        # For each withdrawn publication, the inputs of the release that was rolled back to.
        self.withdrawn = {}

    def teardown(self):
        shutil.rmtree(self.project)

    @initialize()
    def two_releases(self):
        self.build(Inputs("first", False, False))
        self.build(Inputs("second", False, False))

    @rule(
        inputs=st.builds(Inputs, st.sampled_from(["first", "second", "third"]), st.booleans(), st.booleans()),
        option=st.sampled_from([None, None, None, "name", "force"]),
    )
    def build(self, inputs, option=None):
        self.inputs, name = inputs, f"v{self.count}" if option == "name" else None
        self.write()
        is_held = option != "force" and self.is_held()
        outcome = publish(self.project, version=name, force=option == "force")
        assert (outcome == "withdrawn") == is_held
        version = Consumer(self.out).whole_releases()["release"]["version"]
        if is_held:
            assert version == self.current
        else:
            if outcome in ("published", "named"):
                assert version not in self.kept
                self.count += 1
                older = [one for one in (self.kept.get(self.current), *reversed(self.kept.values())) if one]
                same = next((one for one in older if one.inputs == inputs), None)
                self.kept[version] = same if outcome == "named" else Publication(self.count, inputs)
                self.named |= {name} - {None}
            assert self.kept[version].inputs == inputs and name in (None, version)
            self.switch(version)
        self.check(self.keep)

    @rule(option=st.sampled_from([None, "name"]))
    def build_again(self, option):
        self.build(self.inputs, option)

    @precondition(lambda self: len(self.kept) > 1)
    @rule(data=st.data())
    def roll_back(self, data):
        version = list(self.kept)[data.draw(st.integers(0, len(self.kept) - 1))]
        roll_back(load_project(self.project), version)
        target, left = self.kept[version], self.kept[self.current]
        for publication in self.kept.values():
            if target.number < publication.number <= left.number:
                self.withdrawn.setdefault(publication, target.inputs)
        self.switch(version)
        self.check("all")

    @rule(keep=st.sampled_from([1, 2, 3, "all"]))
    def change_keep(self, keep):
        self.keep = keep

    @rule(lost=st.sampled_from(["release", "release/manifest.json", ".kgmerge"]))
    def lose(self, lost):
        path = self.out / lost
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        if lost == ".kgmerge":
            shutil.rmtree(self.project / "build", ignore_errors=True)

    def write(self):
        blank = "\n" * self.inputs.blank_line
        files = {"n.tsv": f"id→name\nA:1→{self.inputs.rows}\n{blank}A:2→two\n"}
        read = {"sources": {"s": {"nodes": "n.tsv"}}}
        if not self.is_graph:
            read = {"tables": {"g_nodes": {"file": "n.tsv", "export": "tsv"}}}
        gates = {"gates": {"drop": {"severity": "block"}}} if self.inputs.gate else {}
        write_project(
            self.project, files, output=self.output, cache=False, releases={"keep": self.keep}, **read | gates
        )

    def is_held(self):
        is_current = self.current and self.kept[self.current].inputs == self.inputs
        return not is_current and any(self.describes(bad, self.inputs) for bad in self.withdrawn)

    def describes(self, bad, inputs):
        good = self.withdrawn[bad]
        return bad.inputs.rows == inputs.rows != good.rows or bad.inputs == inputs != good

    def switch(self, version):
        now = self.kept[version]
        if self.current and self.kept[self.current] != now:
            self.replaced = self.current
        self.current = version
        undone = [bad for bad in self.withdrawn if bad == now or self.describes(bad, now.inputs)]
        self.withdrawn = {bad: good for bad, good in self.withdrawn.items() if bad not in undone}

    def check(self, keep):
        releases = Consumer(self.out).whole_releases()
        current = releases.pop("release")
        [export] = [file["path"] for file in current["outputs"] if file["path"].endswith("g_nodes.tsv")]
        assert current["version"] == self.current
        assert self.kept[self.current].inputs.rows in (self.out / "release" / export).read_text()

        present = {folder.removeprefix("releases/"): manifest for folder, manifest in releases.items()}
        for version, manifest in present.items():
            assert self.manifests.setdefault((version, self.kept[version]), manifest) == manifest
        assert self.named | {self.current} <= present.keys()
        removed = {version: self.kept.pop(version) for version in list(self.kept) if version not in present}
        if keep == "all":
            assert not removed
            return
        with_names = {self.kept[name] for name in self.named}
        dated = {version: one for version, one in self.kept.items() if one not in with_names}
        assert len(dated) <= keep
        assert keep == 1 or self.replaced not in removed
        if any(one not in self.withdrawn and one not in with_names for one in removed.values()):
            assert len(dated) == keep
            assert not [version for version, one in dated.items() if one in self.withdrawn and version != self.replaced]


@pytest.mark.parametrize(
    ("is_graph", "is_url", "examples"),
    [(False, False, 5), (False, True, 2), (True, False, 2)],
    ids=["table", "url", "graph"],
)
def test_a_withdrawn_graph_never_returns_unasked_and_a_kept_release_never_changes(is_graph, is_url, examples):
    quick = settings(max_examples=examples, stateful_step_count=8 if is_graph else 15)
    thorough = settings(max_examples=HISTORIES or 1, stateful_step_count=30, derandomize=False, database=None)
    run_state_machine_as_test(lambda: Histories(is_graph, is_url), settings=thorough if HISTORIES else quick)
