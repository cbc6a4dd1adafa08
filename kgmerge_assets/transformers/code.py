"""Users' transformers: the class that they subclass, and how their code is read, imported and named in errors.

`Code` is a snapshot of a transformer's module and of the project's modules that it imports. It is both what is
fingerprinted and what runs, so no `.pyc` file or earlier import can be stale, and a task takes its code along to
whichever machine runs it. `files_read.py` records the imports that reading the code cannot find.
"""

import ast
import inspect
import os
import sys
import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module, invalidate_caches, metadata
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name, spec_from_file_location
from itertools import accumulate
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from kgmerge_assets.model.errors import DataError, KgmergeError, UsageError, listed_names, suggestion
from kgmerge_assets.model.schema import KINDS, Kind
from kgmerge_assets.model.secrets import HIDDEN
from kgmerge_assets.transformers.files_read import Recorder, is_recording

if TYPE_CHECKING:
    import pandas as pd

_OWN_PACKAGE = __name__.partition(".")[0]
# Held while a transformer's modules stand in `sys.modules`.
_IMPORTING = threading.RLock()


class GraphTransformer:
    """Turns a source's tables into KGX nodes and edges. A method that is not overridden leaves its kind as it is.

    Text files arrive as text, with empty cells missing. A row keeps its file and line in the release as long as the
    frame keeps its index and its order.
    """

    def transform_nodes(self, nodes_df: "pd.DataFrame", **kwargs: Any) -> "pd.DataFrame":
        """Return a frame with `id` and any other columns."""
        return nodes_df

    def transform_edges(self, edges_df: "pd.DataFrame", **kwargs: Any) -> "pd.DataFrame":
        """Return a frame with `subject`, `predicate`, `object` and any other columns."""
        return edges_df


@dataclass(frozen=True)
class Module:
    path: Path
    # The path as users know it.
    label: str
    source: bytes

    @property
    def package_folder(self) -> Path | None:
        return self.path.parent if self.path.name == "__init__.py" else None


@dataclass(frozen=True)
class Code:
    """`title` names the source and the transformer in messages."""

    title: str
    module: str
    attribute: str
    modules: dict[str, Module]
    root: Path
    # The top-level names of the other modules that it imports.
    libraries: frozenset[str]
    # Text that no message may repeat.
    secrets: Sequence[str]

    @classmethod
    def of(cls, root: Path, dotted: str, title: str, secrets: Sequence[str]) -> "Code":
        """Read the code of `module.Class`, from the project folder or else from where it is installed."""
        name, _, attribute = dotted.rpartition(".")
        top = name.partition(".")[0]
        if top in sys.stdlib_module_names or top in (_OWN_PACKAGE, "__main__"):
            raise UsageError(f"{title}: the module name '{top}' is taken. Put the class in a file of another name.")
        home = root if _is_local(root, top) else _installed_in(top) or root
        modules: dict[str, Module] = {}
        waiting, libraries = [name], {"pandas"}
        while waiting:
            # Importing `a.b` imports `a` first.
            for imported in accumulate(waiting.pop().split("."), lambda package, word: f"{package}.{word}"):
                its_top = imported.partition(".")[0]
                folder = home if its_top == top else root if _is_local(root, its_top) else None
                if not folder:
                    libraries.add(its_top)
                elif imported not in modules and (module := _read(folder, imported)):
                    modules[imported] = module
                    waiting += _imports(imported, module)
        if name not in modules:
            hint = suggestion(top, [file.stem for file in root.glob("*.py") if file.stem != top])
            raise UsageError(f"{title}: there is no {name.replace('.', '/')}.py beside the project file.{hint}")
        return cls(title, name, attribute, modules, root, frozenset(libraries - sys.stdlib_module_names), secrets)

    @property
    def locations(self) -> list[Path]:
        """The files of its modules, and the folders of its packages."""
        return [module.package_folder or module.path for module in self.modules.values()]

    def needs(self) -> dict[str, object]:
        sources = {module.label: module.source.hex() for _, module in sorted(self.modules.items())}
        versions = {f"the version of {name}": _version(name) for name in sorted(self.libraries - {_OWN_PACKAGE})}
        return {**sources, **versions}


def _version(library: str) -> list[str]:
    """Most libraries have the name of their distribution. Only the others need the slow search of all of them."""
    with suppress(metadata.PackageNotFoundError):
        return [metadata.version(library)]
    return list(map(metadata.version, metadata.packages_distributions().get(library, ())))


def _is_local(root: Path, top: str) -> bool:
    if top in sys.stdlib_module_names or top == _OWN_PACKAGE:
        return False
    if (root / f"{top}.py").is_file() or (root / top / "__init__.py").is_file():
        return True
    # As in Python, a folder without `__init__.py` does not hide an installed package.
    return (root / top).is_dir() and not _installed_in(top)


def _installed_in(top: str) -> Path | None:
    """The folder on Python's path that holds a top-level module."""
    with _IMPORTING, suppress(ValueError):
        if (spec := find_spec(top)) and spec.origin:
            return Path(spec.origin).parents[1 if spec.submodule_search_locations else 0]
    return None


def _read(folder: Path, name: str) -> Module | None:
    stem = folder.joinpath(*name.split("."))
    package = stem / "__init__.py"
    for path in (package, stem.with_suffix(".py")):
        if path.is_file():
            return Module(path, path.relative_to(folder).as_posix(), path.read_bytes())
    return Module(package, package.relative_to(folder).as_posix(), b"") if stem.is_dir() else None


def _imports(name: str, module: Module) -> Sequence[str]:
    """What a module may import, anywhere in it. A syntax error is reported when the module runs."""
    package = name if module.package_folder else name.rpartition(".")[0]
    try:
        nodes = list(ast.walk(ast.parse(module.source)))
    except (SyntaxError, ValueError):
        return []
    names: list[str] = []
    for node in nodes:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                base = resolve_name("." * node.level + (node.module or ""), package)
                names += [f"{base}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
            names += [str(first.value) for first in node.args[:1] if isinstance(first, ast.Constant)]
    return [dotted for dotted in names if all(word.isidentifier() for word in dotted.removesuffix(".*").split("."))]


@contextmanager
def transformer_class(code: Code, recorder: Recorder) -> Iterator[type[GraphTransformer]]:
    """The class, freshly imported. It can import the project's modules until the block ends."""
    with _importable(code, recorder):
        with blamed(code, "importing it"), recorder.recording():
            module = import_module(code.module)
        subclass, label = getattr(module, code.attribute, None), code.modules[code.module].label
        if subclass is None:
            hint = suggestion(code.attribute, dir(module))
            raise UsageError(f"{code.title}: {label} has no '{code.attribute}'.{hint}")
        if not (isinstance(subclass, type) and issubclass(subclass, GraphTransformer)):
            raise UsageError(f"{code.title}: make it a subclass of `kgmerge_assets.GraphTransformer`, in {label}.")
        yield subclass


def overridden_kinds(code: Code) -> tuple[Kind, ...]:
    with transformer_class(code, Recorder(code.locations)) as subclass:
        inherited = vars(GraphTransformer)
        kinds = [kind for kind in KINDS if getattr(subclass, f"transform_{kind}") is not inherited[f"transform_{kind}"]]
    if kinds:
        return tuple(kinds)
    raise UsageError(f"{code.title}: it overrides neither `transform_nodes` nor `transform_edges`. Check the names.")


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
        added = [folder for folder in sys.path if folder not in self._usual_path]
        spec = PathFinder.find_spec(name, [*added, self._root, *self._usual_path])
        locations = [spec.origin] if spec and spec.origin else (spec and spec.submodule_search_locations) or ()
        return spec if any(str(place).startswith((*added, self._root)) for place in locations) else None

    def exec_module(self, module: ModuleType) -> None:
        snapshot = self._modules[module.__name__]
        exec(compile(snapshot.source, snapshot.path, "exec", dont_inherit=True), module.__dict__)


@contextmanager
def _importable(code: Code, recorder: Recorder) -> Iterator[None]:
    """For the block, the snapshot's names mean its modules. Afterwards, none of the user's modules stays imported.

    One block runs at a time.
    """
    tops = {name.partition(".")[0] for name in code.modules}
    with _IMPORTING:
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
            advice = f" The table's columns are: {listed_names(columns)}.{advice}"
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
