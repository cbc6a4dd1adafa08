"""Recording the files and environment variables that users' code reads, so that a change to one reruns it.

Python's audit events name each file that it opens, imported modules included. Libraries such as DuckDB, and other
programs, open files without Python. Code that uses one may have read anything, so it runs in every build.
"""

import builtins
import importlib
import os
import re
import sys
import sysconfig
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, wraps
from importlib.machinery import EXTENSION_SUFFIXES, all_suffixes
from importlib.util import source_from_cache
from pathlib import Path
from types import FrameType
from typing import Any

from kgmerge_assets.store.fingerprints import checksum, digest

_ABSENT = "absent"
# The state of a folder that was looked for, but not listed.
_FOLDER = "a folder"
_FILE_EVENTS = frozenset({"open", "os.listdir", "os.scandir"})
_UNTRACKED_EVENTS = {
    **dict.fromkeys(("subprocess.Popen", "os.system", "os.spawn", "os.posix_spawn", "os.fork"), "another program"),
    **dict.fromkeys(("socket.connect", "urllib.Request"), "the network"),
    "sqlite3.connect": "SQLite",
}
# Libraries that open files only through Python, which reports it. The readers of pandas below are the exception.
_TRACKED_LIBRARIES = (sys.stdlib_module_names - {"ctypes", "dbm", "multiprocessing", "shelve"}) | {
    *("pandas", "numpy", "dateutil", "yaml", "orjson", "tqdm", "kgmerge_assets")
}
_NATIVE_PANDAS_READERS = ("read_parquet", "read_orc", "read_hdf", "read_spss", "read_iceberg")
_OWN_FOLDER = f"{Path(__file__).parents[1]}{os.sep}"
_THIS_FOLDER = f"{Path(__file__).parent}{os.sep}"
# Users' code runs one block at a time, so this holds one recorder at most.
_recording: list["Recorder"] = []


@dataclass(frozen=True)
class Reads:
    """What a transformer read without declaring it."""

    # Each path's state when it was first read. What the code wrote itself is left out.
    files: dict[str, str] = field(default_factory=dict)
    # A digest of each environment variable.
    variables: dict[str, str] = field(default_factory=dict)
    # What it used that reads without Python's knowledge.
    untracked: tuple[str, ...] = ()

    def __or__(self, other: "Reads") -> "Reads":
        untracked = tuple(sorted({*self.untracked, *other.untracked}))
        return Reads(other.files | self.files, other.variables | self.variables, untracked)

    def stale_reason(self, root: Path, checksum_of: Callable[[Path], str]) -> str | None:
        """Why the transformer has to run again, in words for `kgmerge status`. Relative paths start at `root`."""
        if self.untracked:
            return f"its transformer always runs, since it may read anything through {', '.join(self.untracked)}"
        for label, state in self.files.items():
            if _state_of(root / label, checksum_of, is_listed=state != _FOLDER) != state:
                return f"{label} changed"
        changed = (name for name, state in self.variables.items() if digest(os.environ.get(name)) != state)
        return next((f"the environment variable {name} changed" for name in changed), None)


def _state_of(path: Path, checksum_of: Callable[[Path], str], *, is_listed: bool) -> str:
    """A file's checksum, or a digest of the names in a folder."""
    with suppress(OSError, ValueError):
        if path.is_dir():
            names = (entry.name for entry in path.iterdir() if not entry.name.startswith((".", "__pycache")))
            return digest(sorted(names)) if is_listed else _FOLDER
        if path.is_file():
            return checksum_of(path)
    return _ABSENT


@cache
def _is_installed(path: str) -> bool:
    folders = (sysconfig.get_path("stdlib"), sysconfig.get_path("platstdlib"), Path(_OWN_FOLDER))
    starts = ("<frozen", *(f"{folder}{os.sep}" for folder in folders))
    return path.startswith(starts) or bool(re.search(r"[/\\](site|dist)-packages([/\\]|$)", path))


class Recorder:
    """Gathers the `Reads` of users' code. `own` has the paths of its modules and packages, which may be installed."""

    def __init__(self, own: Iterable[Path]) -> None:
        self.reads = Reads()
        self._own = tuple(map(str, own))
        self._written: set[str] = set()

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Record what this thread reads, and the threads that it starts."""
        _listen()
        self._thread, self._earlier_threads = threading.current_thread(), set(threading.enumerate())
        with ExitStack() as stack:
            for owner, name, listener in _calls_without_events():
                stack.callback(setattr, owner, name, function := getattr(owner, name))
                setattr(owner, name, _reporting(function, listener))
            _recording.append(self)
            stack.callback(_recording.remove, self)
            yield

    def covers_this_thread(self) -> bool:
        """Python does not say who started a thread. A new one is the user's, unless kgmerge's code is running in it."""
        thread = threading.current_thread()
        if thread in self._earlier_threads:
            return thread is self._thread
        files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(None))
        return not any(file.startswith(_OWN_FOLDER) and not file.startswith(_THIS_FOLDER) for file in files)

    def _is_library(self, path: str) -> bool:
        return _is_installed(path) and not path.startswith(self._own)

    def _is_library_loading(self) -> bool:
        """Whether Python is finding or starting a library. Those reads vary from run to run, so they do not count."""
        for frame, _ in traceback.walk_stack(sys._getframe()):
            file = frame.f_code.co_filename
            if file.startswith("<frozen importlib") or not self._is_library(file):
                return self._is_library(file)
        return False

    def _add(self, given: Any, *, is_listed: bool) -> None:
        path, files = os.path.abspath(os.fsdecode(given or ".")), self.reads.files  # noqa: PTH100
        is_module = path.endswith((".pyc", *all_suffixes()))
        path = source_from_cache(path) if path.endswith(".pyc") else path
        is_known = path in self._written or (path in files and not (is_listed and files[path] == _FOLDER))
        if not (is_known or (self._is_library(path) if is_module else self._is_library_loading())):
            # Taking the state reads the path, and so comes back here. The placeholder ends that loop.
            files[path] = _ABSENT
            files[path] = _state_of(Path(path), lambda file: checksum(file, "sha256"), is_listed=is_listed)

    def _add_untracked(self, name: str) -> None:
        self.reads |= Reads(untracked=(name,))

    def on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _UNTRACKED_EVENTS:
            if not self._is_library_loading():
                self._add_untracked(_UNTRACKED_EVENTS[event])
        elif event == "open" and arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
            self._written.add(os.path.abspath(os.fsdecode(arguments[0])))  # noqa: PTH100
        elif not isinstance(arguments[0], int):
            self._add(arguments[0], is_listed=True)

    def on_stat(self, _: FrameType, path: Any, *__: Any) -> None:
        self._add(path, is_listed=False)

    def on_variable(self, _: FrameType, environment: Any, name: Any) -> None:
        name, variables = os.fsdecode(name), self.reads.variables
        if name not in variables and not self._is_library_loading():
            # Taking the digest reads the variable, and so comes back here. The placeholder ends that loop.
            variables[name] = _ABSENT
            variables[name] = digest(os.environ.get(name))

    def on_import(self, caller: FrameType, name: str, *_: Any) -> None:
        top = name.partition(".")[0]
        if top in _TRACKED_LIBRARIES or top not in sys.modules or self._is_library(caller.f_code.co_filename):
            return
        spec = sys.modules[top].__spec__
        places = [spec.origin] if spec and spec.origin else list((spec and spec.submodule_search_locations) or ())
        is_compiled = any(place.endswith(tuple(EXTENSION_SUFFIXES)) for place in places)
        if is_compiled or any(map(self._is_library, places)):
            self._add_untracked(top)

    def on_duckdb(self, *_: Any) -> None:
        """kgmerge's own Python API reads files through DuckDB, which Python does not see."""
        self._add_untracked("duckdb")

    def on_native_reader(self, _: FrameType, path: Any = None, *__: Any) -> None:
        """A single file can be followed, unlike a folder or a list of files."""
        if isinstance(path, str | os.PathLike) and Path(path).is_file():
            self._add(path, is_listed=True)
        elif not hasattr(path, "read"):
            self._add_untracked("a reader of pandas")


def _calls_without_events() -> Iterator[tuple[object, str, Callable[..., None]]]:
    """The functions that matter here and raise no audit event. `import` raises one only for a module's first use."""
    import duckdb
    import pandas as pd

    yield from ((os, name, Recorder.on_stat) for name in ("stat", "lstat", "access"))
    yield type(os.environ), "__getitem__", Recorder.on_variable
    yield builtins, "__import__", Recorder.on_import
    yield importlib, "import_module", Recorder.on_import
    yield duckdb, "connect", Recorder.on_duckdb
    yield from ((pd, name, Recorder.on_native_reader) for name in _NATIVE_PANDAS_READERS)


def _reporting(function: Callable[..., Any], listener: Callable[..., None]) -> Callable[..., Any]:
    @wraps(function)
    def reporting(*arguments: Any, **keywords: Any) -> Any:
        try:
            return function(*arguments, **keywords)
        finally:
            _report(listener, sys._getframe(1), *arguments)

    return reporting


def _report(listener: Callable[..., None], *arguments: Any) -> None:
    for recorder in _recording:
        if recorder.covers_this_thread():
            # Wrong arguments make the user's own call fail, with a better message.
            with suppress(TypeError, ValueError):
                listener(recorder, *arguments)


def is_recording() -> bool:
    return any(recorder.covers_this_thread() for recorder in _recording)


@cache
def _listen() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if _recording and (event in _FILE_EVENTS or event in _UNTRACKED_EVENTS):
            _report(Recorder.on_event, event, arguments)

    sys.addaudithook(hook)
