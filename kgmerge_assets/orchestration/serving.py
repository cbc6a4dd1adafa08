"""Running Dagster's webserver and daemon for one project."""

import os
import signal
import socket
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import requests

from kgmerge_assets.model.errors import KgmergeError, UsageError
from kgmerge_assets.orchestration.dagster_internals import dev_command
from kgmerge_assets.project.project import PROJECT_VARIABLE, Project
from kgmerge_assets.store.fingerprints import digest, stamp
from kgmerge_assets.store.layout import CACHE

HOST = "127.0.0.1"
_POLL_SECONDS = 3


def serve(project: Project, port: int, tell: Callable[[str], None]) -> int:
    """Serve until interrupted, and return the exit status."""
    _require_free(port)
    home = Path(os.environ.get("DAGSTER_HOME") or project.root / CACHE / "dagster").expanduser().absolute()
    home.mkdir(parents=True, exist_ok=True)
    tell(f"Starting the Dagster UI at http://{HOST}:{port}, with its history in {home}. Press Ctrl-C to stop it.")
    command = dev_command(["-m", "kgmerge_assets.definitions", "-h", HOST, "-p", str(port), "--log-level", "warning"])
    environment = os.environ | {"DAGSTER_HOME": str(home), PROJECT_VARIABLE: str(project.file)}
    environment.setdefault("PYTHONWARNINGS", "ignore:Function `dev_command` is superseded")
    # A script's `&` leaves interrupts ignored. The servers would inherit that, and then nothing would stop them.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # In the home, so that no file of the project can shadow a module or add settings.
    with subprocess.Popen(command, env=environment, cwd=home) as server:
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: server.terminate())
        _reload_on_change(project, server, port)
    return server.returncode


def _require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        raise UsageError(f"Port {port} is in use. Choose another with --port.") from None


def _reload_on_change(project: Project, server: "subprocess.Popen[bytes]", port: int) -> None:
    """A broken project file is reloaded too, so that the UI shows its error until it is mended."""
    loaded = _definitions_digest(project)
    while server.poll() is None:
        with suppress(subprocess.TimeoutExpired):
            server.wait(_POLL_SECONDS)
        # The server may not be listening yet. The next round tries again.
        with suppress(OSError):
            if (present := _definitions_digest(project)) != loaded:
                _reload(port)
                loaded = present


def _definitions_digest(project: Project) -> str:
    """Changes when the definitions would, or the error that keeps them from loading."""
    try:
        present = project.reloaded()
        # With the file's stamp, a typo that was undone between two rounds counts too. The UI may have loaded it.
        return digest([present.settings, list(present.sources), stamp(present.file) if present.file else None])
    except (KgmergeError, OSError) as error:
        return str(error)


def _reload(port: int) -> None:
    with requests.Session() as session:
        session.trust_env = False
        query = {"query": "mutation { reloadWorkspace { __typename } }"}
        session.post(f"http://{HOST}:{port}/graphql", json=query, timeout=120).raise_for_status()
