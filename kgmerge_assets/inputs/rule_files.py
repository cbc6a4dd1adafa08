"""The Biolink model that a project chooses, and the other YAML files that rules come from."""

import re
from functools import lru_cache
from typing import Any

import yaml

from kgmerge_assets import biolink
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.inputs.input_files import Input, find_inputs
from kgmerge_assets.model.errors import DataError, UsageError
from kgmerge_assets.settings.base import Location
from kgmerge_assets.store.fingerprints import digest

# What reading a YAML file of an unexpected shape raises.
MISSHAPEN = (ValueError, LookupError, TypeError, AttributeError, RecursionError, re.error)


def rule_file(build: Build, location: Location) -> Input:
    try:
        files = find_inputs(build, [location])
    except DataError as error:
        raise UsageError(str(error)) from None
    if len(files) != 1:
        raise UsageError(f"{location.shown} must be one file.")
    return files[0]


@lru_cache(maxsize=8)
def parsed_yaml(given: Input) -> dict[str, Any]:
    label = given.file.label
    try:
        # PyYAML's own parser takes seconds for the model.
        content = yaml.load(given.file.path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UsageError(f"{label}{line}: this is not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, OSError, *MISSHAPEN) as error:
        raise UsageError(f"{label} cannot be read as YAML: {error}") from None
    if not isinstance(content, dict):
        raise UsageError(f"{label}: expected YAML of the form `key: value`. Is this the right file?")
    return content


def chosen_model(build: Build) -> biolink.Model:
    if not (location := build.project.settings.biolink.model):
        return biolink.SHIPPED
    model = rule_file(build, location)
    if build.only_look and not model.file.path.is_file():
        # It is yet to be downloaded, so all is out of date.
        return biolink.Model(biolink.SHIPPED.digest, "not downloaded")
    try:
        names = () if "://" in location.shown else parsed_yaml(model).get("imports") or ()
        beside = (model.file.path.parent / f"{name}.yaml" for name in names)
        imported = (rule_file(build, Location.model_validate(str(path))) for path in beside if path.is_file())
        return _model_of((*imported, model))
    except MISSHAPEN as error:
        raise UsageError(f"{model.file.label} is no usable Biolink model: {error}. Name biolink_model.yaml.") from None


def catalog_statuses(build: Build, location: Location) -> dict[str, str]:
    """The `status` of each id in an infores catalog."""
    catalog = rule_file(build, location)
    try:
        return {entry["id"]: str(entry.get("status")) for entry in parsed_yaml(catalog)["information_resources"]}
    except MISSHAPEN:
        form = "`information_resources` must be a list of entries that each have an `id`"
        raise UsageError(f"{catalog.file.label} is no infores catalog: {form}.") from None


@lru_cache(maxsize=8)
def _model_of(files: tuple[Input, ...]) -> biolink.Model:
    from kgmerge_assets.biolink import regenerate

    facts = regenerate.digest([parsed_yaml(file) for file in files])
    # Biolink defines a few slots in a second file. If that is not at hand, the shipped definitions stand in.
    used = {name for category in facts["categories"].values() for name in category["slots"]}
    borrowed = {name: slot for name, slot in biolink.SHIPPED.digest["slots"].items() if name in used}
    return biolink.Model(facts | {"slots": borrowed | facts["slots"]}, digest([file.sha256 for file in files]))
