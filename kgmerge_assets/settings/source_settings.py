"""Settings of one entry under `sources:`: its files, how to read them, and how to turn a table into KGX."""

import codecs
import string
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, JsonValue, PrivateAttr, StringConstraints, field_validator, model_validator

from kgmerge_assets.model.attribution import Attribution
from kgmerge_assets.model.schema import KINDS, Kind
from kgmerge_assets.settings.base import AttributionSettings, Location, Many, Model, PublicText, listed

ColumnType = Literal["text", "integer", "float", "boolean", "json", "list", "integer[]", "float[]"]
# The names themselves, or a file that holds them.
Columns = tuple[str, ...] | Location
ProvenanceColumn = Literal[
    "provided_by",
    "knowledge_source",
    "primary_knowledge_source",
    "original_knowledge_source",
    "aggregator_knowledge_source",
    "supporting_data_source",
]
PROVENANCE_COLUMNS: tuple[str, ...] = get_args(ProvenanceColumn)
# As a value under `provenance`, this stands for the name of the row's file.
FILE_MARK = "{file}"
EdgeIds = Literal["keep", "derive"]
# In a command's words, it stands for the folder that the command is to write into.
OUTPUT = "{output}"


class ReadOptions(Model):
    """How to read the files of one source or table."""

    format: str | None = Field(
        default=None,
        description="The files' format, if their names and content mislead: an extension like `csv`, or `obographs`.",
    )
    delimiter: str | None = Field(
        default=None, description="The character between cells, or `tab`. By default the header decides."
    )
    columns: Columns | dict[Kind, Columns] | None = Field(
        default=None, description="The names for files that have no header, or a file that holds them."
    )
    header_row: int | None = Field(
        default=None, ge=1, description="The header's line, or its row in a sheet. Everything above it is skipped."
    )
    comments: bool = Field(default=True, description="Whether a row that starts with `#` is set aside.")
    quote: str | None = Field(
        default=None,
        description="The character around quoted cells, if not the double quote. A TSV then follows the rules of CSV.",
    )
    quoting: Literal["auto", "none", "csv"] = Field(
        default="auto",
        description="With `none`, quotes are ordinary characters. With `csv`, a quoted cell may hold the delimiter, "
        "also in a TSV.",
    )
    encoding: str = Field(
        default="utf-8", description="The files' text encoding, such as `cp1252` or `utf-16`. It is never guessed."
    )
    list_separator: str | None = Field(
        default=None, min_length=1, description="What stands between a list's items, if not `|`."
    )
    column_types: dict[str, ColumnType] = Field(
        default={}, description="Types for columns, by name. A value that does not fit fails the build."
    )
    malformed: Literal["fail", "reject"] = Field(
        default="fail", description="Whether a malformed row fails the build or goes to `rejected_rows`."
    )
    sheet: str | None = Field(default=None, description="The sheet of an Excel workbook.")
    category: str | None = Field(default=None, min_length=1, description="The category of an ontology's terms.")
    provenance: dict[ProvenanceColumn, str] | None = Field(
        default=None, description="What fills empty provenance, in place of the source's name in `provided_by`."
    )
    options: dict[str, Any] = Field(default={}, description="The settings of the plug-in that `format` names.")
    _stems: tuple[tuple[str, str], ...] = PrivateAttr(default=())

    @property
    def stems(self) -> tuple[tuple[str, str], ...]:
        """The project's prefixes with their IRI stems. An ontology's reader needs them, since it shortens IRIs."""
        return self._stems

    def with_stems(self, stems: Iterable[tuple[str, str]]) -> Self:
        options = self.model_copy()
        options._stems = tuple(stems)
        return options

    @property
    def column_names(self) -> tuple[str, ...]:
        """The names that `columns` lists. A header file has to be read into such a list first."""
        return self.columns if isinstance(self.columns, tuple) else ()

    def columns_of(self, kind: Kind | None) -> Columns | None:
        if isinstance(self.columns, dict):
            return self.columns.get(kind) if kind else None
        return self.columns

    @property
    def header_files(self) -> tuple[Location, ...]:
        return tuple(dict.fromkeys(columns for columns in map(self.columns_of, KINDS) if isinstance(columns, Location)))

    @field_validator("columns", mode="before")
    @classmethod
    def _names_or_a_file(cls, given: Any) -> Any:
        is_by_kind = isinstance(given, dict) and given.keys() <= set(KINDS)
        for columns in given.values() if is_by_kind else [] if given is None else [given]:
            is_names = (
                isinstance(columns, list | tuple) and columns and all(isinstance(n, str | int | float) for n in columns)
            )
            if not (
                is_names or isinstance(columns, str | Location) or (isinstance(columns, dict) and columns.get("file"))
            ):
                raise ValueError("must be a list of names or a header file, or one of those under `nodes` and `edges`")
            if isinstance(columns, dict) and columns.get("query"):
                raise ValueError("a header file takes no `query`")
        return given

    @field_validator("quote")
    @classmethod
    def _one_mark(cls, given: str | None) -> str | None:
        if given is not None and (len(given) != 1 or given not in string.punctuation):
            raise ValueError('must be one punctuation mark, such as "\'". For no quotes, set `quoting: none`')
        return given

    @model_validator(mode="after")
    def _quote_is_no_delimiter(self) -> Self:
        if self.quote and self.quote in (self.delimiter or ",;|"):
            raise ValueError("`quote` must differ from the delimiter. Correct it, or set `delimiter`.")
        return self

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, given: str | None) -> str | None:
        delimiter = "\t" if given in ("\\t", "tab", "TAB") else given
        if delimiter is not None and (len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0'):
            raise ValueError("must be one ASCII character other than a quote or a line end, or the word tab")
        return delimiter

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, given: str) -> str:
        try:
            "".encode(given)
        except (LookupError, UnicodeError):
            raise ValueError(f"'{given}' is no text encoding. Try utf-8, cp1252 or utf-16") from None
        return codecs.lookup(given).name


class TransformerSettings(Model):
    """Settings under a source's `transformer:`. Plain text stands for `object`."""

    text_key = "object"
    object: str = Field(
        description="A subclass of `GraphTransformer`, as `module.Class`, in the project's folder or installed."
    )
    kwargs: dict[str, Any] = Field(
        {}, description="Keyword arguments for its methods. The class is created without any."
    )
    files: dict[str, Location] = Field(
        {},
        description="Files or URLs that it reads, passed as keyword arguments of type Path. "
        "The manifest lists them, and the sensor watches them.",
    )
    batch_size: int | None = Field(
        None, ge=1, description="The most rows per call, to bound memory. No call may rely on an earlier one."
    )

    @field_validator("files")
    @classmethod
    def _are_files(cls, files: dict[str, Location]) -> dict[str, Location]:
        if not all(location.is_whole_file for location in files.values()):
            raise ValueError(
                "a `table` or `query` cannot be passed as a file. Join it to the source's under `tables:`."
            )
        return files

    @field_validator("object")
    @classmethod
    def _is_dotted(cls, given: str) -> str:
        words = given.replace(":", ".").split(".")
        if len(words) < 2 or not all(word.isidentifier() for word in words):
            raise ValueError(f"'{given}' is not like `my_transformers.Lab`: a module, a dot and a class.")
        return ".".join(words)


class TransformSettings(Model):
    """Settings under a source's `transform_nodes:` or `transform_edges:`, applied in this order."""

    sql: str | None = Field(None, description="A DuckDB query over the table `input`. It runs before any transformer.")
    rename: dict[str, str] = Field({}, description="Columns, each with its new name.")
    map_values: dict[str, dict[str, JsonValue]] = Field(
        {}, description="Per column, values and their replacements. Other values stay, and `null` empties a cell."
    )
    add_prefix: dict[str, str] = Field({}, description="Per column, the prefix that its ids lack.")
    constants: dict[str, JsonValue] = Field(
        {}, description="Columns that get one value in every row, in place of any that they had."
    )


_Term = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[^\x00-\x1f]+$")]


class ProvenanceSettings(Model):
    """Values for the edges that have none of their own."""

    primary_knowledge_source: _Term | None = Field(
        default=None, description="Who made the edges' statements, such as `infores:go`."
    )
    knowledge_level: _Term | None = Field(default=None, description="Their level, such as `knowledge_assertion`.")
    agent_type: _Term | None = Field(default=None, description="What made them, such as `manual_agent`.")

    @property
    def edge_provenance(self) -> dict[str, str]:
        return {key: getattr(self, key) for key in self.given_among(ProvenanceSettings.model_fields)}


class SourceDefaults(ProvenanceSettings):
    """Settings under `defaults:`, for each source that does not give its own."""

    license: PublicText | None = Field(default=None, description="The licence of files that state none.")


class CommandSettings(Model):
    """The keys of a source whose files are written by a program."""

    command: tuple[str, ...] = Field(
        (), repr=False, description="A program and its arguments, which write KGX files into `{output}`."
    )
    folder: str = Field(".", description="The folder that the command runs in.")
    command_inputs: Many[Location] = Field(
        (), alias="inputs", description="The files, folders, globs and URLs whose changes make the command run again."
    )
    timeout: float | None = Field(None, gt=0, description="The seconds after which the command is stopped.")

    @field_validator("command", mode="before")
    @classmethod
    def _is_words(cls, given: Any) -> Any:
        if not isinstance(given, list | tuple) or not all(isinstance(word, str | int | float) for word in given):
            raise ValueError(f'must be a list of words, such as [python, ingest.py, "{OUTPUT}"], with those quotes')
        return given

    @model_validator(mode="after")
    def _command_is_complete(self) -> Self:
        if not self.command:
            if self.folder != "." or self.command_inputs or self.timeout:
                raise ValueError(
                    "`folder`, `inputs` and `timeout` are for a `command`. Name files under `nodes` and `edges`."
                )
            return self
        if not any(OUTPUT in word for word in self.command):
            raise ValueError(f'`command` needs "{OUTPUT}" among its words, for the folder that it is to write into.')
        if any("\0" in word for word in self.command):
            raise ValueError("no program takes a word with a null character. Remove it from `command`.")
        if not self.command_inputs or any(location.table for location in self.command_inputs):
            raise ValueError("a `command` needs `inputs`: the files or URLs whose changes make it run again.")
        return self


class SourceSettings(CommandSettings, ReadOptions, AttributionSettings, ProvenanceSettings):
    """A source's inputs, and how to read them."""

    nodes: Many[Location] = Field((), description="Its node files.")
    edges: Many[Location] = Field((), description="Its edge files.")
    ontology: Many[Location] = Field((), exclude=True, description="Ontology files, which give nodes and edges.")
    transformer: TransformerSettings | None = Field(None, description="Python that turns its tables into KGX.")
    transform_nodes: TransformSettings | None = Field(None, description="Steps that turn its table into nodes.")
    transform_edges: TransformSettings | None = Field(None, description="Steps that turn its table into edges.")
    edge_ids: EdgeIds | None = Field(None, description="Overrides the project's `edge_ids`.")
    attach: bool = Field(False, description="Keep only its edges that touch other sources' nodes, and their ends.")
    url: PublicText | None = Field(default=None, description="Its home page. Nothing is fetched from there.")

    @model_validator(mode="before")
    @classmethod
    def _ontologies_give_both_kinds(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not given.get("ontology"):
            return given
        files = listed(given["ontology"])
        return given | {kind: [*files, *listed(given.get(kind, []))] for kind in KINDS if given.get(kind) != []}

    @model_validator(mode="after")
    def _category_is_for_an_ontology(self) -> Self:
        names = [location.shown.lower() for location in self.nodes]
        if self.category and not (
            self.ontology or self.command or any(".obo" in name or ".json" in name for name in names)
        ):
            raise ValueError("`category` is for an `ontology`. For a table, put it under `transform_nodes.constants`.")
        return self

    @model_validator(mode="after")
    def _has_input(self) -> Self:
        if not (self.nodes or self.edges or self.command):
            raise ValueError("a source needs `nodes`, `edges` or both, or an `ontology` or a `command`.")
        for kind in KINDS:
            if self.steps(kind) and self.declines(kind):
                raise ValueError(f"`transform_{kind}` has nothing to work on, since `{kind}` is empty. Remove one.")
        return self

    @property
    def attribution(self) -> Attribution:
        return super().attribution | Attribution(url=self.url)

    def with_defaults(self, defaults: SourceDefaults) -> Self:
        """The source with the provenance that it leaves out. A `null` of its own stays."""
        own = {*self.model_fields_set, *(self.provenance or ())}
        unset = {key: value for key, value in defaults.edge_provenance.items() if key not in own}
        return self.model_copy(update=unset)

    def inputs(self, kind: Kind) -> tuple[Location, ...]:
        return self.nodes if kind == "nodes" else self.edges

    def steps(self, kind: Kind) -> TransformSettings | None:
        return self.transform_nodes if kind == "nodes" else self.transform_edges

    def declines(self, kind: Kind) -> bool:
        """Whether the entry says `nodes: []` or `edges: []`, so that no transformer is asked for that kind."""
        return kind in self.model_fields_set and not self.inputs(kind)

    @property
    def locations(self) -> tuple[Location, ...]:
        """Everything that it reads, other than code and the local files of its command."""
        transformer_files = self.transformer.files.values() if self.transformer else ()
        urls = (location for location in self.command_inputs if "://" in (location.file or ""))
        return (*self.nodes, *self.edges, *self.header_files, *transformer_files, *urls)

    @property
    def tables(self) -> list[str]:
        return list(dict.fromkeys(location.table for location in self.locations if location.table))
