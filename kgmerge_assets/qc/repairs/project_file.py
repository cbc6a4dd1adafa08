"""A project file for a `kgmerge merge` command, which has no option for the settings that repairs suggest."""

from typing import Any

import yaml

from kgmerge_assets.incremental.build import Build, unchecked
from kgmerge_assets.model.secrets import scrubbed
from kgmerge_assets.qc.repairs.losses import as_yaml
from kgmerge_assets.qc.report import Repair


def command_line_settings(build: Build) -> dict[str, Any] | None:
    """What a project file would have to say to do the same as `kgmerge merge`. None if there is a project file."""
    if build.project.file:
        return None
    given = unchecked(lambda: build.settings.model_dump(mode="json", exclude_defaults=True, exclude={"engine"}))
    return dict(scrubbed(given))


def project_file(build: Build, repairs: list[Repair]) -> str | None:
    settings = command_line_settings(build)
    return as_yaml(settings | yaml.safe_load(repairs[0].setting)) if settings and repairs else None
