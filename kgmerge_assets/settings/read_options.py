"""Settings for what cannot be told from a file itself."""

import codecs
from typing import Literal

from pydantic import Field, field_validator

from kgmerge_assets.settings.strict_model import Model

ColumnType = Literal["text", "integer", "float", "boolean", "json", "list", "integer[]", "float[]"]


class ReadOptions(Model):
    """How to read the files of one source or table."""

    format: str | None = Field(default=None, description="The files' format, if their names and content mislead.")
    delimiter: str | None = Field(
        default=None, description="The character between cells. By default the header decides."
    )
    quoting: Literal["auto", "none", "csv"] = Field(default="auto", description="What double quotes mean.")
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
