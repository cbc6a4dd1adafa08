"""The base of all settings: frozen, and strict about unknown keys."""

import glob
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, get_args, get_origin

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
from kgmerge_assets.model.errors import DataError, suggestion
from kgmerge_assets.model.secrets import redacted, without_secrets
from kgmerge_assets.system.http import is_url
from kgmerge_assets.system.remote import Remote, is_remote, without_credentials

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


# FOLDED Where an input is: a path or glob, a URL, or a table of the project.


IsOutput = Callable[[Path | Remote], bool]


class Location(Model):
    """An input. Plain text stands for `file`. A dump hides a URL's credentials, unless it is for a `round_trip`."""

    file: str | None = Field(None, repr=False, description="A path or glob relative to the project file, or a URL.")
    sha256: str | None = Field(None, description="The checksum that the file must have.")
    table: str | None = Field(None, description="An entry under `tables:`.")

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        return {"file": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if bool(self.file) == bool(self.table):
            raise ValueError("give either `file` (a path, a glob or a URL) or `table`.")
        if self.table and self.sha256:
            raise ValueError("`sha256` is for a file. Put it on the table's own entry.")
        return self

    @field_validator("file")
    @classmethod
    def _holds_no_secret(cls, file: str | None) -> str | None:
        return file and without_credentials(file)

    @field_serializer("file")
    def _without_credentials(self, file: str | None, info: SerializationInfo) -> str | None:
        return self.shown if file and not info.round_trip else file

    @property
    def url(self) -> str | None:
        return self.file if self.file and is_url(self.file) else None

    @property
    def shown(self) -> str:
        """The input's name in messages and manifests."""
        return redacted(self.url) if self.url else without_secrets(self.file or f"table {self.table}")


def is_glob(root: Path, pattern: str) -> bool:
    return glob.has_magic(pattern) and not (root / pattern).exists()


def matches(root: Path, pattern: str, is_output: IsOutput) -> list[str]:
    """The existing paths that a path or glob names, spelt as it spells them. A glob passes over kgmerge's outputs."""
    if is_remote(pattern):
        return _remote_matches(pattern, is_output)
    pattern = str(Path(pattern).expanduser()) if pattern.startswith("~") else pattern
    if is_glob(root, pattern):
        found = sorted(path for path in glob.glob(pattern, root_dir=root, recursive=True) if not is_output(root / path))  # noqa: PTH207
        if not found:
            raise DataError(f"{pattern}: no file matches this pattern. Correct it, or remove it.")
        return found
    path = root / pattern
    if not path.exists():
        neighbours = [file.name for file in path.parent.iterdir()] if path.parent.is_dir() else []
        raise DataError(f"{pattern}: there is no such file.{suggestion(path.name, neighbours) or ' Correct the path.'}")
    return [pattern]


def _remote_matches(pattern: str, is_output: IsOutput) -> list[str]:
    if Remote(pattern).version():
        return [pattern]
    if not glob.has_magic(pattern):
        if not Remote(pattern).files():
            raise DataError(f"{pattern}: there is no such file. Correct the URL.")
        return [pattern]
    if not (found := [url for url in Remote(pattern).glob() if not is_output(Remote(url))]):
        raise DataError(f"{pattern}: no file matches this pattern. Correct it, or remove it.")
    return found


# FOLDED Settings that say where data came from. They are published, and change no row.


PublicText = Annotated[str, AfterValidator(without_secrets)]


class AttributionSettings(Model):
    """What a source or an entry under `mappings:` says of its data. It overrides what the files state."""

    version: PublicText | None = Field(default=None, description="The version of the data.")
    license: PublicText | None = Field(default=None, description="Its licence: an SPDX id, a URL or any text.")
    citation: PublicText | None = Field(default=None, description="What to cite for it.")

    @property
    def attribution(self) -> Attribution:
        return Attribution(self.version, self.license, citation=self.citation)
