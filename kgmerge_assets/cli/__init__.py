"""The `kgmerge` command. Each subcommand imports what it needs when it runs, so that `--help` answers at once."""

import os

import click

from kgmerge_assets.cli.build_commands import (
    build_command,
    check_command,
    merge_command,
    partition_range_command,
    status_command,
    ui_command,
)
from kgmerge_assets.cli.release_commands import (
    diff_command,
    explain_command,
    releases_command,
    rollback_command,
    verify_command,
)
from kgmerge_assets.cli.start_commands import init_command, schema_command
from kgmerge_assets.model.version import __version__

_COMMANDS = [
    *(init_command, schema_command, build_command, merge_command, check_command, status_command),
    *(releases_command, rollback_command, verify_command, diff_command, explain_command),
    *(ui_command, partition_range_command),
]


@click.group(commands=_COMMANDS, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="kgmerge")
def main() -> None:
    """Merge biomedical knowledge graphs into one release, and account for every row."""
    os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"
