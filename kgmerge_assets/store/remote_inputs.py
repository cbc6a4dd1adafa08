"""Local copies of inputs at fsspec URLs, kept between builds and fetched again only when they have changed."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.store.fingerprints import Fingerprint, digest
from kgmerge_assets.system import records
from kgmerge_assets.system.parallel import all_of
from kgmerge_assets.system.paths import files_under, remove, remove_all_but
from kgmerge_assets.system.remote import Remote, Version

_FOLDER = "objects"


@dataclass(frozen=True)
class _Held:
    version: Version
    fingerprint: Fingerprint


@dataclass(frozen=True)
class Copy:
    """The copy of a file with some files `beside` it, or of a folder of parts. Names are kept: they tell the format."""

    cache: Path
    url: str
    beside: tuple[str, ...] = ()

    @property
    def folder(self) -> Path:
        return self.cache / _FOLDER / digest(self.url)

    @property
    def path(self) -> Path:
        return self.folder / "files" / self._name

    @property
    def _name(self) -> str:
        return re.sub(r"^\.*$", "_", Remote(self.url).name)

    def versions(self) -> dict[str, Version]:
        """What the store has now, by path from the input's own folder."""
        if own := Remote(self.url).version():
            others = {name: (Remote(self.url).parent / name).version() for name in self.beside}
            return {self._name: own} | {name: version for name, version in others.items() if version}
        return {f"{self._name}/{name}": version for name, version in Remote(self.url).files().items()}

    def update(self, read_only: bool = False) -> bool:
        """Fetch what has changed, unless `read_only`. Returns whether the copy is current."""
        wanted, home = self.versions(), self.path.parent
        held = records.load(dict[str, _Held], self.folder / "record.json") or {}
        current = {
            name: each
            for name, each in held.items()
            if each.version.tag and wanted.get(name) == each.version and each.fingerprint.renewed(home / name)
        }
        is_current = bool(wanted) and current.keys() == held.keys() == wanted.keys()
        if is_current or read_only:
            return is_current
        for file in files_under(home):
            if file.relative_to(home).as_posix() not in current:
                remove(file)

        def fetch(name: str) -> tuple[str, _Held]:
            (Remote(self.url).parent / name).download(home / name)
            return name, _Held(wanted[name], Fingerprint.of(home / name))

        current |= all_of(fetch, wanted.keys() - current.keys())
        if not wanted or self.versions() != wanted:
            raise DataError(f"{self.url}: changed while it was being read. Build again once it is complete.")
        records.save(current, self.folder / "record.json")
        return True


def keep_copies(cache: Path, copies: Iterable[Copy]) -> None:
    remove_all_but(cache / _FOLDER, {each.folder.name for each in copies})
