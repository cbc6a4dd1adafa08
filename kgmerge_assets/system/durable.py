"""Local file operations whose results survive a crash or a power failure."""

import ctypes
import errno
import os
import shutil
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from kgmerge_assets.system.paths import files_under

_SECONDS_BETWEEN_FLUSHES = 0.05
# Smaller files are flushed quickly enough once they are complete.
_LARGE_BYTES = 16 << 20
_COPIED_AT_ONCE = 32 << 20


def flush(path: Path) -> None:
    """Wait until a file's content, or a folder's list of names, is on the disk."""
    is_windows = os.name == "nt"
    if is_windows and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if is_windows else os.O_RDONLY)
    try:
        if not _flush_drive(descriptor):
            os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _flush_drive(descriptor: int) -> bool:
    """On macOS, `fsync` leaves the data in the drive's own cache. Returns False where this way is not offered."""
    if sys.platform == "darwin":
        import fcntl

        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return True
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):
                raise
    return False


def release_pages(path: Path) -> None:
    """Let the system reuse the memory that caches a file. What is not on the disk yet stays, and starts to be written.

    A virtual machine pays five times more for memory that it has not used lately. This saves a fifth of a rebuild.
    """
    if hasattr(os, "posix_fadvise"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def flush_all(files: Iterable[Path], top: Path) -> None:
    """Flush files, and the folders that lead to them from `top`."""
    paths = {path for file in files for path in (file, *file.parents) if path.is_relative_to(top)}
    for path in sorted(paths, reverse=True):
        flush(path)


@contextmanager
def flushing_ahead(folders: Iterable[Path], is_held: Callable[[Path], bool]) -> Iterator[None]:
    """Keep flushing the large files that grow in these folders, so that the last flush has little left to wait for.

    Files that DuckDB holds are left alone. Windows refuses a second handle, and elsewhere closing one drops the lock.
    """
    done = threading.Event()

    def keep_flushing(watched: list[Path]) -> None:
        while not done.wait(_SECONDS_BETWEEN_FLUSHES):
            # Writers remove their temporary files meanwhile.
            with suppress(FileNotFoundError):
                for file in (path for folder in watched if folder.is_dir() for path in files_under(folder)):
                    if not is_held(file) and file.stat().st_size > _LARGE_BYTES:
                        flush(file)
                        release_pages(file)

    with ThreadPoolExecutor(1) as helper:
        running = helper.submit(keep_flushing, list(folders))
        try:
            yield
        finally:
            done.set()
        # The system reports a failed write to one flush only, so the helper's error must not be lost.
        running.result()


def clone(source: Path, target: Path) -> None:
    """Copy a file. File systems such as Btrfs and XFS then store the blocks once."""
    with suppress(AttributeError, OSError), source.open("rb") as old, target.open("wb") as new:
        while os.copy_file_range(old.fileno(), new.fileno(), _COPIED_AT_ONCE):
            release_pages(source)
            release_pages(target)
        if target.stat().st_size == source.stat().st_size:
            return
    shutil.copyfile(source, target)


def link_or_copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError:
        shutil.copy2(source, target, follow_symlinks=False)


def rename(source: Path, target: Path) -> None:
    source.replace(target)
    flush(target.parent)


def exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step. Returns False if the system or the file system cannot."""
    if sys.platform not in ("linux", "darwin"):
        return False
    library, paths = ctypes.CDLL(None), (os.fsencode(first), os.fsencode(second))
    swap, working_folder = 2, -100
    if hasattr(library, "renameat2"):
        return bool(library.renameat2(working_folder, paths[0], working_folder, paths[1], swap) == 0)
    return hasattr(library, "renamex_np") and bool(library.renamex_np(*paths, swap) == 0)
