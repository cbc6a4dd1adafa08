"""Settings for what cannot be told from a file itself."""

from typing import Literal

from pydantic import Field

from kgmerge_assets.project.model import Model

ColumnType = Literal["text", "integer", "float", "boolean", "json", "list", "integer[]", "float[]"]


class ReadOptions(Model):
    """How to read the files of one source or table."""

    delimiter: str | None = Field(None, description="The character between cells. By default the header decides.")
    quoting: Literal["auto", "none", "csv"] = Field("auto", description="What double quotes mean.")
    encoding: str = Field("utf-8", description="The files' text encoding.")
    list_separator: str | None = Field(None, description="What stands between a list's items, if not `|`.")
    column_types: dict[str, ColumnType] = Field({}, description="Types for columns, by name.")
    malformed: Literal["fail", "reject"] = Field(
        "fail", description="Whether a malformed row fails the build or goes to `rejected_rows`."
    )
    sheet: str | None = Field(None, description="The sheet of an Excel workbook.")
