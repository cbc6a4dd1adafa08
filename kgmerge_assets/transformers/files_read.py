"""Recording the files that users' code reads, so that an edit to one reruns it.

Python's audit events name each file that it opens, imported modules included. Libraries such as DuckDB and Arrow open
files without Python, so file names that stand in the code or its arguments count too.
"""

import ast
import glob
import os
import re
import sys
import sysconfig
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from kgmerge_assets.store.fingerprints import checksum, digest

ABSENT = "absent"
_NATIVE_READERS = re.compile(rb"duckdb|pyarrow|polars|h5py|subprocess")
_FILE_NAME = re.compile(r"(?<![\w./*-])[\w./*-]{1,250}\.[A-Za-z]\w{0,9}(?![\w.(])")
_EVENTS = frozenset({"open", "sqlite3.connect", "os.listdir", "os.scandir"})
_OWN_FOLDER = f"{Path(__file__).parents[1]}{os.sep}"
# Users' code runs one block at a time, so this holds one recorder at most.
_recording: list["FilesRead"] = []


def state_of(path: Path, checksum_of: Callable[[Path], str] = lambda file: checksum(file, "sha256")) -> str:
    """A file's checksum, or a digest of the names in a folder."""
    with suppress(OSError, ValueError):
        if path.is_dir():
            return digest(sorted(each.name for each in path.iterdir() if not each.name.startswith((".", "__pycache"))))
        if path.is_file():
            return checksum_of(path)
    return ABSENT


def is_installed(path: str) -> bool:
    """Whether a file belongs to Python, to a library or to the system, and so not to the user."""
    return path.startswith(_installed_folders()) or bool(re.search(r"[/\\](site|dist)-packages([/\\]|$)", path))


@cache
def _installed_folders() -> tuple[str, ...]:
    python = (sysconfig.get_path("stdlib"), sysconfig.get_path("platstdlib"), Path(_OWN_FOLDER))
    return tuple(f"{each}{os.sep}" for each in (*python, "/dev", "/etc", "/proc", "/sys", "/usr/lib", "/usr/share"))


class FilesRead:
    """`states` has each path's state when it was first read. What the code wrote itself is left out."""

    def __init__(self) -> None:
        self.states: dict[str, str] = {}
        self._written: set[str] = set()

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Record what this thread reads, and the threads that it starts."""
        _listen()
        self._thread, self._earlier_threads = threading.current_thread(), set(threading.enumerate())
        _recording.append(self)
        try:
            yield
        finally:
            _recording.remove(self)

    def covers_this_thread(self) -> bool:
        """Python does not say who started a thread. A new one is the user's, unless kgmerge's code is running in it."""
        thread = threading.current_thread()
        if thread in self._earlier_threads:
            return thread is self._thread
        files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(None))
        return not any(
            each.startswith(_OWN_FOLDER) and "transformers" not in each[len(_OWN_FOLDER) :] for each in files
        )

    def add(self, path: str) -> None:
        if path not in self.states and path not in self._written and not is_installed(path):
            # Taking the checksum opens the file, which must find it recorded already.
            self.states[path] = ABSENT
            self.states[path] = state_of(Path(path))

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not isinstance(arguments[0], int):
            path = os.path.abspath(os.fsdecode(arguments[0] or "."))  # noqa: PTH100
            if event == "open" and arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
                self._written.add(path)
                self.states.pop(path, None)
            else:
                self.add(source_from_cache(path) if path.endswith(".pyc") else path)


def is_recording() -> bool:
    return any(each.covers_this_thread() for each in _recording)


@cache
def _listen() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        for files in _recording if event in _EVENTS else ():
            # The import system lists every folder that it searches, and a new file there changes nothing.
            is_search = event == "os.listdir" and "importlib" in sys._getframe(1).f_code.co_filename
            if not is_search and files.covers_this_thread():
                with suppress(TypeError, ValueError):
                    files.hear(event, arguments)

    sys.addaudithook(hook)


def named_files(modules: Iterable[Path], arguments: object, root: Path) -> Iterator[Path]:
    """The files that these modules and arguments name, whether they exist or not."""
    for module in modules:
        with suppress(OSError, SyntaxError, ValueError):
            source = module.read_bytes()
            texts = [repr(arguments), *map(_as_glob, ast.walk(ast.parse(source)))]
            for name in {name for text in texts for name in _FILE_NAME.findall(text)}:
                # What is computed at the start of a path is, as a rule, the folder of the project or of the module.
                pattern = re.sub(r"^\*+/", "", name).replace("**", "*")
                for folder in {root, module.parent, Path.cwd()}:
                    if "*" not in pattern:
                        yield folder / pattern
                    elif _NATIVE_READERS.search(source):
                        yield from (folder / each for each in glob.glob(pattern, root_dir=folder))  # noqa: PTH207


def _as_glob(node: ast.AST) -> str:
    """The text or path that an expression makes, with `*` for each part that is computed."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    if isinstance(node, ast.JoinedStr):
        return "".join(map(_as_glob, node.values))
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div | ast.Add):
        return ("/" if isinstance(node.op, ast.Div) else "").join(map(_as_glob, (node.left, node.right)))
    if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("path.join", "Path", "joinpath")):
        return "/".join(map(_as_glob, node.args)) or "*"
    return "*"
