"""Biology's text formats that have no header, or an unusual one: GAF, GPAD, GPI, MITAB, GMT, STRING."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.read.files import chunks
from kgmerge_assets.read.files.block import Block, Job, Malformed, Origin, Request
from kgmerge_assets.read.files.streams import Member
from kgmerge_assets.read.parsers.format_reader import Reader
from kgmerge_assets.read.parsers.stray_rows import COMMENT
from kgmerge_assets.settings.read_options import ReadOptions

_GPAD_END = "go_id reference evidence with_from interacting_taxon date assigned_by annotation_extension"
_GPI = "db_object_id db_object_symbol db_object_name db_object_synonym db_object_type taxon"
# By format and version. Each GAF version only adds columns to the one before.
_GO_COLUMNS = {
    "gaf": "db db_object_id db_object_symbol qualifier go_id reference evidence with_from aspect db_object_name "
    "db_object_synonym db_object_type taxon date assigned_by annotation_extension gene_product_form_id",
    "gpad 1.0": f"db db_object_id qualifier {_GPAD_END} gene_product_form_id",
    "gpad 1.1": f"db db_object_id qualifier {_GPAD_END} annotation_properties",
    "gpad 1.2": f"db db_object_id qualifier {_GPAD_END} annotation_properties",
    "gpad 2.0": f"db_object_id negation relation {_GPAD_END} annotation_properties",
    "gpi 1.1": f"{_GPI} parent_object_id db_xref properties",
    "gpi 1.2": f"db {_GPI} parent_object_id db_xref properties",
    "gpi 2.0": f"{_GPI} encoded_by parent_protein complex_members db_xref properties",
}
_GO_EXTENSIONS = ("gaf", "gpad", "gpa", "gpi")
_GO_PREAMBLE = re.compile(rb"(?:\s*![^\n]*\n)*")
_GO_VERSION = re.compile(rb"^![ \t]*(gaf|gpad?|gpi)-version:[ \t]*([0-9.]*)", re.M | re.I)
# Version 2.5 has the first 15, 2.6 has 36, 2.7 has 42 and 2.8 has all.
_MITAB_COLUMNS = """
    id_a id_b alt_ids_a alt_ids_b aliases_a aliases_b detection_methods first_authors publications taxon_a taxon_b
    interaction_types source_databases interaction_ids confidence
    expansion_methods biological_role_a biological_role_b experimental_role_a experimental_role_b type_a type_b
    xrefs_a xrefs_b interaction_xrefs annotations_a annotations_b interaction_annotations host_organisms parameters
    creation_date update_date checksum_a checksum_b interaction_checksum negative
    features_a features_b stoichiometry_a stoichiometry_b identification_method_a identification_method_b
    biological_effect_a biological_effect_b causal_mechanism causal_statement"""
_MITAB_HEADER = re.compile(rb"#?[ \t]*(?:ID(?:\(s\))? interactor A|uidA)\t", re.I)
# Two ids, and a term of the PSI-MI ontology as the method or the type of interaction.
_MITAB_ROW = re.compile(rb'(?=[^\t\n]*:)(?:[^\t\n]*\t){6}(?:(?:[^\t\n]*\t){5})?(?:psi-mi:"?)?MI:[0-9]{4}')
_STRING_HEADER = re.compile(rb"(?:protein1 protein2|group1 group2) ")

# The extensions of those that `DelimitedReader` reads.
EXTENSIONS = (*_GO_EXTENSIONS, "mitab")


def with_implied_options(request: Request, start: bytearray, extension: str, label: str) -> Request:
    """The request with the settings that a file's format implies, going by its first lines. The user's own stay."""
    options, preamble = request.options, _GO_PREAMBLE.match(start)
    assert preamble
    first_line = start[: start.find(b"\n")]
    implied: dict[str, object] = {}
    if (stated := _GO_VERSION.search(preamble[0])) or extension in _GO_EXTENSIONS:
        request = replace(request, comment_mark="!")
        implied = {"delimiter": "\t", "quoting": "none"}
        if not options.header_row:
            # `columns` takes the place of the line at `header_row`, and all above it is skipped.
            implied["header_row"] = preamble[0].count(b"\n") or None
            name, version = (word.decode().lower() for word in stated.groups()) if stated else (extension, "")
            implied["columns"] = options.column_names or _go_columns(name, version, label)
    elif _MITAB_HEADER.match(first_line):
        implied = {"delimiter": "\t", "header_row": 1}
    elif _MITAB_ROW.match(first_line) and first_line.count(b"\t") >= 14 and not options.header_row:
        implied = {"delimiter": "\t", "columns": tuple(_MITAB_COLUMNS.split()[: first_line.count(b"\t") + 1])}
    elif _STRING_HEADER.match(first_line):
        implied = {"delimiter": " "}
    unset = {key: value for key, value in implied.items() if getattr(options, key) in (None, "auto")}
    return replace(request, options=options.model_copy(update=unset))


def _go_columns(name: str, version: str, label: str) -> tuple[str, ...]:
    name = "gpad" if name == "gpa" else name
    if names := _GO_COLUMNS.get(name) or _GO_COLUMNS.get(f"{name} {version}"):
        return tuple(names.split())
    cause = f"its version, {version}, is not known" if version else f"it has no `!{name}-version:` line"
    raise DataError(f"{label} is a {name.upper()} file, but {cause}. Name its columns with the setting `columns`.")


class GmtReader(Reader):
    """Each line is a gene set: its name, a description, and any number of genes."""

    extensions = ("gmt",)

    def jobs(self, member: Member, origin: Origin, request: Request) -> Iterator[Job]:
        if len(request.options.column_names) not in (0, 3):
            raise DataError(f"{member.label}: a GMT file has a name, a description and genes. Give three `columns`.")
        for chunk in chunks.line_chunks(chunks.utf8(member, request.options.encoding), member.label):
            yield partial(_gene_sets, chunk, origin, request.options)


def _gene_sets(chunk: chunks.Chunk, origin: Origin, options: ReadOptions) -> Block:
    chunk.check_text(origin.label)
    lines, numbers = chunks.filled_lines(chunk)
    sets, set_aside = {}, []
    for number, line in zip(numbers.tolist(), lines.to_pylist(), strict=True):
        cells = [cell.strip() for cell in line.decode().split("\t")]
        if options.comments and line.startswith(b"#"):
            set_aside.append(Malformed(origin.rows(number), COMMENT, line.decode().rstrip()))
        elif len(cells) < 2:
            set_aside.append(origin.malformed(number, "the line has no tab", "Put tabs between cells", line, options))
        else:
            sets[number] = cells
    columns = [
        pa.array([cells[0] for cells in sets.values()], pa.string()),
        pa.array([cells[1] or None for cells in sets.values()], pa.string()),
        pa.array([list(filter(None, cells[2:])) for cells in sets.values()], pa.list_(pa.string())),
    ]
    names = options.column_names or ("gene_set", "description", "genes")
    return Block(origin, origin.rows(np.fromiter(sets, np.int64)), names, columns, set_aside)
