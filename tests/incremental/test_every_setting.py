"""Whichever setting changes between two builds, the second gives the release of a clean one."""

import json
import shutil

import pytest
from building import build
from pydantic import BaseModel
from small_models import CATALOG, MODEL
from snapshots import content

from kgmerge_assets.settings.project_settings import Settings

FILES = {
    "nodes.tsv": """id→category→name→synonym
A:1→biolink:NamedThing|biolink:Gene→one→x|y
A:2→biolink:Disease→two→z
A:3→biolink:Disease→three→
A:4→biolink:Disease→alone→
""",
    "other_nodes.tsv": "id→category→name\nB:1→biolink:Gene→uno\nMONDO:2→biolink:Disease→dos\n",
    "edges.tsv": """subject→predicate→object→stage→id→knowledge_source
B:1→biolink:affects→A:2→B:1→e1
B:1→biolink:affects→A:2→early→
A:2→biolink:treated_by→A:1→→
A:2→biolink:subclass_of→A:3→→→infores:old
A:1→biolink:interacts_with→A:3→→
A:3→biolink:interacts_with→A:1→→
C:3→biolink:causes→D:1→→
""",
    "m.sssom.tsv": """subject_id→predicate_id→object_id
A:1→skos:exactMatch→B:1
A:1→skos:exactMatch→B:9
A:2→skos:exactMatch→MONDO:2
A:1→skos:closeMatch→D:1
""",
    "more/new_nodes.tsv": "id\nD:1\n",
    "model.yaml": MODEL,
    "catalog.yaml": CATALOG,
    "lab.csv": "gene,score\nA:1,2\n",
    "expect.yaml": "edges:\n  provided_by:\n    edges: {min: 1}\n",
}
SOURCES = {"a": {"nodes": "nodes.tsv", "edges": "edges.tsv"}, "b": {"nodes": "other_nodes.tsv"}}
BASE = {"sources": SOURCES, "mappings": "m.sssom.tsv"}
WARN = {"severity": "warn"}
# Each changes what this project publishes.
CHANGES = {
    "name": "other",
    "description": "A graph.",
    "license": "CC0-1.0",
    "url": "https://example.org",
    "sources": SOURCES | {"a": SOURCES["a"] | {"list_separator": ";", "version": "2"}},
    "discover": "more",
    "tables": {"lab": {"file": "lab.csv", "export": "tsv"}},
    "mappings": {"file": "m.sssom.tsv", "reversed": True},
    "match_predicates": "skos:closeMatch",
    "prefixes": {"C": "A"},
    "core": "b",
    "leaders.prefixes": "B",
    "leaders.biolink": True,
    "guards.max_group_size": 2,
    "guards.one_id_prefixes": "B",
    "dangling": "placeholders",
    "singletons": "remove",
    "single_valued": "synonym",
    "id_columns": "stage",
    "defaults.license": "CC0-1.0",
    "defaults.agent_type": "manual_agent",
    "defaults.knowledge_level": "knowledge_assertion",
    "defaults.primary_knowledge_source": "infores:lab",
    "edge_ids": "derive",
    "edge_merge.key": "triple",
    "edge_merge.ignore": "stage",
    "biolink.specific_category_first": True,
    "biolink.canonical_predicates": True,
    "biolink.merge_symmetric": True,
    "biolink.model": "model.yaml",
    "biolink.infores": "catalog.yaml",
    "biolink.extend": {"columns": "stage"},
    "filters": {"name": "f", "drop_edges": {"predicate": "affects"}},
    "closure": True,
    "derived": {"counts": {"sql": "select count(*) as n from edges"}},
    "gates.dangling": 0.01,
    "gates.drop": None,
    "gates.least_counts": WARN | {"sources": {"a": {"edges": 100}}},
    "gates.required_fields": WARN | {"nodes": "synonym"},
    "gates.biolink": WARN,
    "gates.qc_expect": "expect.yaml",
    "gates.must_have": {"nodes": "B:1"},
    "gates.edge_types": WARN | {"a": []},
    "gates.queries": {"none": WARN | {"sql": "select id from nodes"}},
    "exports.formats": ["jsonl", "nt"],
    "exports.archive": True,
    "exports.compress": True,
    "exports.per_source": True,
    "exports.database": False,
    "exports.destinations": {"format": "tsv", "filename": "kg"},
    "editions": {"open": {"exclude_sources": "b"}},
}
# These say where, when and on what a build runs, and not what its release holds.
NO_PART_OF_A_RELEASE = {"format_version", "output", "cache", "work", "releases", "engine", "schedule", "watch"}


# These count only for their format, whose own tests vary them.
OF_ONE_FORMAT = {"exports.options", "exports.kgx_stats", "exports.training"}


def test_every_setting_is_varied():
    def paths(name, field):
        is_section = isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel)
        return [f"{name}.{key}" for key in field.annotation.model_fields] if is_section else [name]

    fields = {name: each for name, each in Settings.model_fields.items() if name not in NO_PART_OF_A_RELEASE}
    assert {path for each in fields.items() for path in paths(*each)} == {*CHANGES, *OF_ONE_FORMAT}


def published(project):
    """With the report's checks, but for the one that compares with the release before."""
    report = json.loads((project / "build/release/qc_report.json").read_text())
    checks = report["checks"]
    verdicts = {each["name"]: "drop" in each["name"] or each["message"] for each in checks}
    files = {name: rows for name, rows in content(project).items() if not name.endswith((".json", ".html"))}
    return files, verdicts, report["biolink_patterns"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    build(folder := tmp_path_factory.mktemp("base"), FILES, **BASE)
    return folder


@pytest.mark.parametrize("path", CHANGES)
def test_a_changed_setting_gives_the_release_of_a_clean_build(tmp_path, built, path):
    section, _, key = path.partition(".")
    settings = BASE | {section: {key: CHANGES[path]} if key else CHANGES[path]}
    build(shutil.copytree(built, tmp_path / "changed"), {}, **settings)
    build(tmp_path / "clean", FILES, **settings)
    assert published(tmp_path / "changed") == published(tmp_path / "clean") != published(built)
