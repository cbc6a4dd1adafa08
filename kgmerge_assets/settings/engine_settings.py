"""Settings under `engine:`."""

import re
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, SecretStr, model_validator

from kgmerge_assets.settings.strict_model import Model

_SIZE = r"(?i)^\s*[0-9.]+\s*([KMGT]i?B|[KMGT])\s*$"


def _as_text(value: object) -> object:
    return str(value).lower() if isinstance(value, int | float) else value


class EngineSettings(Model):
    kind: Literal["duckdb", "spark"] = Field(default="duckdb", description="What runs the stages.")
    memory_limit: str | None = Field(
        default=None, pattern=_SIZE, description="DuckDB's memory, such as `4GB`. The rest spills."
    )
    threads: int | None = Field(default=None, ge=1, description="DuckDB's threads. By default, one per core.")
    master: str | None = Field(default=None, description="Spark's master URL. By default, Spark runs on this machine.")
    remote: SecretStr | None = Field(default=None, description="A Spark Connect address, such as `sc://host:15002`.")
    conf: dict[str, Annotated[SecretStr, BeforeValidator(_as_text)]] = Field(
        default={}, description="Spark's settings."
    )
    tasks: int = Field(default=16, ge=1, description="How many sources or files are handed to Spark at once.")

    @model_validator(mode="after")
    def _names_one_spark(self) -> Self:
        if self.master and self.remote:
            raise ValueError("give `master` or `remote`, not both.")
        if self.remote and not self.remote.get_secret_value().startswith("sc://"):
            raise ValueError("`remote` starts with sc://. Put any other address under `master`.")
        if self.master and self.master.startswith("sc://"):
            raise ValueError("put a Spark Connect address under `remote`.")
        if (self.master or self.remote) and "kind" not in self.model_fields_set:
            raise ValueError("add `kind: spark` to use this cluster.")
        return self

    @property
    def is_cluster(self) -> bool:
        """Whether the work may be done on other machines."""
        return self.kind == "spark" and bool(self.remote or not (self.master or "local").startswith("local"))

    @property
    def secrets(self) -> list[str]:
        """The values that no message may repeat, longest first. Numbers, sizes and switches are none."""
        values = [each.get_secret_value() for each in self.conf.values()]
        values += re.findall(r";[^=;]+=([^;]+)", self.remote.get_secret_value()) if self.remote else []
        hidden = (each for each in values if not re.fullmatch(r"(?i)true|false|[0-9.]{0,5}[a-z]{0,2}", each))
        return sorted(hidden, key=len, reverse=True)
