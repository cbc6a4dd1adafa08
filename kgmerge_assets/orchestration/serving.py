"""`kgmerge ui`: the three servers that `dagster dev` would start, with our home's settings and reports that open."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dagster as dg
import requests

from kgmerge_assets.model.errors import KgmergeError, UsageError
from kgmerge_assets.orchestration import dagster_internals as internals
from kgmerge_assets.orchestration.running import open_home
from kgmerge_assets.project.project import PROJECT_VARIABLE, Project
from kgmerge_assets.store.fingerprints import digest, stamp
from kgmerge_assets.store.layout import CACHE

HOST = "127.0.0.1"
_DEFINITIONS = "kgmerge_assets.definitions"
_POLL_SECONDS = 3
_STOP_SECONDS = 20
_Server = subprocess.Popen[bytes]


def serve(project: Project, port: int, tell: Callable[[str], None]) -> int:
    """Serve until interrupted, and return the exit status."""
    _require_free(port)
    home = Path(os.environ.get("DAGSTER_HOME") or project.root / CACHE / "dagster").expanduser().absolute()
    home.mkdir(parents=True, exist_ok=True)
    tell(f"Starting the Dagster UI at http://{HOST}:{port}, with its history in {home}. Press Ctrl-C to stop it.")
    environment = os.environ | {"DAGSTER_HOME": str(home), PROJECT_VARIABLE: str(project.file)}
    # A script's `&` leaves interrupts ignored. The servers would inherit that, and then nothing would stop them.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    with open_home(home) as instance, TemporaryDirectory() as folder, ExitStack() as servers:

        def start(*arguments: str | Path) -> _Server:
            # In the home, so that no file of the project can shadow a module or add settings.
            server = subprocess.Popen([sys.executable, "-m", *arguments], env=environment, cwd=home)
            servers.callback(_stop, server)
            return server

        # The daemon and the webserver share one code server, so that a reload reaches both.
        address, workspace = _code_server_address(folder), Path(folder, "workspace.yaml")
        workspace.write_text(json.dumps({"load_from": [{"grpc_server": {**address, "location_name": _DEFINITIONS}}]}))
        listen = [f"--{name}={value}" for name, value in address.items()]
        settings = ("--instance-ref", dg.serialize_value(instance.get_ref()), "--log-level", "warning")
        with suppress(KeyboardInterrupt):
            loaded = _definitions_digest(project)
            code = start("dagster", "code-server", "start", "-m", _DEFINITIONS, *listen, *settings)
            while not _is_listening(address):
                if code.poll() is not None:
                    return 1
                time.sleep(0.1)
            daemon = start(internals.DAEMON_MODULE, "run", "--workspace", workspace, *settings)
            _reload_on_change(project, loaded, [code, daemon, start(__name__, workspace, str(port))], port)
            return 1
    return 0


def _require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        raise UsageError(f"Port {port} is in use. Choose another with --port.") from None


def _code_server_address(folder: str) -> dict[str, Any]:
    """A socket that only this user can reach. Windows has none, so it gets a free port."""
    if os.name != "nt":
        return {"socket": str(Path(folder, "code"))}
    with socket.create_server((HOST, 0)) as free:
        return {"host": HOST, "port": free.getsockname()[1]}


def _is_listening(address: dict[str, Any]) -> bool:
    if "socket" in address:
        return Path(address["socket"]).exists()
    with socket.socket() as probe:
        return probe.connect_ex((HOST, address["port"])) == 0


def _reload_on_change(project: Project, loaded: str, servers: Sequence[_Server], port: int) -> None:
    """Until a server ends. A broken project file is reloaded too, so that the UI shows its error."""
    while all(server.poll() is None for server in servers):
        time.sleep(_POLL_SECONDS)
        # The webserver may not be listening yet. The next round tries again.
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


def _stop(server: _Server) -> None:
    server.terminate()
    # A second Ctrl-C ends the wait.
    with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
        server.wait(_STOP_SECONDS)
    server.kill()


if __name__ == "__main__":
    # The webserver's process, which `serve` starts in the home.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), open_home(Path.cwd()) as _instance:
        internals.run_webserver(_instance, sys.argv[1], HOST, int(sys.argv[2]))
