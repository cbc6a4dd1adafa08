"""Small JSON files that change all at once."""

from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from kgmerge_assets.system import durable
from kgmerge_assets.system.paths import AnyPath
from kgmerge_assets.system.remote import Remote

T = TypeVar("T")


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


def parse(shape: type[T], data: bytes | str) -> T:
    parsed: T = _adapter(shape).validate_json(data)  # type: ignore[arg-type]
    return parsed


def load(shape: type[T], path: AnyPath) -> T | None:
    """A cached record, or None if it is missing or damaged."""
    try:
        return parse(shape, path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValidationError):
        return None


def save(record: object, path: AnyPath, *, flushed: bool = False) -> None:
    """Replace a record. The caller holds the build's lock. If `flushed`, it survives a power failure."""
    data = to_json(record, indent=1) + b"\n"
    if isinstance(path, Remote):
        return path.write_bytes(data)
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f"{path.name}.tmp")
    unfinished.write_bytes(data)
    if flushed:
        durable.flush(unfinished)
        durable.rename(unfinished, path)
    else:
        unfinished.replace(path)
