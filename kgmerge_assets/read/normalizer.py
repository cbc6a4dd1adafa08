"""Asking a Translator Node Normalizer about ids, and keeping its replies so that each id is asked about once."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import orjson
import requests

from kgmerge_assets.model.errors import DataError, address
from kgmerge_assets.model.secrets import redacted
from kgmerge_assets.read.cliques import Clique, Question, answers_to
from kgmerge_assets.settings.identity_settings import NormalizerSettings
from kgmerge_assets.store.fingerprints import digest
from kgmerge_assets.system import http
from kgmerge_assets.system.paths import AnyPath, remove, remove_all_but

_UNKNOWN_VERSION = "unknown"
# How servers and gateways say that they have no such endpoint.
_ABSENT = (403, 404, 405, 410, 501)
_SERVER_ERROR = 500
# A service that fails on this many ids is probably failing on all.
_MOST_FAILED_IDS = 5


class _CallError(DataError):
    """`status` is that of the reply, if one came."""

    status: int | None = None


class Normalizer:
    """A connection to the service. Any failure is a `DataError` without credentials."""

    def __init__(self, settings: NormalizerSettings) -> None:
        self.settings = settings
        self.flags = {"conflate": settings.conflate, "drug_chemical_conflate": settings.drug_chemical_conflate}
        self._failed_ids: list[str] = []
        self._retrying, self._once = http.session(settings.retries), http.session(retries=0)

    def close(self) -> None:
        self._retrying.close()
        self._once.close()

    def data_version(self) -> str:
        try:
            return str(self._call(self._retrying, "status").get("babel_version") or _UNKNOWN_VERSION)
        except _CallError as error:
            if error.status in (200, *_ABSENT):
                return _UNKNOWN_VERSION
            raise

    def cliques(self, ids: Sequence[str], *, is_half: bool = False) -> Iterator[dict[str, Clique | None]]:
        """The answers, as they come. One id can make the service fail a whole batch, so such a batch is halved."""
        session = self._once if is_half and len(ids) > 1 else self._retrying
        try:
            reply = self._call(session, "get_normalized_nodes", {"curies": ids, "include_taxa": False, **self.flags})
        except _CallError as error:
            if error.status != _SERVER_ERROR and session is self._retrying:
                raise
            if len(ids) == 1:
                self._failed_ids += ids
                self.raise_for_failed_ids(_MOST_FAILED_IDS)
            else:
                yield from self.cliques(ids[: len(ids) // 2], is_half=True)
                yield from self.cliques(ids[len(ids) // 2 :], is_half=True)
            return
        try:
            yield {curie: None if reply[curie] is None else _clique(reply[curie]) for curie in ids}
        except (AttributeError, KeyError, TypeError, ValueError):
            raise self._failure("its reply leaves out an id, or is not in the expected form") from None

    def raise_for_failed_ids(self, at_least: int = 1) -> None:
        if len(self._failed_ids) >= at_least:
            raise self._failure(
                f"it answers with status {_SERVER_ERROR} for {', '.join(self._failed_ids)}",
                "If it answers for other ids, list these under its `skip` to leave them as they are",
            )

    def _call(self, session: requests.Session, endpoint: str, body: Any = None) -> dict[str, Any]:
        """The session retries until a reply starts. This also retries one that breaks off."""
        for attempt in range(self.settings.retries + 1):
            time.sleep(http.BACKOFF * attempt)
            status = None
            try:
                base = urlsplit(address(self.settings.url))
                url = base._replace(path=f"{base.path.rstrip('/')}/{endpoint}").geturl()
                method, timeout = "POST" if body else "GET", self.settings.timeout
                with session.request(method, url, json=body, timeout=timeout, stream=True) as response:
                    status = response.status_code
                    response.raise_for_status()
                    if isinstance(reply := orjson.loads(response.content), dict):
                        return reply
                error = self._failure(f"its reply to /{endpoint} is no JSON object")
                break
            except (requests.RequestException, ValueError) as cause:
                error = self._failure(f"asked for /{endpoint}, {http.cause(cause)}")
                if status != 200:
                    break
        error.status = status
        raise error

    def _failure(self, cause: str, advice: str = "Check the address") -> _CallError:
        return _CallError(
            f"The Node Normalizer at {self.settings.label} failed: {cause}. "
            f"{advice}, and build again: ids that it has answered are not asked about twice."
        )


def _clique(node: Any) -> Clique:
    leader = node["id"]["identifier"]
    others = (entry["identifier"] for entry in node.get("equivalent_identifiers") or ())
    types = node.get("type") or []
    ids = list(dict.fromkeys([leader, *others]))
    return Clique(ids, node["id"].get("label"), [types] if isinstance(types, str) else types)


def cache_key(version: str) -> str:
    """Nothing would show that a service without a version has new data, so its replies last a day."""
    return f"{version} on {datetime.now(UTC).date()}" if version == _UNKNOWN_VERSION else version


def ask_normalizer(
    service: Normalizer, label: str, version: str, question: Question, cache: Path, folder: AnyPath
) -> int:
    """Write the answers into a folder, and count the ids asked about. Replies are kept in `cache`.

    `label` is the answers' `_file`.
    """
    of_service = cache / digest(redacted(address(service.settings.url)))
    replies = of_service / digest(cache_key(version)) / f"{digest(service.flags)}.sqlite"
    replies.parent.mkdir(parents=True, exist_ok=True)
    remove_all_but(of_service, {replies.parent.name})
    try:
        asked = _answer(service, label, question, replies, folder)
    except sqlite3.OperationalError as error:
        raise DataError(f"{replies}: cannot be written: {error}. Free some disk space, or delete the file.") from None
    except (sqlite3.DatabaseError, ValueError, TypeError):
        # The cache is damaged.
        remove(replies)
        asked = _answer(service, label, question, replies, folder)
    if (now := service.data_version()) != version:
        remove(replies)
        raise DataError(
            f"The data of the Node Normalizer at {service.settings.label} changed from {version} to {now} "
            "while it was being asked. Build again."
        )
    return asked


def _answer(service: Normalizer, label: str, question: Question, replies: Path, folder: AnyPath) -> int:
    asked, skipped = 0, set(map(question.synonyms.folded, service.settings.skip))

    def wanted() -> Iterator[str]:
        return (
            curie for curie in question.sorted_ids() if not (skipped and question.synonyms.folded(curie) in skipped)
        )

    with closing(sqlite3.connect(replies)) as kept, answers_to(question, folder) as answers:
        kept.execute("create table if not exists replies (id text primary key, clique blob not null)")
        new = (curie for curie in wanted() if _kept_reply(kept, curie) is None)
        while batch := list(islice(new, service.settings.batch_size)):
            for cliques in service.cliques(batch):
                rows = [(curie, orjson.dumps(clique)) for curie, clique in cliques.items()]
                with kept:
                    kept.executemany("insert into replies values (?, ?)", rows)
        service.raise_for_failed_ids()
        for curie in wanted():
            asked += 1
            if clique := orjson.loads(_kept_reply(kept, curie) or b""):
                answers.add(Clique(**clique), [curie], label)
    return asked


def _kept_reply(kept: sqlite3.Connection, identifier: str) -> bytes | None:
    row = kept.execute("select clique from replies where id = ?", [identifier]).fetchone()
    return row[0] if row else None
