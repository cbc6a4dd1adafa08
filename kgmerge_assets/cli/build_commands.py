"""The commands that read sources: `build`, `merge`, `check`, `status`, and those for Dagster."""

import atexit
import gc
import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from kgmerge_assets.cli import options
from kgmerge_assets.cli.terminal import printable, say, warn
from kgmerge_assets.model.errors import KgmergeError, UsageError
from kgmerge_assets.model.export_formats import EXPORT_FORMATS, format_names

_FILES = "Repeatable; a file, an archive or a glob."


@click.command("build", cls=options.Command)
@options.project
@click.option("--version", metavar="VERSION", help="Name the release, which keeps it for good. [default: the date]")
@click.option("--no-publish", is_flag=True, help="Run the gates, write the report and the diff, and publish nothing.")
@options.force
@options.quiet
@options.progress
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


class _MergeCommand(options.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """`-p` is koza's `--progress`, but kgx's `--processes`."""
        if any(word.partition("=")[0] == "--merge-config" for word in args):
            args = [re.sub(r"^-p(\d+)$", r"--processes=\1", "--processes" if word == "-p" else word) for word in args]
        return super().parse_args(ctx, args)


@click.command("merge", cls=_MergeCommand)
@click.option("-n", "--nodes", multiple=True, metavar="FILE", help=f"Nodes. {_FILES}")
@click.option("-e", "--edges", multiple=True, metavar="FILE", help=f"Edges. {_FILES}")
@click.option("-m", "--mappings", multiple=True, metavar="FILE", help=f"SSSOM mappings, best first. {_FILES}")
@click.option("-d", "--input-dir", multiple=True, metavar="FOLDER", help="Take every KGX file in or below this folder.")
@click.option(
    "--mappings-dir",
    multiple=True,
    metavar="FOLDER",
    help="Take its tables with sssom in their names, or else all its tables.",
)
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="The database. [default: GRAPH_NAME.duckdb]"
)
@click.option("--skip-normalize", is_flag=True, help="Apply no mappings. Required if none are given.")
@click.option("--skip-prune", is_flag=True, help="Keep edges with an end that is no node. Required without node files.")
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
@click.option(
    "--force-single-valued",
    multiple=True,
    metavar="COLUMN",
    help="Keep the first item of this list, or the most specific category.",
)
@click.option("--export", is_flag=True, help="Also write KGX files. The next four options imply this.")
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
@click.option("--compress", is_flag=True, help="Put them into one tar.gz file.")
@click.option("--graph-name", default="merged_graph", show_default=True, help="The start of their names.")
@click.option("--merge-config", type=click.Path(path_type=Path), help="Do what kgx does with this merge.yaml.")
@click.option("--source", multiple=True, metavar="KEY", help="Take only these of its sources.")
@click.option("--destination", multiple=True, metavar="KEY", help="Write only these of its destinations.")
@click.option("--processes", type=int, help="kgx's -p. It has no effect, since all cores are used.")
@options.biolink
@options.force
@options.quiet
@options.progress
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
        warn(notes)
    elif sources or destinations or processes:
        raise UsageError("--source, --destination and --processes need --merge-config.")
    else:
        project = MergeCall(**given).project()
    build_and_tell(project, force=force, quiet=quiet, progress=progress)


@click.command("check", cls=options.Command)
@click.argument("files", nargs=-1)
@click.option("-n", "--nodes", multiple=True, metavar="FILE", help="Nodes, whatever the file's name. Repeatable.")
@click.option("-e", "--edges", multiple=True, metavar="FILE", help="Edges, whatever the file's name. Repeatable.")
@click.option("-d", "--input-dir", multiple=True, metavar="FOLDER", help="Take every KGX file in this folder.")
@options.biolink
@click.option("--infores", metavar="CATALOG", help="The infores catalog that must list each knowledge source.")
@click.option("--extend", multiple=True, metavar="TERM", help="A term, prefix or column of your own. Repeatable.")
@click.option("--all", "show_all", is_flag=True, help="Print every pattern, and not only each rule's largest.")
@click.option("--report", type=click.Path(dir_okay=False, path_type=Path), help="Also write the findings as a page.")
@options.as_json
def check_command(show_all: bool, report: Path | None, as_json: bool, **given: Any) -> None:
    """Check every row of KGX files, or of a release, against the Biolink Model.

    FILES are files, globs, archives, folders or URLs; by default, the release of the project in this folder. The exit
    status is 1 if there is an error.
    """
    _collect_garbage_rarely()
    from kgmerge_assets.cli.descriptions import described_check
    from kgmerge_assets.project.project import FILE_NAME
    from kgmerge_assets.qc.file_check import check_files

    paths: list[tuple[str, Any]] = [(path, None) for path in (*given["files"], *given["input_dir"])]
    paths += [(path, kind) for kind in ("nodes", "edges") for path in given[kind]]
    if not paths and not Path(FILE_NAME).is_file():
        raise UsageError("There is nothing to check. Name KGX files, a folder or a release.")
    paths = paths or [(".", None)]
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


@click.command("status", cls=options.Command)
@options.project
@options.as_json
def status_command(project: str | None, as_json: bool) -> None:
    """Say what is out of date and why, without building."""
    from kgmerge_assets.inputs.session import look_at
    from kgmerge_assets.project.project import load_project
    from kgmerge_assets.publish.release import is_held_back, what_happened
    from kgmerge_assets.publish.status import described_status, statuses

    with look_at(load_project(project)) as build:
        stages = statuses(build)
        is_current = all(stage.is_current for stage in stages)
        held_back = [what_happened(build)] if is_current and is_held_back(build) else []
    if as_json:
        say(json.dumps({"up_to_date": is_current, "stages": list(map(asdict, stages))}, indent=2))
    else:
        say(printable("\n".join([*described_status(stages), *held_back])))


@click.command("ui", cls=options.Command)
@options.project
@click.option("--port", default=3000, show_default=True, type=click.IntRange(1, 65535), help="The port on 127.0.0.1.")
def ui_command(project: str | None, port: int) -> None:
    """Start the Dagster UI and daemon for a project."""
    from kgmerge_assets.orchestration.serving import serve
    from kgmerge_assets.project.project import load_project

    raise SystemExit(serve(load_project(project), port, click.echo))


@click.command("partition-range", cls=options.Command, short_help="Print the value for Dagster's --partition-range.")
@options.project
def partition_range_command(project: str | None) -> None:
    """Print the range of all sources, for Dagster's --partition-range."""
    from kgmerge_assets.project.project import load_project

    sources = list(load_project(project).sources)
    if not sources:
        raise UsageError("This project has only tables, so it has no partitions. Leave out --partition-range.")
    click.echo(f"{sources[0]}...{sources[-1]}")
