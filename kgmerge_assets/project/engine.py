"""Settings under `engine:`."""

from typing import Literal

from pydantic import Field

from kgmerge_assets.project.model import Model

_SIZE = r"(?i)^\s*[0-9.]+\s*([KMGT]i?B|[KMGT])\s*$"


class EngineSettings(Model):
    kind: Literal["duckdb"] = Field("duckdb", description="What runs the stages.")
    memory_limit: str | None = Field(
        None, pattern=_SIZE, description="DuckDB's memory, such as `4GB`. The rest spills."
    )
    threads: int | None = Field(None, ge=1, description="DuckDB's threads. By default, one per core.")
