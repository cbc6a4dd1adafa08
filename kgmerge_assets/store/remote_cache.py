"""The stage cache at a URL. Stages work on local files, so each output is copied there, and back where it is lacking.

`STAGE/PARTITION/TOKEN/` holds an output's files, and `STAGE/PARTITION/TOKEN.json`, written last, is its record.
"""

import re
from collections import defaultdict
from pathlib import Path

from kgmerge_assets.store.cache import RECORD, STAGES, CachedPartition
from kgmerge_assets.system.parallel import all_of
from kgmerge_assets.system.paths import remove
from kgmerge_assets.system.remote import Remote

_OURS = re.compile(r"([^/]+/[^/]+)/([0-9a-f]{12}(?:\.json|/.+))")


class RemoteCache:
    """Only the holder of its lease may use it."""

    def __init__(self, remote: Remote, local: Path) -> None:
        self._remote, self._root = remote / STAGES, local / STAGES
        # The names of the files of each partition.
        self._held: defaultdict[str, set[str]] = defaultdict(set)
        for name in self._remote.files():
            if found := _OURS.fullmatch(name):
                self._held[found[1]].add(found[2])

    def pull(self) -> None:
        all_of(self._pull, list(self._held))

    def _pull(self, key: str) -> None:
        """Nothing is checked here: the record's fingerprints are compared before any output is used."""
        cached, names = CachedPartition(self._root / key), self._held[key]
        tokens = sorted(name.removesuffix(".json") for name in names if "/" not in name)
        if not tokens or ((entry := cached.entry()) and entry.token in tokens):
            return
        remove(home := self._root / key)
        (home / tokens[0]).mkdir(parents=True)
        for name in names:
            if name.startswith(f"{tokens[0]}/"):
                (self._remote / key / name).download(home / name)
        (self._remote / key / f"{tokens[0]}.json").download(home / RECORD)

    def push(self, cached: CachedPartition) -> None:
        """Make the partition at the URL equal to the local one, which may be empty."""
        key, entry = f"{cached.path.parent.name}/{cached.path.name}", cached.entry()
        files = (
            {f"{entry.token}/{name}": self._root / key / entry.token / name for name in entry.files} if entry else {}
        )
        record = {f"{entry.token}.json": self._root / key / RECORD} if entry else {}
        for batch in (files, record):
            lacking = [(name, file) for name, file in batch.items() if name not in self._held[key] and file.is_file()]
            all_of(lambda each: (self._remote / key / each[0]).upload(each[1]), lacking)
        # Records go first, so that none is left to name files that are gone.
        for name in sorted(self._held[key] - {*files, *record}, key=lambda name: "/" in name):
            (self._remote / key / name).remove()
        self._held[key] = {*files, *record}

    def push_all(self) -> None:
        """Add what was built without this cache, and drop what the project no longer has."""
        for path in {*self._root.glob("*/*"), *(self._root / key for key in self._held)}:
            self.push(CachedPartition(path))
