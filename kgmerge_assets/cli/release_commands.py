"""The commands on published releases: `releases`, `rollback`, `verify`, `diff` and `explain`."""

import json
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from kgmerge_assets.cli import options
from kgmerge_assets.cli.terminal import printable, say, table
from kgmerge_assets.model.errors import DataError, UsageError


@click.command("releases", cls=options.Command)
@options.project
@options.as_json
def releases_command(project: str | None, as_json: bool) -> None:
    """List a project's releases, newest first."""
    from kgmerge_assets.project.outputs import history_at
    from kgmerge_assets.publish.rollbacks import list_releases

    kept = list_releases(history_at(project))
    if as_json:
        say(json.dumps(list(map(asdict, kept)), indent=2))
    elif not kept:
        say("Nothing has been published yet.")
    else:
        rows = [
            (row.version, row.created, row.nodes or 0, row.edges or 0, row.verdict or "", "yes" * row.current)
            for row in kept
        ]
        say(table(["version", "created", "nodes", "edges", "verdict", "current"], rows))


@click.command("rollback", cls=options.Command)
@click.argument("version")
@options.project
def rollback_command(version: str, project: str | None) -> None:
    """Make a kept release the current one.

    The releases after it are withdrawn: no build publishes the same rows again, unless it has --force.
    """
    from kgmerge_assets.project.project import load_project
    from kgmerge_assets.publish.rollbacks import roll_back

    def wait() -> None:
        click.echo("Waiting for a build of this project to finish.", err=True)

    say(roll_back(load_project(project), version, wait))


@click.command("verify", cls=options.Command)
@click.argument("release", required=False)
def verify_command(release: str | None) -> None:
    """Read every file of a release, and compare it with the manifest.

    RELEASE is a project, PROJECT@VERSION, a release folder, a database or a URL. By default it is the current release
    of the default project.
    """
    from kgmerge_assets.project.outputs import named_release

    named = named_release(release)
    if faults := named.faults():
        listed = "".join(f"\n  {fault}" for fault in faults)
        raise DataError(f"Version {named.version} at {named.folder} differs from its manifest:{listed}")
    say(printable(f"Version {named.version} is whole: its {len(named.checksums):,} files match the manifest."))


@click.command("diff", cls=options.Command)
@click.argument("old", required=False)
@click.argument("new", required=False)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Also write every added, removed and changed row to this .tsv, .csv, .jsonl or .parquet file.",
)
@options.as_json
def diff_command(old: str | None, new: str | None, output: Path | None, as_json: bool) -> None:
    """Say what changed between two releases, and why.

    OLD and NEW are each a kgmerge or koza database, a release folder, a project, PROJECT@VERSION, or plain KGX in an
    archive or a folder. Given one project, or none, this compares its current release with the one before.
    """
    from kgmerge_assets.cli.descriptions import described_diff
    from kgmerge_assets.inspection.comparing import compare_releases
    from kgmerge_assets.inspection.diff_file import check_target
    from kgmerge_assets.inspection.opening import releases

    if output:
        check_target(output)
    with ExitStack() as stack:
        named = (Path(old), Path(new)) if old and new else _last_two(old)
        paths = [_as_release(path, stack) for path in named]
        opened = stack.enter_context(releases(*paths))
        both = [replace(release, is_plain=path not in named) for release, path in zip(opened, paths, strict=True)]
        diff = compare_releases(both[0], both[1], output)
    if as_json:
        say(json.dumps({key: value for key, value in asdict(diff).items() if value}, indent=2))
    else:
        say(described_diff(diff))


def _as_release(path: Path, stack: ExitStack) -> Path:
    """Plain KGX is loaded into a temporary database, which lasts as long as the stack."""
    from kgmerge_assets.project.importing import is_plain_kgx, plain_project

    if not is_plain_kgx(path):
        return path
    from kgmerge_assets.inputs.session import open_build
    from kgmerge_assets.publish.release import release

    project = plain_project(path, Path(stack.enter_context(TemporaryDirectory(prefix="kgmerge-"))))
    with open_build(project) as build:
        release(build)
    return project.layout.database


def _last_two(project: str | None) -> tuple[Path, Path]:
    from kgmerge_assets.inspection.opening import location_of
    from kgmerge_assets.project.outputs import history_and_release

    history, new = history_and_release(project)
    if not (old := history.before(new)):
        raise UsageError(f"No release before version {new.version} is kept. Name two releases to compare.")
    return location_of(history, old), location_of(history, new)


@click.command(
    "explain", cls=options.Command, short_help="Say where an id or a triple came from, and what became of it."
)
@click.argument("question", metavar="ID | SUBJECT PREDICATE OBJECT", nargs=-1, required=True)
@click.option(
    "--db",
    "path",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The release's database, a release folder or a project folder. [default: the project's release]",
)
@click.option(
    "--since",
    type=click.Path(path_type=Path),
    metavar="RELEASE",
    help="An earlier release to compare with. [default: the kept release before it]",
)
@options.as_json
def explain_command(question: tuple[str, ...], path: Path | None, since: Path | None, as_json: bool) -> None:
    """Say where a node or edge came from, what became of it, and how it changed since the last release.

    ID is a node's or an edge's id, now or in its source. A node's name or synonym, or an edge's triple, does too.
    """
    from kgmerge_assets.cli.descriptions import described_explanation
    from kgmerge_assets.inspection.explaining import explain
    from kgmerge_assets.inspection.opening import earlier_release, published_by, releases

    try:
        path = path or published_by(None)
    except UsageError as error:
        raise UsageError(f"{error} To read another project or a database, give it with --db.") from None
    with releases(path) as [release], earlier_release(release, since) as earlier:
        explanation = explain(release, question, earlier)
    if as_json:
        say(json.dumps(asdict(explanation), indent=2))
    else:
        say(described_explanation(explanation))
