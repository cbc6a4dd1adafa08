"""The commands that start a project: `init` and `schema`."""

import json
import shlex
import shutil
from pathlib import Path

import click

from kgmerge_assets.cli import options
from kgmerge_assets.cli.terminal import warn
from kgmerge_assets.model.errors import UsageError

_TEMPLATE_PARTS = ("kgmerge.yaml", "sources", "mappings")
# Hidden, so that neither `discover` nor a glob takes it for data.
_SCHEMA_FILE = ".kgmerge.schema.json"


@click.command("init", cls=options.Command)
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

        warn(write_project(config, folder))
    else:
        _copy_template(template or "example", folder)
    _point_editors_to_the_schema(folder / "kgmerge.yaml")
    click.echo(f"Wrote {folder / 'kgmerge.yaml'}. Build it with: kgmerge build {shlex.quote(str(folder))}")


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


@click.command("schema", cls=options.Command)
def schema_command() -> None:
    """Print the JSON Schema of the project file, for editors."""
    click.echo(_schema_text())
