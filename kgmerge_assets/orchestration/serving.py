"""Running Dagster's webserver and daemon for one project."""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import requests

from kgmerge_assets.model.errors import KgmergeError, UsageError
from kgmerge_assets.project.project import PROJECT_VARIABLE, Project
from kgmerge_assets.store.fingerprints import digest
from kgmerge_assets.store.layout import CACHE

HOST = "127.0.0.1"
_POLL_SECONDS = 3
_INSTANCE_SETTINGS = """\
telemetry:
  enabled: false
nux:
  enabled: false
run_queue:
  dequeue_interval_seconds: 1
"""


def serve(project: Project, port: int, tell: Callable[[str], None]) -> int:
    """Serve until interrupted, and return the exit status."""
    _require_free(port)
    home = _prepared_home(project)
    tell(f"Starting the Dagster UI at http://{HOST}:{port}, with its history in {home}. Press Ctrl-C to stop it.")
    command = [sys.executable, "-m", "dagster", "dev", "-m", "kgmerge_assets.definitions", "-h", HOST, "-p", str(port)]
    environment = os.environ | {"DAGSTER_HOME": str(home), PROJECT_VARIABLE: str(project.file)}
    environment.setdefault("PYTHONWARNINGS", "ignore:Function `dev_command` is superseded")
    # A script's `&` leaves interrupts ignored. The servers would inherit that, and then nothing would stop them.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # In the home, so that no file of the project can shadow a module or add settings.
    with subprocess.Popen([*command, "--log-level", "warning"], env=environment, cwd=home) as server:
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: server.terminate())
        loaded = _shape(project)
        while server.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                server.wait(_POLL_SECONDS)
            # A project file may be half edited, and the server not yet listening. The next turn tries again.
            with suppress(KgmergeError, OSError):
                if (present := _shape(project.reloaded())) != loaded:
                    _reload(port)
                    loaded = present
    return server.returncode


def _require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        raise UsageError(f"Port {port} is in use. Choose another with --port.") from None


def _prepared_home(project: Project) -> Path:
    home = Path(os.environ.get("DAGSTER_HOME") or project.root / CACHE / "dagster").expanduser().absolute()
    home.mkdir(parents=True, exist_ok=True)
    if not (home / "dagster.yaml").exists():
        (home / "dagster.yaml").write_text(_INSTANCE_SETTINGS, encoding="utf-8")
    return home


def _shape(project: Project) -> str:
    """Changes when the definitions would."""
    return digest([project.settings, list(project.sources)])


def _reload(port: int) -> None:
    with requests.Session() as session:
        session.trust_env = False
        query = {"query": "mutation { reloadWorkspace { __typename } }"}
        session.post(f"http://{HOST}:{port}/graphql", json=query, timeout=120).raise_for_status()
