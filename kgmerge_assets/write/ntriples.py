"""RDF N-Triples in kgx's shape: a node's values hang on its IRI, and an edge's on a resource that reifies it."""

from functools import cached_property
from urllib.parse import quote

from kgmerge_assets import biolink
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import REQUIRED, Column, ItemType, Kind, Schema
from kgmerge_assets.model.sql import Query
from kgmerge_assets.model.typed import item_texts, single_text, unmarked
from kgmerge_assets.write.export_format import LineFormat, PartRows
from kgmerge_assets.write.iris import UNKNOWN, Stems, column_iri, escaped_id, iri_term, known_stems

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
        return known_stems(self.prefixes, self.curie_maps)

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
    escaped_ids = {f"__escaped_{name}": escaped_id(rows.value(name)) for name in _ids(kind)}
    escaped_ids["__categories"] = f"list_transform({sql.items(rows.value('category'))}, lambda x: {escaped_id('x')})"
    terms = {f"__{name}": iri_term(f"__escaped_{name}", used) for name in _ids(kind)}
    category = f"__id || {sql.text(f' <{_BIOLINK}category> ')} || {iri_term('x', used)}"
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
    return column_iri(name, stems) or UNKNOWN + quote(name, safe="")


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
