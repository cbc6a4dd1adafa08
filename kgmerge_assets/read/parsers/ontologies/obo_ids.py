"""The ids of ontologies: IRIs as CURIEs, by the OBO Foundry's rule and Biolink's prefixes."""

import re
from functools import cache

from kgmerge_assets import biolink

OBO = "http://purl.obolibrary.org/obo/"
# A prefix may hold underscores only if a number follows, as in `NCBITaxon_Union_0000001`.
_OBO_ID = re.compile(r"([A-Za-z]\w*)_(\d+)|([A-Za-z][A-Za-z0-9]*)_([^#/]+)")


def as_curie(identifier: str) -> str:
    """An IRI of no known prefix stays as it is, for the project's `prefixes` to shorten."""
    if identifier.startswith(OBO):
        local = identifier.removeprefix(OBO)
        found = _OBO_ID.fullmatch(local)
        return ":".join(filter(None, found.groups())) if found else f"obo:{local}"
    stems, prefixes = _biolink_stems()
    stem = stems.match(identifier) if "://" in identifier else None
    return f"{prefixes[stem[0]]}:{identifier[stem.end() :]}" if stem else identifier


@cache
def _biolink_stems() -> tuple[re.Pattern[str], dict[str, str]]:
    """A pattern for the longest stem of an IRI, and each stem's prefix. A bare host is no stem."""
    prefixes = {
        stem: prefix
        for prefix, stem in sorted(biolink.PREFIXES.items(), reverse=True)
        if not re.fullmatch(r"\w+://[^/]*/?", stem)
    }
    return re.compile("|".join(map(re.escape, sorted(prefixes, key=len, reverse=True)))), prefixes
