"""Finding the files that settings name, and making sure that what is read is what was fingerprinted."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from kgmerge_assets.errors import DataError
from kgmerge_assets.formats.contract import InputFile
from kgmerge_assets.pipeline.build import Build
from kgmerge_assets.project.locations import Location, matches
from kgmerge_assets.store.fingerprints import files_under, stamp


@dataclass(frozen=True)
class Input:
    file: InputFile
    sha256: str
    stamps: tuple[str, ...]


@dataclass(frozen=True)
class InputRecord:
    """What the manifest says of an input."""

    path: str
    sha256: str
    rows: int


def find_inputs(build: Build, locations: Iterable[Location]) -> list[Input]:
    """The files at these locations, in order and each once."""
    project = build.project
    found = {}
    for location in locations:
        for label in matches(project.root, location.file, project.layout.is_output) if location.file else []:
            each = fingerprinted(build, InputFile(project.root / label, label))
            if location.sha256 and location.sha256.lower() != each.sha256:
                raise DataError(
                    f"{label}: its SHA-256 is {each.sha256}, not {location.sha256} as the project says. "
                    "If the file was meant to change, update `sha256`."
                )
            found.setdefault(each.file.path.resolve(), each)
    return list(found.values())


def fingerprinted(build: Build, file: InputFile) -> Input:
    try:
        stamps = tuple(map(stamp, files_under(file.path)))
        return Input(file, build.checksums.of(file.path), stamps)
    except OSError as error:
        raise DataError(f"{file.label}: cannot be read: {error.strerror}.") from None


def input_needs(inputs: Sequence[Input], role: str = "") -> dict[str, object]:
    """Inputs as a recipe's needs."""
    order = {f"the list of {role or 'input'} files": [each.file.label for each in inputs]}
    return {each.file.label: each.sha256 for each in inputs} | order


def input_records(inputs: Iterable[Input], rows_by_file: dict[str, int]) -> tuple[InputRecord, ...]:
    """Inputs with their row counts. An archive's count is that of its members."""

    def rows(label: str) -> int:
        return sum(count for file, count in rows_by_file.items() if file == label or file.startswith(f"{label}/"))

    return tuple(InputRecord(each.file.label, each.sha256, rows(each.file.label)) for each in inputs)


@contextmanager
def unchanged(build: Build, inputs: Sequence[Input]) -> Iterator[None]:
    """Fail if a file was written while the block read it, so that it is not cached under the wrong fingerprint."""
    try:
        yield
    finally:
        for each in inputs:
            if fingerprinted(build, each.file) != each:
                raise DataError(f"{each.file.label}: changed while it was being read. Build again once it is complete.")
