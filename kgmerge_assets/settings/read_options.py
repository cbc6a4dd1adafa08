"""Settings for what cannot be told from a file itself."""

import codecs
import string
from collections.abc import Iterable
from typing import Any, Literal, Self

from pydantic import Field, PrivateAttr, field_validator, model_validator

from kgmerge_assets.model.schema import KINDS, Kind
from kgmerge_assets.settings.locations import Location
from kgmerge_assets.settings.strict_model import Model

ColumnType = Literal["text", "integer", "float", "boolean", "json", "list", "integer[]", "float[]"]
# The names themselves, or a file that holds them.
Columns = tuple[str, ...] | Location


class ReadOptions(Model):
    """How to read the files of one source or table."""

    format: str | None = Field(default=None, description="The files' format, if their names and content mislead.")
    delimiter: str | None = Field(
        default=None, description="The character between cells. By default the header decides."
    )
    columns: Columns | dict[Kind, Columns] | None = Field(
        default=None, description="The names for files that have no header, or a file that holds them."
    )
    header_row: int | None = Field(default=None, ge=1, description="The line or row that the header is on.")
    comments: bool = Field(default=True, description="Whether a row that starts with `#` is set aside.")
    quote: str | None = Field(default=None, description="The character around quoted cells, if not the double quote.")
    quoting: Literal["auto", "none", "csv"] = Field(default="auto", description="What quotes mean.")
    encoding: str = Field(default="utf-8", description="The files' text encoding.")
    list_separator: str | None = Field(
        default=None, min_length=1, description="What stands between a list's items, if not `|`."
    )
    column_types: dict[str, ColumnType] = Field(default={}, description="Types for columns, by name.")
    malformed: Literal["fail", "reject"] = Field(
        default="fail", description="Whether a malformed row fails the build or goes to `rejected_rows`."
    )
    sheet: str | None = Field(default=None, description="The sheet of an Excel workbook.")
    category: str | None = Field(default=None, min_length=1, description="The category of an ontology's terms.")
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
        return tuple(dict.fromkeys(each for each in map(self.columns_of, KINDS) if isinstance(each, Location)))

    @field_validator("columns", mode="before")
    @classmethod
    def _names_or_a_file(cls, given: Any) -> Any:
        is_by_kind = isinstance(given, dict) and given.keys() <= set(KINDS)
        for each in given.values() if is_by_kind else [] if given is None else [given]:
            is_names = isinstance(each, list | tuple) and each and all(isinstance(n, str | int | float) for n in each)
            if not (is_names or isinstance(each, str | Location) or (isinstance(each, dict) and each.get("file"))):
                raise ValueError("must be a list of names or a header file, or one of those under `nodes` and `edges`")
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
