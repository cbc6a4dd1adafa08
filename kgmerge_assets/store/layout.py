"""Where a build puts things."""

import json
import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from kgmerge_assets.settings.project_settings import Settings
from kgmerge_assets.system import records
from kgmerge_assets.system.paths import AnyPath
from kgmerge_assets.system.remote import Remote, is_remote

CACHE = ".kgmerge"
# Beside `release/`: the releases that a rollback has withdrawn.
WITHDRAWN = ".kgmerge-withdrawn.json"


@dataclass(frozen=True)
class Layout:
    """The paths of a release. If they share a `folder` that is kgmerge's own, it changes all at once."""

    cache: Path
    database: Path
    report: Path
    report_data: Path
    manifest: Path
    exports: Path
    # Where the report of a build that a check blocked goes.
    blocked_report: Path
    folder: Path | None = None
    # With an output or a cache at a URL, the paths above are a working copy.
    remote_output: Remote | None = None
    remote_cache: Remote | None = None
    # The cache of a cluster that shares no folder with this machine. There is then no working copy.
    cluster_cache: Remote | None = None

    @classmethod
    def of_settings(cls, root: Path, settings: Settings) -> "Layout":
        output, cache = settings.output, settings.cache
        remote = Remote(output) if is_remote(output) else None
        folder = root / Path(settings.work if remote else output).expanduser()
        # After a symbolic link, DuckDB and the system disagree on where `..` leads.
        local = cls.of_project(folder.resolve() if ".." in folder.parts else folder, settings.name)
        kept_at = Remote(cache) if isinstance(cache, str) else remote / CACHE if remote and cache else None
        is_apart = remote and settings.engine.is_cluster and "work" not in settings.model_fields_set
        return replace(local, remote_output=remote, remote_cache=kept_at, cluster_cache=kept_at if is_apart else None)

    @classmethod
    def of_url(cls, output: Remote) -> "Layout":
        """Enough to read the releases there."""
        return replace(cls.of_project(Path(), ""), remote_output=output, cluster_cache=output / CACHE)

    @property
    def archive(self) -> Path | None:
        """The folder of kept releases. A working copy has none."""
        return self.folder.with_name("releases") if self.folder and not self.remote_output else None

    @property
    def preview(self) -> Path:
        """The folder for the report and the diff of a build that is not to be published."""
        return self.blocked_report.with_name("preview")

    @property
    def scratch(self) -> Path:
        """For files that last no longer than one build."""
        return self.cache / "scratch"

    @property
    def shared_scratch(self) -> AnyPath:
        """The same, where the engine can reach it."""
        return self.cluster_cache / "scratch" if self.cluster_cache else self.scratch

    def key(self, path: Path) -> str:
        """A file's name in the manifest."""
        return Path(os.path.relpath(path, self.manifest.parent)).as_posix()

    @property
    def remote_release(self) -> Remote | None:
        return self.remote_output / "release" if self.remote_output else None

    @classmethod
    def of_project(cls, output: Path, name: str) -> "Layout":
        folder = output / "release"
        return cls(
            cache=output / CACHE,
            database=folder / f"{name}.duckdb",
            report=folder / "qc_report.html",
            report_data=folder / "qc_report.json",
            manifest=folder / "manifest.json",
            exports=folder,
            blocked_report=output / "blocked_qc_report.html",
            folder=folder,
        )

    @classmethod
    def beside(cls, database: Path, exports: Path) -> "Layout":
        # The manifest names files by relative paths, which a symbolic link on the way would falsify.
        database, exports = database.parent.resolve() / database.name, exports.resolve()
        return cls(
            cache=database.parent / CACHE / database.name,
            database=database,
            report=database.with_suffix(".qc.html"),
            report_data=database.with_suffix(".qc.json"),
            manifest=database.with_suffix(".manifest.json"),
            exports=exports,
            blocked_report=database.with_suffix(".blocked.qc.html"),
        )

    @cached_property
    def published(self) -> frozenset[Path]:
        """The files of the present release, by its manifest."""
        try:
            names = [output["path"] for output in json.loads(self.manifest.read_bytes())["outputs"]]
        except (OSError, ValueError, KeyError, TypeError):
            return frozenset()
        return frozenset({self.manifest.resolve(), *((self.manifest.parent / name).resolve() for name in names)})

    @property
    def _written_record(self) -> Path:
        """Without a release folder, earlier builds' files stay where they are. This record tells them from inputs."""
        return self.cache / "written.json"

    @cached_property
    def written(self) -> dict[Path, str]:
        """The files in that record that are still as they were written, each with its `mark`."""
        noted = records.load(dict[str, str], self._written_record) or {}
        files = {(self.database.parent / name).resolve(): was for name, was in noted.items()}
        return {path: was for path, was in files.items() if path.is_file() and mark(path) == was}

    def note_written(self, marks: dict[Path, str]) -> None:
        written = replace(self).written | {path.resolve(): was for path, was in marks.items()}
        home = self.database.parent.resolve()
        records.save({os.path.relpath(path, home): was for path, was in written.items()}, self._written_record)

    @cached_property
    def _tables(self) -> frozenset[Path]:
        """The folders of the release's Parquet parts."""
        return frozenset(path.parent for path in self.published if path.parent.suffix == ".parquet")

    @cached_property
    def _own_folders(self) -> list[Path]:
        """Known without the manifest, which may be lost."""
        kept = [manifest.parent for manifest in self.archive.glob("*/manifest.json")] if self.archive else []
        previews = [self.preview] if (self.preview / "diff.json").is_file() else []
        return [folder.resolve() for folder in (self.cache, self.folder, *kept, *previews) if folder]

    def is_output(self, path: Path | Remote) -> bool:
        """Whether this file is kgmerge's own, so that a glob or discovery must not take it for an input."""
        if isinstance(path, Remote):
            names = ("release", "releases", CACHE, WITHDRAWN) if self.remote_output else ()
            own = (self.remote_cache, *(self.remote_output and self.remote_output / name for name in names))
            return any(folder and folder.holds(path.url) for folder in own)
        path = path.resolve()
        is_listed = path in self.published or path in self._tables or path in self.written
        return is_listed or any(map(path.is_relative_to, self._own_folders))


def mark(path: Path) -> str:
    """Changes when a file is written, but not when it is renamed."""
    status = path.stat()
    return f"{status.st_size}:{status.st_mtime_ns}"
