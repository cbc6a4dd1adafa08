"""Everything that relies on more than Dagster's public API.

It holds for the range of versions in `pyproject.toml`. Check it before widening that range.
"""

import logging
from collections.abc import Collection, Sequence
from pathlib import Path

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import AssetCheckEvaluationTargetMaterializationData
from dagster._core.definitions.source_asset import SYSTEM_METADATA_KEY_SOURCE_ASSET_OBSERVATION
from dagster._core.errors import DagsterUserCodeProcessError
from dagster._core.events import AssetMaterializationPlannedData
from dagster_shared.error import SerializableErrorInfo

# What the `dagster-daemon` script runs. The script need not be on the PATH.
DAEMON_MODULE = "dagster._daemon"
PARTITION = "dagster/partition"
RANGE_START = "dagster/asset_partition_range_start"
RANGE_END = "dagster/asset_partition_range_end"
# An output with this metadata gets no event from Dagster, whose events give all partitions of a step one data version.
NO_EVENT = {SYSTEM_METADATA_KEY_SOURCE_ASSET_OBSERVATION: True}
_DATA_VERSION = "dagster/data_version"
_MATERIALIZED = dg.DagsterEventType.ASSET_MATERIALIZATION


class PlainFailure(dg.Failure, DagsterUserCodeProcessError):
    """A failure that is shown without a stack trace, as Dagster does for errors that another process described."""

    def __init__(self, message: str) -> None:
        Exception.__init__(self, message)
        self.description, self.metadata, self.allow_retries = message, {}, False
        self.user_code_process_error_infos = [SerializableErrorInfo(f"{message}\n", [], None)]


def version_tags(version: str) -> dict[str, str]:
    return {_DATA_VERSION: version, "dagster/data_version_is_user_provided": "true"}


def provenance_tags(instance: dg.DagsterInstance, run_id: str, deps: Sequence[dg.AssetKey]) -> dict[str, str]:
    """Which events of its dependencies a materialization was made from. Dagster derives "Unsynced" from these."""
    tags = {"dagster/code_version": run_id}
    for key in deps:
        record = instance.get_latest_data_version_record(key)
        event = record and (record.asset_materialization or record.asset_observation)
        versions = (event.tags if event else None) or {}
        tags[f"dagster/input_data_version/{key.to_user_string()}"] = versions.get(_DATA_VERSION, "INITIAL")
        tags[f"dagster/input_event_pointer/{key.to_user_string()}"] = str(record.storage_id) if record else "NULL"
    return tags


def latest_event_ids(instance: dg.DagsterInstance, key: dg.AssetKey, *, is_partitioned: bool) -> dict[str, int]:
    """The id of each partition's last event, under "" for an unpartitioned asset. A later event has a larger id."""
    if is_partitioned:
        materialized = instance.get_latest_storage_id_by_partition(key, _MATERIALIZED)
        observed = dg.DagsterEventType.ASSET_OBSERVATION
        return dict(materialized or instance.get_latest_storage_id_by_partition(key, observed))
    record = instance.get_latest_data_version_record(key)
    return {"": record.storage_id} if record else {}


def recorded_versions(instance: dg.DagsterInstance, key: dg.AssetKey, *, is_partitioned: bool) -> dict[str, str]:
    """The data version of each partition's last materialization."""
    if is_partitioned:
        tags = instance.event_log_storage.get_latest_tags_by_partition(key, _MATERIALIZED, [_DATA_VERSION])
        return {partition: values[_DATA_VERSION] for partition, values in tags.items()}
    event = instance.get_latest_materialization_event(key)
    made = event.asset_materialization if event else None
    return {"": (made.tags or {}).get(_DATA_VERSION, "")} if made else {}


def unfinished(instance: dg.DagsterInstance, key: dg.AssetKey, *, is_partitioned: bool) -> dict[str, str]:
    """The partitions that a run planned and has not materialized, with its id. They are red once that run fails."""
    if is_partitioned:
        log = instance.event_log_storage
        attempts = log.get_latest_asset_partition_materialization_attempts_without_materializations(key)
        return {partition: run_id for partition, (run_id, _) in attempts.items()}
    planned = instance.get_latest_planned_materialization_info(key)
    made = latest_event_ids(instance, key, is_partitioned=False).get("", 0)
    return {"": planned.run_id} if planned and planned.storage_id > made else {}


def mark_failed(context: dg.AssetExecutionContext, key: dg.AssetKey, partition: str) -> None:
    """Add a partition to the plan of this run, which is about to fail."""
    _plan(context.instance, context.run, key, partition, context.run.run_id)


def mark_not_attempted(
    instance: dg.DagsterInstance, run: dg.DagsterRun, key: dg.AssetKey, broken: Collection[str] = ()
) -> None:
    """Take all but the broken partitions out of a run's plan. One that no run planned is shown as it was before."""
    for partition, run_id in unfinished(instance, key, is_partitioned=True).items():
        if run_id == run.run_id and partition not in broken:
            _plan(instance, run, key, partition, "")


def _plan(instance: dg.DagsterInstance, run: dg.DagsterRun, key: dg.AssetKey, partition: str, run_id: str) -> None:
    data = AssetMaterializationPlannedData(key, partition or None)
    event = dg.DagsterEvent.build_asset_materialization_planned_event(run.job_name, key.to_python_identifier(), data)
    instance.report_dagster_event(event, run_id, logging.DEBUG)


def last_materialization(instance: dg.DagsterInstance, key: dg.AssetKey) -> dg.EventLogRecord | None:
    return next(iter(instance.fetch_materializations(key, limit=1).records), None)


def check_evaluation(
    instance: dg.DagsterInstance, key: dg.AssetKey, result: dg.AssetCheckResult
) -> dg.AssetCheckEvaluation:
    """A check's result, which any step can report. The UI shows it only if it names the last materialization."""
    last = last_materialization(instance, key)
    target = last and AssetCheckEvaluationTargetMaterializationData(
        storage_id=last.storage_id, run_id=last.run_id, timestamp=last.timestamp
    )
    name = result.check_name or ""
    return dg.AssetCheckEvaluation(
        key, name, result.passed, result.metadata, target, result.severity, result.description
    )


def served_page(instance: dg.DagsterInstance, name: str) -> tuple[Path, str] | None:
    """A file among the instance's logs, and the URL at which the webserver hands it out. None if they are elsewhere."""
    from dagster._core.storage.local_compute_log_manager import LocalComputeLogManager

    logs = instance.compute_log_manager
    if not isinstance(logs, LocalComputeLogManager):
        return None
    return Path(logs.get_captured_local_path(["kgmerge", name], "html")), f"/logs/kgmerge/{name}/html"


def hide_debug_lines(log: dg.DagsterLogManager) -> None:
    """With no settings, as on a temporary instance, Dagster prints each of its events to the terminal."""
    for logger in getattr(getattr(log, "_dagster_handler", None), "_loggers", ()):
        for handler in logger.handlers:
            handler.setLevel(max(handler.level, logging.INFO))


def run_webserver(instance: dg.DagsterInstance, workspace: str, host: str, port: int) -> None:
    """Dagster's webserver, with one more route: its own offers the pages among the logs only as downloads."""
    import uvicorn
    from dagster._core.workspace.context import WorkspaceProcessContext
    from dagster._core.workspace.load_target import WorkspaceFileTarget
    from dagster_webserver.app import create_app_from_workspace_process_context
    from starlette.requests import Request
    from starlette.responses import FileResponse, Response
    from starlette.routing import Route

    def show_page(request: Request) -> Response:
        page = served_page(instance, request.path_params["name"])
        if not (page and page[0].is_file()):
            return Response("There is no such report.", status_code=404)
        # The sandbox keeps the page's scripts away from the UI's API.
        policy = "sandbox allow-scripts allow-modals allow-popups allow-popups-to-escape-sandbox"
        return FileResponse(page[0], headers={"Content-Security-Policy": policy, "Cache-Control": "no-cache"})

    with WorkspaceProcessContext(instance, WorkspaceFileTarget(paths=[workspace]), dg.__version__) as context:
        app = create_app_from_workspace_process_context(context)
        app.routes.insert(0, Route("/logs/kgmerge/{name}/html", show_page))
        uvicorn.run(app, host=host, port=port, log_level="warning")
