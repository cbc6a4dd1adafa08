"""Plain text for the terminal, in which users' text stays text."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import click


def say(text: str) -> None:
    """Print a result. A reader that stops early, as `head` does, is no failure of the command."""
    try:
        click.echo(text)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def printable(text: str) -> str:
    """The text with control characters, which a terminal would obey, spelt out."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: f"\\x{ord(match[0]):02x}", text)


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Aligned columns, with numbers to the right."""
    cells = [[f"{cell:,}" if type(cell) is int else printable(str(cell)) for cell in row] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    numeric = [any(type(row[column]) is int for row in rows) for column in range(len(header))]
    return "\n".join(
        "  ".join(
            (str.rjust if right else str.ljust)(cell, width)
            for cell, width, right in zip(row, widths, numeric, strict=True)
        ).rstrip()
        for row in cells
    )


def nearby(path: Path) -> str:
    """A path from the working folder, if it lies below it."""
    relative = os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)
    return printable(relative)


def one_line(text: str) -> str:
    """Printable text in which a value's line break cannot pass for the start of another line."""
    return printable(text).replace("\n", "\\n")


def warn(notes: list[str]) -> None:
    for note in notes:
        click.echo(f"Warning: {printable(note)}", err=True)
