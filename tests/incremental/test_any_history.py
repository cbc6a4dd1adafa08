"""Whatever was built before, a build gives the release of a clean one."""

import shutil
import tempfile
from pathlib import Path

from building import build
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test
from random_graphs import MAPPING_FILES, NODE_ROWS, SOURCES, RandomGraph, edge_rows
from snapshots import clean_content, content, is_whole

from kgmerge_assets.publish.release import release

NAMES = "abcd"
PLACES = st.integers(0, 11)
# Large enough that a change to the other sources patches the database, and does not write it anew.
BALLAST = {
    "nodes": [{"id": f"Z:{number}"} for number in range(200)],
    "edges": [{"subject": "Z:0", "predicate": "biolink:related_to", "object": f"Z:{number}"} for number in range(200)],
}
SETTINGS = st.sampled_from(
    [
        {"dangling": "keep"},
        {"dangling": "placeholders"},
        {"dangling": "prune"},
        {"singletons": "remove"},
        {"single_valued": ["synonym"]},
        {"prefixes": {"C": "A"}},
        {"match_predicates": ["skos:broadMatch"]},
        {"exports": {"formats": ["tsv"], "per_source": True}},
    ]
)


class History(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.patches = 0
        self.folder = Path(tempfile.mkdtemp())
        self.settings = {"exports": {"formats": ["tsv", "jsonl", "parquet"]}}

    def teardown(self):
        shutil.rmtree(self.folder)

    def pick(self, place):
        return list(self.sources)[place % len(self.sources)]

    def unused(self):
        return next(name for name in NAMES if name not in self.sources)

    def build(self):
        files, chosen = RandomGraph(self.sources | {"z": BALLAST}, self.mappings).project()
        return build(self.folder, files, **chosen, **self.settings)

    def check(self):
        self.patches += bool(release(self.build().build).summary.graphs[""].database.replaced_rows)
        assert is_whole(self.folder)
        assert content(self.folder) == clean_content(self.folder)

    @initialize(first=SOURCES, second=SOURCES, mappings=MAPPING_FILES)
    def start(self, first, second, mappings):
        self.sources, self.mappings = {"a": first, "b": second}, mappings
        self.build()

    @precondition(lambda self: len(self.sources) < len(NAMES))
    @rule(source=SOURCES)
    def add(self, source):
        self.sources[self.unused()] = source
        self.check()

    @precondition(lambda self: len(self.sources) > 1)
    @rule(place=PLACES)
    def remove(self, place):
        del self.sources[self.pick(place)]
        self.check()

    @precondition(lambda self: len(self.sources) < len(NAMES))
    @rule(place=PLACES)
    def rename(self, place):
        names = {self.pick(place): self.unused()}
        self.sources = {names.get(name, name): source for name, source in self.sources.items()}
        self.check()

    @precondition(lambda self: len(self.sources) > 1)
    @rule()
    def reorder(self):
        self.sources = dict(reversed(self.sources.items()))
        self.check()

    @rule(place=PLACES, rows=edge_rows())
    def replace_edges(self, place, rows):
        self.sources[self.pick(place)] = self.sources[self.pick(place)] | {"edges": rows}
        self.check()

    @rule(place=PLACES, row=NODE_ROWS)
    def add_node(self, place, row):
        source = self.sources[self.pick(place)]
        self.sources[self.pick(place)] = source | {"nodes": [row, *source["nodes"]]}
        self.check()

    @rule(mappings=MAPPING_FILES)
    def remap(self, mappings):
        self.mappings = mappings
        self.check()

    @rule(change=SETTINGS)
    def configure(self, change):
        self.settings |= change
        self.check()


def test_any_history_gives_the_release_of_a_clean_build():
    few = settings(max_examples=3, stateful_step_count=6, phases=[Phase.generate])
    run_state_machine_as_test(History, settings=few)


def test_every_kind_of_change_in_turn_gives_the_release_of_a_clean_build():
    def source(name, *ends):
        edges = [{"subject": "A:1", "predicate": "biolink:affects", "object": end, "id": "e1"} for end in ends]
        return {"nodes": [{"id": "A:1", "name": name}, {"id": ends[0], "name": name}], "edges": edges}

    mapping = {"subject_id": "A:2", "predicate_id": "skos:exactMatch", "object_id": "B:1"}
    history = History()
    try:
        history.start(source("one", "A:2", "C:1"), source("two", "B:1", "A:2"), [])
        history.remap([[mapping | {"predicate_modifier": None, "confidence": None}]])
        history.replace_edges(1, source("two", "A:2")["edges"])
        assert history.patches
        history.reorder()
        history.add(source("three", "C:1", "B:1"))
        history.rename(0)
        history.remove(0)
        history.configure({"singletons": "remove", "prefixes": {"C": "A"}})
    finally:
        history.teardown()
