"""Reading a project's releases as a consumer would, in a folder or a bucket, without kgmerge's own code."""

import hashlib
import json
from datetime import datetime

import fsspec
import pytest
from building import kgmerge

from kgmerge_assets.inputs.session import open_build
from kgmerge_assets.project.project import load_project
from kgmerge_assets.publish import release as release_module

# Where a history can be. The last two are fixtures.
PLACES = ["folder", *(pytest.param(name, marks=pytest.mark.s3) for name in ("bucket", "seaweed_bucket"))]


def publish(project, **options):
    """Build without Dagster, and return the outcome."""
    with open_build(load_project(project), **options) as build:
        return release_module.outcome_of(build)


def listed(project):
    return json.loads(kgmerge("releases", project, "--json").output)


def versions(project):
    """Newest first. The current one has a star."""
    return [each["version"] + "*" * each["current"] for each in listed(project)]


def set_date(monkeypatch, date):
    class Clock(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.fromisoformat(f"{date}T03:00:00+00:00")

    monkeypatch.setattr(release_module, "datetime", Clock)


class Consumer:
    """Files are read again only when the listing shows that they were written."""

    def __init__(self, output):
        self.system, self.top = fsspec.url_to_fs(str(output), use_listings_cache=False)
        self._read = {}

    def whole_releases(self):
        """The manifests of `release` and each `releases/VERSION`. Every file that they list must match."""
        folders = [f"{self.top}/release", f"{self.top}/releases"]
        files = {name: info for folder in folders for name, info in self.system.find(folder, detail=True).items()}
        found = {}
        for name in files:
            folder = name.removeprefix(f"{self.top}/").removesuffix("/manifest.json")
            if name.endswith("/manifest.json") and folder.count("/") == folder.startswith("releases/"):
                found[folder] = manifest = self._once(name, files, json.loads)
                for each in manifest["outputs"]:
                    path = f"{self.top}/{folder}/{each['path']}"
                    assert self._once(path, files, lambda data: hashlib.sha256(data).hexdigest()) == each["sha256"]
        return found

    def _once(self, name, files, parse):
        key = parse.__name__, files[name].get("ETag") or (files[name]["ino"], files[name]["mtime"], files[name]["size"])
        if key not in self._read:
            self._read[key] = parse(self.system.cat_file(name))
        return self._read[key]
