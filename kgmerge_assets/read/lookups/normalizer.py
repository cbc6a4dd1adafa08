"""Asking a Translator Node Normalizer about ids, and keeping its replies so that each id is asked about once."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import orjson
import requests

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.read.lookups.cliques import Clique, Question, answers_to
from kgmerge_assets.settings.identity_settings import NormalizerSettings
from kgmerge_assets.store.fingerprints import digest
from kgmerge_assets.system import http
from kgmerge_assets.system.paths import AnyPath, remove, remove_all_but

_UNKNOWN_VERSION = "unknown"


class Normalizer:
    """A connection to the service. Any failure is a `DataError` without credentials."""

    def __init__(self, settings: NormalizerSettings) -> None:
        self.settings = settings
        self.flags = {"conflate": settings.conflate, "drug_chemical_conflate": settings.drug_chemical_conflate}
        self._session = http.session(settings.retries)

    def close(self) -> None:
        self._session.close()

    def data_version(self) -> str:
        return str(self._call("GET", "status").get("babel_version") or _UNKNOWN_VERSION)

    def cliques(self, ids: Sequence[str]) -> dict[str, Clique | None]:
        reply = self._call("POST", "get_normalized_nodes", {"curies": ids, "include_taxa": False, **self.flags})
        try:
            return {each: None if reply[each] is None else _clique(reply[each]) for each in ids}
        except (AttributeError, KeyError, TypeError, ValueError):
            raise self._failure("its reply leaves out an id, or is not in the expected form") from None

    def _call(self, method: str, endpoint: str, body: Any = None) -> dict[str, Any]:
        try:
            base = urlsplit(self.settings.url)
            url = base._replace(path=f"{base.path.rstrip('/')}/{endpoint}").geturl()
            response = self._session.request(method, url, json=body, timeout=self.settings.timeout)
            response.raise_for_status()
            reply = orjson.loads(response.content)
        except (requests.RequestException, ValueError) as error:
            raise self._failure(f"asked for /{endpoint}, {http.cause(error)}") from None
        if not isinstance(reply, dict):
            raise self._failure(f"its reply to /{endpoint} is no JSON object")
        return reply

    def _failure(self, cause: str) -> DataError:
        return DataError(
            f"The Node Normalizer at {self.settings.label} failed: {cause}. "
            "Check the address, and build again: ids that it has answered are not asked about twice."
        )


def _clique(node: Any) -> Clique:
    leader = node["id"]["identifier"]
    others = (each["identifier"] for each in node.get("equivalent_identifiers") or ())
    types = node.get("type") or []
    ids = list(dict.fromkeys([leader, *others]))
    return Clique(ids, node["id"].get("label"), [types] if isinstance(types, str) else types)


def cache_key(version: str) -> str:
    """Nothing would show that a service without a version has new data, so its replies last a day."""
    return f"{version} on {datetime.now(UTC).date()}" if version == _UNKNOWN_VERSION else version


def ask_normalizer(service: Normalizer, version: str, question: Question, cache: Path, folder: AnyPath) -> int:
    """Write the answers into a folder, and count the ids asked about. Replies are kept in `cache`."""
    replies = cache / digest(service.settings.label) / digest(cache_key(version)) / f"{digest(service.flags)}.sqlite"
    replies.parent.mkdir(parents=True, exist_ok=True)
    remove_all_but(replies.parent.parent, {replies.parent.name})
    try:
        asked = _answer(service, question, replies, folder)
    except sqlite3.OperationalError as error:
        raise DataError(f"{replies}: cannot be written: {error}. Free some disk space, or delete the file.") from None
    except (sqlite3.DatabaseError, ValueError, TypeError):
        # The cache is damaged.
        remove(replies)
        asked = _answer(service, question, replies, folder)
    if (now := service.data_version()) != version:
        remove(replies)
        raise DataError(
            f"The data of the Node Normalizer at {service.settings.label} changed from {version} to {now} "
            "while it was being asked. Build again."
        )
    return asked


def _answer(service: Normalizer, question: Question, replies: Path, folder: AnyPath) -> int:
    asked = 0
    with closing(sqlite3.connect(replies)) as kept, answers_to(question, folder) as answers:
        kept.execute("create table if not exists replies (id text primary key, clique blob not null)")
        new = (each for each in question.each_id() if _kept_reply(kept, each) is None)
        for batch in _batches(new, service.settings.batch_size):
            found = [(each, orjson.dumps(clique)) for each, clique in service.cliques(batch).items()]
            with kept:
                kept.executemany("insert into replies values (?, ?)", found)
        label = service.settings.label
        for each in question.each_id():
            asked += 1
            if clique := orjson.loads(_kept_reply(kept, each) or b""):
                answers.add(Clique(**clique), [each], label)
    return asked


def _kept_reply(kept: sqlite3.Connection, identifier: str) -> bytes | None:
    found = kept.execute("select clique from replies where id = ?", [identifier]).fetchone()
    return found[0] if found else None


def _batches(ids: Iterator[str], size: int) -> Iterator[list[str]]:
    return iter(lambda: list(islice(ids, size)), [])
