"""Settings under `releases:`."""

from typing import Literal

from pydantic import Field, field_validator

from kgmerge_assets.settings.strict_model import Model


class ReleaseSettings(Model):
    """The history of releases."""

    keep: int | Literal["all"] = Field(
        default=3, description="How many dated releases are kept, the current one included, or `all`."
    )

    @field_validator("keep", mode="before")
    @classmethod
    def _is_a_count(cls, given: object) -> object:
        if given != "all" and not (str(given).isdecimal() and int(str(given)) > 0):
            raise ValueError("write a whole number from 1 up, or `all`.")
        return given
