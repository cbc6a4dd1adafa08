"""Finding and loading a project, and deriving each edition's project from it."""

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from kgmerge_assets.model.errors import UsageError, suggestion
from kgmerge_assets.model.schema import MAX_SOURCES
from kgmerge_assets.model.secrets import without_secrets
from kgmerge_assets.project.discovery import discover
from kgmerge_assets.read.parsers.registry import check_format
from kgmerge_assets.settings.base import Location
from kgmerge_assets.settings.graph_settings import Filter, Match
from kgmerge_assets.settings.identity_settings import MappingSettings
from kgmerge_assets.settings.project_settings import Settings
from kgmerge_assets.settings.release_settings import GateSettings
from kgmerge_assets.settings.source_settings import SourceSettings
from kgmerge_assets.settings.table_settings import TableSettings
from kgmerge_assets.store.layout import Layout
from kgmerge_assets.system.yaml_text import YamlLimitError, parse_settings

FILE_NAME = "kgmerge.yaml"
PROJECT_VARIABLE = "KGMERGE_PROJECT"


@dataclass(frozen=True)
class Project:
    """Settings, with the folder that their paths start from. `sources` has the discovered ones too, in rank order."""

    root: Path
    settings: Settings
    layout: Layout
    sources: dict[str, SourceSettings]
    # The data files in discovered folders that nothing reads.
    passed_over: tuple[str, ...] = ()
    # None for a project made from a command line.
    file: Path | None = None
    # The name of the edition that this is, if it was derived from the project that the file describes.
    edition: str | None = None
    # Whether its files are only checked, and never merged.
    only_checked: bool = False

    @classmethod
    def of(cls, root: Path, settings: Settings, layout: Layout | None = None) -> "Project":
        layout = layout or Layout.of_settings(root, settings)
        _check_formats(settings)
        sources, passed_over = discover(
            root, settings.discover, settings.sources, layout.is_output, _inputs_besides_sources(settings)
        )
        if len(sources) > MAX_SOURCES:
            raise UsageError(f"There are {len(sources)} sources, and the limit is {MAX_SOURCES}. Group some files.")
        sources = {name: source.with_defaults(settings.defaults) for name, source in sources.items()}
        project = cls(root, settings, layout, sources, passed_over)
        editions = settings.editions.values()
        for rule in (*settings.filters, *(rule for edition in editions for rule in edition.filters)):
            for name in (*rule.exempt, *((rule.match and rule.match.source) or ())):
                project.require_source(name, f"The filter '{rule.name}'")
        for edition, entry in settings.editions.items():
            listed = (name for mapping in entry.mappings if mapping.from_nodes for name in mapping.from_nodes.sources)
            for name in (*entry.exclude_sources, *listed):
                project.require_source(name, f"The edition '{edition}'")
        for name in settings.gates.edge_types.sources if settings.gates.edge_types else ():
            project.require_source(name, "`gates.edge_types`")
        return project

    def reloaded(self) -> "Project":
        """The project as its file and folders are now."""
        return load_project(self.file) if self.file else self

    @cached_property
    def ranks(self) -> dict[str, int]:
        return {name: rank for rank, name in enumerate(self.sources)}

    def require_source(self, name: str, user: str) -> None:
        if name not in self.sources:
            hint = suggestion(name, self.sources) or f" The sources are: {', '.join(self.sources)}."
            raise UsageError(f"{user} names '{name}', which is no source.{hint}")


def _inputs_besides_sources(settings: Settings) -> list[Location]:
    of_tables = (location for table in settings.tables.values() for location in table.locations)
    of_mappings = (location for entry in settings.all_mappings for location in entry.locations())
    of_closure = [settings.closure.file] if settings.closure and settings.closure.file else []
    return [*of_tables, *of_mappings, *of_closure, *settings.rule_files]


def _check_formats(settings: Settings) -> None:
    for name, entry in (*settings.sources.items(), *settings.tables.items()):
        check_format(name, entry)
    for mapping in settings.all_mappings:
        check_format(mapping.shown, mapping)


def find_project(given: str | Path | None = None) -> Path:
    """The project file: the one given, else `$KGMERGE_PROJECT`, `./kgmerge.yaml` or `./data/kgmerge.yaml`."""
    named = given or os.environ.get(PROJECT_VARIABLE)
    paths = [Path(named).expanduser()] if named else [Path(), Path("data")]
    files = [path / FILE_NAME if path.is_dir() or not named else path for path in paths]
    for file in files:
        if file.is_file():
            return file.absolute()
    raise UsageError(
        f"There is no project at {' or '.join(map(str, files))}. "
        f"Name a {FILE_NAME} or its folder, or start one with `kgmerge init`."
    )


def load_project(given: str | Path | None = None) -> Project:
    file = find_project(given)
    project = replace(Project.of(file.parent, validated(read_yaml(file), file)), file=file)
    if not project.sources and not project.settings.tables:
        raise UsageError(f"{file}: there is nothing to build. Add `sources`, `discover` or `tables`.")
    return project


def read_yaml(file: Path) -> Mapping[str, Any]:
    try:
        content = parse_settings(file.read_bytes())
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        what = "this is past a limit" if isinstance(error, YamlLimitError) else "this is not valid YAML"
        raise UsageError(f"{file}{line}: {what}: {error.problem}.") from None
    except yaml.YAMLError as error:
        raise UsageError(f"{file}: this is not valid YAML: {error}. Save it as UTF-8.") from None
    except (ValueError, LookupError, AttributeError) as error:
        raise UsageError(f"{file}: a value is not of the type that YAML takes it for: {error}. Quote it.") from None
    if not isinstance(content, dict):
        raise UsageError(f"{file}: expected `key: value` settings.")
    return content


def validated(given: Mapping[str, Any], origin: Path | str) -> Settings:
    """Settings from plain values. `origin` is the file they came from, or words for where they did."""
    try:
        return Settings.model_validate(given)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            cause = problem["msg"].removeprefix("Value error, ")
            if problem["type"] == "string_type" and problem["input"] is None:
                cause = "this has no value. Give one, and put a name that holds a comma in quotes."
            keys = ".".join(without_secrets(str(key)) for key in problem["loc"])
            # A message about an unknown key quotes it first.
            path = (*problem["loc"], *cause.split("'")[1:2])
            line = f", line {_line_of(origin, path)}" if isinstance(origin, Path) else ""
            problems.append(f"{origin}{line}: {keys + ': ' if keys else ''}{cause}")
        raise UsageError("\n".join(problems)) from None


def _line_of(file: Path, keys: tuple[int | str, ...]) -> int:
    """The line of the deepest of these nested keys that the file has."""
    node, line = yaml.compose(file.read_bytes()), 0
    for key in keys:
        children: list[tuple[object, yaml.Node, yaml.Node]] = []
        if isinstance(node, yaml.MappingNode):
            children = [(name.value, name, value) for name, value in node.value]
        elif isinstance(node, yaml.SequenceNode):
            children = [(index, value, value) for index, value in enumerate(node.value)]
        for name, start, value in children:
            if name == key:
                node, line = value, start.start_mark.line
    return line + 1


def edition_project(project: Project, name: str, sources: dict[str, SourceSettings]) -> Project:
    """An edition as a project of its own, whose settings name only `sources`.

    The caller chooses those, since a source's licence may be known only once its files are parsed.
    """
    settings = edition_settings(project.settings, name)
    of_sources = [table for source in sources.values() for table in source.tables]
    narrowed = {
        "sources": sources,
        "discover": (),
        "tables": _tables_read(settings.tables, [*of_sources, *settings.mapping_tables]),
        "core": _among(settings.core, sources),
        "mappings": tuple(_mappings_within(settings.mappings, sources)),
        "filters": tuple(_filter_within(rule, sources) for rule in settings.filters),
        "gates": _gates_within(settings.gates, project.sources.keys() - sources.keys()),
    }
    layout = replace(project.layout, database=project.layout.database.with_name(f"{name}.duckdb"))
    return replace(project, settings=settings.model_copy(update=narrowed), layout=layout, sources=sources, edition=name)


def edition_settings(settings: Settings, name: str) -> Settings:
    """The project's settings with the edition's changes, as far as they are known before any source is read."""
    edition = settings.editions[name]
    changes: dict[str, object] = {"name": name, "editions": {}, "filters": (*settings.filters, *edition.filters)}
    # A team's own gates describe the project's own graph, from which an edition is meant to differ.
    gates = changes["gates"] = settings.gates.model_copy(update={"must_have": None, "edge_types": None, "queries": {}})
    if edition.exclude_sources or edition.licenses:
        # The project's file expects rows of all sources, and the project's own graph is held to it.
        changes["gates"] = gates.model_copy(update={"qc_expect": None})
    if settings.exports.training.predicates:
        changes["exports"] = settings.exports.model_copy(update={"training": settings.exports.training.inherited()})
    return settings.model_copy(update=changes | edition.replacements)


def _among(names: Collection[str], sources: Collection[str]) -> tuple[str, ...]:
    return tuple(name for name in names if name in sources)


def _tables_read(tables: Mapping[str, TableSettings], used: list[str]) -> dict[str, TableSettings]:
    """The used tables and those they are made from. None is exported, since it may hold rows that the graph lacks."""
    for name in used:
        used += [key for key in tables[name].dataset_keys if key not in used]
    return {name: table.model_copy(update={"export": ()}) for name, table in tables.items() if name in used}


def _mappings_within(mappings: Collection[MappingSettings], sources: Collection[str]) -> Iterator[MappingSettings]:
    for entry in mappings:
        if entry.replaced_by:
            if left := _among(entry.replaced_by, sources):
                yield entry.model_copy(update={"replaced_by": left})
        elif not (entry.from_nodes and entry.from_nodes.sources):
            yield entry
        elif left := _among(entry.from_nodes.sources, sources):
            yield entry.model_copy(update={"from_nodes": entry.from_nodes.model_copy(update={"sources": left})})


def _filter_within(rule: Filter, sources: Collection[str]) -> Filter:
    changes: dict[str, object] = {"exempt": _among(rule.exempt, sources)}
    for key, match in rule:
        if isinstance(match, Match) and match.source:
            left = _among(match.source, sources)
            changes[key] = match.model_copy(update={"source": left}) if left else Match.model_validate({"sql": "false"})
    return rule.model_copy(update=changes)


def _gates_within(gates: GateSettings, excluded: Collection[str]) -> GateSettings:
    if not (gate := gates.least_counts):
        return gates
    counts = {name: least for name, least in gate.sources.items() if name not in excluded}
    return gates.model_copy(update={"least_counts": gate.model_copy(update={"sources": counts})})
