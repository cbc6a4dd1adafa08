"""Where an input is: a path or glob, a URL, or a table of the project."""

import glob
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from pydantic import Field, SerializationInfo, field_serializer, field_validator, model_validator

from kgmerge_assets.model.errors import DataError, suggestion
from kgmerge_assets.model.secrets import redacted, without_secrets
from kgmerge_assets.settings.strict_model import Model
from kgmerge_assets.system.http import is_url
from kgmerge_assets.system.remote import Remote, is_remote, without_credentials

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
