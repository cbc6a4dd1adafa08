"""CURIEs: what one looks like, and how they turn into IRIs and back. `spelling` decides how a graph writes them.

The patterns here hold in Python, Arrow, DuckDB and Spark alike.
"""

import re
from collections.abc import Iterable, Mapping

OBO = "http://purl.obolibrary.org/obo/"
# The prefixes that an SSSOM file need not declare.
BUILT_IN = {
    "owl": "http://www.w3.org/2002/07/owl#",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "semapv": "https://w3id.org/semapv/vocab/",
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "sssom": "https://w3id.org/sssom/",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
    "linkml": "https://w3id.org/linkml/",
}
_PREDICATE_STEMS = BUILT_IN | {"oboInOwl": "http://www.geneontology.org/formats/oboInOwl#"}
_PREFIX = r"[A-Za-z_][A-Za-z0-9_.+-]*"
# A CURIE or an IRI, among names, bare numbers and remarks.
IDENTIFIER = rf"^{_PREFIX}:\S+$"
# Text that is probably not one id. Real ids do have spaces, quotes and pipes after their prefix.
IRREGULAR = "|".join(
    [
        r"^[^:]*(:(nan|NaN|None|null|NULL)?)?$",  # no prefix, or a missing value after it
        r"""^([#\[("'<{:]|[^:]*[\s|])""",  # a comment, a printed list, or words before the colon
        rf"[|;,]\s*{_PREFIX}:\S",  # several ids
        rf"^\S+( +{_PREFIX}:\S+)+$",
    ]
)
# A prefix may hold underscores only if a number follows, as in `NCBITaxon_Union_0000001`.
_OBO_ID = re.compile(r"([A-Za-z]\w*)_(\d+)|([A-Za-z][A-Za-z0-9]*)_([^#/]+)")


def prefix_of(identifier: str) -> str:
    """What stands before the first colon, as `sql.prefix` gives it: an IRI's scheme, or nothing without a colon."""
    prefix, colon, _ = identifier.partition(":")
    return prefix if colon else ""


def bare(prefix: str) -> str:
    """A prefix from the project file, where it may be written with its colon."""
    return prefix.removesuffix(":")


def folded_start(text: str) -> str:
    """An id or an IRI stem with its prefix or scheme in lower case."""
    prefix, colon, rest = text.partition(":")
    return prefix.lower() + colon + rest


def obo_curie(iri: str) -> str:
    """An IRI under `OBO` as a CURIE, by the OBO Foundry's rule."""
    local = iri.removeprefix(OBO)
    match = _OBO_ID.fullmatch(local)
    return ":".join(filter(None, match.groups())) if match else f"obo:{local}"


def spelt_out(terms: Iterable[str], curie_map: Mapping[str, str]) -> tuple[str, ...]:
    """Predicates both as CURIEs and as IRIs, in lower case."""
    stems = [(f"{prefix.lower()}:", stem.lower()) for prefix, stem in (*_PREDICATE_STEMS.items(), *curie_map.items())]
    forms = {term.lower() for term in terms}
    forms |= {stem + form.removeprefix(start) for form in forms for start, stem in stems if form.startswith(start)}
    forms |= {start + form.removeprefix(stem) for form in forms for start, stem in stems if form.startswith(stem)}
    return tuple(sorted(forms))


class Contraction:
    """Turns IRIs into CURIEs by the longest stem that fits. Of two prefixes with one stem, the first wins."""

    def __init__(self, stems: Iterable[tuple[str, str]]) -> None:
        first = {stem: prefix for prefix, stem in reversed(list(stems))}
        self.prefixes = {stem: first[stem] for stem in sorted(first, key=len, reverse=True)}
        # `re.escape` would also escape spaces, which Arrow does not accept.
        self.pattern = "|".join(re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", stem) for stem in self.prefixes)

    def __call__(self, identifier: str) -> str:
        stem = re.match(self.pattern, identifier) if "://" in identifier else None
        return f"{self.prefixes[stem[0]]}:{identifier[stem.end() :]}" if stem else identifier
