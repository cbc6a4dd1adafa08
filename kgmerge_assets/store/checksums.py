"""SHA-256 of input files, remembered between builds so that an untouched file is not read."""

from contextlib import suppress
from pathlib import Path

from kgmerge_assets.store import records
from kgmerge_assets.store.fingerprints import Seal, digest, files_under, is_settled, stamp


class Checksums:
    def __init__(self, cache: Path) -> None:
        self._path = cache / "inputs.json"
        self._remembered = records.load(dict[str, Seal], self._path) or {}
        self._seen: dict[str, Seal] = {}

    def of(self, path: Path) -> str:
        """The checksum of a file's present content. A folder's covers the names and content of its files."""
        if path.is_dir():
            return digest({file.relative_to(path).as_posix(): self.of(file) for file in files_under(path)})
        seal = self._seen.get(str(path)) or self._remembered.get(str(path))
        if seal is None or seal.stamp != stamp(path):
            settled = is_settled(path)
            seal = Seal.of(path, "sha256")
            if not settled:
                return seal.checksum
        self._seen[str(path)] = seal
        return seal.checksum

    def save(self) -> None:
        present = {path: seal for path, seal in self._remembered.items() if Path(path).exists()} | self._seen
        if present != self._remembered:
            # This only spares reading, so a full disk must not hide the build's own outcome.
            with suppress(OSError):
                records.save(present, self._path)
