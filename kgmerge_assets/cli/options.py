"""What the commands share: their options, and how they end on an error."""

from typing import Any

import click

from kgmerge_assets.cli.terminal import printable
from kgmerge_assets.model.errors import KgmergeError, explained

project = click.argument("project", required=False)
force = click.option("--force", is_flag=True, help="Rebuild everything, even what is up to date.")
quiet = click.option("-q", "--quiet", is_flag=True, help="Print only warnings and errors.")
progress = click.option(
    "-p", "--progress", is_flag=True, help="Show progress from the start, and not only in a long build."
)
biolink = click.option("--biolink", metavar="FILE_OR_URL", help="The model's YAML, in place of the shipped version.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


class Command(click.Command):
    """Prints a user's mistake as one message, with its exit status."""

    def invoke(self, ctx: click.Context) -> Any:
        # Not in the group, which also runs for a command's `--help`: `explained` imports DuckDB.
        try:
            with explained():
                return super().invoke(ctx)
        except KgmergeError as error:
            click.echo(f"Error: {printable(str(error))}", err=True)
            ctx.exit(error.exit_status)
