"""A file or folder at `s3://` or another fsspec URL. fsspec loads only when one is used.

`UPath` cannot take its place: it drops the host from `sftp://` and `abfs://` URLs, takes a failed request for a missing
file, reads a name as a glob when it removes it, and has no conditional writes.
"""

import errno
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import IO, Any, Literal

from kgmerge_assets.model.errors import DataError, KgmergeError, UsageError, address
from kgmerge_assets.model.secrets import VARIABLE

# These have no folders to make, and replace an object in one step.
_OBJECT_STORES = ("s3", "s3a", "gs", "gcs", "az", "abfs", "abfss")
# How long to wait before each new try of a conditional write that overlapped with another.
_RETRY_SECONDS = (0.1, 0.5, 2.0, 0.0)
_VERSION_KEYS = ("ETag", "etag", "generation", "mtime", "LastModified", "last_modified", "created")


def is_remote(text: str) -> bool:
    """Whether this is an fsspec URL. HTTP is not: `inputs/downloads.py` fetches that."""
    return bool(re.match(r"(?i)(?!https?:)[a-z][a-z0-9+.-]+://", text))


def url_of(path: Path) -> str | None:
    """The URL that a path was made from, if any. `Path` turns its `://` into `:/`."""
    match = re.fullmatch(r"([A-Za-z][A-Za-z0-9+.-]+):/(.+)", path.as_posix())
    url = f"{match[1]}://{'/' * (match[1] == 'file')}{match[2]}" if match else ""
    return url if is_remote(url) else None


def without_credentials(text: str) -> str:
    """A validator. Such URLs are shown and recorded as they are written, so they must hold no secret."""
    # A URL that is pasted into quotes often brings a space with it.
    text = text.strip() if "://" in text else text
    written = re.sub(rf":{VARIABLE.pattern}(?=@)", "", text)
    if is_remote(text) and re.search(r"://[^/@]*:[^@]*@|\?[^/]*=", written):
        raise ValueError("this URL holds a password or a token. Write ${NAME} for it, and set it in the environment.")
    return text


@dataclass(frozen=True)
class Version:
    """What a listing says of a file. `tag` changes whenever the file is written."""

    size: int
    tag: str

    @classmethod
    def of(cls, info: dict[str, Any]) -> "Version":
        # Some stores quote an ETag in a header, and not in a listing.
        return cls(info["size"], str(next((info[key] for key in _VERSION_KEYS if info.get(key)), "")).strip('"'))


@dataclass(frozen=True, order=True)
class Remote:
    """Its methods that `Path` has too mean the same, so most code takes either."""

    url: str

    def __str__(self) -> str:
        return self.url

    @property
    def name(self) -> str:
        return self.url.rstrip("/").rpartition("/")[2]

    @property
    def parent(self) -> "Remote":
        return Remote(self.url.rstrip("/").rpartition("/")[0])

    def resolve(self) -> "Remote":
        return Remote(self.url.rstrip("/"))

    def mkdir(self, parents: bool = False, exist_ok: bool = False) -> None:
        """A folder comes with its first file."""

    def is_file(self) -> bool:
        return self.version() is not None

    def is_dir(self) -> bool:
        with self.reached() as (system, path):
            return bool(system.isdir(path))

    def iterdir(self) -> list["Remote"]:
        with self.reached() as (system, path), suppress(FileNotFoundError):
            names = (name.rstrip("/").removeprefix(f"{path}/") for name in system.ls(path, detail=False))
            return [self / name for name in names if name != path and stays_inside(name)]
        return []

    def size(self) -> int:
        with self.reached() as (system, path):
            return int(system.size(path))

    @contextmanager
    def open(self, mode: Literal["rb", "wb"]) -> Iterator[IO[bytes]]:
        with self.reached() if mode == "rb" else self._writing() as (system, path), system.open(path, mode) as file:
            yield file

    def read_bytes(self) -> bytes:
        with self.reached() as (system, path), suppress(FileNotFoundError):
            return bytes(system.cat_file(path))
        raise FileNotFoundError(errno.ENOENT, "No such file", self.url)

    def write_bytes(self, data: bytes) -> None:
        """Write the file all at once."""
        with self._writing() as (system, path):
            if self.scheme in _OBJECT_STORES:
                system.pipe_file(path, data)
            else:
                system.pipe_file(f"{path}.tmp", data)
                system.mv(f"{path}.tmp", path)

    def __truediv__(self, name: str) -> "Remote":
        return Remote(f"{self.url.rstrip('/')}/{name}")

    @property
    def scheme(self) -> str:
        return self.url.partition("://")[0].lower()

    def holds(self, url: str) -> bool:
        return f"{url}/".startswith((self / "").url)

    @contextmanager
    def reached(self) -> Iterator[tuple[Any, str]]:
        """The file system and the path in it. An error in the block becomes a message that holds no secret."""
        from fsspec.core import url_to_fs

        try:
            system, path = url_to_fs(address(self.url))
        except (ImportError, ValueError) as error:
            advice = "Run `pip install s3fs`" if self.scheme in ("s3", "s3a") else str(error).rstrip(".")
            raise UsageError(f"{self.url}: {self.scheme}:// URLs cannot be read here. {advice}.") from None
        # A process that lives on, as Dagster's does, must see what others have written since.
        system.dircache.use_listings_cache = False
        try:
            yield system, path.rstrip("/")
        except KgmergeError:
            raise
        # File systems are plug-ins, and their errors have no common base.
        except Exception as error:  # noqa: BLE001
            cause = _without_secrets(f"{type(error).__name__}: {error}").replace("\n", " ")[:400].rstrip(".")
            raise DataError(f"{self.url}: {cause}. Check the URL, and the credentials in the environment.") from None

    def version(self) -> Version | None:
        """None unless this is a file."""
        with self.reached() as (system, path), suppress(FileNotFoundError):
            info = system.info(path)
            return Version.of(info) if info["type"] == "file" else None
        return None

    def files(self) -> dict[str, Version]:
        """Every file below this folder, by its path from here. Names that would lead out of a folder are left out."""
        with self.reached() as (system, path):
            listing = system.find(path, detail=True)
        below = {name.removeprefix(f"{path}/"): info for name, info in listing.items() if name.startswith(f"{path}/")}
        return {name: Version.of(info) for name, info in sorted(below.items()) if stays_inside(name)}

    def versions(self) -> dict[str, Version]:
        """The version of each file below this folder. A single file's is given under an empty name."""
        return {"": own} if (own := self.version()) else self.files()

    def glob(self) -> list[str]:
        """The URLs that this one matches as a pattern."""
        start = re.split(r"[*?\[]", self.url)[0].rpartition("/")[0]
        with Remote(start).reached() as (_, base), self.reached() as (system, pattern):
            return sorted(start + name.removeprefix(base) for name in system.glob(pattern))

    def download(self, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        with self.reached() as (system, path):
            system.get_file(path, str(target))

    def upload(self, source: Path) -> None:
        with self._writing() as (system, path):
            system.put_file(str(source), path)

    def copy_from(self, other: "Remote") -> None:
        """Copy within one store, which spares the transfer."""
        with other.reached() as (_, source), self._writing() as (system, path):
            system.cp_file(source, path)

    def write_if(self, expected: Version | None, data: bytes) -> bool:
        """Write the file if it still has this version, or for None if it is absent. Returns whether it was written.

        Only S3 can compare versions. Other stores then write the file regardless.
        """
        if expected and not self.scheme.startswith("s3"):
            self.write_bytes(data)
            return True
        condition = {"IfMatch": f'"{expected.tag}"'} if expected else {"mode": "create"}
        with self._writing() as (system, path):
            for seconds in _RETRY_SECONDS:
                try:
                    system.pipe_file(path, data, **condition)
                    return True
                except OSError as error:
                    response = getattr(error.__cause__, "response", {})
                    status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
                    if isinstance(error, FileExistsError) or status == HTTPStatus.PRECONDITION_FAILED:
                        return False
                    if status != HTTPStatus.CONFLICT:
                        raise
                    time.sleep(seconds)
        return False

    def remove(self) -> None:
        with self.reached() as (system, path), suppress(FileNotFoundError):
            system.rm_file(path)

    def remove_all(self) -> None:
        """Remove the file, or the folder with all that is in it. fsspec's own way would read the path as a glob."""
        with self.reached() as (system, path):
            listing = system.find(path, withdirs=self.scheme not in _OBJECT_STORES, detail=True)
            for name in sorted(listing, reverse=True):
                with suppress(FileNotFoundError):
                    (system.rmdir if listing[name]["type"] == "directory" else system.rm_file)(name)

    @contextmanager
    def _writing(self) -> Iterator[tuple[Any, str]]:
        with self.reached() as (system, path):
            if self.scheme not in _OBJECT_STORES:
                system.makedirs(path.rpartition("/")[0], exist_ok=True)
            yield system, path


def stays_inside(name: str) -> bool:
    return not {"", ".", ".."} & set(re.split(r"[/\\]", name))


def _without_secrets(text: str) -> str:
    for name, value in os.environ.items():
        if len(value) > 3 and re.search("KEY|SECRET|TOKEN|PASSWORD|CONNECTION_STRING", name):
            text = text.replace(value, "***")
    return re.sub(r"(://)[^/\s]*@|\?\S*=\S*", r"\1", text)
