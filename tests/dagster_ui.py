"""What the Dagster UI shows, asked of its GraphQL API in this process."""

from contextlib import contextmanager

import dagster as dg
from dagster._core.remote_origin import InProcessCodeLocationOrigin
from dagster._core.test_utils import InProcessTestWorkspaceLoadTarget
from dagster._core.types.loadable_target_origin import LoadableTargetOrigin
from dagster._core.workspace.context import WorkspaceProcessContext
from dagster_graphql.test.utils import execute_dagster_graphql

from kgmerge_assets import build_definitions
from kgmerge_assets.orchestration.resources import range_over
from kgmerge_assets.orchestration.running import open_home
from kgmerge_assets.project.project import load_project

METADATA = """metadataEntries { label
    ... on TextMetadataEntry { value: text } ... on MarkdownMetadataEntry { markdown: mdStr }
    ... on UrlMetadataEntry { url } ... on IntMetadataEntry { int: intValue }
    ... on FloatMetadataEntry { float: floatValue } }"""
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


@contextmanager
def ui_of(folder):
    (home := folder / "home").mkdir()
    (file := home / "code.py").write_text(
        f"from kgmerge_assets import build_definitions\ndefs = build_definitions({str(folder)!r})\n"
    )
    origin = InProcessCodeLocationOrigin(LoadableTargetOrigin(python_file=str(file), attribute="defs"))
    with open_home(home) as instance, WorkspaceProcessContext(instance, InProcessTestWorkspaceLoadTarget(origin)) as ui:
        yield Ui(folder, instance, ui)


def values_of(event):
    return {each.pop("label"): next(iter(each.values()), None) for each in event["metadataEntries"]}


class Ui:
    """Like a launched run, each action loads the project anew."""

    def __init__(self, folder, instance, workspace):
        self.folder, self.instance, self.workspace = folder, instance, workspace

    def rebuild(self, source=None):
        tags = {"dagster/partition": source} if source else range_over(list(load_project(self.folder).sources))
        return self.run("rebuild", tags=tags)

    def run(self, job, config=None, **arguments):
        definition = build_definitions(self.folder).resolve_job_def(job)
        return definition.execute_in_process(QUIET | (config or {}), self.instance, raise_on_error=False, **arguments)

    def launch(self, asset):
        """Materialize or observe one asset."""
        return self.run("__ASSET_JOB", asset_selection=[dg.AssetKey(asset)])

    def ask(self, query):
        return execute_dagster_graphql(self.workspace.create_request_context(), query).data

    def node(self, asset, fields):
        return self.ask(f'{{ assetNodes(assetKeys: [{{path: ["{asset}"]}}]) {{ {fields} }} }}')["assetNodes"][0]

    def not_green(self):
        """Each asset or partition that is FAILED, STALE or MISSING."""
        nodes = self.ask("""{ assetNodes { assetKey { path } isMaterializable partitionKeys staleStatus
            assetMaterializations(limit: 1) { runId } } }""")["assetNodes"]
        found = {}
        for node in (each for each in nodes if each["isMaterializable"]):
            (name,) = node["assetKey"]["path"]
            if node["partitionKeys"]:
                failed = "assetPartitionStatuses { ... on DefaultPartitionStatuses { failedPartitions } }"
                node |= self.node(name, f"staleStatusByPartition {failed}")
                states = dict(zip(node["partitionKeys"], node["staleStatusByPartition"], strict=True))
                states |= dict.fromkeys(node["assetPartitionStatuses"]["failedPartitions"], "FAILED")
                found |= {f"{name}[{source}]": state for source, state in states.items()}
            else:
                found[name] = "FAILED" if self._last_run_failed(name, node) else node["staleStatus"]
        return {name: state for name, state in found.items() if state != "FRESH"}

    def _last_run_failed(self, name, node):
        query = f'{{ assetsLatestInfo(assetKeys: [{{path: ["{name}"]}}]) {{ latestRun {{ id status }} }} }}'
        run = self.ask(query)["assetsLatestInfo"][0]["latestRun"]
        return run and run["status"] == "FAILURE" and [{"runId": run["id"]}] != node["assetMaterializations"]

    def red_partitions(self):
        return {name for name, state in self.not_green().items() if state == "FAILED" and "[" in name}

    def metadata(self, asset, source=None):
        partition = f', partitions: ["{source}"]' if source else ""
        made = self.node(asset, f"assetMaterializations(limit: 1{partition}) {{ {METADATA} }}")
        return values_of(made["assetMaterializations"][0])

    def checks(self, asset):
        """By name: whether it can block, and what the UI says of it for the last materialization."""
        checks = self.node(
            asset,
            f"""assetChecksOrError {{ ... on AssetChecks {{ checks {{ name blocking
                executionForLatestMaterialization {{ status evaluation {{ severity {METADATA} }} }} }} }} }}""",
        )["assetChecksOrError"]["checks"]
        found = {}
        for check in checks:
            execution = check["executionForLatestMaterialization"] or {"status": "NOT_EVALUATED", "evaluation": None}
            evaluation = execution["evaluation"] or {"severity": None, "metadataEntries": []}
            found[check["name"]] = values_of(evaluation) | {
                "blocking": check["blocking"],
                "status": execution["status"],
                "severity": evaluation["severity"],
            }
        return found

    def errors(self, run):
        """Of the run's failure events, in order."""
        events = self.ask(f"""{{ logsForRun(runId: "{run.run_id}") {{ ... on EventConnection {{ events {{
            ... on ErrorEvent {{ error {{ message stack errorChain {{ error {{ message }} }} }} }} }} }} }} }}""")
        return [each["error"] for each in events["logsForRun"]["events"] if each.get("error")]

    def page(self, url):
        """The file that the webserver hands out at a link."""
        *key, extension = url.partition("#")[0].removeprefix("/logs/").split("/")
        with open(self.instance.compute_log_manager.get_captured_local_path(key, extension), "rb") as file:  # noqa: PTH123
            return file.read()
