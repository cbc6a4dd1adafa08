"""The base of all settings: frozen, and strict about unknown keys."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

from kgmerge_assets.model.errors import suggestion

T = TypeVar("T")


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


# A list that may also be written as its only item.
Many = Annotated[tuple[T, ...], BeforeValidator(_listed)]


class Model(BaseModel):
    """Settings whose unknown keys are errors that suggest the right key."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            known = [field.alias or key for key, field in cls.model_fields.items()]
            for key in given:
                if key not in known:
                    hint = suggestion(str(key), known) or f" The keys are: {', '.join(known)}."
                    raise ValueError(f"unknown key '{key}'.{hint}")
        return given
