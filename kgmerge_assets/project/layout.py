"""Where a build puts things."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

CACHE = ".kgmerge"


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

    def is_output(self, path: Path) -> bool:
        """Whether kgmerge made this file, so that a glob or discovery must not take it for an input."""
        path = path.resolve()
        return path in self.published or path.is_relative_to(self.cache.resolve())
