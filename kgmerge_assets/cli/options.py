"""Arguments and options that several commands share."""

import click

project = click.argument("project", required=False)
force = click.option("--force", is_flag=True, help="Rebuild everything, even what is up to date.")
quiet = click.option("-q", "--quiet", is_flag=True, help="Print only warnings and errors.")
progress = click.option("-p", "--progress", is_flag=True, help="Show progress from the start.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
