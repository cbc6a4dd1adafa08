"""Settings under `exports:`."""

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from kgmerge_assets.model.export_formats import EXPORT_FORMATS
from kgmerge_assets.settings.strict_model import Many, Model

if TYPE_CHECKING:
    Format = str
else:
    Format = Literal[*EXPORT_FORMATS]


class ExportSettings(Model):
    formats: Many[Format] = Field(("tsv",), description="The formats to publish beside the database.")
    archive: bool = Field(False, description="Put the KGX node and edge files into one tar file.")
    compress: bool = Field(False, description="Gzip the archive. This implies `archive`.")
    per_source: bool = Field(False, description="Also publish each source's rows, under `sources/`.")
    database: bool = Field(True, description="Publish the DuckDB file.")
