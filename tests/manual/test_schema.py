"""The JSON Schema says of a project file what kgmerge says. `test_examples.py` tries it on the manual's too."""

import json
import re

import pytest
import yaml
from building import kgmerge
from jsonschema import Draft7Validator

from kgmerge_assets.model.errors import UsageError
from kgmerge_assets.project.project import validated
from kgmerge_assets.system.yaml_text import parse_settings

ACCEPTED = [
    "sources: {a: {nodes: a.tsv, edges: [b.tsv, {file: c.tsv, sha256: ab}], version: 2027.1, comments: no}}",
    "sources: {a: {nodes: a.csv, columns: {nodes: header.csv, edges: [subject, 2]}, transformer: lab.Genes}}",
    "mappings: a.sssom.tsv",
    "mappings: [{normalizer: 'http://n'}, {normalizer: {url: 'http://n', strict: true, labels: prefer}}]",
    "mappings: [{from_nodes: true}, {from_nodes: xref}, {from_nodes: [xref]}, {from_nodes: {sources: a}}]",
    "closure: true",
    "closure: Off",
    "closure: {predicates: part_of, file: closure.tsv}",
    "gates: {drop: 0.1, dangling: null}",
    "gates: {must_have: {nodes: ['A:1'], edges: [['A:1', causes, 'B:1']]}, queries: {none: select 1}}",
    "gates: {edge_types: {severity: warn, a: rig.yaml, b: {subject: Gene, predicate: causes, object: Disease}}}",
    "gates: {edge_types: {sources: {a: [{subject: Gene, predicate: causes, object: Disease}]}}}",
    "filters: {name: negated, drop_edges: {column: negated, values: true}}",
    "tables: {a: a.tsv, b: b.tsv, c: {dataset1_key: a, dataset2_key: b, join_on: id, join_type: left, keep: null}}",
    "derived: {counts: select 1}",
    "engine: {memory_limit: 4gb, conf: {spark.sql.shuffle.partitions: 8, spark.ui.enabled: false}}",
    "exports: {formats: parquet}",
    "releases: {keep: all}",
    "cache: false",
]
REFUSED = [
    "source: {}",
    "sources: {a: {node: a.tsv}}",
    "sources: {a: {nodes: [{path: a.tsv}]}}",
    "mappings: [{normalizer: {url: 'http://n', strikt: true}}]",
    "tables: {a: {files: a.tsv}}",
    "editions: {open: {gates: {drop: {shares: 0.1}}}}",
    "closure: maybe",
    "dangling: drop",
    "gates: {drop: 5}",
    "gates: {edge_types: {a: [{subjects: Gene, predicate: causes, object: Disease}]}}",
    "exports: {formats: [tvs]}",
    "schedule: {timezone: UTC}",
]


@pytest.fixture(scope="module")
def schema():
    printed = json.loads(kgmerge("schema").stdout)
    Draft7Validator.check_schema(printed)
    return Draft7Validator(printed)


@pytest.mark.parametrize("text", ACCEPTED)
def test_it_accepts_the_short_forms(schema, text):
    validated(parse_settings(text.encode()), "the test")
    schema.validate(parse_settings(text.encode()))
    schema.validate(yaml.safe_load(text))


@pytest.mark.parametrize("text", REFUSED)
def test_it_refuses_wrong_keys_and_values(schema, text):
    with pytest.raises(UsageError):
        validated(parse_settings(text.encode()), "the test")
    assert not schema.is_valid(parse_settings(text.encode()))


@pytest.mark.parametrize("options", [[], ["--template", "phenotypes"]])
def test_init_points_editors_to_a_schema_that_accepts_the_project(tmp_path, schema, options):
    assert kgmerge("init", tmp_path, *options).exit_code == 0
    project = (tmp_path / "kgmerge.yaml").read_bytes()
    named = re.match(r"# yaml-language-server: \$schema=(\S+)\n", project.decode())[1]
    assert json.loads((tmp_path / named).read_text()) == schema.schema
    schema.validate(parse_settings(project))
    assert kgmerge("init", tmp_path, *options).exit_code == 2
    assert (tmp_path / "kgmerge.yaml").read_bytes() == project
