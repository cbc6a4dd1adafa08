"""Knowing a withdrawn release again by what it published, whatever inputs, settings or code make it next time.

A release has three digests: of its graph's rows, of its other outputs, and of its settings. A withdrawal keeps them up
to the first that differs from the release that was rolled back to, and describes any release that agrees on those.

They are stored for good, so a change to how they are computed needs a migration. For that reason they are made from the
published tables with MD5, and owe nothing to the cache's digests or to DuckDB's own hash.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import PurePosixPath

import duckdb
import pyarrow as pa

from kgmerge_assets.engines.base import Engine
from kgmerge_assets.inspection.opening import (
    TABLES_FOLDER,
    ReleaseTables,
    attached_despite_writers,
    parquet_tables,
    reading_engine,
    unreadable,
)
from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import KINDS, is_bookkeeping
from kgmerge_assets.store.fingerprints import digest
from kgmerge_assets.store.history import History
from kgmerge_assets.store.stored_release import MANIFEST, StoredRelease
from kgmerge_assets.store.withdrawals import Withdrawal, graph_size
from kgmerge_assets.system.paths import on_disk

# Changing one of these is no reason to undo a rollback.
_OPERATING_SETTINGS = ("output", "schedule", "watch", "gates")
# These say where a row that is not in the graph was read.
_POSITIONS = ("file", "line")


class WithdrawnGraphs:
    """For the holder of the history's lock."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._known: dict[tuple[str, int], str] = {}

    def describing(self, release: StoredRelease) -> list[Withdrawal]:
        """The withdrawals that a staged or kept release would undo."""
        return [
            withdrawal
            for withdrawal in self._history.withdrawn
            if withdrawal.digests
            and withdrawal.size == graph_size(release.manifest)
            and all(self._digest(release, level) == value for level, value in enumerate(withdrawal.digests))
        ]

    def update(self) -> None:
        """Read the newly withdrawn releases, and end the withdrawal of what the user has made current again."""
        history, current = self._history, self._history.last_current
        history.note(withdrawn=[self._with_digests(withdrawal) for withdrawal in history.withdrawn])
        if current and history.withdrawn and history.rollbacks.checked != current.version and history.is_whole(current):
            undone = self.describing(current)
            undone += [one for one in history.withdrawn if one.has_digests_of(current.manifest)]
            remaining = [withdrawal for withdrawal in history.withdrawn if withdrawal not in undone]
            history.note(withdrawn=remaining, checked=current.version)

    def _with_digests(self, withdrawal: Withdrawal) -> Withdrawal:
        if withdrawal.digests is not None:
            return withdrawal
        kept = {release.version: release for release in self._history.all}
        release, target = kept.get(withdrawal.version), kept.get(withdrawal.rolled_back_to)
        try:
            digests = self._distinguishing(release, target) if release else None
        except DataError:
            # A store that is out of reach is tried again later. Lost files will not come back.
            if all(self._history.is_whole(one) for one in (release, target) if one):
                raise
            digests = None
        if digests is None:
            return replace(withdrawal, digests=[])
        return replace(withdrawal, digests=digests, graph_digest=withdrawal.graph_digest if len(digests) == 1 else "")

    def _distinguishing(self, release: StoredRelease, target: StoredRelease | None) -> list[str]:
        """Empty if the two releases published the same."""
        digests = []
        for level in range(len(_LEVELS)):
            digests.append(self._digest(release, level))
            if not target or graph_size(target.manifest) != graph_size(release.manifest):
                return digests
            if digests[-1] != self._digest(target, level):
                return digests
        return []

    def _digest(self, release: StoredRelease, level: int) -> str:
        if (key := (digest([release.checksums, release.manifest.settings]), level)) not in self._known:
            try:
                self._known[key] = digest(_LEVELS[level](release))
            except (duckdb.Error, pa.ArrowException, OSError) as error:
                raise unreadable(release.folder, error) from error
        return self._known[key]


def _graph_rows(release: StoredRelease) -> list[str]:
    if not release.manifest.graph_digest:
        return []
    with _tables(release) as published:
        return [_rows(published.engine, published.tables[kind].relation) for kind in KINDS]


def _other_outputs(release: StoredRelease) -> list[object]:
    """An export of the graph counts by its name, since its rows are the graph's."""
    manifest = release.manifest
    tables = _other_tables(release) if manifest.graph_digest else {}
    outputs: list[object] = [manifest.license, manifest.description, manifest.url, tables]
    for name, sha256 in sorted(release.checksums.items()):
        path = PurePosixPath(name)
        if path.match(f"editions/*/{MANIFEST}") and (edition := release.part(str(path.parent))):
            outputs += [name, _graph_rows(edition), _other_outputs(edition)]
        elif str(path.parent) == TABLES_FOLDER and path.suffix == ".parquet":
            with reading_engine() as engine, on_disk(release.path(name)) as file:
                outputs += [name, _rows(engine, engine.scan([file]))]
        elif str(path.parent) == TABLES_FOLDER:
            outputs += [name, sha256]
        elif path.parent.suffix != ".parquet":
            outputs.append(name)
    return outputs


def _other_tables(release: StoredRelease) -> dict[str, str]:
    """Empty ones are left out, since a later kgmerge may add some."""
    with _tables(release) as published:
        names = sorted(published.tables.keys() - {*KINDS, "release_info"})
        return {
            name: _rows(published.engine, published.tables[name].relation, _POSITIONS)
            for name in filter(published.count, names)
        }


def _settings(release: StoredRelease) -> dict[str, object]:
    return {key: value for key, value in release.manifest.settings.items() if key not in _OPERATING_SETTINGS}


_LEVELS = (_graph_rows, _other_outputs, _settings)


@contextmanager
def _tables(release: StoredRelease) -> Iterator[ReleaseTables]:
    with ExitStack() as stack:
        engine = stack.enter_context(reading_engine())
        path = stack.enter_context(on_disk(release.path(release.database or TABLES_FOLDER)))
        yield attached_despite_writers(engine, path, stack) if release.database else parquet_tables(engine, path.parent)


def _rows(engine: Engine, relation: str, ignored: tuple[str, ...] = ()) -> str:
    """A digest that ignores the order of rows and columns, empty columns, and where each row was read."""
    values = ["''"]
    for name, kind, *_ in sorted(engine.rows(f"describe select * from {relation}")):
        if not is_bookkeeping(name) and name not in ("file_source", *ignored):
            # A merged list has its items in the order of the input's lines.
            value = f"list_sort({sql.name(name)})" if kind in ("VARCHAR[]", "JSON[]") else sql.name(name)
            # Parquet tables hold JSON as text.
            value = f"cast({value} as text[])" if kind == "JSON[]" else value
            values.append(f"{sql.text(name)} || chr(1) || cast({value} as text) || chr(2)")
    [(total,)] = engine.rows(f"select sum(md5_number_lower(concat({', '.join(values)}))) from {relation}")
    return str(total)
