"""Files fetched from URLs, kept between builds and fetched again only when they have changed."""

import re
import time
from collections.abc import Iterable
from dataclasses import dataclass
from email.message import Message
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.store.fingerprints import Fingerprint, digest
from kgmerge_assets.system import http, records
from kgmerge_assets.system.paths import remove, remove_all_but

if TYPE_CHECKING:
    import requests

# The session retries until an answer starts. These are the tries for an answer that breaks off.
ATTEMPTS = 3
_RECORD = ".record.json"
_UNFINISHED = ".unfinished"
_NOT_MODIFIED = 304


@dataclass(frozen=True)
class _Copy:
    """A whole download, with the headers that ask whether it is still current."""

    name: str
    fingerprint: Fingerprint
    conditions: dict[str, str]


@dataclass(frozen=True)
class Download:
    """The cached copy of one URL. Its folder is named by a digest, so no credential reaches the disk."""

    cache: Path
    url: str
    sha256: str | None = None

    @property
    def folder(self) -> Path:
        # A pinned file is the same file under a renewed token.
        identity = [http.redacted(self.url), self.sha256.lower()] if self.sha256 else self.url
        return self.cache / "downloads" / digest(identity)

    def fetch(self) -> Path:
        """The file as the server has it now."""
        from requests.exceptions import RequestException

        copy = self._copy()
        if copy and self.sha256:
            return self.folder / copy.name
        for attempt in range(1, ATTEMPTS + 1):
            with self._request(copy) as response:
                if copy and response.status_code == _NOT_MODIFIED:
                    return self.folder / copy.name
                try:
                    return self._save(response, copy)
                except RequestException as error:
                    failure = error
                finally:
                    remove(self.folder / _UNFINISHED)
            if attempt < ATTEMPTS:
                time.sleep(http.BACKOFF * attempt)
        raise self._failed(http.cause(failure)) from None

    def current(self) -> Path | None:
        """The cached copy, if the checksum or the server says that it is current. Writes nothing."""
        copy = self._copy()
        if copy is None:
            return None
        if not self.sha256:
            with self._request(copy) as response:
                if response.status_code != _NOT_MODIFIED and self._checksum_of(response) != copy.fingerprint.checksum:
                    return None
        return self.folder / copy.name

    def _copy(self) -> _Copy | None:
        copy = records.load(_Copy, self.folder / _RECORD)
        return copy if copy and copy.fingerprint.renewed(self.folder / copy.name) else None

    def _request(self, copy: _Copy | None) -> "requests.Response":
        from requests.exceptions import RequestException

        # Asking for the file's own bytes keeps its checksum the one that its publisher states.
        headers = {"Accept-Encoding": "identity", **(copy.conditions if copy else {})}
        try:
            with http.session() as session:
                response = session.get(self.url, headers=headers, stream=True, timeout=http.TIMEOUT)
        except (RequestException, ValueError) as error:
            raise self._failed(http.cause(error)) from None
        if response.status_code != 200 and not (copy and response.status_code == _NOT_MODIFIED):
            response.close()
            raise self._failed(f"the server answered with status {response.status_code}")
        return response

    def _checksum_of(self, response: "requests.Response") -> str:
        import hashlib

        from requests.exceptions import RequestException

        checksum = hashlib.sha256()
        try:
            for chunk in response.iter_content(1 << 20):
                checksum.update(chunk)
        except RequestException as error:
            raise self._failed(http.cause(error)) from None
        return checksum.hexdigest()

    def _save(self, response: "requests.Response", old: _Copy | None) -> Path:
        self.folder.mkdir(parents=True, exist_ok=True)
        unfinished, path = self.folder / _UNFINISHED, self.folder / _file_name(self.url, response)
        with unfinished.open("wb") as file:
            file.writelines(response.iter_content(1 << 20))
        fingerprint = Fingerprint.of(unfinished, "sha256")
        require_checksum(http.redacted(self.url), fingerprint.checksum, self.sha256)
        if old and (old.name, old.fingerprint.checksum) == (path.name, fingerprint.checksum):
            fingerprint = old.fingerprint
        else:
            unfinished.replace(path)
            fingerprint = Fingerprint.of(path, "sha256")
        asked = {"If-None-Match": "ETag", "If-Modified-Since": "Last-Modified"}
        conditions = {
            header: response.headers[answer] for header, answer in asked.items() if answer in response.headers
        }
        records.save(_Copy(path.name, fingerprint, conditions), self.folder / _RECORD)
        remove_all_but(self.folder, {_RECORD, path.name})
        return path

    def _failed(self, cause: str) -> DataError:
        return DataError(
            f"{http.redacted(self.url)}: cannot be downloaded: {cause}. Check the URL, or try again later."
        )


def keep_only(cache: Path, downloads: Iterable[Download]) -> None:
    remove_all_but(cache / "downloads", {each.folder.name for each in downloads})


def require_checksum(label: str, found: str, wanted: str | None) -> None:
    if wanted and wanted.lower() != found:
        raise DataError(
            f"{label}: its SHA-256 is {found}, not {wanted} as the project says. "
            "If the file was meant to change, update `sha256`."
        )


def _file_name(url: str, response: "requests.Response") -> str:
    """A safe name that keeps the extensions, which tell the format. The server's is used if the URL has none."""
    name = unquote(http.redacted(url).rpartition("/")[2])
    if "." not in name:
        headers = Message()
        headers["Content-Disposition"] = response.headers.get("Content-Disposition", "")
        name = headers.get_filename() or name
    return re.sub(r"[^A-Za-z0-9_.-]", "_", name)[-120:].lstrip(".") or "download"
