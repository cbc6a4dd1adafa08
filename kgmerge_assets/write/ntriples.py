"""RDF N-Triples in kgx's shape: a node's values hang on its IRI, and an edge's on a resource that reifies it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from urllib.parse import quote

from kgmerge_assets import biolink
from kgmerge_assets.model import sql
from kgmerge_assets.model.curies import OBO, bare
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import REQUIRED, Column, ItemType, Kind, Schema
from kgmerge_assets.model.sql import Query
from kgmerge_assets.model.typed import item_texts, single_text, unmarked
from kgmerge_assets.write.export_format import LineFormat, PartRows

# IRI stems by prefix in lower case.
Stems = Mapping[str, str]
_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_XSD = "http://www.w3.org/2001/XMLSchema#"
_BIOLINK = biolink.PREFIXES["biolink"]
_PROPERTIES = {
    "name": "http://www.w3.org/2000/01/rdf-schema#label",
    "description": "http://purl.org/dc/terms/description",
}
_DATATYPES: dict[ItemType, str] = {
    "boolean": f"{_XSD}boolean",
    "integer": f"{_XSD}integer",
    "float": f"{_XSD}double",
    "json": f"{_RDF}JSON",
}
_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"}
_END = " .\n"


class NTriplesFormat(LineFormat):
    extension = "nt"

    @cached_property
    def _stems(self) -> Stems:
        return _known_stems(self.prefixes, self.curie_maps)

    def needs(self) -> object:
        return self._stems

    def lines(self, part: PartRows) -> Query:
        used = self.engine.rows(_used_prefixes(part.rows, part.kind, self._stems))
        return _lines(
            part.rows, part.columns, part.kind, {prefix: self._stems[prefix] for (prefix,) in used}, self._stems
        )


def _used_prefixes(rows: Rows, kind: Kind, stems: Stems) -> Query:
    """A query of those of the known prefixes that the rows' IRIs have."""
    ids = f"concat_ws({sql.SEPARATOR}, {', '.join(rows.value(name) for name in (*_ids(kind), 'category'))})"
    return f"""
        with used_ids as (select unnest({sql.items(ids)}) as id from {rows.relation} as t),
        used_prefixes as (select distinct lower({sql.prefix("id")}) as prefix from used_ids)
        select prefix from used_prefixes where {sql.one_of("prefix", stems)} order by prefix"""


def _ids(kind: Kind) -> tuple[str, ...]:
    return tuple(dict.fromkeys(["id", *REQUIRED[kind]]))


def _lines(rows: Rows, columns: Schema, kind: Kind, used: Stems, known: Stems) -> Query:
    """All of a row's triples are one `line`."""
    escaped_ids = {f"__escaped_{name}": _escaped(rows.value(name)) for name in _ids(kind)}
    escaped_ids["__categories"] = f"list_transform({sql.items(rows.value('category'))}, lambda x: {_escaped('x')})"
    terms = {f"__{name}": _iri_term(f"__escaped_{name}", used) for name in _ids(kind)}
    category = f"__id || {sql.text(f' <{_BIOLINK}category> ')} || {_iri_term('x', used)}"
    triples = [
        *(_statement(rows) if kind == "edges" else ()),
        f"array_to_string(list_transform(__categories, lambda x: {category}), {sql.text(_END)})",
        *(
            _literals(name, _property(name, known), column)
            for name, column in columns.items()
            if rows.has(name) and name not in (*_ids(kind), "category")
        ),
    ]
    return f"""
        with with_escaped_ids as (select *, {sql.select_list(escaped_ids)} from {rows.relation} as t),
        with_terms as (select *, {sql.select_list(terms)} from with_escaped_ids)
        select _row, concat_ws({sql.text(_END)}, {", ".join(triples)}) || {sql.text(_END)} as line from with_terms"""


def _statement(rows: Rows) -> list[str]:
    # The plain triple would assert what a negated edge denies.
    asserted = f"coalesce({rows.value('negated')}, 'false') <> 'true'"
    return [
        sql.case([(asserted, "concat_ws(' ', __subject, __predicate, __object)")]),
        f"__id || {sql.text(f' <{_RDF}type> <{_BIOLINK}Association>')}",
        *(f"__id || {sql.text(f' <{_RDF}{name}> ')} || __{name}" for name in REQUIRED["edges"]),
    ]


def _property(name: str, stems: Stems) -> str:
    if name in biolink.LIST_SLOTS | biolink.SINGLE_SLOTS:
        return _PROPERTIES.get(name, _BIOLINK + name)
    return _column_iri(name, stems) or UNKNOWN + quote(name, safe="")


def _literals(name: str, predicate: str, column: Column) -> str:
    """A triple for a value, or for each item of a list. The last one lacks its full stop."""
    value = sql.name(name)
    opening = f"""__id || {sql.text(f' <{predicate}> "')}"""
    closing = f'"^^<{_DATATYPES[column.item]}>' if column.item in _DATATYPES else '"'
    if not column.is_array:
        text = _lexical(single_text(value, column, name), column)
    else:
        items = unmarked(value, column)
        if column.mixed:
            # An item may hold the separator, so it is escaped before the items are joined.
            item = rf"replace({_lexical('__text', column)}, {sql.SEPARATOR}, '\u001F')"
            items = sql.stored(f"list_transform({item_texts(value, column)}, lambda __text: {item})")
        text = items if column.mixed else _lexical(items, column)
        text = f"replace({text}, {sql.SEPARATOR}, {sql.text(closing + _END)} || {opening})"
    return f"{opening} || {text} || {sql.text(closing)}"


def _lexical(text: str, column: Column) -> str:
    if column.item == "float":
        return f"upper({text})"
    for character, escape in _ESCAPES.items() if column.item not in ("boolean", "integer") else ():
        text = f"replace({text}, chr({ord(character)}), {sql.text(escape)})"
    return text


# Turning ids into IRIs.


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


def _known_stems(prefixes: Mapping[str, str], curie_maps: Iterable[Mapping[str, str]]) -> dict[str, str]:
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


def _column_iri(name: str, stems: Stems) -> str | None:
    """The IRI that a column's name stands for, if it is an IRI or a CURIE with a known prefix."""
    prefix, colon, local = name.partition(":")
    if re.match(_IS_IRI, name):
        return _encoded(name)
    return _encoded(stems[prefix.lower()] + local.replace("%", "%25")) if colon and prefix.lower() in stems else None


def _iri_term(identifier: str, stems: Stems) -> str:
    """An expression for an `_escaped` id as an N-Triples IRI. It tries each stem, so pass only those in use."""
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


def _escaped(identifier: str) -> str:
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
