"""Whatever was built before, a build gives the release of a clean one.

`KGMERGE_HISTORIES=200` tries so many longer histories, with fresh seeds, and every value of the settings below.
"""

import os
import shutil
import tempfile
from pathlib import Path

from building import build
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test
from random_graphs import ANCHOR, MAPPING_FILES, NODE_ROWS, SOURCES, RandomGraph, edge_rows
from slow_cases import slow
from snapshots import clean_content, content, is_whole

from kgmerge_assets.publish.release import release

NAMES = "abcd"
PLACES = st.integers(0, 11)
# Large enough that a change to the other sources patches the database, and does not write it anew.
BALLAST = {
    "nodes": [{"id": f"Z:{number}"} for number in range(200)],
    "edges": [{"subject": "Z:0", "predicate": "biolink:related_to", "object": f"Z:{number}"} for number in range(200)],
}
HISTORIES = int(os.environ.get("KGMERGE_HISTORIES", "0"))
# A source that is always there, with rows that the options below act on.
FIXED_FILES = {
    "y_nodes.tsv": """id→category→name→synonym→same_as
Y:1→biolink:NamedThing|biolink:Gene→one→x|y→
Y:2→biolink:Disease→two→→X:2
Y:3→biolink:Disease→three→→
Y:4→biolink:Disease→alone→→
Y:5→biolink:PhenotypicFeature→five→→
X:1→biolink:Gene→uno→→
""",
    "y_edges.tsv": """subject→predicate→object→stage→context
X:1→biolink:affects→Y:2→X:1→X:1
X:1→biolink:affects→Y:2→early→X:1
Y:2→biolink:treated_by→Y:1→→
Y:2→biolink:subclass_of→Y:3→→
Y:3→biolink:part_of→Y:1→→
Y:2→biolink:has_phenotype→Y:5→→
W:3→biolink:causes→X:2→→
Y:1→biolink:causes→V:1→→
U:1→biolink:affects→Y:5→→
""",
    "y.tsv": """subject_id→predicate_id→object_id→confidence
Y:1→skos:exactMatch→X:1→0.5
Y:1→skos:exactMatch→X:9→0.9
Y:3→skos:broadMatch→V:1→0.9
Y:2→skos:exactMatch→U:1→0.9
Y:3→skos:exactMatch→U:1→0.9
""",
    "xref.csv": "gene,old,older\n1,W:3,V:1\n",
}
FIXED_SOURCE = {"y": {"nodes": "y_nodes.tsv", "edges": "y_edges.tsv"}}
FORMATS = {"formats": ["tsv", "jsonl", "parquet"]}


def filters(*rules):
    return [{"name": f"rule {place}"} | rule for place, rule in enumerate(rules)]


def option(**options):
    return [{"file": "y.tsv"} | options]


def steps(column):
    return {"transform": {"rename": {"gene": "subject_id", column: "object_id"}, "add_prefix": {"subject_id": "Y"}}}


# The values that each setting takes. Most differ from the one before in one detail, which is what a stage would miss if
# its `needs` were narrowed too far. The entries under `mappings` follow the random files.
VALUES = {
    "filters": [
        filters({"drop_edges": {"predicate": "causes"}}),
        filters({"drop_edges": {"predicate": "part_of"}}),
        filters({"drop_edges": {"predicate": "part_of"}, "exempt": "y"}),
        filters({"drop_nodes": {"column": "name", "values": "three"}}),
        filters({"drop_nodes": {"column": "name", "values": "five"}}),
        filters({"min_degree": 1}, {"drop_edges": {"predicate": "causes"}}),
        filters({"min_degree": 1}, {"drop_edges": {"predicate": "part_of"}}),
        filters({"min_component_size": 7}),
        filters({"drop_nodes": {"under": "Y:3"}}),
        [],
    ],
    "id_columns": [["stage"], ["context"], []],
    "prefixes": [{"C": "A"}, {"C": "A", "W": "Y"}, {"http://example.org/y/": "Y"}, {}],
    "mappings": [
        option(),
        option(ambiguous="each"),
        option(ambiguous="first"),
        option(min_confidence=0.8),
        option(reversed=True),
        option(predicates="skos:broadMatch"),
        [{"file": "xref.csv"} | steps("old")],
        [{"file": "xref.csv"} | steps("older")],
        [{"table": "xref"} | steps("older")],
        [{"table": "xref"} | steps("old")],
        [*option(), {"from_nodes": "same_as"}],
        [*option(), {"from_nodes": {"columns": "same_as", "sources": "z"}}],
        [],
    ],
    "tables": [
        {"xref": "xref.csv"},
        {"xref": {"file": "xref.csv", "header_row": 1, "columns": ["gene", "older", "old"]}},
    ],
    "defaults": [{}, {"agent_type": "manual_agent"}, {"agent_type": "automated_agent", "license": "CC0-1.0"}],
    "match_predicates": [["skos:exactMatch"], ["skos:broadMatch"]],
    "core": [[], ["y"], ["z"]],
    "leaders": [{}, {"prefixes": "X"}, {"prefixes": "B"}, {"biolink": True}],
    "guards": [{}, {"one_id_prefixes": "X"}, {"max_group_size": 2}],
    "edge_merge": [{}, {"ignore": "stage"}, {"key": "triple"}, {"key": "none"}],
    "biolink": [{}, {"canonical_predicates": True}, {"specific_category_first": True}, {"merge_symmetric": True}],
    "dangling": ["prune", "placeholders", "keep"],
    "singletons": ["keep", "remove"],
    "single_valued": [[], ["synonym"]],
    "exports": [FORMATS, {"formats": ["tsv"], "per_source": True}],
    "derived": [
        {"counts": "select count(*) as n from nodes"},
        {"counts": "select count(name) as n from nodes"},
        {"counts": {"sql": "select count(name) as n from nodes", "export": "tsv"}},
        {},
    ],
    "closure": [
        False,
        True,
        {"predicates": ["subclass_of", "part_of"]},
        {"edge_fields": "subject"},
        {"node_fields": "affects"},
    ],
    "editions": [
        {},
        {"open": {"exclude_sources": "z"}},
        {"open": {"exclude_sources": "y"}},
        {"open": {"exclude_sources": "z", "filters": {"name": "own", "drop_edges": {"predicate": "affects"}}}},
        {"open": {"exclude_sources": "z", "edge_merge": {"key": "none"}}},
    ],
}
CHANGES = [(key, value) for key, values in VALUES.items() for value in values]


class History(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.patches = 0
        self.folder = Path(tempfile.mkdtemp())
        self.settings = {key: values[0] for key, values in VALUES.items()}

    def teardown(self):
        shutil.rmtree(self.folder)

    def pick(self, place):
        return list(self.sources)[place % len(self.sources)]

    def unused(self):
        return next(name for name in NAMES if name not in self.sources)

    def build(self):
        files, chosen = RandomGraph(self.sources | {"z": BALLAST}, self.mappings).project()
        mappings = [name for name in files if name.endswith(".sssom.tsv")] + self.settings["mappings"]
        settings = self.settings | {"sources": chosen["sources"] | FIXED_SOURCE, "mappings": mappings}
        return build(self.folder, files | FIXED_FILES, **settings)

    def check(self):
        self.patches += bool(release(self.build().build).summary.graphs[""].database.replaced_rows)
        assert is_whole(self.folder)
        assert content(self.folder) == clean_content(self.folder)

    @initialize(first=SOURCES, second=SOURCES, mappings=MAPPING_FILES, changes=st.lists(st.sampled_from(CHANGES)))
    def start(self, first, second, mappings, changes=()):
        self.settings |= changes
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

    @rule(change=st.sampled_from(CHANGES))
    def configure(self, change):
        self.settings |= [change]
        self.check()

    @rule(keys=st.lists(st.sampled_from(list(VALUES)), min_size=1, max_size=2))
    def adjust(self, keys):
        """Give each of these settings its next value, with a build after each."""
        for key in keys:
            values = VALUES[key]
            self.configure((key, values[(values.index(self.settings[key]) + 1) % len(values)]))


def test_any_history_gives_the_release_of_a_clean_build():
    few = settings(max_examples=3, stateful_step_count=6, phases=[Phase.generate])
    many = settings(few, max_examples=HISTORIES or 1, stateful_step_count=20, derandomize=False, database=None)
    run_state_machine_as_test(History, settings=many if HISTORIES else few)


@slow
def test_each_setting_changed_in_turn_gives_the_release_of_a_clean_build():
    history = History()
    try:
        history.start(ANCHOR, ANCHOR, [])
        for key, values in VALUES.items():
            # The long run goes through all of a setting's values, and back to its first.
            history.adjust([key] * (len(values) if HISTORIES else 1))
    finally:
        history.teardown()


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
        history.configure(("mappings", [{"table": "xref"} | steps("old")]))
        history.adjust(["tables"])
        history.remove(0)
        history.configure(("singletons", "remove"))
    finally:
        history.teardown()
