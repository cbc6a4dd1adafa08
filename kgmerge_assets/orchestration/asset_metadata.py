"""A stage's metadata in Dagster's types."""

from collections.abc import Mapping
from typing import Any

import dagster as dg

from kgmerge_assets.incremental.stage import Stage, previews_of
from kgmerge_assets.model.metadata import ColumnTypes, Folder, Grid, Metadata, Page
from kgmerge_assets.orchestration.markdown import rounded, table
from kgmerge_assets.orchestration.page_links import link_to
from kgmerge_assets.orchestration.resources import Run


def metadata(run: Run, instance: dg.DagsterInstance, stage: Stage[Any], partition: str) -> dict[str, Any]:
    declared = {"reused": stage(run.build, partition).reused, **stage.metadata(run.build, partition)}
    values = in_dagster_types(declared, instance)
    if stage.preview and (preview := previews_of(stage)(run.build, partition).summary).rows:
        # Users' own numbers are not rounded.
        rows = [[str(each) if isinstance(each, float) else each for each in row] for row in preview.rows]
        values["preview"] = table(preview.header, rows)
    return values


def in_dagster_types(declared: Metadata, instance: dg.DagsterInstance) -> dict[str, Any]:
    def converted(value: object) -> object:
        match value:
            case Grid(header, rows):
                return table(header, rows)
            case ColumnTypes(types):
                return dg.TableSchema([dg.TableColumn(*each) for each in types.items()])
            case Folder(location):
                return dg.MetadataValue.path(location)
            case Page():
                return link_to(value, instance)
        return rounded(value)

    return {name: converted(value) for name, value in declared.items()}


def links_among(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if isinstance(value, dg.UrlMetadataValue)}
