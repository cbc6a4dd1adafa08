"""Starting a build. Importing Dagster takes a second of one core, in which another core can hash the inputs."""

import atexit
import gc
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from kgmerge_assets.model.errors import KgmergeError
from kgmerge_assets.project.project import Project
from kgmerge_assets.settings.locations import matches
from kgmerge_assets.store.checksums import Checksums
from kgmerge_assets.system.machine import reuse_freed_memory
from kgmerge_assets.system.remote import is_remote

# A build makes many objects that last and few cycles. At Python's default, collecting takes a sixth of a small build.
_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000
# At Python's default, the thread that hashes would mostly wait for the one that imports.
_SECONDS_BETWEEN_SWITCHES = 0.0002


def start_build(project: Project, *, force: bool, quiet: bool, progress: bool) -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # Python would search all objects for cycles once more on its way out.
    atexit.register(gc.freeze)
    reuse_freed_memory()
    # NumPy's threads for linear algebra would spin for a while once it is imported.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    threading.Thread(target=_hash_inputs, args=(project,), daemon=True).start()

    from kgmerge_assets.cli.building import build_and_tell

    build_and_tell(project, force=force, quiet=quiet, progress=progress)


@contextmanager
def _quick_switches() -> Iterator[None]:
    usual = sys.getswitchinterval()
    sys.setswitchinterval(_SECONDS_BETWEEN_SWITCHES)
    try:
        yield
    finally:
        sys.setswitchinterval(usual)


def _hash_inputs(project: Project) -> None:
    checksums = Checksums(project.layout.cache)
    patterns = [each.file for source in project.sources.values() for each in source.locations if not each.url]
    # The build reports whatever is wrong with a file.
    with _quick_switches(), suppress(KgmergeError, OSError):
        for pattern in (each for each in patterns if each and not is_remote(each)):
            for label in matches(project.root, pattern, project.layout.is_output):
                checksums.of(project.root / label)
