"""Time the `rebuild` job as the UI launches it: from the request until the run has succeeded."""

import os
import socket
import subprocess
import time
from contextlib import suppress

import requests
from measuring import BIN

LAUNCH = """mutation($params: ExecutionParams!) {
    launchRun(executionParams: $params) { ... on LaunchRunSuccess { run { id } } ... on Error { message } } }"""
LOCATIONS = "{ repositoriesOrError { ... on RepositoryConnection { nodes { name location { name } } } } }"
STATUS = "query($id: ID!) { runOrError(runId: $id) { ... on Run { status } } }"
POLL_SECONDS = 0.25


def seconds_for_the_job(folder, ends):
    """`ends` has the first and last partition, or nothing for a project of tables alone."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def ask(query, **variables):
        with requests.Session() as session:
            session.trust_env = False
            body = {"query": query, "variables": variables}
            return next(iter(session.post(f"http://127.0.0.1:{port}/graphql", json=body).json()["data"].values()))

    environment = {key: value for key, value in os.environ.items() if key != "DAGSTER_HOME"}
    command = [BIN / "kgmerge", "ui", "--port", str(port)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=folder, env=environment, **quiet) as server:
        try:
            return _timed_run(ask, _selector(ask, server), ends)
        finally:
            server.terminate()


def _selector(ask, server):
    while server.poll() is None:
        time.sleep(1)
        with suppress(requests.ConnectionError):
            for each in ask(LOCATIONS).get("nodes", ()):
                location = each["location"]["name"]
                return {"repositoryName": each["name"], "repositoryLocationName": location, "jobName": "rebuild"}
    raise SystemExit("kgmerge ui stopped.")


def _timed_run(ask, selector, ends):
    named = zip(("start", "end"), ends, strict=False)
    tags = [{"key": f"dagster/asset_partition_range_{end}", "value": name} for end, name in named]
    began = time.perf_counter()
    run = ask(LAUNCH, params={"selector": selector, "executionMetadata": {"tags": tags}})["run"]["id"]
    while (status := ask(STATUS, id=run)["status"]) != "SUCCESS":
        if status in ("FAILURE", "CANCELED"):
            raise SystemExit("The UI's job failed.")
        time.sleep(POLL_SECONDS)
    return time.perf_counter() - began
