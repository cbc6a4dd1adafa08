"""Running a snapshot of users' code, apart from every other project's, and reporting its errors."""

import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from types import ModuleType

from kgmerge_assets.model.errors import DataError, KgmergeError, UsageError, suggestion
from kgmerge_assets.model.schema import KINDS, Kind
from kgmerge_assets.transformers.code import IMPORTING, Code
from kgmerge_assets.transformers.graph_transformer import GraphTransformer


class _SnapshotImporter(MetaPathFinder, Loader):
    def __init__(self, code: Code) -> None:
        self._modules = code.modules

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if (module := self._modules.get(name)) is None:
            return None
        folders = [str(module.package_folder)] if module.package_folder else None
        return spec_from_file_location(name, module.path, loader=self, submodule_search_locations=folders)

    def exec_module(self, module: ModuleType) -> None:
        snapshot = self._modules[module.__name__]
        exec(compile(snapshot.source, snapshot.path, "exec", dont_inherit=True), module.__dict__)


@contextmanager
def _importable(code: Code) -> Iterator[None]:
    """For the block, the snapshot's names mean its modules. One block runs at a time."""
    tops = {name.partition(".")[0] for name in code.modules}

    def take_out() -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in tops}

    importer = _SnapshotImporter(code)
    with IMPORTING:
        hidden = take_out()
        sys.meta_path.insert(0, importer)
        try:
            yield
        finally:
            sys.meta_path.remove(importer)
            take_out()
            sys.modules.update(hidden)


@contextmanager
def blamed(code: Code, doing: str, advice: str = "") -> Iterator[None]:
    """Turn whatever users' code raises into a message with their own file and line."""
    try:
        yield
    except KgmergeError as error:
        raise DataError(f"{code.title}: {doing} failed{_place(code, error)}: {error}") from None
    except (Exception, SystemExit) as error:  # noqa: BLE001
        cause = error.msg if isinstance(error, SyntaxError) else error
        raise DataError(
            f"{code.title}: {doing} failed{_place(code, error)}: {type(error).__name__}: {cause}.{advice}"
        ) from None


def _place(code: Code, error: BaseException) -> str:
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
def transformer_class(code: Code) -> Iterator[type[GraphTransformer]]:
    """The class, freshly imported. It can import the project's modules until the block ends."""
    with _importable(code):
        with blamed(code, "importing it"):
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
    with transformer_class(code) as found:
        methods = {kind: f"transform_{kind}" for kind in KINDS}
        kinds = tuple(
            kind for kind in KINDS if getattr(found, methods[kind]) is not getattr(GraphTransformer, methods[kind])
        )
    if not kinds:
        raise UsageError(
            f"{code.title}: it overrides neither `transform_nodes` nor `transform_edges`. Check the names."
        )
    return kinds
