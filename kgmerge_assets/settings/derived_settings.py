"""Settings under `derived:`."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, Field, model_validator

from kgmerge_assets.settings.select_statement import Select, parsed_select
from kgmerge_assets.settings.strict_model import Many, Model
from kgmerge_assets.settings.table_settings import TableFormat


def _one_select(text: str) -> str:
    parsed_select(text)
    return text


class DerivedSettings(Model):
    """A table that one query makes of the release's other tables."""

    sql: Annotated[str, AfterValidator(_one_select)] = Field(
        description="One `select` over the release's tables and earlier derived ones."
    )
    export: Many[TableFormat] = Field((), description="The formats in which it is also published, under `tables/`.")
    escape_formulas: bool = Field(True, description="In a CSV export, put `'` before text that looks like a formula.")

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        return {"sql": given} if isinstance(given, str) else given

    @property
    def select(self) -> Select:
        return parsed_select(self.sql)


def _usable_in_sql(tables: dict[str, DerivedSettings]) -> dict[str, DerivedSettings]:
    names = [name.lower() for name in tables]
    for name in tables:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
            raise ValueError(f"'{name}' cannot name a table. Use letters, digits and '_', and start with a letter.")
        if names.count(name.lower()) > 1:
            raise ValueError(f"two tables are named '{name}', since SQL ignores letter case. Rename one.")
    return tables


DerivedTables = Annotated[dict[str, DerivedSettings], AfterValidator(_usable_in_sql)]
