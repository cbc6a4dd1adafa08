"""Local copies of inputs at URLs, kept between builds and fetched again only when they have changed.

A `Download` comes over HTTP, and a `Copy` from a bucket or another fsspec URL.
"""

import gzip
import re
import shutil
import time
import zlib
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING
from urllib.parse import unquote

from kgmerge_assets.model.errors import DataError, address
from kgmerge_assets.model.secrets import redacted
from kgmerge_assets.store.fingerprints import Fingerprint, checksum, digest
from kgmerge_assets.system import http, records
from kgmerge_assets.system.parallel import all_of
from kgmerge_assets.system.paths import files_under, remove, remove_all_but
from kgmerge_assets.system.remote import Remote, Version

if TYPE_CHECKING:
    import requests

# Folders of the cache.
DOWNLOADS, COPIES = "downloads", "objects"
# The session retries until an answer starts. These are the tries for an answer that breaks off.
ATTEMPTS = 3
_RECORD = ".record.json"
_UNFINISHED = ".unfinished"
_NOT_MODIFIED = 304
_VALIDATORS = {"If-None-Match": "ETag", "If-Modified-Since": "Last-Modified"}


@dataclass(frozen=True)
class _Downloaded:
    """A whole download, with the headers that ask whether it is still current."""

    name: str
    fingerprint: Fingerprint
    conditions: dict[str, str]
    # Digests of the URL that redirects led to, without and with its query.
    target: tuple[str, str] = ("", "")


@dataclass(frozen=True)
class Download:
    """The cached copy of one URL. Its folder is named by a digest, so no credential reaches the disk."""

    cache: Path
    url: str
    sha256: str | None = None

    @property
    def folder(self) -> Path:
        # With a `sha256`, a new token in the URL still names the same file.
        identity = [redacted(self.url), self.sha256.lower()] if self.sha256 else self.url
        return self.cache / DOWNLOADS / digest(identity)

    def fetch(self) -> Path:
        """The file as the server has it now."""
        copy = self._copy()
        if copy and self.sha256:
            return self.folder / copy.name
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            response = self._download(copy, self.folder / _UNFINISHED)
            if copy and response.status_code == _NOT_MODIFIED:
                return self.folder / copy.name
            return self._save(response, copy)
        finally:
            remove(self.folder / _UNFINISHED)

    def current(self) -> Path | None:
        """The cached copy, if the checksum or the server says that it is current. The cache is not written."""
        copy = self._copy()
        if copy and not self.sha256:
            with TemporaryDirectory() as folder:
                file = Path(folder, _UNFINISHED)
                is_new = self._download(copy, file).status_code != _NOT_MODIFIED
                if is_new and checksum(file, "sha256") != copy.fingerprint.checksum:
                    return None
        return self.folder / copy.name if copy else None

    def _copy(self) -> _Downloaded | None:
        copy = records.load(_Downloaded, self.folder / _RECORD)
        return copy if copy and copy.fingerprint.renewed(self.folder / copy.name) else None

    def _download(self, copy: _Downloaded | None, file: Path) -> "requests.Response":
        """Write the server's file, unless the response says that the copy is current."""
        from requests.exceptions import RequestException
        from urllib3.exceptions import HTTPError

        for attempt in range(ATTEMPTS):
            time.sleep(http.BACKOFF * attempt)
            with self._request(copy) as response:
                if copy and response.status_code == _NOT_MODIFIED:
                    return response if self._is_about(copy, response) else self._download(None, file)
                try:
                    self._receive(response, file)
                except (RequestException, HTTPError) as error:
                    cause = http.cause(error)
                except (gzip.BadGzipFile, EOFError, zlib.error):
                    cause = "the answer could not be decompressed"
                else:
                    return response
        raise self._failed(cause)

    def _request(self, copy: _Downloaded | None) -> "requests.Response":
        from requests.exceptions import RequestException

        # Asking for the file's own bytes keeps its checksum the one that its publisher states.
        headers = {"Accept-Encoding": "identity", **(copy.conditions if copy else {})}
        try:
            with http.session() as session:
                response = session.get(address(self.url), headers=headers, stream=True, timeout=http.TIMEOUT)
        except (RequestException, ValueError) as error:
            raise self._failed(http.cause(error)) from None
        if response.status_code != 200 and not (copy and response.status_code == _NOT_MODIFIED):
            response.close()
            raise self._failed(f"the server answered with status {response.status_code}")
        return response

    def _is_about(self, copy: _Downloaded, response: "requests.Response") -> bool:
        """Whether "not modified" is said of the file that was copied. Servers also say it of any older file."""
        from requests.exceptions import RequestException

        path, whole = _target(response)
        if "If-None-Match" in copy.conditions:
            # The query is left out, since a signed URL has a new one each time.
            return path == copy.target[0] and response.headers.get("ETag") in (None, copy.conditions["If-None-Match"])
        modified = response.headers.get("Last-Modified")
        if whole == copy.target[1] and not modified:
            with suppress(RequestException), http.session(retries=0) as session:
                head = session.head(address(self.url), allow_redirects=True, timeout=http.TIMEOUT)
                modified = head.headers.get("Last-Modified") if head.ok else None
        return whole == copy.target[1] and modified in (None, copy.conditions.get("If-Modified-Since"))

    def _receive(self, response: "requests.Response", file: Path) -> None:
        is_gzip = response.headers.get("Content-Encoding", "").lower() in ("gzip", "x-gzip")
        with file.open("wb") as written:
            written.writelines(response.raw.stream(1 << 20, decode_content=not is_gzip))
        if is_gzip and not self._is_published_as_gzip(file, _file_name(self.url, response)):
            decoded = file.with_name(f"{file.name}-decoded")
            try:
                with gzip.open(file) as packed, decoded.open("wb") as written:
                    shutil.copyfileobj(packed, written)
                decoded.replace(file)
            finally:
                remove(decoded)

    def _is_published_as_gzip(self, file: Path, name: str) -> bool:
        """`Content-Encoding: gzip` may mean compression on the way, but many servers also put it on a `.gz` file."""
        if self.sha256:
            return checksum(file, "sha256") == self.sha256.lower()
        with gzip.open(file) as packed:
            return name.lower().endswith((".gz", ".tgz")) and packed.read(2) != b"\x1f\x8b"

    def _save(self, response: "requests.Response", old: _Downloaded | None) -> Path:
        unfinished, path = self.folder / _UNFINISHED, self.folder / _file_name(self.url, response)
        fingerprint = Fingerprint.of(unfinished, "sha256")
        require_checksum(redacted(self.url), fingerprint.checksum, self.sha256)
        if old and (old.name, old.fingerprint.checksum) == (path.name, fingerprint.checksum):
            fingerprint = old.fingerprint
        else:
            unfinished.replace(path)
            fingerprint = Fingerprint.of(path, "sha256")
        conditions = {ask: response.headers[name] for ask, name in _VALIDATORS.items() if name in response.headers}
        records.save(_Downloaded(path.name, fingerprint, conditions, _target(response)), self.folder / _RECORD)
        remove_all_but(self.folder, {_RECORD, path.name})
        return path

    def _failed(self, cause: str) -> DataError:
        return DataError(f"{redacted(self.url)}: cannot be downloaded: {cause}. Check the URL, or try again later.")


def require_checksum(label: str, actual: str, wanted: str | None) -> None:
    if wanted and wanted.lower() != actual:
        raise DataError(
            f"{label}: its SHA-256 is {actual}, not {wanted} as the project says. "
            "If the file was meant to change, update `sha256`."
        )


def _target(response: "requests.Response") -> tuple[str, str]:
    return digest(redacted(response.url)), digest(response.url)


def _file_name(url: str, response: "requests.Response") -> str:
    """A safe name that keeps the extensions, which tell the format. The server's is used if the URL has none."""
    name = unquote(redacted(url).rpartition("/")[2])
    if "." not in name:
        headers = Message()
        headers["Content-Disposition"] = response.headers.get("Content-Disposition", "")
        name = headers.get_filename() or name
    return re.sub(r"[^A-Za-z0-9_.-]", "_", name)[-120:].lstrip(".") or "download"


@dataclass(frozen=True)
class _Held:
    version: Version
    fingerprint: Fingerprint


@dataclass(frozen=True)
class Copy:
    """The copy of a file with some files `beside` it, or of a folder of parts. Names are kept: they tell the format."""

    cache: Path
    url: str
    beside: tuple[str, ...] = ()

    @property
    def folder(self) -> Path:
        return self.cache / COPIES / digest(self.url)

    @property
    def path(self) -> Path:
        return self.folder / "files" / self._name

    @property
    def _name(self) -> str:
        return re.sub(r"^\.*$", "_", Remote(self.url).name)

    def versions(self) -> dict[str, Version]:
        """What the store has now, by path from the input's own folder."""
        if own := Remote(self.url).version():
            others = {name: (Remote(self.url).parent / name).version() for name in self.beside}
            return {self._name: own} | {name: version for name, version in others.items() if version}
        return {f"{self._name}/{name}": version for name, version in Remote(self.url).files().items()}

    def update(self, read_only: bool = False) -> bool:
        """Fetch what has changed, unless `read_only`. Returns whether the copy is current."""
        wanted, home = self.versions(), self.path.parent
        held = records.load(dict[str, _Held], self.folder / "record.json") or {}
        current = {
            name: copy
            for name, copy in held.items()
            if copy.version.tag and wanted.get(name) == copy.version and copy.fingerprint.renewed(home / name)
        }
        is_current = bool(wanted) and current.keys() == held.keys() == wanted.keys()
        if is_current or read_only:
            return is_current
        for file in files_under(home):
            if file.relative_to(home).as_posix() not in current:
                remove(file)

        def fetch(name: str) -> tuple[str, _Held]:
            (Remote(self.url).parent / name).download(home / name)
            return name, _Held(wanted[name], Fingerprint.of(home / name))

        current |= all_of(fetch, wanted.keys() - current.keys())
        if not wanted or self.versions() != wanted:
            raise DataError(f"{self.url}: changed while it was being read. Build again once it is complete.")
        records.save(current, self.folder / "record.json")
        return True
