"""A release at a URL, where nothing can be renamed: each build's files lie under their own prefix in `builds/`, and
`manifest.json`, written last, points to them. Unless a cluster builds it, the working folder keeps a copy.
"""

import json
import re
import uuid
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kgmerge_assets.model.errors import DataError, UsageError
from kgmerge_assets.store import publishing
from kgmerge_assets.store.fingerprints import checksum
from kgmerge_assets.store.layout import Layout
from kgmerge_assets.store.lease import Lease
from kgmerge_assets.system import records
from kgmerge_assets.system.parallel import all_of
from kgmerge_assets.system.remote import Remote, Version, stays_inside, without_credentials

MANIFEST = "manifest.json"
_IN_A_BUILD = re.compile(r"(builds/([0-9]{8})-[0-9a-f]{8})/(.+)")


@dataclass(frozen=True)
class RemoteRelease:
    """What a release folder holds now. `manifest` has its paths without the `prefix`, and is empty if there is none."""

    folder: Remote
    files: dict[str, Version]
    manifest: dict[str, Any]
    prefix: str = ""

    @classmethod
    def at(cls, folder: Remote) -> "RemoteRelease":
        files = folder.files()
        try:
            manifest = json.loads((folder / MANIFEST).read() or b"")
            found = [_IN_A_BUILD.fullmatch(each["path"]) for each in manifest["outputs"]]
            outputs = [
                {**each, "path": name[3], "sha256": each["sha256"]}
                for each, name in zip(manifest["outputs"], found, strict=True)
                if name and stays_inside(name[3])
            ]
        except (ValueError, KeyError, TypeError):
            return cls(folder, files, {})
        return cls(folder, files, manifest | {"outputs": outputs}, next((name[1] for name in found if name), ""))

    @property
    def checksums(self) -> dict[str, str]:
        """Of the files that are there, by name."""
        listed = {each["path"]: each["sha256"] for each in self.manifest.get("outputs", ())}
        return {name: sha256 for name, sha256 in listed.items() if f"{self.prefix}/{name}" in self.files}

    def has(self, name: str, like: Path) -> bool:
        there = self.files.get(f"{self.prefix}/{name}")
        return there is not None and like.is_file() and there.size == like.stat().st_size

    def difference(self, layout: Layout) -> str | None:
        """How it differs from the working copy, if it does."""
        if not self.manifest or self.manifest != _parsed(layout.manifest):
            return f"{(self.folder / MANIFEST).url} is missing or was changed"
        names = (each["path"] for each in self.manifest["outputs"])
        lost = next((name for name in names if not self.has(name, layout.exports / name)), None)
        return lost and f"{(self.folder / self.prefix / lost).url} is missing or was changed"

    def fetch(self, layout: Layout) -> None:
        """Make it the working copy. A file that is damaged is left out, and is then built again."""
        local = _parsed(layout.manifest)
        if not self.manifest or self.manifest == local:
            return
        held = {each["path"]: each["sha256"] for each in local.get("outputs", ())}

        def bring(item: tuple[str, str]) -> None:
            name, sha256 = item
            staged = publishing.staged_path(layout, layout.exports / name)
            if held.get(name) == sha256 and self.has(name, layout.exports / name):
                publishing.link_or_copy(layout.exports / name, staged)
            else:
                (self.folder / self.prefix / name).download(staged)
            if checksum(staged, "sha256") != sha256:
                staged.unlink()

        all_of(bring, self.checksums.items())
        records.save(self.manifest, publishing.staged_path(layout, layout.manifest))
        publishing.publish(layout, (), replace(layout).published)
        publishing.clear_staging(layout)

    def replace_with(self, staging: Path, lease: Lease, kept: set[str]) -> None:
        """Publish the staged release. The files named in `kept` were taken over, and may be copied within the store."""
        before, prefix = self.checksums, new_prefix(lease)

        def send(output: dict[str, Any]) -> None:
            name = output["path"]
            if name in kept and before.get(name) == output["sha256"] and self.has(name, staging / name):
                (self.folder / prefix / name).copy_from(self.folder / self.prefix / name)
            else:
                (self.folder / prefix / name).upload(staging / name)

        all_of(send, _parsed(staging / MANIFEST)["outputs"])
        self.point_to(prefix, staging, lease)

    def point_to(self, prefix: str, staging: Path, lease: Lease) -> None:
        """Publish the staged manifest, whose files are under this prefix."""
        manifest = _parsed(staging / MANIFEST)
        outputs = [output | {"path": f"{prefix}/{output['path']}"} for output in manifest["outputs"]]
        pointer = json.dumps(manifest | {"outputs": outputs}, indent=1).encode()
        lease.require()
        if MANIFEST in self.files:
            (self.folder / MANIFEST).replace(pointer, self.files[MANIFEST])
        elif not (self.folder / MANIFEST).create(pointer):
            raise DataError(f"Another build has just published {self.folder.url}. Build again.")
        # A later lease's files may be on their way to being published.
        found = [name for name in map(_IN_A_BUILD.fullmatch, self.files) if name and name[1] != prefix]
        old = [name[0] for name in found if name[1] == self.prefix or int(name[2]) <= lease.number]
        all_of(lambda name: (self.folder / name).remove(), old)


def new_prefix(lease: Lease) -> str:
    return f"builds/{lease.number:08}-{uuid.uuid4().hex[:8]}"


def download_tables(url: str, target: Path) -> None:
    """Put a release's manifest into a folder, with its database, or else its Parquet tables.

    The URL names an output, a release folder, a manifest or a database.
    """
    try:
        place = Remote(without_credentials(url).removesuffix(f"/{MANIFEST}"))
    except ValueError as error:
        raise UsageError(f"The release cannot be read: {error}") from None
    if url.endswith(".duckdb"):
        return place.download(target / "release.duckdb")
    if not (folder := next((each for each in (place, place / "release") if (each / MANIFEST).version()), None)):
        raise UsageError(f"{url} holds no release. Name a project's `output`, or its release folder.")
    release = RemoteRelease.at(folder)
    names = [name for name in release.checksums if name.endswith(".duckdb")]
    names = names or [name for name in release.checksums if name.startswith("tables/")]
    all_of(lambda name: (folder / release.prefix / name).download(target / name), names)
    records.save(release.manifest, target / MANIFEST)


def _parsed(manifest: Path) -> dict[str, Any]:
    return records.load(dict[str, Any], manifest) or {}
