"""Turning ids into IRIs."""

import re
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import quote

from kgmerge_assets import biolink
from kgmerge_assets.model import sql
from kgmerge_assets.model.curies import OBO, bare

# IRI stems by prefix in lower case.
Stems = Mapping[str, str]


# The id spaces of the OBO Foundry's registry, apart from those that more often mean a database, such as GEO.
_LISTED = """
AAO ADO ADW AEO AERO AfPO AGRO AISM AMPHX APO APOLLO_SV ARO ATO BCGO BCO BFO BILA BSPO BTO CARO CDAO CDNO CEPH CHEBI
CHEMINF CHIRO CHMO CIDO CIO CL CLAO CLO CLYH CMF CMO COB COLAO CRO CTENO CTO CVDO DC_CL DDANAT DDPHENO DIDEO DINTO
DISDRIV DOID DRON DUO ECAO ECO ECOCORE ECTO EHDA EHDAA EHDAA2 EMAP EMAPA ENVO EO EPIO EPO ERO EUPATH EV ExO FAO FBbi
FBbt FBcv FBdv FBSP FIDEO FIX FLOPO FLU FMA FOBI FOODON FOVT FYPO GALLONT GAZ GECKO GENEPIO GENO GNO GO GRO GSSO
HABRONATTUS HANCESTRO HAO HOM HP HsapDv HSO HTN IAO ICEO ICO IDO IDOMAL IEV IMR INO KISAO LABO LEPAO LIPRO LOGGERHEAD MA
MAMO MAO MAT MAXO MCO MCRO MF MFMO MFO MFOEM MFOMD MI MIAPA MICRO MIRNAO MIRO MMO MmusDv MO MOD MONDO MOP MP MPATH MPIO
MRO MS NBO NCBITaxon NCIT NCRO NGBO NIF_CELL NIF_DYSFUNCTION NIF_GROSSANATOMY NMR NOMEN OAE OARCS OBA OBCS OBI OBIB OCCO
OGG OGI OGMS OGSF OHD OHMI OHPI OlatDv OMIABIS OMIT OMO OMP OMRSE ONE ONS ONTOAVIDA ONTONEO OOSTT OPL OPMI ORNASEQ OVAE
PAO PATO PCL PCO PD_ST PDRO PdumDv PECO PGDSO PHIPO PLANA PLANP PLO PO PORO PPO PR PROCO PROPREO PSDO PSO PW RBO REX
RNAO RO RXNO SAO SBO SCDO SEP SEPIO SIBO SLSO SO SOPHARM SPD STATO SWO SYMP T4FS TADS TAHE TAHH TAO TAXRANK TGMA TO
TRANS TTO TXPO UBERON UO UPA UPHENO VariO VBO VHOG VO VSAO VT VTO WBbt WBls WBPhenotype XAO XCO XLMOD XPO YPO ZEA ZECO
ZFA ZFS ZP
"""
OBO_STEMS = {prefix: f"{OBO}{prefix}_" for prefix in _LISTED.split()}


# Where kgx puts the ids that it cannot expand.
UNKNOWN = "https://www.example.org/UNKNOWN/"
_IS_IRI = "^([A-Za-z][A-Za-z0-9+.-]*://([^/?#@]*@)?[^/?#:@]*(:[0-9]*)?([/?#]|$)|urn:|URN:)"
# What RFC 3987 leaves out: delimiters, private characters, U+FFFD and its block, tags and the non-characters.
_FORBIDDEN = r'\p{Cc}\p{Z}\p{Co}<>"{}|^`\\\[\]\x{FDD0}-\x{FDEF}\x{FFF0}-\x{FFFF}\x{E0000}-\x{E0FFF}' + "".join(
    rf"\x{{{plane:X}FFFE}}\x{{{plane:X}FFFF}}" for plane in range(1, 17)
)
_STRAY_PERCENT = "%[0-9A-Fa-f]?([^0-9A-Fa-f]|$)"
# Biolink's stems for these prefixes lack the character that goes before the local id.
_MISSING_ENDS = dict.fromkeys(("CLINVAR", "DGIdb", "PHAROS", "SEMMEDDB", "apollo", "mirbase"), "/")
_MISSING_ENDS |= {"UMLSSG": "#", "os": "#", "wgs": "#", "WBVocab": ":"}


def known_stems(prefixes: Mapping[str, str], curie_maps: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """`prefixes:` goes first, then Biolink, the mapping files and OBO. A renamed prefix keeps its stem."""
    own = [(bare(new), old) for old, new in prefixes.items()]
    declared = [
        *own,
        *_biolink_stems(),
        *(pair for curie_map in curie_maps for pair in curie_map.items()),
        *OBO_STEMS.items(),
    ]
    stems: dict[str, str] = {}
    for prefix, stem in [*declared, ("uuid", "urn:uuid:")]:
        if re.match(_IS_IRI, stem):
            stems.setdefault(prefix.lower(), _encoded(stem))
    for new, old in own:
        if stem := stems.get(bare(old).lower(), ""):
            stems.setdefault(new.lower(), stem)
    return stems


def _biolink_stems() -> Iterator[tuple[str, str]]:
    for prefix, stem in biolink.PREFIXES.items():
        ending = _MISSING_ENDS.get(prefix, "")
        yield prefix, OBO_STEMS.get(prefix) or stem.removesuffix(ending) + ending


def _encoded(iri: str) -> str:
    iri = iri.replace("%", "%25") if re.search(_STRAY_PERCENT, iri) else iri
    return "#".join(quote(part, safe="%/:?@!$&'()*+,;=") for part in iri.split("#", 1))


def column_iri(name: str, stems: Stems) -> str | None:
    """The IRI that a column's name stands for, if it is an IRI or a CURIE with a known prefix."""
    prefix, colon, local = name.partition(":")
    if re.match(_IS_IRI, name):
        return _encoded(name)
    return _encoded(stems[prefix.lower()] + local.replace("%", "%25")) if colon and prefix.lower() in stems else None


def iri_term(identifier: str, stems: Stems) -> str:
    """An expression for an `escaped_id` id as an N-Triples IRI. It tries each stem, so pass only those in use."""
    prefix = f"lower({sql.prefix(identifier)})"
    local = f"substr({identifier}, instr({identifier}, ':') + 1)"

    def expanded(stem: str) -> str:
        return f"{sql.text(stem)} || {_without_hashes(local) if '#' in stem else local}"

    iri = sql.case(
        [
            (_is_iri(identifier), identifier),
            *((f"{prefix} = {sql.text(name)}", expanded(stem)) for name, stem in stems.items()),
        ],
        f"{sql.text(UNKNOWN)} || {identifier}",
    )
    return f"'<' || {iri} || '>'"


def escaped_id(identifier: str) -> str:
    """An id with what an IRI may not hold percent-encoded. Few ids need it.

    In an id that is an IRI already, `%20` is an escape. In any other it is text, so `X:a b` and `X:a%20b` stay apart.
    """
    has_escapes = f"{_is_iri(identifier)} and not regexp_matches({identifier}, {sql.text(_STRAY_PERCENT)})"
    text = sql.case([(has_escapes, identifier)], f"replace({identifier}, '%', '%25')")
    first_hash = f"instr({text}, '#')"
    fragment = _without_hashes(f"substr({text}, {first_hash} + 1)")
    text = f"substr({text}, 1, {first_hash}) || {fragment}"
    # Each forbidden character is a run of its own.
    runs = f"regexp_extract_all({text}, {sql.text(f'[{_FORBIDDEN}]|[^{_FORBIDDEN}]+')}, 0)"
    # Spark encodes a space as a plus sign.
    is_forbidden = f"regexp_matches(c, {sql.text(f'[{_FORBIDDEN}]')})"
    run = sql.case([(is_forbidden, "replace(url_encode(c), '+', '%20')")], "c")
    needs_it = f"regexp_matches({identifier}, {sql.text(f'[%#{_FORBIDDEN}]')})"
    return sql.case([(needs_it, f"array_to_string(list_transform({runs}, lambda c: {run}), '')")], identifier)


def _is_iri(identifier: str) -> str:
    return f"regexp_matches({identifier}, {sql.text(_IS_IRI)})"


def _without_hashes(text: str) -> str:
    """An IRI may hold only one `#`."""
    return f"replace({text}, '#', '%23')"
