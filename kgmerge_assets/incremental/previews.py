"""A few rows of a stage's output, for the UI. They are cached, so that a reused partition costs no query."""

from typing import Any

from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.stage import Recipe, Stage
from kgmerge_assets.model import sql
from kgmerge_assets.model.metadata import Grid, grid

PREVIEW_ROWS = 5
PREVIEW_COLUMNS = 12


def previews_of(stage: Stage[Any]) -> Stage[Grid]:
    def plan(build: Build, partition: str) -> Recipe[Grid]:
        def make(_: object) -> Grid:
            assert stage.preview
            sample = stage.preview(build, partition)
            columns = dict(list(sample.columns.items())[:PREVIEW_COLUMNS])
            query = f"select {sql.select_list(columns)} from {sample.relation} limit {PREVIEW_ROWS}"
            return grid(columns, build.engine.rows(query) if columns else [])

        return Recipe(make, {stage: {stage.name: stage(build, partition).content}})

    return Stage(f"{stage.name}_preview", Grid, plan, stage.partition_names, upstream=[stage], enabled=stage.enabled)
