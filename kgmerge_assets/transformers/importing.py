"""Running a snapshot of users' code, apart from every other project's, and reporting its errors."""

import inspect
import os
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module, invalidate_caches
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from types import ModuleType

from kgmerge_assets.model.errors import DataError, KgmergeError, UsageError, suggestion
from kgmerge_assets.model.schema import KINDS, Kind
from kgmerge_assets.model.secrets import HIDDEN
from kgmerge_assets.tables.plain import listed_columns
from kgmerge_assets.transformers.code import IMPORTING, Code
from kgmerge_assets.transformers.files_read import Recorder, is_recording
from kgmerge_assets.transformers.graph_transformer import GraphTransformer


class _SnapshotImporter(MetaPathFinder, Loader):
    def __init__(self, code: Code) -> None:
        self._modules, self._root, self._usual_path = code.modules, str(code.root), list(sys.path)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if (module := self._modules.get(name)) is None:
            return self._in_project(name) if path is None and is_recording() else None
        folders = [str(module.package_folder)] if module.package_folder else None
        return spec_from_file_location(name, module.path, loader=self, submodule_search_locations=folders)

    def _in_project(self, name: str) -> ModuleSpec | None:
        """A module whose name the code computes. The project's folder comes after what the code put on `sys.path`."""
        if name in sys.stdlib_module_names:
            return None
        added = [each for each in sys.path if each not in self._usual_path]
        spec = PathFinder.find_spec(name, [*added, self._root, *self._usual_path])
        locations = [spec.origin] if spec and spec.origin else (spec and spec.submodule_search_locations) or ()
        return spec if any(str(each).startswith((*added, self._root)) for each in locations) else None

    def exec_module(self, module: ModuleType) -> None:
        snapshot = self._modules[module.__name__]
        exec(compile(snapshot.source, snapshot.path, "exec", dont_inherit=True), module.__dict__)


@contextmanager
def _importable(code: Code, recorder: Recorder) -> Iterator[None]:
    """For the block, the snapshot's names mean its modules. Afterwards, none of the user's modules stays imported.

    One block runs at a time.
    """
    tops = {name.partition(".")[0] for name in code.modules}
    with IMPORTING:
        hidden = {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in tops}
        before, path, skips_bytecode = set(sys.modules), list(sys.path), sys.dont_write_bytecode
        # A `.pyc` file hides an edit that is made within the same second.
        sys.dont_write_bytecode = True
        invalidate_caches()
        sys.meta_path.insert(0, importer := _SnapshotImporter(code))
        try:
            yield
        finally:
            sys.meta_path.remove(importer)
            sys.path[:], sys.dont_write_bytecode = path, skips_bytecode
            new = {name: module for name, module in sys.modules.copy().items() if name not in before}
            tops |= {name.partition(".")[0] for name, module in new.items() if _file_of(module) in recorder.reads.files}
            for name in new:
                if name.partition(".")[0] in tops:
                    del sys.modules[name]
            sys.modules.update(hidden)


def _file_of(module: object) -> str | None:
    """Looked up without `getattr`, which would make a lazy module load."""
    file = inspect.getattr_static(module, "__file__", None)
    return os.path.abspath(file) if isinstance(file, str) else None  # noqa: PTH100


@contextmanager
def blamed(code: Code, doing: str, advice: str = "", columns: Sequence[str] = ()) -> Iterator[None]:
    """Turn whatever users' code raises into a message with their own file and line. `columns` are its table's."""
    try:
        yield
    except (Exception, SystemExit) as error:  # noqa: BLE001
        # pandas reports a missing column as one of these, depending on how it was asked for.
        if columns and isinstance(error, KeyError | AttributeError | NameError):
            advice = f" The table's columns are: {listed_columns(columns)}.{advice}"
        cause = f"{type(error).__name__}: {error.msg if isinstance(error, SyntaxError) else error}.{advice}"
        detail = f"{_location(code, error)}: {error if isinstance(error, KgmergeError) else cause}"
        for secret in code.secrets:
            detail = detail.replace(secret, HIDDEN)
        raise DataError(f"{code.title}: {doing} failed{detail}") from None


def _location(code: Code, error: BaseException) -> str:
    """The innermost line of users' own code."""
    modules = {str(module.path): module for module in code.modules.values()}
    lines = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, SyntaxError):
        lines.append((str(error.filename), error.lineno or 1))
    for file, line in reversed(lines):
        if module := modules.get(file):
            text = b"".join(module.source.splitlines()[line - 1 : line]).decode(errors="replace").strip()
            return f" at {module.label}, line {line} (`{text}`)"
    return ""


@contextmanager
def transformer_class(code: Code, recorder: Recorder) -> Iterator[type[GraphTransformer]]:
    """The class, freshly imported. It can import the project's modules until the block ends."""
    with _importable(code, recorder):
        with blamed(code, "importing it"), recorder.recording():
            module = import_module(code.module)
        found = getattr(module, code.attribute, None)
        label = code.modules[code.module].label
        if found is None:
            raise UsageError(
                f"{code.title}: {label} has no '{code.attribute}'.{suggestion(code.attribute, dir(module))}"
            )
        if not (isinstance(found, type) and issubclass(found, GraphTransformer)):
            raise UsageError(f"{code.title}: make it a subclass of `kgmerge_assets.GraphTransformer`, in {label}.")
        yield found


def overridden_kinds(code: Code) -> tuple[Kind, ...]:
    with transformer_class(code, Recorder(code.locations)) as found:
        methods = {kind: f"transform_{kind}" for kind in KINDS}
        kinds = tuple(
            kind for kind in KINDS if getattr(found, methods[kind]) is not getattr(GraphTransformer, methods[kind])
        )
    if not kinds:
        raise UsageError(
            f"{code.title}: it overrides neither `transform_nodes` nor `transform_edges`. Check the names."
        )
    return kinds
