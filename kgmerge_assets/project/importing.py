"""What other tools use, as ordinary project settings: kgx's `merge.yaml`, Monarch's `ingests.yaml`, and plain KGX."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import UsageError, suggestion
from kgmerge_assets.model.schema import KINDS, Kind
from kgmerge_assets.model.secrets import without_secrets
from kgmerge_assets.project.project import FILE_NAME, Project, read_yaml, validated
from kgmerge_assets.read.files import naming
from kgmerge_assets.read.parsers.detection import kinds_in, kinds_named, source_name, stem
from kgmerge_assets.read.parsers.documents import RELEASE_METADATA
from kgmerge_assets.settings.base import listed
from kgmerge_assets.settings.source_settings import FILE_MARK, PROVENANCE_COLUMNS
from kgmerge_assets.store.layout import Layout

_ONTOLOGY_FORMATS = ("obojson", "obo-json")
_TABLE_FORMATS = ("tsv", "csv", "jsonl")
_ARCHIVES = ("tar", "tar.gz", "tar.bz2")
# The compressions that kgx applies to each output format. It ignores any other.
_COMPRESSIONS = {"tsv": _ARCHIVES, "jsonl": ("gz",), "nt": ("gz",), "parquet": ()}
# The second is its name in early versions of kgx.
_STATISTICS = (
    "kgx.graph_operations.summarize_graph.generate_graph_stats",
    "kgx.operations.summarize_graph.generate_graph_stats",
)
_INSTEAD = {
    "remap_node_identifier": "`mappings` with `from_nodes`",
    "clique_merge": "`mappings` and `leaders`",
    "remove_singleton_nodes": "`singletons: remove`",
    "generate_meta_knowledge_graph": "the export format `meta_kg`",
}
_RELEASE_FILE = "https://github.com/monarch-initiative/{repo}/releases/latest/download/{file}"
_COMMENTS = {
    "name": "Names the database and the exports.",
    "sources": "Where sources disagree, the earlier one wins.",
    "edge_merge": "As in kgx, edges with one triple become one edge. `all` would keep each finding apart.",
    "dangling": "As in kgx, an edge's missing end becomes a node. `prune` would set the edge aside.",
    "prefixes": "IRI stems, and the prefixes that stand for them.",
    "gates": "What a release must meet.",
    "exports": "What is published in build/release, beside the database and the report.",
}


@dataclass
class Imported:
    """The `settings` made from a `file`, with paths that start from `root`. `notes` say what was left out."""

    file: Path
    root: Path
    settings: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def project_text(self) -> str:
        """A project file, with comments."""
        validated(self.settings, str(self.file))
        remarks = [f"Made from {self.file.name}.", *self.notes]
        blocks = ["".join(f"# {' '.join(filter(str.isprintable, remark.split()))}\n" for remark in remarks)]
        for key, value in self.settings.items():
            style = None if isinstance(value, dict) else False
            text = yaml.safe_dump({key: value}, sort_keys=False, default_flow_style=style, width=120)
            blocks.append(f"# {_COMMENTS[key]}\n{text}")
        return "\n".join(blocks)

    def error(self, where: str, problem: str) -> UsageError:
        return UsageError(f"{self.file}: `{where}` {without_secrets(problem)}")

    def section(self, given: object, where: str, read: Collection[str] | None = None) -> dict[str, Any]:
        """A mapping without its empty values. Any key that is not among those `read` is noted."""
        if not isinstance(given, dict | None):
            raise self.error(where, "should hold `key: value` settings.")
        filled = {str(key): value for key, value in (given or {}).items() if value not in (None, "", [], {})}
        if ignored := [key for key in filled if read is not None and key not in read]:
            self.notes.append(f"Under `{where}`, these have no effect, as in kgx: {', '.join(ignored)}.")
        return filled

    def texts(self, section: Mapping[str, Any], key: str, where: str) -> list[str]:
        """A required value, or list of values."""
        values = listed(section.get(key))
        if not all(isinstance(value, str | int | float) for value in values):
            raise self.error(where, f"needs `{key}`, as text.")
        return list(map(str, values))

    def relative(self, path: Path) -> str:
        return os.path.relpath(path.parent.resolve() / path.name, self.root.resolve())


def write_project(file: Path, folder: Path) -> list[str]:
    """Write the project that does what either kind of file says. Returns the notes on what was left out."""
    content = _content(file)
    entries = (entry for entry in content.values() if isinstance(entry, dict))
    is_monarchs = "merged_graph" not in content and any(entry.keys() & {"repo", "url", "config"} for entry in entries)
    imported = (Ingests if is_monarchs else MergeConfig)(file, folder).read(content)
    text = imported.project_text()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with (folder / FILE_NAME).open("x", encoding="utf-8") as target:
            target.write(text)
    except FileExistsError:
        raise UsageError(f"{folder / FILE_NAME} exists already, so nothing was written. Name another folder.") from None
    return imported.notes


def merge_project(file: Path, sources: Sequence[str], destinations: Sequence[str]) -> tuple[Project, list[str]]:
    """The project that publishes where `kgx merge` does, and the notes on its configuration."""
    config = MergeConfig(file, Path.cwd(), sources=sources, destinations=destinations).read(_content(file))
    # kgx writes the statistics from the working folder, so they may lie outside the output, as no project's file can.
    settings = validated(config.settings, str(file))
    layout = Layout.beside(config.output / f"{settings.name}.duckdb", config.output)
    if "kgx_stats" in settings.exports.formats:
        path = os.path.relpath(config.statistics_path.resolve(), layout.exports)
        statistics = settings.exports.kgx_stats.model_copy(update={"filename": path})
        exports = settings.exports.model_copy(update={"kgx_stats": statistics})
        settings = settings.model_copy(update={"exports": exports})
    return Project.of(config.root, settings, layout), config.notes


def is_plain_kgx(path: Path) -> bool:
    """Whether this is a graph's files, and no database, release or project."""
    if path.is_dir():
        signs = (FILE_NAME, "release", "tables/release_info.parquet", "*.duckdb")
        return not any(any(path.glob(sign)) for sign in signs) and any(
            map(kinds_in, filter(Path.is_file, path.rglob("*")))
        )
    return path.is_file() and naming.extension(path.name) not in ("duckdb", "ddb", "db") and bool(kinds_in(path))


def plain_project(path: Path, output: Path) -> Project:
    """The project that loads a graph's files as they are: no edge is merged or pruned, and no provenance is added."""
    settings: dict[str, Any] = {"edge_merge": {"key": "none"}, "dangling": "keep", "exports": {"formats": []}}
    if path.is_dir():
        settings["discover"] = str(path)
    else:
        settings["sources"] = {source_name(path).lstrip("."): dict.fromkeys(kinds_in(path), str(path))}
    project = Project.of(Path.cwd(), validated(settings, str(path)), Layout.beside(output / "graph.duckdb", output))
    sources = {name: source.model_copy(update={"provenance": {}}) for name, source in project.sources.items()}
    return replace(project, sources=sources)


def _content(file: Path) -> Mapping[str, Any]:
    if not file.is_file():
        raise UsageError(f"{file}: there is no such file. Correct the path.")
    return read_yaml(file)


@dataclass
class MergeConfig(Imported):
    """kgx's `merge.yaml`, as kgx 2.6 reads it. `sources` and `destinations` choose among its entries."""

    sources: Sequence[str] = ()
    destinations: Sequence[str] = ()
    output: Path = Path("output")
    statistics_path: Path = Path()

    def read(self, content: Mapping[str, Any]) -> "MergeConfig":
        graph = self.section(
            content.get("merged_graph"), "merged_graph", ("name", "source", "operations", "destination")
        )
        if "source" not in graph:
            advice = "Early versions of kgx had `targets`, which kgx 1.0 replaced with `source` and `input`."
            raise self.error("merged_graph.source", f"is missing. {advice}")
        self.section(content, "the top", ("configuration", "merged_graph"))
        # The other keys are for reading RDF, or never reach kgx's writers in a merge.
        general = self.section(
            content.get("configuration"), "configuration", ("output_directory", "checkpoint", "prefix_map")
        )
        if general.get("checkpoint") not in (None, False, "no", "off"):
            self.notes.append("`checkpoint` writes no files here, since the cache keeps each parsed source.")
        if "output_directory" in general:
            self.output = self.file.parent / self.texts(general, "output_directory", "configuration")[0]
        self.output = self.output.absolute()

        entries = self._chosen(graph, "source", self.sources)
        sources = {name: source for name, entry in entries.items() if (source := self._source(name, entry))}
        if not sources:
            raise self.error("merged_graph.source", "names no file of nodes or edges, such as NAME_nodes.tsv.")
        self.settings = {"name": self._name(graph), "sources": sources}
        self.settings |= {"edge_merge": {"key": "triple"}, "dangling": "placeholders"}
        # Of the formats that kgmerge reads, only an ontology has its IRIs shortened by kgx.
        for name in (name for name, source in sources.items() if "ontology" in source):
            for section in (general, entries[name]):
                stems = self.section(section.get("prefix_map"), "prefix_map")
                for prefix, iri in stems.items():
                    self.settings.setdefault("prefixes", {})[str(iri)] = prefix
        self.settings["exports"] = self._exports(graph)
        return self

    def _chosen(self, graph: Mapping[str, Any], key: str, names: Sequence[str]) -> dict[str, Any]:
        entries = self.section(graph.get(key), f"merged_graph.{key}")
        for name in names:
            if name not in entries:
                hint = suggestion(name, entries) or f" It has: {', '.join(entries)}."
                raise self.error(f"merged_graph.{key}", f"has no '{name}'.{hint}")
        return {name: entry for name, entry in entries.items() if name in names or not names}

    def _name(self, graph: Mapping[str, Any]) -> str:
        """That of the first destination's files, whichever destinations are chosen."""
        entries = self._chosen(graph, "destination", ()).values()
        names = (listed(entry["filename"]) for entry in entries if isinstance(entry, dict) and entry.get("filename"))
        return stem(str(next(names, ["merged_graph"])[0])).removesuffix(".nt")

    def _source(self, name: str, entry: object) -> dict[str, Any] | None:
        where = f"source.{name}.input"
        outer = self.section(entry, f"source.{name}", ("name", "input", "prefix_map"))
        read = ("name", "format", "filename", "compression", "filters", "operations", *PROVENANCE_COLUMNS)
        given = self.section(outer.get("input"), where, read)
        form = self.texts(given, "format", where)[0]
        if form not in (*_TABLE_FORMATS, "json", *_ONTOLOGY_FORMATS):
            advice = "`robot convert` makes obojson" if form == "owl" else "`kgx transform` makes tsv or jsonl"
            raise self.error(where, f"has the format '{form}', which kgmerge does not read. {advice} of it.")
        for operation in listed(given.get("operations", [])):
            raise self._unknown_operation(self.section(operation, where), where)

        holds_both = form not in _TABLE_FORMATS or (form != "jsonl" and given.get("compression") in _ARCHIVES)
        source: dict[str, Any] = {}
        for filename in self.texts(given, "filename", where):
            # kgx looks in the working folder first.
            path = Path(filename) if Path(filename).exists() else self.file.parent / filename
            named = [kind for kind in KINDS if re.search(f"{kind}.{form}", filename)][:1]
            keys = ["ontology"] if form in _ONTOLOGY_FORMATS else KINDS if holds_both else named
            if not keys:
                self.notes.append(f"{filename} is left out, as in kgx: its name has no nodes.{form} or edges.{form}.")
            for key in keys:
                source.setdefault(key, []).append(filename if Path(filename).is_absolute() else self.relative(path))
        if not source:
            return None
        source["provenance"] = self._provenance(given, where)
        return source | self._filters(given, source, holds_both, where)

    def _provenance(self, given: Mapping[str, Any], where: str) -> dict[str, str]:
        values = {column: given[column] for column in PROVENANCE_COLUMNS if column in given}
        for column, value in values.items():
            if not isinstance(value, str) or value.lower() in ("true", "false"):
                advice = "Give one name, or use `map_values` in a project."
                raise self.error(f"{where}.{column}", f"asks kgx to rewrite sources' names. {advice}")
        return {"provided_by": FILE_MARK} | (values or {"knowledge_source": FILE_MARK})

    def _filters(
        self, given: Mapping[str, Any], source: Mapping[str, Any], holds_both: bool, where: str
    ) -> dict[str, Any]:
        """kgx judges a source's rows before any merge, as a source's `sql` does and a project's `filters` do not."""
        where = f"{where}.filters"
        filters = self.section(given.get("filters"), where, ("node_filters", "edge_filters"))
        wanted: dict[Kind, dict[str, list[str]]] = {}
        for kind in KINDS:
            section = self.section(filters.get(f"{kind[:-1]}_filters"), where)
            wanted[kind] = {column: self.texts(section, column, where) for column in section}
        # kgx pools the three lists of categories. An edge then needs its ends among the source's remaining nodes.
        ends = [
            end
            for end in ("subject", "object")
            if "category" in wanted["nodes"] or f"{end}_category" in wanted["edges"]
        ]
        for end in ends:
            wanted["nodes"].setdefault("category", []).extend(wanted["edges"].pop(f"{end}_category", ()))
        if (ends and (holds_both or "nodes" not in source)) or ("ontology" in source and any(wanted.values())):
            advice = "Give it as separate files of nodes and edges, or use `filters` in a project."
            raise self.error(where, f"cannot be applied to this input. {advice}")

        is_json = "json" in given["format"]
        conditions = {
            kind: [_has_any(column, values, is_json) for column, values in wanted[kind].items()] for kind in KINDS
        }
        changes: dict[str, Any] = {}
        if ends and "edges" in source:
            node_ids = f"select id from input_nodes where {' and '.join(conditions['nodes'])}"
            conditions["edges"] += [f"{end} in ({node_ids})" for end in ends]
        for kind in KINDS:
            if conditions[kind] and kind in source:
                # With `input_row`, each row keeps its file and line.
                query = f"select *, rowid as input_row from input where {' and '.join(conditions[kind])} order by rowid"
                changes[f"transform_{kind}"] = {"sql": query}
        return changes

    def _unknown_operation(self, operation: Mapping[str, Any], where: str) -> UsageError:
        name = self.texts(operation, "name", where)[0]
        instead = _INSTEAD.get(name.rpartition(".")[2], "a `transformer`, `filters` or a `derived` table")
        advice = f"Remove it, start a project with `kgmerge init FOLDER --from FILE`, and use {instead} there."
        return self.error(where, f"has the operation {name}, which kgmerge does not run. {advice}")

    def _exports(self, graph: Mapping[str, Any]) -> dict[str, Any]:
        chosen = self._chosen(graph, "destination", self.destinations)
        destinations = [self._destination(entry, f"destination.{name}") for name, entry in chosen.items()]
        exports: dict[str, Any] = {"formats": list(dict.fromkeys(entry["format"] for entry in destinations))}
        exports["destinations"] = destinations
        where = "merged_graph.operations"
        for entry in listed(graph.get("operations", [])):
            operation = self.section(entry, where, ("name", "args"))
            if operation.get("name") not in _STATISTICS:
                raise self._unknown_operation(operation, where)
            if "kgx_stats" in exports:
                raise self.error(where, "asks for statistics twice. Keep one, with the facets of both.")
            arguments = self.section(operation.get("args"), where)
            self.statistics_path = Path(self.texts(arguments, "filename", where)[0])
            name = {"graph_name": graph["name"]} if "name" in graph else {}
            exports["formats"].append("kgx_stats")
            exports["kgx_stats"] = name | arguments | {"filename": self.statistics_path.name}
        return exports

    def _destination(self, entry: object, where: str) -> dict[str, str]:
        form = self.texts(self.section(entry, where), "format", where)[0]
        if form not in _COMPRESSIONS:
            instead = "the export format `neo4j` in a project" if form == "neo4j" else ", ".join(_COMPRESSIONS)
            advice = f"Leave it out with --destination, or use {instead}."
            raise self.error(where, f"has the format '{form}', which kgmerge does not write. {advice}")
        is_applied = self.section(entry, where).get("compression") in _COMPRESSIONS[form]
        given = self.section(entry, where, ("format", "filename", *["compression"] * is_applied))
        destination = {"format": form, "filename": self.texts(given, "filename", where)[0]}
        return destination | ({"compression": given["compression"]} if is_applied else {})


def _has_any(column: str, values: Sequence[str], is_json: bool) -> str:
    """A condition: the cell, or an item of its list, is one of the values."""
    cell = sql.name(column)
    items = f"json_extract_string([{cell}], '$..*')" if is_json else f"string_split(cast({cell} as text), '|')"
    return f"list_has_any({items}, [{', '.join(map(sql.text, dict.fromkeys(values)))}])"


class Ingests(Imported):
    """Monarch's `ingests.yaml`: each entry names files that an ingest has published."""

    def read(self, content: Mapping[str, Any]) -> "Ingests":
        if local := [name for name, entry in content.items() if isinstance(entry, dict) and "config" in entry]:
            raise UsageError(
                f"{self.file}: these ingests have a `config` and no published files: {', '.join(map(str, local))}. "
                "Remove their entries, and add each to the project as a `command` source."
            )
        sources = {name: source for name, entry in content.items() if (source := self._source(name, entry))}
        if not sources:
            raise UsageError(f"{self.file}: no entry has a file of nodes or edges.")
        self.notes.append("This file names no mappings. Add your SSSOM files under `mappings`.")
        self.settings = {"name": "monarch-kg", "sources": sources}
        if (expectations := self.file.with_name("qc_expect.yaml")).is_file():
            self.settings["gates"] = {"qc_expect": self.relative(expectations)}
        self.settings["exports"] = {"formats": ["tsv"], "compress": True}
        return self

    def _source(self, name: str, entry: object) -> dict[str, list[str]]:
        given = self.section(entry, name)
        if unknown := given.keys() - {"repo", "files", "url", "metadata_url"}:
            self.notes.append(f"Under `{name}`, these have no effect: {', '.join(sorted(unknown))}.")
        urls = self.texts(given, "url", name) if "url" in given else []
        metadata = self.texts(given, "metadata_url", name) if "metadata_url" in given else []
        if "repo" in given or not urls:
            repo = self.texts(given, "repo", name)[0]
            files = self.texts(given, "files", name) if "files" in given else []
            urls = urls or [_RELEASE_FILE.format(repo=repo, file=file) for file in files]
            metadata = metadata or [_RELEASE_FILE.format(repo=repo, file=RELEASE_METADATA)]
        source: dict[str, list[str]] = {}
        for url in urls:
            file = naming.base_name(url.partition("?")[0])
            kinds = kinds_named(file) or (KINDS if naming.extension(file) in naming.ARCHIVE else ())
            if not kinds:
                self.notes.append(f"`{name}`: {file} is left out, since its name does not say nodes or edges.")
            for kind in sorted(kinds):
                source.setdefault(kind, []).append(url)
        if not source:
            self.notes.append(f"`{name}` names no nodes or edges. If the graph needs its rows, add them as a source.")
            return source
        for url in metadata:
            if url.partition("?")[0].endswith(RELEASE_METADATA):
                source[next(iter(source))].append(url)
            else:
                self.notes.append(f"`{name}` gets no version, since its `metadata_url` is no {RELEASE_METADATA}.")
        return source
