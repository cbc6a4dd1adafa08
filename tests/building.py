"""Writing small projects and building them, for tests. In file texts, `→` stands for a tab."""

from contextlib import contextmanager
from pathlib import Path

import duckdb
import yaml
from click.testing import CliRunner

from kgmerge_assets.cli import main
from kgmerge_assets.inputs.session import open_build
from kgmerge_assets.project.project import load_project
from kgmerge_assets.publish.release import release

REPOSITORY = Path(__file__).parents[1]
REAL = REPOSITORY.parent / "shared" / "real"


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.replace("→", "\t").encode())


def write_project(folder, files, **settings):
    """Without `sources` or `tables`, the files are discovered; without `mappings`, all `*.sssom.tsv` apply."""
    defaults = {"name": "g", "mappings": [name for name in files if name.endswith(".sssom.tsv")]}
    if "sources" not in settings and "tables" not in settings:
        defaults["discover"] = "."
    write_files(folder, {**files, "kgmerge.yaml": yaml.safe_dump(defaults | settings, sort_keys=False)})
    return folder


class Built:
    """A published release, and the build that made it."""

    def __init__(self, build):
        self.build, self.layout = build, build.project.layout
        self.folder = self.layout.folder

    def rows(self, query):
        return query_database(self.layout.database, query)

    def column(self, query):
        return [row[0] for row in self.rows(query)]

    @property
    def rebuilt(self):
        return {key for key, output in self.build.outputs.items() if not output.reused}


def query_database(path, query):
    with duckdb.connect(str(path), read_only=True) as connection:
        return connection.execute(query).fetchall()


def rebuild(folder, force=False):
    """Run the stages without Dagster around them, which is quicker."""
    with opened(folder, force) as build:
        release(build)
    return Built(build)


@contextmanager
def opened(folder, force=False):
    with open_build(load_project(folder), force=force) as build:
        yield build


def build(folder, files, **settings):
    return rebuild(write_project(folder, files, **settings))


def kgmerge(*arguments):
    """Run the command line in this process. An exception that it lets through fails the test."""
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
