"""A snapshot of a transformer's code: its module, and the project's modules that it imports.

The snapshot is both what is fingerprinted and what runs. So no `.pyc` file or earlier import can be stale, and a
task carries its code to whichever machine runs it. Imports that reading the code cannot find are seen by `files_read`.
"""

import ast
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from importlib.util import find_spec, resolve_name
from pathlib import Path

from kgmerge_assets.model.errors import UsageError, suggestion

_OWN_PACKAGE = __name__.partition(".")[0]
# Held while a transformer's modules stand in `sys.modules`.
IMPORTING = threading.RLock()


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
            for each in _with_parents(waiting.pop()):
                its_top = each.partition(".")[0]
                folder = home if its_top == top else root if _is_local(root, its_top) else None
                if not folder:
                    libraries.add(its_top)
                elif each not in modules and (module := _read(folder, each)):
                    modules[each] = module
                    waiting += _imports(each, module)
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
    """A library's name is mostly that of its distribution. Searching them all for the others takes longer."""
    with suppress(metadata.PackageNotFoundError):
        return [metadata.version(library)]
    return list(map(metadata.version, metadata.packages_distributions().get(library, ())))


def _with_parents(name: str) -> Iterator[str]:
    words = name.split(".")
    return (".".join(words[:count]) for count in range(1, len(words) + 1))


def _is_local(root: Path, top: str) -> bool:
    if top in sys.stdlib_module_names or top == _OWN_PACKAGE:
        return False
    if (root / f"{top}.py").is_file() or (root / top / "__init__.py").is_file():
        return True
    # As in Python, a folder without `__init__.py` does not hide an installed package.
    return (root / top).is_dir() and not _installed_in(top)


def _installed_in(top: str) -> Path | None:
    """The folder on Python's path that holds a top-level module."""
    with IMPORTING, suppress(ValueError):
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
            names += [str(each.value) for each in node.args[:1] if isinstance(each, ast.Constant)]
    return [each for each in names if all(word.isidentifier() for word in each.removesuffix(".*").split("."))]
