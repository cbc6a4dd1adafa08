"""Readers and export formats that other installed packages offer through entry points.

An entry point's name is its format's name, so a plug-in's code is imported only when that format is used.
"""

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Literal, TypeVar

from kgmerge_assets.model.errors import UsageError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

Group = Literal["kgmerge.readers", "kgmerge.export_formats"]
T = TypeVar("T")


@dataclass(frozen=True)
class Plugin:
    """One entry point. `release` is its package's name and version, which belongs in the cache's fingerprints."""

    entry: "EntryPoint"
    release: str

    def __str__(self) -> str:
        return f"The plug-in '{self.entry.name}' of {self.release}"

    def load(self, base: type[T]) -> type[T]:
        """Import the class that the entry point names, which must be a complete subclass of `base`."""
        advice = "Upgrade or reinstall that package."
        try:
            loaded = self.entry.load()
        except Exception as error:
            raise UsageError(f"{self} cannot be loaded: {type(error).__name__}: {error}. {advice}") from error
        if not (isinstance(loaded, type) and issubclass(loaded, base)):
            raise UsageError(f"{self} names {self.entry.value}, which is no subclass of {base.__name__}. {advice}")
        if missing := sorted(getattr(loaded, "__abstractmethods__", ())):
            raise UsageError(f"{self} does not define {', '.join(missing)}. {advice}")
        return loaded


@cache
def plugins(group: Group, built_in: frozenset[str]) -> dict[str, Plugin]:
    """The installed plug-ins of a group, by name. None may take a name in `built_in`, or that of another."""
    # Importing this takes longer than `--help` should.
    from importlib.metadata import entry_points

    by_name: dict[str, Plugin] = {}
    for entry in sorted(entry_points(group=group), key=lambda entry: (entry.name, entry.value)):
        plugin = Plugin(entry, f"{entry.dist.name} {entry.dist.version}" if entry.dist else entry.module)
        if entry.name in built_in:
            raise UsageError(f"{plugin} has the name of one of kgmerge's own formats. Uninstall that package.")
        if other := by_name.get(entry.name):
            raise UsageError(f"{plugin} has the same name as one of {other.release}. Uninstall one of the two.")
        by_name[entry.name] = plugin
    return by_name
