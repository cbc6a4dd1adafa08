"""What all settings build on: a strict base model, an input's location, and where data came from."""

import re
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SerializationInfo,
    field_serializer,
    field_validator,
    model_validator,
)

from kgmerge_assets.model.attribution import Attribution
from kgmerge_assets.model.errors import suggestion
from kgmerge_assets.model.secrets import redacted, without_secrets
from kgmerge_assets.system.http import is_url
from kgmerge_assets.system.remote import without_credentials

T = TypeVar("T")
SWITCHES = {"yes": True, "on": True, "no": False, "off": False}


def listed(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


# A list that may also be written as its only item.
Many = Annotated[tuple[T, ...], BeforeValidator(listed)]


class Model(BaseModel):
    """Settings whose unknown keys are errors that suggest the right key."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, coerce_numbers_to_str=True)
    # The key that plain text stands for, if text may be written in place of these settings.
    text_key: ClassVar[str | None] = None

    @model_validator(mode="before")
    @classmethod
    def _checked_keys(cls, given: Any) -> Any:
        if isinstance(given, str) and cls.text_key:
            given = {cls.text_key: given}
        if not isinstance(given, dict):
            return given
        types = {field.alias or key: field.annotation for key, field in cls.model_fields.items()}
        for key in given:
            if key not in types:
                hint = suggestion(str(key), list(types)) or f" The keys are: {', '.join(types)}."
                raise ValueError(f"unknown key '{key}'.{hint}")
        return {key: _as_expected(value, types[key]) for key, value in given.items()}

    def given_among(self, keys: Iterable[str]) -> list[str]:
        """Those of these settings that differ from their defaults."""
        return [key for key in keys if getattr(self, key) != type(self).model_fields[key].default]


def _as_expected(value: object, annotation: object) -> object:
    """The project file leaves `no` and `0.50` as text. A setting that wants a switch or a number gets one."""
    if not isinstance(value, str):
        return value
    accepted = _types_in(annotation)
    if value.lower() in SWITCHES and (bool in accepted or str not in accepted):
        return SWITCHES[value.lower()]
    if re.fullmatch(r"[0-9]*\.[0-9]+", value) and str not in accepted:
        return float(value)
    return value


def _types_in(annotation: object) -> set[object]:
    if get_origin(annotation) is Literal:
        return set(map(type, get_args(annotation)))
    inner = get_args(annotation)[: 1 if get_origin(annotation) is Annotated else None]
    return set().union(*map(_types_in, inner)) if inner else {annotation}


class Location(Model):
    """An input. Plain text stands for `file`. A dump hides a URL's credentials, unless it is for a `round_trip`."""

    text_key = "file"
    file: str | None = Field(None, repr=False, description="A path or glob relative to the project file, or a URL.")
    sha256: str | None = Field(None, description="The checksum that the file must have.")
    query: str | None = Field(None, min_length=1, description="For a SQLite or DuckDB file: the `select` to read.")
    table: str | None = Field(None, description="An entry under `tables:`.")

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if bool(self.file) == bool(self.table):
            raise ValueError("give either `file` (a path, a glob or a URL) or `table`.")
        if self.table and (misplaced := self.given_among(["sha256", "query"])):
            raise ValueError(f"`{misplaced[0]}` is for a file. Put it on the table's own entry.")
        return self

    @field_validator("file")
    @classmethod
    def _holds_no_secret(cls, file: str | None) -> str | None:
        return file and without_credentials(file)

    @field_serializer("file")
    def _without_credentials(self, file: str | None, info: SerializationInfo) -> str | None:
        return self.shown if file and not info.round_trip else file

    @property
    def is_whole_file(self) -> bool:
        return not (self.table or self.query)

    @property
    def url(self) -> str | None:
        return self.file if self.file and is_url(self.file) else None

    @property
    def shown(self) -> str:
        """The input's name in messages and manifests."""
        return redacted(self.url) if self.url else without_secrets(self.file or f"table {self.table}")


PublicText = Annotated[str, AfterValidator(without_secrets)]


class AttributionSettings(Model):
    """What a source or an entry under `mappings:` says of its data. It overrides what the files state."""

    version: PublicText | None = Field(default=None, description="The version of the data.")
    license: PublicText | None = Field(default=None, description="Its licence: an SPDX id, a URL or any text.")
    citation: PublicText | None = Field(default=None, description="What to cite for it.")

    @property
    def attribution(self) -> Attribution:
        return Attribution(self.version, self.license, citation=self.citation)
