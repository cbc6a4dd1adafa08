"""Settings that turn a source's table into nodes or edges."""

from typing import Any

from pydantic import Field, JsonValue, field_validator, model_validator

from kgmerge_assets.settings.locations import Location
from kgmerge_assets.settings.strict_model import Model


class TransformerSettings(Model):
    """Settings under a source's `transformer:`. Plain text stands for `object`."""

    object: str = Field(description="A subclass of `GraphTransformer`, as `module.Class`.")
    kwargs: dict[str, Any] = Field({}, description="Keyword arguments for its methods.")
    files: dict[str, Location] = Field({}, description="Files that it reads, passed as keyword arguments of type Path.")
    batch_size: int | None = Field(None, ge=1, description="The most rows per call, for a row-wise transformer.")

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        return {"object": given} if isinstance(given, str) else given

    @field_validator("files")
    @classmethod
    def _are_files(cls, files: dict[str, Location]) -> dict[str, Location]:
        if any(each.table for each in files.values()):
            raise ValueError("a `table` cannot be passed as a file. Join it to the source's table under `tables:`.")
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
    map_values: dict[str, dict[str, JsonValue]] = Field({}, description="Per column, values and their replacements.")
    add_prefix: dict[str, str] = Field({}, description="Per column, the prefix that its ids lack.")
    constants: dict[str, JsonValue] = Field({}, description="Columns that get one value in every row.")
