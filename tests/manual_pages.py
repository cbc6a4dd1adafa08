"""The examples in the manual's pages.

A block that is not kgmerge's, such as another tool's YAML, follows a line like `<!-- unchecked: a GitHub workflow -->`.
"""

import re
import shlex
import textwrap
from dataclasses import dataclass
from itertools import takewhile

from building import REPOSITORY

PAGES = ["README.md", *sorted(path.relative_to(REPOSITORY).as_posix() for path in REPOSITORY.glob("docs/**/*.md"))]
BLOCK = re.compile(r"(?P<mark><!-- unchecked: [^\n]+ -->\s*)?^ *```(?P<language>\w*)\n(?P<text>.*?)^ *```", re.S | re.M)


@dataclass(frozen=True)
class Example:
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


def text_of(page):
    return (REPOSITORY / page).read_text("utf-8")


def examples(*pages):
    for page in pages:
        text = text_of(page)
        for block in BLOCK.finditer(text):
            if not block["mark"]:
                line = text.count("\n", 0, block.start("text"))
                yield Example(page, line, block["language"], textwrap.dedent(block["text"]))


def transcript(example):
    """Each command of a `console` block, with the lines that the page shows under it."""
    for step in re.split(r"^\$ ", example.text.replace("\\\n", " "), flags=re.M)[1:]:
        command, *printed = step.rstrip("\n").split("\n")
        yield command, printed


def kgmerge_calls(line):
    """The arguments of each `kgmerge` in a line of shell."""
    for call in re.finditer(r"(?:^\s*(?:\w+=\S+ )*|\$\(|[;&|] *|run: )kgmerge (?=((?:\$\([^)]*\)|[^)])*))", line):
        words = shlex.shlex(call[1], posix=True, punctuation_chars=True)
        words.whitespace_split = True
        yield list(takewhile(lambda word: not re.fullmatch(r"[;&|<>]+", word), words))
