"""What is done to a file or folder alike on disk and at a URL."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from kgmerge_assets.system.remote import Remote

if TYPE_CHECKING:
    import pyarrow as pa

AnyPath: TypeAlias = Path | Remote
P = TypeVar("P", Path, Remote, AnyPath)
BLOCK_BYTES = 1 << 20


def files_under(path: P) -> list[P]:
    """The file itself, or every file below a folder."""
    if isinstance(path, Remote):
        return [path / name for name in path.files()] or [path]
    return sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]


def parquet_files(table: AnyPath) -> list[AnyPath]:
    """A Parquet table is a file, or a folder of parts."""
    return [file for file in files_under(table) if file.name.endswith(".parquet")]


def read_parquet(table: AnyPath) -> "pa.Table":
    import pyarrow as pa
    import pyarrow.parquet as pq

    def read(file: AnyPath) -> "pa.Table":
        with file.open("rb") as opened:
            return pq.ParquetFile(opened).read()

    return pa.concat_tables(map(read, parquet_files(table)))


def parquet_schema(table: AnyPath) -> "pa.Schema":
    import pyarrow.parquet as pq

    with parquet_files(table)[0].open("rb") as file:
        return pq.read_schema(file)


def size_of(file: AnyPath) -> int:
    return file.size() if isinstance(file, Remote) else file.stat().st_size


def read_blocks(path: AnyPath, start: int = 0, end: int = sys.maxsize, size: int = BLOCK_BYTES) -> Iterator[bytes]:
    """A file's bytes between two offsets."""
    with path.open("rb") as file:
        file.seek(start)
        while block := file.read(min(size, end - start)):
            start += len(block)
            yield block


def remove(path: AnyPath) -> None:
    if isinstance(path, Remote):
        path.remove_all()
    elif path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def children(folder: AnyPath) -> list[AnyPath]:
    """In the order of their names. A folder that is not there has none."""
    paths: list[AnyPath] = [*folder.iterdir()] if isinstance(folder, Remote) or folder.is_dir() else []
    return sorted(paths, key=lambda path: path.name)


def remove_all_but(folder: AnyPath, names: set[str]) -> None:
    for child in children(folder):
        if child.name not in names:
            remove(child)


def copy(source: AnyPath, target: AnyPath) -> None:
    """Copy a file. Two URLs must be in one store."""
    if isinstance(target, Remote):
        target.copy_from(source) if isinstance(source, Remote) else target.upload(source)
    elif isinstance(source, Remote):
        source.download(target)
    else:
        shutil.copyfile(source, target)


def move(source: AnyPath, target: AnyPath) -> None:
    if isinstance(source, Path) and isinstance(target, Path):
        source.replace(target)
    else:
        copy(source, target)
        remove(source)


def copy_all(source: AnyPath, target: AnyPath) -> None:
    """Copy a file, or a folder's files."""
    for file in files_under(source):
        copy(file, target if file == source else target / str(file).removeprefix(str(source)).lstrip("/"))


@contextmanager
def on_disk(path: AnyPath) -> Iterator[Path]:
    """The path itself, or a copy under the same name that lasts for the block."""
    if isinstance(path, Path):
        yield path
        return
    with TemporaryDirectory(prefix="kgmerge-") as folder:
        copy_all(path, local := Path(folder, path.name))
        yield local
