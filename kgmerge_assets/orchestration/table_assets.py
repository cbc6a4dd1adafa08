"""One asset for each entry under `tables:`."""

import keyword
import re
from collections.abc import Iterable
from dataclasses import astuple, fields
from typing import Any

import dagster as dg

from kgmerge_assets.graph.table_stages import all_tables, table_warnings, tables
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.previews import PREVIEW_COLUMNS, PREVIEW_ROWS
from kgmerge_assets.incremental.stage import lineage
from kgmerge_assets.model.errors import KgmergeError
from kgmerge_assets.orchestration.graph_plan import GraphPlan
from kgmerge_assets.orchestration.input_assets import MAPPING_FILES, SOURCE_FILES
from kgmerge_assets.orchestration.markdown import escaped, table
from kgmerge_assets.orchestration.resources import Run, as_failure
from kgmerge_assets.publish.release import release
from kgmerge_assets.settings.table_settings import TableSettings
from kgmerge_assets.store.fingerprints import digest
from kgmerge_assets.tables.joining import JoinStep

_TAKEN = {SOURCE_FILES, MAPPING_FILES, *(stage.name for stage in lineage(release) if stage.group)}
# Dagster refuses these as names of a step's inputs and outputs.
_RESERVED = {
    *("context", "conf", "config", "meta", "arg_dict", "dict", "input_arg_dict", "output_arg_dict"),
    *("int", "str", "float", "bool", "input", "output", "type", *keyword.kwlist),
}


def asset_name(name: str) -> str:
    """A table's own name, unless that cannot be an asset's. The digest keeps respelt names apart."""
    plain = re.sub(r"[^A-Za-z0-9_]", "_", name)
    return name if plain == name and name not in _TAKEN | _RESERVED else f"table_{plain}_{digest(name)[:6]}"


def table_keys(plan: GraphPlan, names: Iterable[str]) -> list[dg.AssetKey]:
    return [plan.key(asset_name(name)) for name in dict.fromkeys(names)]


def table_assets(plan: GraphPlan) -> list[dg.AssetsDefinition]:
    return [_asset(plan, name, settings) for name, settings in plan.project.settings.tables.items()]


def _description(name: str, settings: TableSettings) -> str:
    inputs = ", ".join([each.shown for each in settings.file] or settings.dataset_keys)
    how = "read from" if settings.file else f"the {settings.join_how} join of" if settings.joins else "stacked from"
    return escaped(f"The table {name}: {how} {inputs}.")


def _asset(plan: GraphPlan, name: str, settings: TableSettings) -> dg.AssetsDefinition:
    resource = plan.named("kgmerge")
    spec = dg.AssetSpec(
        plan.key(asset_name(name)),
        deps=table_keys(plan, settings.dataset_keys),
        description=_description(name, settings),
        group_name=plan.named("tables"),
        kinds={"python" if settings.file else plan.project.settings.engine.kind},
    )

    # The step has a name of its own, since a table may be called what a job is.
    @dg.multi_asset(
        name=plan.named(f"make_table_{asset_name(name)}"),
        specs=[spec],
        backfill_policy=dg.BackfillPolicy.single_run(),
        required_resource_keys={resource},
    )
    def materialize(context: dg.AssetExecutionContext) -> dg.MaterializeResult[None]:
        run: Run = getattr(context.resources, resource)
        with as_failure(run.watcher):
            try:
                output = tables(run.build, name)
            except KgmergeError:
                # The run ends here, so this is the moment to name every broken table.
                all_tables(run.build)
                raise
            values = table_metadata(run, name)
        run.reported.add((tables.name, name))
        return dg.MaterializeResult(metadata=values, data_version=dg.DataVersion(output.content))

    return materialize


def table_metadata(run: Run, name: str) -> dict[str, Any]:
    output = tables(run.build, name)
    stored, figures = output.summary.table, output.summary.figures
    values: dict[str, Any] = {
        "reused": output.reused,
        "rows_in": sum(figures.rows_in.values()),
        "rows_out": stored.rows,
        "unmatched_keys": figures.unmatched_keys,
        "fan_out": figures.fan_out,
        "duplicates_removed": figures.duplicates_removed,
        "inputs": table(["input", "rows"], figures.rows_in.items()),
        "dagster/row_count": stored.rows,
        "dagster/column_schema": dg.TableSchema([dg.TableColumn(*each) for each in stored.columns.items()]),
    }
    if figures.joins:
        values["joins"] = table([each.name for each in fields(JoinStep)], map(astuple, figures.joins))
    if warnings := table_warnings(run.build, name):
        values["warnings"] = dg.MetadataValue.text(" ".join(warnings))
    if run.watcher.is_recorded and stored.columns:
        values["preview"] = _preview(run.build, name)
    return values


def _preview(build: Build, name: str) -> dg.MarkdownMetadataValue:
    output = tables(build, name)
    block = next(output.summary.table.blocks(output.folder, PREVIEW_ROWS))
    shown = list(block.cells)[:PREVIEW_COLUMNS]
    return table(shown, zip(*(block.cells[column].to_pylist() for column in shown), strict=True))
