"""A stage's metadata in Dagster's types."""

from typing import Any

import dagster as dg

from kgmerge_assets.incremental.previews import previews_of
from kgmerge_assets.incremental.stage import Stage
from kgmerge_assets.model.metadata import ColumnTypes, Folder, Grid
from kgmerge_assets.orchestration.markdown import table
from kgmerge_assets.orchestration.resources import Run


def metadata(run: Run, stage: Stage[Any], partition: str) -> dict[str, Any]:
    values = {"reused": stage(run.build, partition).reused, **stage.metadata(run.build, partition)}
    if run.watcher.is_recorded and stage.preview and (rows := previews_of(stage)(run.build, partition).summary).rows:
        values["preview"] = rows
    return {name: _converted(value) for name, value in values.items()}


def _converted(value: object) -> object:
    match value:
        case Grid(header, rows):
            return table(header, rows)
        case ColumnTypes(types):
            return dg.TableSchema([dg.TableColumn(*each) for each in types.items()])
        case Folder(location):
            return dg.MetadataValue.path(location)
    return value
