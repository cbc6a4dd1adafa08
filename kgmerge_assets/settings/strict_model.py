"""The base of all settings: frozen, and strict about unknown keys."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

from kgmerge_assets.model.errors import suggestion

T = TypeVar("T")
_SWITCHES = {"yes": True, "on": True, "no": False, "off": False}


def listed(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


# A list that may also be written as its only item.
Many = Annotated[tuple[T, ...], BeforeValidator(listed)]


class Model(BaseModel):
    """Settings whose unknown keys are errors that suggest the right key."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _checked_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            known = [field.alias or key for key, field in cls.model_fields.items()]
            for key in given:
                if key not in known:
                    hint = suggestion(str(key), known) or f" The keys are: {', '.join(known)}."
                    raise ValueError(f"unknown key '{key}'.{hint}")
            fields = {field.alias or key: field.annotation for key, field in cls.model_fields.items()}
            return {key: _as_expected(value, fields[key]) for key, value in given.items()}
        return given


def _as_expected(value: object, annotation: object) -> object:
    """The project file leaves `no` and `0.50` as text. A setting that wants a switch or a number gets one."""
    if not isinstance(value, str):
        return value
    accepted = _types_in(annotation)
    if value.lower() in _SWITCHES and (bool in accepted or str not in accepted):
        return _SWITCHES[value.lower()]
    if re.fullmatch(r"[0-9]*\.[0-9]+", value) and str not in accepted:
        return float(value)
    return value


def _types_in(annotation: object) -> set[object]:
    if get_origin(annotation) is Literal:
        return set(map(type, get_args(annotation)))
    inner = get_args(annotation)[: 1 if get_origin(annotation) is Annotated else None]
    return set().union(*map(_types_in, inner)) if inner else {annotation}
