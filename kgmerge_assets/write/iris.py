"""Turning ids into IRIs for RDF."""

import re
from collections.abc import Iterable, Mapping
from urllib.parse import quote

from kgmerge_assets import biolink
from kgmerge_assets.model import sql

# Where kgx puts the ids that it cannot expand.
UNKNOWN = "https://www.example.org/UNKNOWN/"
_IS_IRI = "^([A-Za-z][A-Za-z0-9+.-]*://|urn:|URN:)"
_FORBIDDEN = r'\p{Cc}\p{Z}<>"{}|^`\\\[\]'
_STRAY_PERCENT = "%[0-9A-Fa-f]?([^0-9A-Fa-f]|$)"

# IRI stems by prefix in lower case.
Stems = Mapping[str, str]


def known_stems(prefixes: Mapping[str, str], curie_maps: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """Biolink's stems go first, then those under `prefixes:`, then the mapping files'. A synonym lends its stem."""
    own = [(new.removesuffix(":"), old) for old, new in prefixes.items()]
    declared = [*biolink.PREFIXES.items(), *own, *(pair for each in curie_maps for pair in each.items())]
    stems: dict[str, str] = {}
    for prefix, stem in [*declared, ("uuid", "urn:uuid:")]:
        if re.match(_IS_IRI, stem):
            stems.setdefault(prefix.lower(), encoded(stem))
    for new, old in own:
        if stem := stems.get(old.removesuffix(":").lower(), ""):
            stems.setdefault(new.lower(), stem)
    return stems


def encoded(iri: str) -> str:
    return quote(iri, safe="%/:?#@!$&'()*+,;=")


def of_name(name: str, stems: Stems) -> str | None:
    """The IRI that a column's name stands for, if it is an IRI or a CURIE with a known prefix."""
    prefix, colon, local = name.partition(":")
    if re.match(_IS_IRI, name):
        return encoded(name)
    return stems[prefix.lower()] + encoded(local) if colon and prefix.lower() in stems else None


def term(identifier: str, stems: Stems) -> str:
    """An expression for an id as an N-Triples IRI. It tries the stems in turn, so pass only those in use."""
    prefix = f"lower({sql.prefix(identifier)})"
    local = f"substr({identifier}, instr({identifier}, ':') + 1)"
    expanded = sql.case(
        [
            (f"regexp_matches({identifier}, {sql.text(_IS_IRI)})", identifier),
            *((f"{prefix} = {sql.text(name)}", f"{sql.text(stem)} || {local}") for name, stem in stems.items()),
        ],
        f"{sql.text(UNKNOWN)} || {identifier}",
    )
    return f"'<' || {expanded} || '>'"


def escaped(identifier: str) -> str:
    """An id with what an IRI may not hold percent-encoded. Few ids need it."""
    forbidden = f"[{_FORBIDDEN}]"
    percents = sql.case(
        [(f"regexp_matches({identifier}, {sql.text(_STRAY_PERCENT)})", f"replace({identifier}, '%', '%25')")],
        identifier,
    )
    pieces = f"regexp_extract_all({percents}, {sql.text(f'{forbidden}|[^{_FORBIDDEN}]+')}, 0)"
    # Spark encodes a space as a plus sign.
    piece = sql.case([(f"regexp_matches(c, {sql.text(forbidden)})", "replace(url_encode(c), '+', '%20')")], "c")
    needs_it = f"regexp_matches({identifier}, {sql.text(f'[%{_FORBIDDEN}]')})"
    return sql.case([(needs_it, f"array_to_string(list_transform({pieces}, lambda c: {piece}), '')")], identifier)
