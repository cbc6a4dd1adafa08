"""`kgmerge init`."""

import shlex
import shutil
from pathlib import Path

import click

from kgmerge_assets.model.errors import UsageError

_PARTS = ("kgmerge.yaml", "sources", "mappings")


def _example() -> Path:
    """The checkout's `data/`, which a wheel carries as `example/`."""
    package = Path(__file__).parents[1]
    return package / "example" if (package / "example").is_dir() else package.parent / "data"


@click.command("init")
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
def command(folder: Path) -> None:
    """Write a working example project into FOLDER."""
    example = _example()
    files = [
        path.relative_to(example)
        for part in _PARTS
        for path in (example / part, *(example / part).rglob("*"))
        if path.is_file()
    ]
    if taken := [file for file in files if (folder / file).exists()]:
        raise UsageError(f"{folder / taken[0]} exists already, so nothing was written. Name another folder.")
    for file in files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(example / file, folder / file)
    click.echo(
        f"Wrote {folder / _PARTS[0]} and its example files. Build it with: kgmerge build {shlex.quote(str(folder))}"
    )
