"""The `kgmerge` command. Each subcommand imports what it needs when it runs, so that `--help` answers at once."""

import atexit
import gc
import json
import os
import re
import shlex
import shutil
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
from click.core import ParameterSource

from kgmerge_assets.cli.terminal import printable, say, table
from kgmerge_assets.model.errors import DataError, KgmergeError, UsageError, explained
from kgmerge_assets.model.export_formats import EXPORT_FORMATS, format_names
from kgmerge_assets.model.version import __version__

_TEMPLATE_PARTS = ("kgmerge.yaml", "sources", "mappings")
# Hidden, so that neither `discover` nor a glob takes it for data.
_SCHEMA_FILE = ".kgmerge.schema.json"
_FILES = "Repeatable; a file, an archive or a glob."
_project = click.argument("project", required=False)
_force = click.option("--force", is_flag=True, help="Rebuild everything, even what is up to date.")
_quiet = click.option("-q", "--quiet", is_flag=True, help="Print only warnings and errors.")
_progress = click.option("-p", "--progress", is_flag=True, help="Show progress from the start.")
_biolink = click.option("--biolink", metavar="FILE_OR_URL", help="The model's YAML, in place of the shipped version.")
_as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


class _Command(click.Command):
    def invoke(self, ctx: click.Context) -> Any:
        # Not in the group, which also runs for a command's `--help`: `explained` imports DuckDB.
        try:
            with explained():
                return super().invoke(ctx)
        except KgmergeError as error:
            click.echo(f"Error: {printable(str(error))}", err=True)
            ctx.exit(error.exit_status)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="kgmerge")
def main() -> None:
    """Merge biomedical knowledge graphs into one release, and account for every row."""
    os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"


main.command_class = _Command


@main.command("init")
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
@click.option("--from", "config", type=click.Path(path_type=Path), help="kgx's merge.yaml, or Monarch's ingests.yaml.")
@click.option(
    "--template",
    type=click.Choice(["example", "phenotypes"]),
    help="A few made-up files, or the tutorial's project, which downloads HPO and Mondo. [default: example]",
)
def init_command(folder: Path, config: Path | None, template: str | None) -> None:
    """Write a working project into FOLDER: a template, or one that does what another tool's file says.

    Nothing is overwritten. A JSON Schema goes beside the project file, so that editors complete and check it.
    """
    if config and template:
        raise UsageError("--template does not go with --from. Remove one of them.")
    if config:
        from kgmerge_assets.project.importing import write_project

        _warn(write_project(config, folder))
    else:
        _copy_template(template or "example", folder)
    _point_editors_to_the_schema(folder / "kgmerge.yaml")
    click.echo(f"Wrote {folder / 'kgmerge.yaml'}. Build it with: kgmerge build {shlex.quote(str(folder))}")


def _warn(notes: list[str]) -> None:
    for note in notes:
        click.echo(f"Warning: {printable(note)}", err=True)


def _copy_template(name: str, folder: Path) -> None:
    package = Path(__file__).parents[1]
    # Only a wheel has the example among its templates. In a checkout, it is `data/`.
    template = package / "templates" / name if (package / "templates" / name).is_dir() else package.parent / "data"
    files = [
        path.relative_to(template)
        for part in _TEMPLATE_PARTS
        for path in (template / part, *(template / part).rglob("*"))
        if path.is_file()
    ]
    if taken := [file for file in files if (folder / file).exists()]:
        raise UsageError(f"{folder / taken[0]} exists already, so nothing was written. Name another folder.")
    for file in files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(template / file, folder / file)


def _point_editors_to_the_schema(project: Path) -> None:
    if not (schema := project.with_name(_SCHEMA_FILE)).exists():
        schema.write_text(f"{_schema_text()}\n", encoding="utf-8")
    project.write_bytes(f"# yaml-language-server: $schema=./{_SCHEMA_FILE}\n".encode() + project.read_bytes())


def _schema_text() -> str:
    from kgmerge_assets.settings.json_schema import project_schema

    return json.dumps(project_schema(), indent=2)


@main.command("schema")
def schema_command() -> None:
    """Print the JSON Schema of the project file, for editors."""
    click.echo(_schema_text())


@main.command("build")
@_project
@click.option("--version", metavar="VERSION", help="Name the release, which keeps it for good. [default: the date]")
@click.option("--no-publish", is_flag=True, help="Run the gates, write the report and the diff, and publish nothing.")
@_force
@_quiet
@_progress
def build_command(
    project: str | None, version: str | None, no_publish: bool, force: bool, quiet: bool, progress: bool
) -> None:
    """Build a project and publish its release.

    PROJECT is a kgmerge.yaml or its folder. By default it is $KGMERGE_PROJECT, ./kgmerge.yaml or ./data/kgmerge.yaml.
    """
    _collect_garbage_rarely()
    from kgmerge_assets.cli.building import build_and_tell
    from kgmerge_assets.project.project import find_project, load_project

    file = find_project(project)
    try:
        loaded = load_project(file)
    except KgmergeError:
        from kgmerge_assets.publish.preview import remove_pages_of

        remove_pages_of(file)
        raise
    build_and_tell(loaded, quiet=quiet, progress=progress, force=force, version=version, publish=not no_publish)


class _FormatChoice(click.Choice[str]):
    """Also takes a plug-in's format. Those are looked for only once a format is given, to keep `--help` quick."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return click.Choice(format_names(), case_sensitive=False).convert(value, param, ctx)


class _MergeCommand(_Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """`-p` is koza's `--progress`, but kgx's `--processes`."""
        if any(word.partition("=")[0] == "--merge-config" for word in args):
            args = [re.sub(r"^-p(\d+)$", r"--processes=\1", "--processes" if word == "-p" else word) for word in args]
        return super().parse_args(ctx, args)


@main.command("merge", cls=_MergeCommand)
@click.option("-n", "--nodes", multiple=True, metavar="FILE", help=f"Nodes. {_FILES}")
@click.option("-e", "--edges", multiple=True, metavar="FILE", help=f"Edges. {_FILES}")
@click.option("-m", "--mappings", multiple=True, metavar="FILE", help=f"SSSOM mappings, best first. {_FILES}")
@click.option("-d", "--input-dir", multiple=True, metavar="FOLDER", help="Take every KGX file in this folder.")
@click.option("--mappings-dir", multiple=True, metavar="FOLDER", help="Take every SSSOM file in this folder.")
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="The database. [default: GRAPH_NAME.duckdb]"
)
@click.option("--skip-normalize", is_flag=True, help="Apply no mappings.")
@click.option("--skip-prune", is_flag=True, help="Keep edges with an end that is no node.")
@click.option("--keep-singletons", is_flag=True, help="Keep nodes without an edge, as is the default.")
@click.option("--remove-singletons", is_flag=True, help="Move nodes without an edge to singleton_nodes.")
@click.option("--use-match", multiple=True, metavar="PREDICATE", help="Apply only mappings with these predicates.")
@click.option(
    "--ambiguous",
    type=click.Choice(["refuse", "each", "first"], case_sensitive=False),
    default="refuse",
    show_default=True,
    help="For an id with several matches: take none, copy its edges to each, or take the first.",
)
@click.option("--required-node-field", multiple=True, metavar="COLUMN", help="Fail if a node row lacks this.")
@click.option("--required-edge-field", multiple=True, metavar="COLUMN", help="Fail if an edge row lacks this.")
@click.option("--force-single-valued", multiple=True, metavar="COLUMN", help="Keep the first item of this list.")
@click.option("--export", is_flag=True, help="Also write KGX files.")
@click.option(
    "--export-dir", type=click.Path(file_okay=False, path_type=Path), help="Their folder. [default: the database's]"
)
@click.option(
    "-f",
    "--format",
    "formats",
    multiple=True,
    type=_FormatChoice(list(EXPORT_FORMATS), case_sensitive=False),
    help="Their format. [default: tsv]",
)
@click.option("--archive", is_flag=True, help="Put them into one tar file.")
@click.option("--compress", is_flag=True, help="Gzip that archive.")
@click.option("--graph-name", default="merged_graph", show_default=True, help="The start of their names.")
@click.option("--merge-config", type=click.Path(path_type=Path), help="Do what kgx does with this merge.yaml.")
@click.option("--source", multiple=True, metavar="KEY", help="Take only these of its sources.")
@click.option("--destination", multiple=True, metavar="KEY", help="Write only these of its destinations.")
@click.option("--processes", type=int, help="kgx's -p. It has no effect, since all cores are used.")
@_biolink
@_force
@_quiet
@_progress
def merge_command(force: bool, quiet: bool, progress: bool, **given: Any) -> None:
    """Merge KGX files into a database, with no project file."""
    _collect_garbage_rarely()
    from kgmerge_assets.cli.building import build_and_tell
    from kgmerge_assets.project.command_line import MergeCall
    from kgmerge_assets.project.importing import merge_project

    config, sources, destinations, processes = map(given.pop, ("merge_config", "source", "destination", "processes"))
    if config:
        context = click.get_current_context()
        for option in context.command.params:
            if option.name in given and context.get_parameter_source(option.name) != ParameterSource.DEFAULT:
                raise UsageError(f"{option.opts[-1]} does not go with --merge-config. Remove one of them.")
        project, notes = merge_project(config, sources, destinations)
        _warn(notes)
    elif sources or destinations or processes:
        raise UsageError("--source, --destination and --processes need --merge-config.")
    else:
        project = MergeCall(**given).project()
    build_and_tell(project, force=force, quiet=quiet, progress=progress)


@main.command("check")
@click.argument("files", nargs=-1)
@click.option("-n", "--nodes", multiple=True, metavar="FILE", help="Nodes, whatever the file's name. Repeatable.")
@click.option("-e", "--edges", multiple=True, metavar="FILE", help="Edges, whatever the file's name. Repeatable.")
@click.option("-d", "--input-dir", multiple=True, metavar="FOLDER", help="Take every KGX file in this folder.")
@_biolink
@click.option("--infores", metavar="CATALOG", help="The infores catalog that must list each knowledge source.")
@click.option("--extend", multiple=True, metavar="TERM", help="A term, prefix or column of your own. Repeatable.")
@click.option("--all", "show_all", is_flag=True, help="Print every pattern, and not only each rule's largest.")
@click.option("--report", type=click.Path(dir_okay=False, path_type=Path), help="Also write the findings as a page.")
@_as_json
def check_command(show_all: bool, report: Path | None, as_json: bool, **given: Any) -> None:
    """Check every row of KGX files, or of a release, against the Biolink Model.

    FILES are files, globs, archives, folders or URLs. The exit status is 1 if there is an error.
    """
    _collect_garbage_rarely()
    from kgmerge_assets.cli.descriptions import described_check
    from kgmerge_assets.qc.file_check import check_files

    paths: list[tuple[str, Any]] = [(path, None) for path in (*given["files"], *given["input_dir"])]
    paths += [(path, kind) for kind in ("nodes", "edges") for path in given[kind]]
    if not paths:
        raise UsageError("There is nothing to check. Name KGX files, a folder or a release.")
    if report and not report.parent.is_dir():
        raise UsageError(f"{report.parent}: there is no such folder for the report.")
    extend = dict.fromkeys(("predicates", "categories", "columns"), given["extend"])
    checked = check_files(paths, {"model": given["biolink"], "infores": given["infores"], "extend": extend})
    if report:
        from kgmerge_assets.qc.page import render_check

        report.write_text(render_check(checked), encoding="utf-8")
    say(json.dumps(checked.as_data(), indent=2) if as_json else described_check(checked, show_all))
    if checked.of_group("errors"):
        click.get_current_context().exit(1)


def _collect_garbage_rarely() -> None:
    """This saves 15% of a 1,000-edge build. Much of that is in importing Dagster, so it must come first."""
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)


@main.command("status")
@_project
@_as_json
def status_command(project: str | None, as_json: bool) -> None:
    """Say what is out of date and why, without building."""
    from kgmerge_assets.inputs.session import look_at
    from kgmerge_assets.project.project import load_project
    from kgmerge_assets.publish.catalog import described_status, statuses

    with look_at(load_project(project)) as build:
        stages = statuses(build)
    if as_json:
        is_current = all(stage.is_current for stage in stages)
        say(json.dumps({"up_to_date": is_current, "stages": list(map(asdict, stages))}, indent=2))
    else:
        say(printable("\n".join(described_status(stages))))


@main.command("releases")
@_project
@_as_json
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


@main.command("rollback")
@click.argument("version")
@_project
def rollback_command(version: str, project: str | None) -> None:
    """Make a kept release the current one.

    The releases after it are withdrawn: no build publishes the same rows again, unless it has --force.
    """
    from kgmerge_assets.project.project import load_project
    from kgmerge_assets.publish.rollbacks import roll_back

    def wait() -> None:
        click.echo("Waiting for a build of this project to finish.", err=True)

    say(roll_back(load_project(project), version, wait))


@main.command("verify")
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


@main.command("diff")
@click.argument("old", required=False)
@click.argument("new", required=False)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Also write every added, removed and changed row to this .tsv, .csv, .jsonl or .parquet file.",
)
@_as_json
def diff_command(old: str | None, new: str | None, output: Path | None, as_json: bool) -> None:
    """Say what changed between two releases, and why.

    OLD and NEW are each a kgmerge or koza database, a release folder, a project, PROJECT@VERSION, or plain KGX in an
    archive or a folder. Given one project, or none, this compares its current release with the one before.
    """
    from kgmerge_assets.cli.descriptions import described_diff
    from kgmerge_assets.inspection.comparing import check_target, compare_releases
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
        say(json.dumps(asdict(diff), indent=2))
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


@main.command("explain", short_help="Say where an id or a triple came from, and what became of it.")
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
@_as_json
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


@main.command("ui")
@_project
@click.option("--port", default=3000, show_default=True, type=click.IntRange(1, 65535), help="The port on 127.0.0.1.")
def ui_command(project: str | None, port: int) -> None:
    """Start the Dagster UI and daemon for a project."""
    from kgmerge_assets.orchestration.serving import serve
    from kgmerge_assets.project.project import load_project

    raise SystemExit(serve(load_project(project), port, click.echo))


@main.command("partition-range", short_help="Print the value for Dagster's --partition-range.")
@_project
def partition_range_command(project: str | None) -> None:
    """Print the range of all sources, for Dagster's --partition-range."""
    from kgmerge_assets.project.project import load_project

    sources = list(load_project(project).sources)
    if not sources:
        raise UsageError("This project has only tables, so it has no partitions. Leave out --partition-range.")
    click.echo(f"{sources[0]}...{sources[-1]}")
