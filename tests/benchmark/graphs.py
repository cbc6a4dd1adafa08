"""The benchmark's graphs, and the project that builds one."""

import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import yaml
from shapes import SHAPES


@dataclass(frozen=True)
class Graph:
    """`shape` is one of `shapes.py`, which are hard for a merge, or of `reshape.py`, which real teams have."""

    edges: int = 5_000_000
    sources: int = 20
    format: str = "tsv"
    shape: str | None = None

    def made_in(self, work, seed):
        """Its folder, which is generated unless an earlier job left it."""
        folder = work / f"{self.edges}-{self.sources}-{self.format}-{self.shape or 'plain'}-{seed}"
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            if self.shape and self.shape not in SHAPES:
                _script("reshape.py", replace(self, shape=None).made_in(work, seed), folder, self.shape)
            else:
                sizes = ["--edges", self.edges, "--sources", self.sources, "--format", self.format, "--seed", seed]
                _script("make_graph.py", folder, *sizes)
                if self.shape:
                    SHAPES[self.shape](folder)
            (folder / "complete").touch()
        return folder


def _script(name, *arguments):
    subprocess.run([sys.executable, Path(__file__).with_name(name), *map(str, arguments)], check=True)


def write_project(folder, **settings):
    project = {"name": "g", "output": "out", "discover": "sources", "mappings": "mappings/*", **settings}
    (folder / "kgmerge.yaml").write_text(yaml.safe_dump(project))


def new_project(folder, **settings):
    """A project that has not been built."""
    write_project(folder, **settings)
    shutil.rmtree(folder / "out", ignore_errors=True)
