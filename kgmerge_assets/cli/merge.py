"""`kgmerge merge`: the command line of `koza merge`."""

from pathlib import Path
from typing import Any

import click

from kgmerge_assets.cli import options
from kgmerge_assets.model.export_formats import EXPORT_FORMATS

_FILES = "Repeatable; a file, an archive or a glob."


@click.command("merge")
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
    type=click.Choice(list(EXPORT_FORMATS), case_sensitive=False),
    help="Their format. [default: tsv]",
)
@click.option("--archive", is_flag=True, help="Put them into one tar file.")
@click.option("--compress", is_flag=True, help="Gzip that archive.")
@click.option("--graph-name", default="merged_graph", show_default=True, help="The start of their names.")
@options.force
@options.quiet
@options.progress
def command(force: bool, quiet: bool, progress: bool, **given: Any) -> None:
    """Merge KGX files into a database, with no project file."""
    from kgmerge_assets.cli.building import build_and_tell
    from kgmerge_assets.project.command_line import MergeCall

    build_and_tell(MergeCall(**given).project(), force=force, quiet=quiet, progress=progress)
