"""A stage depends on all that it declares, and can read nothing else."""

import pytest
import yaml
from building import opened

from kgmerge_assets.graph.final_graph import graph_of
from kgmerge_assets.graph.joined_graph import joined_graph
from kgmerge_assets.graph.mappings.id_map import id_map
from kgmerge_assets.graph.merged_edges import merged_edges
from kgmerge_assets.graph.normalized_edges import normalized_edges
from kgmerge_assets.incremental.build import UndeclaredInputError
from kgmerge_assets.incremental.stage import Recipe, whole
from kgmerge_assets.system.parallel import all_of


def stage_that(reads, **declared):
    @whole(str, **declared)
    def trial(build):
        return Recipe(lambda _: str(reads(build)))

    return trial


@pytest.mark.parametrize(
    ("reads", "declared", "message"),
    [
        (lambda build: build.settings.dangling, {"settings": ["singletons"]}, "the setting dangling"),
        (lambda build: build.settings.exports.archive, {"settings": ["exports.formats"]}, "setting exports.archive"),
        (lambda build: build.settings.late_filters, {}, "the setting filters"),
        (lambda build: build.settings.model_dump(), {}, "the setting model_dump"),
        (lambda build: id_map(build), {"upstream": [normalized_edges]}, "the stage id_map"),
        (lambda build: joined_graph.each(build), {"upstream": [id_map]}, "the stage joined_graph"),
        (lambda build: all_of(lambda _: build.settings.core, [1]), {}, "the setting core"),
        (lambda build: build.once("known", lambda: None), {}, "the setting name"),
    ],
    ids=["setting", "key", "property", "dump", "stage", "partitions", "thread", "remembered"],
)
def test_reading_what_is_not_declared_raises(project, reads, declared, message):
    with opened(project) as build:
        build.once("known", lambda: build.settings.name)
        with pytest.raises(UndeclaredInputError, match=message):
            stage_that(reads, **declared)(build)


def test_a_stage_reruns_when_a_declared_setting_or_stage_changes_and_only_then(project, edit):
    def reads(build):
        return build.settings.singletons, joined_graph(build, "c").summary.kinds["edges"].rows_in

    stage = stage_that(reads, upstream=[normalized_edges], settings=["singletons"])

    def run(**settings):
        file = project / "kgmerge.yaml"
        file.write_text(yaml.safe_dump(yaml.safe_load(file.read_text()) | settings))
        with opened(project) as build:
            return stage(build).summary, stage(build).reused

    assert run() == ("('keep', 1)", False)
    assert run(dangling="keep") == ("('keep', 1)", True)
    assert run(singletons="remove") == ("('remove', 1)", False)
    edit("c_edges.tsv", "A:3\n", "A:3\nA:1\tbiolink:causes\tA:3\n")
    assert run() == ("('remove', 2)", False)


def test_a_stage_depends_on_what_its_upstream_stage_amends(project, edit):
    def names(build):
        return build.engine.rows(f"select max(name) from ({graph_of(build).whole('nodes').query})")

    stage = stage_that(names, upstream=[merged_edges])
    for name in ("two", "zwei"):
        edit("a_nodes.tsv", "two", name)
        with opened(project) as build:
            assert name in stage(build).summary
