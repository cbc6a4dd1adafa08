"""The ids of ontologies: IRIs as CURIEs, by the OBO Foundry's rule and Biolink's prefixes."""

import re
from functools import cache

from kgmerge_assets import biolink
from kgmerge_assets.model.curies import OBO, Contraction, obo_curie


def as_curie(identifier: str) -> str:
    """An IRI of no known prefix stays as it is, for the project's `prefixes` to shorten."""
    return obo_curie(identifier) if identifier.startswith(OBO) else _by_biolink()(identifier)


@cache
def _by_biolink() -> Contraction:
    """A bare host is no stem."""
    return Contraction(each for each in sorted(biolink.PREFIXES.items()) if not re.fullmatch(r"\w+://[^/]*/?", each[1]))
