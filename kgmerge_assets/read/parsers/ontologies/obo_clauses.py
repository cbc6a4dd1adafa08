"""The lines of an OBO file as stanzas of clauses.

obonet splits a line. It takes the odd names and xrefs of large ontologies, which strict parsers refuse.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import IO, NamedTuple

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.read.files import limits

_STANZA = re.compile(r"\[(\w+)\]\s*(!.*)?")
_TAG = re.compile(r"([^\s:]+)\s*:")
_QUOTED = re.compile(r'([^"!{]*?)\s*"((?:[^"\\]|\\.)*+)"(.*)')
_ESCAPES = {"n": "\n", "t": "\t", "W": " "}


class Clause(NamedTuple):
    line: int
    tag: str
    # All that follows the tag.
    text: str


@dataclass
class Stanza:
    """The header is a stanza whose kind is empty."""

    line: int
    kind: str
    clauses: list[Clause] = field(default_factory=list)


@dataclass(frozen=True)
class OboFile:
    handle: IO[bytes]
    label: str

    def stanzas(self, tags: Collection[str]) -> Iterator[Stanza]:
        """One pass over the file, which keeps the clauses with these tags."""
        self.handle.seek(0)
        stanza = Stanza(1, "")
        for number, data in enumerate(iter(partial(self.handle.readline, limits.LINE_BYTES), b""), 1):
            if len(data) == limits.LINE_BYTES:
                raise self.broken(number, f"it is over {limits.LINE_BYTES >> 20} MB long, which is the limit")
            try:
                line = data.decode().strip()
            except UnicodeError:
                raise self.broken(number, "this is not UTF-8 text. If the rest is not either, set `encoding`") from None
            if line.startswith("[") and (start := _STANZA.fullmatch(line)):
                yield stanza
                stanza = Stanza(number, start[1].lower())
            elif tagged := _TAG.match(line):
                if (tag := tagged[1]) in tags:
                    stanza.clauses.append(Clause(number, tag, line[tagged.end() :].lstrip()))
            elif line and not line.startswith("!"):
                raise self.broken(number, "this is neither `tag: value` nor the start of a stanza, such as [Term]")
        yield stanza

    def value(self, clause: Clause) -> str:
        """A clause's value, without its qualifiers and comment."""
        return _unescaped(_split(clause.text)[0])

    def qualifiers(self, clause: Clause) -> str:
        return _split(clause.text)[1]

    def words(self, clause: Clause, count: int) -> list[str]:
        """The ids that a clause must start with."""
        value = _split(clause.text)[0]
        words = re.findall(r"(?:[^\s\\]|\\.)+", value) if "\\" in value else value.split()
        if len(words) < count:
            raise self.broken(clause.line, f"`{clause.tag}` needs {'an id' if count == 1 else 'a relation and an id'}")
        return list(map(_unescaped, words[:count]))

    def quoted(self, clause: Clause, *, required: bool = True) -> tuple[str, str | None, str]:
        """What stands before a clause's text in quotes, that text, and what follows it."""
        if found := _QUOTED.fullmatch(clause.text):
            return _unescaped(found[1]), _unescaped(found[2]), found[3]
        if required:
            raise self.broken(clause.line, f"`{clause.tag}` needs a text between two double quotes")
        return self.value(clause), None, ""

    def broken(self, line: int, cause: str) -> DataError:
        return DataError(f"{self.label}, line {line}: {cause}. Mend it, or download the ontology again.")


def _split(text: str) -> tuple[str, str]:
    """A value and its qualifiers."""
    if "{" not in text and "!" not in text:
        return text, ""
    from obonet.read import parse_tag_line

    parsed = parse_tag_line(f"tag: {text}") if not text.startswith("!") else None
    if parsed is None:
        return "", ""
    # Qualifiers are `key="value"`. Other braces at the end of a name are part of it.
    if parsed.trailing_modifier and "=" not in parsed.trailing_modifier:
        return f"{parsed.value} {{{parsed.trailing_modifier}}}", ""
    return parsed.value or "", parsed.trailing_modifier or ""


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), text) if "\\" in text else text
