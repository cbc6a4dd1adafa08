"""An SSSOM file's metadata: the commented YAML above its header, or a file of YAML beside it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from kgmerge_assets.model.attribution import Attribution
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.read.files import limits, naming, streams
from kgmerge_assets.read.files.input_file import InputFile
from kgmerge_assets.read.parsers.detection import stem
from kgmerge_assets.system.paths import P
from kgmerge_assets.system.yaml_text import parse_as_text

ENDS = ("subject", "object")
LITERAL = r"(?i)^rdfs[ :_]?literal$"
_ATTRIBUTION_KEYS = ("mapping_set_version", "license", "mapping_set_id")
_KEYS = ("curie_map", "mapping_set_confidence", "subject_type", "object_type", *_ATTRIBUTION_KEYS)
# A key with its value. Only a value that is empty or opened on this line goes on in the indented lines below.
_ENTRY = re.compile(
    r"""^(?P<indent>\ *)["']?(?P<key>[\w.-]+)["']?\ *:
    (?:\ *(?:[|>{\["'&\#].*)?\n+(?P<inner>(?P=indent)\ +)\S.*(?:\n+(?:(?P=inner).*|\ *[\]}]))*|.*)""",
    re.MULTILINE | re.VERBOSE,
)
# What sssom-py writes where a set states no licence or id.
_PLACEHOLDER = re.compile(r"https?://w3id\.org/sssom/(license/unspecified|mappings/)")


@dataclass(frozen=True)
class SetMetadata:
    curie_map: dict[str, str]
    # Stands in for a row's absent `confidence`.
    confidence: float | None
    # `subject` or `object`, if the whole set has literals there.
    literal_ends: frozenset[str]
    stated: Attribution


def companions(path: P) -> list[P]:
    """The file beside a mapping file that holds its metadata, if there is one."""
    return [path.parent / name for name in companion_names(path.name) if (path.parent / name).is_file()][:1]


def companion_names(name: str) -> tuple[str, ...]:
    base = stem(name)
    names = [f"{each}.{form}" for each in (base, f"{base}.sssom") for form in ("yml", "yaml")]
    return tuple(name for name in names if ".sssom." in name)


def external_metadata(file: InputFile) -> Callable[[str], str]:
    """A way to find the text of the external metadata for the mapping file, or its member, with a given label."""
    beside = "".join(_text(each.read_bytes(), each.name) for each in companions(file.path))
    packed = {}
    if naming.extension(file.path.name) in naming.ARCHIVE:
        for member in streams.members(file, lambda name: naming.extension(name) in naming.METADATA):
            packed[_base(member.label)] = _text(member.stream.read(limits.LINE_BYTES), member.label)
    return lambda label: packed.get(_base(label), beside)


def _base(label: str) -> tuple[str, str]:
    return label.rpartition("/")[0], stem(label).removesuffix(".sssom")


def _text(data: bytes, label: str) -> str:
    try:
        return data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig")
    except UnicodeDecodeError:
        raise DataError(f"{label} is not UTF-8 text. Save it as UTF-8.") from None


def read_metadata(preamble: Sequence[str], external: str, label: str) -> SetMetadata:
    """From the lines above the header, and the text of the external file, which they override."""
    # A spreadsheet pads the metadata's lines with delimiters, and may put them in quotes.
    lines = [line.rstrip("\t\r ,;") for line in preamble]
    lines = [line[1:-1].replace('""', '"') if line.startswith('"#') else line for line in lines]
    embedded = [line[1:] if line.startswith("#") else "" for line in lines]
    found = dict([*_entries(external.splitlines(), f"The metadata file of {label}"), *_entries(embedded, label)])
    texts = {key: value for key, value in found.items() if isinstance(value, str) and value}
    curie_map = found.get("curie_map") or {}
    if not isinstance(curie_map, dict):
        raise DataError(f"{label}: its curie_map is not a list of `PREFIX: stem` lines. Put a space after each colon.")
    stated = (texts.get(key) for key in _ATTRIBUTION_KEYS)
    return SetMetadata(
        {prefix: stem for prefix, stem in curie_map.items() if isinstance(stem, str) and stem},
        _confidence(found.get("mapping_set_confidence"), label),
        frozenset(end for end in ENDS if re.match(LITERAL, texts.get(f"{end}_type", ""))),
        Attribution(*(None if _PLACEHOLDER.match(each or "") else each for each in stated)),
    )


def _entries(lines: Sequence[str], label: str) -> Iterator[tuple[str, Any]]:
    """The keys that kgmerge uses, each parsed alone. Published files have free comments and invalid YAML in others."""
    text = "\n".join(line.expandtabs(2).rstrip() for line in lines)
    for entry in _ENTRY.finditer(text):
        if (key := entry["key"]) in _KEYS:
            try:
                yield key, _value(entry[0], key)
            except yaml.YAMLError as error:
                line = text.count("\n", 0, entry.start()) + 1
                problem = getattr(error, "problem", None) or "it holds a control character"
                raise DataError(
                    f"{label}, line {line}: `{key}` cannot be read as YAML: {problem}. Correct it."
                ) from None


def _value(entry: str, key: str) -> Any:
    try:
        parsed = parse_as_text(entry)
    except yaml.YAMLError:
        # A version or a licence is only shown, so an unquoted colon in it is no reason to stop.
        if key not in _ATTRIBUTION_KEYS:
            raise
        parsed = None
    return parsed.get(key) if isinstance(parsed, dict) else entry.partition(":")[2].strip()[:500]


def _confidence(given: object, label: str) -> float | None:
    if given in (None, "", "~", "null"):
        return None
    if not (isinstance(given, str) and re.fullmatch(r"[0-9]*\.?[0-9]+([eE]-?[0-9]+)?", given) and float(given) <= 1):
        raise DataError(f"{label}: mapping_set_confidence is {str(given)[:80]!r}. Write a number from 0 to 1.")
    return float(given)
