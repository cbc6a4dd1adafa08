"""Running another program so that it outlives neither its time limit nor this process."""

import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import NamedTemporaryFile

from kgmerge_assets.system.parallel import is_interrupted

_POLL_SECONDS = 0.5
# Once its input closes, it stops the process group whose id it was given: politely, then after five seconds by force.
# It is a process of its own, since the system closes that input even if this process is killed.
_GUARD = """
import os, signal, sys, time
group = int(sys.stdin.read())
os.killpg(group, signal.SIGTERM)
for _ in range(100):
    time.sleep(0.05)
    os.killpg(group, 0)
os.killpg(group, signal.SIGKILL)
"""


def run(
    words: Sequence[str],
    folder: Path,
    environment: Mapping[str, str],
    timeout: float | None,
    on_output: Callable[[str], None],
) -> int | None:
    """The exit status, or None if it was stopped. `on_output` gets whole lines of both its streams as they come."""
    with ExitStack() as stack:
        # With a pipe, a process that the program leaves behind could keep the reader waiting.
        with NamedTemporaryFile("ab") as output:
            printed = stack.enter_context(Path(output.name).open("rb"))
            guard = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _GUARD],
                stdin=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                start_new_session=True,
            )
            stack.enter_context(guard)
            process = subprocess.Popen(
                words,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        assert guard.stdin
        stack.enter_context(process)
        stack.callback(guard.stdin.close)
        guard.stdin.write(b"%d" % process.pid)
        deadline, unfinished = time.monotonic() + (timeout or float("inf")), b""
        while True:
            status = _status(process)
            is_over = status is not None or is_interrupted() or time.monotonic() > deadline
            # A progress bar ends its lines with a carriage return.
            lines = (unfinished + printed.read()).splitlines(keepends=True)
            unfinished = lines.pop() if lines and not is_over and lines[-1][-1] not in b"\r\n" else b""
            if lines:
                on_output(b"".join(lines).decode(errors="replace"))
            if is_over:
                return status


def _status(process: "subprocess.Popen[bytes]") -> int | None:
    try:
        return process.wait(_POLL_SECONDS)
    except subprocess.TimeoutExpired:
        return None
