"""An edition as a project of its own, whose settings name no source that it leaves out."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from kgmerge_assets.project.project import Project
from kgmerge_assets.settings.filter_settings import Filter, Match
from kgmerge_assets.settings.gate_settings import GateSettings
from kgmerge_assets.settings.identity_settings import MappingSettings
from kgmerge_assets.settings.project_settings import Settings
from kgmerge_assets.settings.source_settings import SourceSettings
from kgmerge_assets.settings.table_settings import TableSettings


def edition_project(project: Project, name: str, sources: dict[str, SourceSettings]) -> Project:
    """`sources` are those that it takes, which only their parsed files may tell."""
    settings = edition_settings(project.settings, name)
    narrowed = {
        "sources": sources,
        "discover": (),
        "tables": _tables_read(settings.tables, [table for each in sources.values() for table in each.tables]),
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
    if edition.exclude_sources or edition.licenses:
        # The project's file expects rows of all sources, and the project's own graph is held to it.
        changes["gates"] = settings.gates.model_copy(update={"qc_expect": None})
    return settings.model_copy(update=changes | edition.replacements)


def _among(names: Collection[str], sources: Collection[str]) -> tuple[str, ...]:
    return tuple(name for name in names if name in sources)


def _tables_read(tables: Mapping[str, TableSettings], used: list[str]) -> dict[str, TableSettings]:
    """The tables that these are made from. None is exported, since a table holds rows that the graph lacks."""
    for name in used:
        used += [each for each in tables[name].dataset_keys if each not in used]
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
    counts = {name: each for name, each in gate.sources.items() if name not in excluded}
    return gates.model_copy(update={"least_counts": gate.model_copy(update={"sources": counts})})
