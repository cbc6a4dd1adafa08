"""The `kgmerge` command. Each subcommand imports what it needs when it runs, so that `--help` answers at once."""

import os
from typing import Any

import click

from kgmerge_assets.cli import (
    build_command,
    diff,
    explain,
    init,
    merge,
    partition_range,
    releases,
    rollback,
    status,
    ui,
    verify,
)
from kgmerge_assets.model.errors import KgmergeError, explained
from kgmerge_assets.model.version import __version__


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KgmergeError as error:
            from kgmerge_assets.cli.terminal import printable

            click.echo(f"Error: {printable(str(error))}", err=True)
            ctx.exit(error.exit_status)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="kgmerge")
def main() -> None:
    """Merge biomedical knowledge graphs into one release, and account for every row."""
    os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"


for _module in (build_command, diff, explain, init, merge, partition_range, releases, rollback, status, ui, verify):
    # Only the command's own work is wrapped, since explaining imports DuckDB.
    _module.command.callback = explained()(_module.command.callback)
    main.add_command(_module.command)
