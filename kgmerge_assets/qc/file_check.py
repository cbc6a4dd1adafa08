"""`kgmerge check`: the Biolink rules on files as they are written, and the rules that only unmerged files can break."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

from kgmerge_assets import biolink
from kgmerge_assets.engines.base import Workspace
from kgmerge_assets.graph.joined_graph import joined, joined_graph, joined_rows, rejected_rows
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.inputs.rule_files import MISSHAPEN
from kgmerge_assets.inputs.session import open_build
from kgmerge_assets.inspection.opening import TABLES_FOLDER, locate, manifest_of, releases
from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import DataError, KgmergeError, UsageError
from kgmerge_assets.model.query import SOURCE_RANK, Rows, stacked
from kgmerge_assets.model.schema import ENDS, KINDS, LINE_BITS, ROW_BITS, TRIPLE, Kind
from kgmerge_assets.model.sql import Query
from kgmerge_assets.project.discovery import add_file, discover, matches, why_passed_over
from kgmerge_assets.project.outputs import has_version
from kgmerge_assets.project.project import FILE_NAME, Project, load_project, validated
from kgmerge_assets.qc import validation
from kgmerge_assets.qc.biolink_rules import Violation
from kgmerge_assets.qc.tally import Entry, amount
from kgmerge_assets.read.parsers.detection import kinds_in, kinds_named, source_name
from kgmerge_assets.settings.graph_settings import BiolinkSettings
from kgmerge_assets.settings.release_settings import RULE_GROUPS
from kgmerge_assets.settings.source_settings import SourceSettings
from kgmerge_assets.store.layout import Layout
from kgmerge_assets.system.http import is_url
from kgmerge_assets.system.parallel import Task, workers
from kgmerge_assets.system.remote import Remote, is_remote

# DuckDB spills to the temporary folder beyond this.
_THREAD_MEGABYTES = 200
_ROW_BYTES = 40


@dataclass(frozen=True)
class Checked:
    biolink_version: str
    rows: dict[Kind, int]
    violations: list[Violation]
    # What was not checked, in sentences.
    notes: list[str]

    def of_group(self, group: str) -> list[Violation]:
        return [fault for fault in self.violations if fault.finding in RULE_GROUPS[group]]

    @property
    def verdict(self) -> str:
        errors, warnings = (amount(len(self.of_group(group)), group) for group in RULE_GROUPS)
        read = " and ".join(amount(count, kind) for kind, count in self.rows.items())
        return f"{errors} and {warnings} in {read}, by Biolink {self.biolink_version}."

    def as_data(self) -> dict[str, object]:
        fields = ("finding", "kind", "count", "message", "pattern", "example", "file", "line")
        findings = {
            group: [{name: getattr(fault, name) for name in fields} for fault in self.of_group(group)]
            for group in RULE_GROUPS
        }
        rows = {str(kind): count for kind, count in self.rows.items()}
        return {"biolink_version": self.biolink_version, **rows, **findings, "notes": self.notes}


def check_files(paths: Sequence[tuple[str, Kind | None]], rules: dict[str, Any]) -> Checked:
    """Each path comes with its kind, if the user gave one. `rules` are the settings under `biolink:`."""
    sources, notes = _sources(paths)
    for path in (Path(label) for label, kind in paths if not kind and "://" not in label):
        if _is_release(path):
            rules = _with_own_rules(rules, path, notes)
    engine = {"memory_limit": f"{max(workers(), 2) * _THREAD_MEGABYTES}MB"}
    settings = validated({"sources": _one_per_file(sources), "biolink": rules, "engine": engine}, "The command line")
    with TemporaryDirectory(prefix="kgmerge-") as folder:
        project = Project.of(Path.cwd(), settings, Layout.of_project(Path(folder), "checked"))
        with open_build(replace(project, only_checked=True)) as build:
            return _checked(build, notes)


def _sources(paths: Sequence[tuple[str, Kind | None]]) -> tuple[dict[str, SourceSettings], list[str]]:
    sources: dict[str, SourceSettings] = {}
    notes = []
    try:
        for pattern, kind in paths:
            is_one = is_url(pattern) or has_version(pattern)
            for label in [pattern] if is_one else matches(Path.cwd(), pattern, lambda _: False):
                path = Remote(label) if is_remote(label) else Path(label)
                if is_url(label):
                    name = PurePosixPath(urlsplit(label).path).name
                    files = [(held, label) for held in ([kind] if kind else sorted(kinds_named(name)) or KINDS)]
                    path = Path(name)
                elif isinstance(path, Path) and not kind and _is_release(path):
                    place = locate(path)
                    files = [
                        (held, str(place / TABLES_FOLDER / f"{held}.parquet" if place.is_dir() else place))
                        for held in KINDS
                    ]
                elif kinds := [kind] if kind else sorted(kinds_in(path)):
                    files = [(held, label) for held in kinds]
                elif path.is_dir():
                    sources, unread = discover(Path.cwd(), [label], sources, lambda _: False)
                    notes += [f"{file} was not read: {why_passed_over(file)}." for file in unread]
                    continue
                else:
                    raise UsageError(f"{label}: {why_passed_over(label)}. Give it with -n or -e.")
                for held, file in files:
                    add_file(sources, source_name(path), held, file)
    except DataError as error:
        raise UsageError(str(error)) from None
    return sources, notes


def _one_per_file(sources: dict[str, SourceSettings]) -> dict[str, SourceSettings]:
    """A source is read whole or not at all, so no two files share one. A malformed row is set aside."""
    files = {
        (kind, Path(location.shown).resolve(), location.url): location
        for source in sources.values()
        for kind in KINDS
        for location in source.inputs(kind)
    }
    return {
        f"file_{number:04}": SourceSettings.model_validate({kind: [location], "malformed": "reject"})
        for number, ((kind, *_), location) in enumerate(files.items())
    }


def _with_own_rules(rules: dict[str, Any], path: Path, notes: list[str]) -> dict[str, Any]:
    """Adds a project's or a release's own terms, and its model and catalog unless the command names others."""
    project = load_project(path) if path.name == FILE_NAME or (path / FILE_NAME).is_file() else None
    own, root = (project.settings.biolink, project.root) if project else _published_rules(path)
    rules = rules | {"extend": {key: (*terms, *rules["extend"][key]) for key, terms in own.extend}}
    for key, option, location in (("model", "--biolink", own.model), ("infores", "--infores", own.infores)):
        if rules[key] or not location:
            continue
        # A release may be a stranger's, so no URL in its manifest is called.
        if project and "://" in location.shown:
            rules[key] = location
        elif (file := root / Path(location.shown).expanduser()).is_file():
            rules[key] = location.model_copy(update={"file": str(file)})
        else:
            notes.append(f"{path} names {location.shown}, which is not at hand. To apply it, give it with {option}.")
    return rules


def _published_rules(path: Path) -> tuple[BiolinkSettings, Path]:
    """A manifest's settings under `biolink:`, and the folder that their paths start from."""
    # A database may have no manifest, or hold no release at all. Reading its rows then says what is wrong.
    with suppress(KgmergeError, *MISSHAPEN), releases(path) as (release,):
        manifest = manifest_of(release) or {}
        # The project file's path starts from the output, which is one of the folders above.
        files = (folder / (manifest.get("project_file") or "") for folder in release.location.resolve().parents[:3])
        root = next((file.parent for file in files if file.is_file()), Path.cwd())
        return BiolinkSettings.model_validate(manifest["settings"]["biolink"]), root
    return BiolinkSettings.model_construct(), Path.cwd()


def _is_release(path: Path) -> bool:
    if path.suffix == ".duckdb" or path.name == FILE_NAME or has_version(str(path)):
        return True
    signs = (FILE_NAME, "qc_report.json", "release/qc_report.json")
    return any((path / sign).is_file() for sign in signs)


def _checked(build: Build, notes: list[str]) -> Checked:
    rules = {kind: validation.value_rules(build, kind) for kind in KINDS}
    violations: list[Violation] = []
    sources = []
    # A file that cannot be read must not hide what is wrong with the others.
    for source in build.project.sources:
        try:
            notes += joined_graph(build, source).summary.warnings
            sources.append(source)
        except DataError as error:
            # An archive is read once for its nodes and once for its edges.
            if all(fault.message != str(error) for fault in violations):
                [file] = build.project.sources[source].locations
                violations.append(Violation("unreadable_files", str(error), {"value": file.shown}, count=1))
    read = {kind: {source: joined(build, source, kind).ingested for source in sources} for kind in KINDS}
    rows = {
        kind: {source: joined_rows(build, source, kind) for source in sources if read[kind][source].accepted.rows}
        for kind in KINDS
    }
    with_nodes = {source for source, entry in build.project.sources.items() if entry.nodes}
    has_nodes = bool(with_nodes) and with_nodes <= set(sources)
    if rows["edges"] and not has_nodes:
        notes.append("Without all the nodes, it was not checked that edges' ends exist and fit their predicates.")

    def values(kind: Kind, source: str) -> list[Violation]:
        own, columns = rows[kind][source], read[kind][source].accepted.columns
        ids = {"id": validation.presence(own.value("id"))}
        ids |= {} if has_nodes else {end: validation.id_form(end) for end in ENDS}
        return validation.value_violations(build.engine, rules[kind], source, own, columns, **ids)

    tasks = [Task(0, partial(values, kind, source)) for kind in KINDS for source in rows[kind]]
    violations += [fault for faults in build.engine.run_all(tasks) for fault in faults]
    for kind in KINDS:
        violations += (
            fault for source in sources if read[kind][source].rejected.rows for fault in _unusable(build, source, kind)
        )
    totals = {kind: sum(ingested.rows_read for ingested in read[kind].values()) for kind in KINDS}
    nodes = stacked(rows["nodes"], ("id", "category"), build.project.ranks)
    edges = stacked(
        rows["edges"], ("id", *TRIPLE, "category", *(f"{end}_category" for end in ENDS)), build.project.ranks
    )
    # The nodes' ids must fit in memory for the join.
    build.engine.rows(f"set memory_limit = '{build.engine.local.memory_limit() + totals['nodes'] * _ROW_BYTES}B'")
    with Workspace(build.engine) as space:
        repeated = {
            "nodes": _repeated(space, nodes, totals["nodes"]),
            "edges": _repeated(space, edges, totals["edges"]),
        }
        violations += (fault for kind in KINDS for fault in _repeated_ids(build, kind, repeated[kind]))
        violations += _ends(build, edges, _categories(nodes, repeated["nodes"]) if has_nodes else None)
    gravest_first = validation.located(build, validation.by_pattern(violations, per_source=False))
    return Checked(biolink.VERSION, totals, gravest_first, list(dict.fromkeys(notes)))


def _unusable(build: Build, source: str, kind: Kind) -> Iterator[Violation]:
    query = f"""
        select reason, count(*), min(_row), arg_min(_file, _row), arg_min(substr(content, 1, 150), _row)
        from ({rejected_rows(build, source, kind).query}) as t where reason <> 'a comment' group by reason"""
    for reason, count, row, file, content in build.engine.rows(query):
        message = f"A row cannot be used: {reason}. Complete it, or remove it."
        line = row % (1 << LINE_BITS)
        yield Violation("unusable_rows", message, {"value": reason}, kind, count, source, row, content, file, line)


def _first_row(build: Build, rank: int) -> dict[str, Any]:
    return {"source": list(build.project.sources)[rank >> ROW_BITS], "row": rank % (1 << ROW_BITS)}


def _repeated(space: Workspace, rows: Rows, size: int) -> Query:
    """The rows whose id may stand in another row too."""
    hashes = space.repeated(f"select hash(id) as h from {rows.relation} as t where id is not null", size)
    if not space.count(hashes):
        return f"select * from {rows.relation} as t where false"
    return f"select t.* from {rows.relation} as t semi join {hashes} as d on d.h = hash(t.id) where t.id is not null"


def _repeated_ids(build: Build, kind: Kind, candidates: Query) -> Iterator[Violation]:
    """Counts the rows after an id's first."""
    query = f"""
        with ids as (select count(*) - 1 as n, max(__rank) as last_row from ({candidates}) as t group by id)
        select sum(n), min(last_row) from ids where n > 0 having count(*) > 0"""
    for count, rank in build.engine.rows(query):
        outcome = "A merge makes one node of them." if kind == "nodes" else "Give each edge its own."
        fault = Violation("repeated_ids", f"An id stands in several rows. {outcome}", {"column": "id"}, kind, count)
        yield replace(fault, **_first_row(build, rank))


def _categories(nodes: Rows, repeated: Query) -> Query:
    """Each id once, with the categories of all its rows."""
    root = sql.text(biolink.ROOT_CATEGORY)
    return f"""
        with united as (
            select id, {sql.without_repeats(sql.list_union("category", "__rank"))} as category
            from ({repeated}) as t group by id)
        select id, coalesce(category, {root}) as category from united
        union all select t.id, coalesce(t.category, {root})
        from {nodes.relation} as t anti join united as u on u.id = t.id"""


def _ends(build: Build, edges: Rows, nodes: Query | None) -> Iterator[Violation]:
    """Without nodes, the ends have the categories that the edges themselves state, if any."""
    categories = {end: f"{end}_node.category" if nodes else f"e.{end}_category" for end in ENDS}
    missing = {
        f"missing_{end}": sql.case([(f"{end}_node.id is null", sql.prefix(f"e.{end}"))] if nodes else [])
        for end in ENDS
    }
    keys = {"source": SOURCE_RANK, **categories, "predicate": "e.predicate", "category": "e.category", **missing}
    joins = " ".join(f"left join nodes as {end}_node on {end}_node.id = e.{end}" for end in ENDS if nodes)
    query = f"""
        {f"with nodes as ({nodes})" if nodes else ""}
        select {sql.select_list(keys)}, count(*), min(__rank) from {edges.relation} as e {joins} group by all"""
    patterns: list[Entry] = []
    with build.engine.local.streaming_wide_rows():
        counted = build.engine.rows(query)
    for *values, count, rank in counted:
        entry, first = dict(zip(keys, values, strict=True)), _first_row(build, rank)
        patterns.append(entry | {"count": count, "source": first["source"], "example": first["row"]})
        for end in ENDS:
            if (prefix := entry[f"missing_{end}"]) is not None:
                ids = f"with the prefix {prefix}" if prefix else "without a prefix"
                message = f"The {end}, an id {ids}, is no node. Add the node, or map the id to one that is there."
                fault = Violation("missing_nodes", message, {"column": end, "prefix": prefix}, count=count)
                yield replace(fault, **first)
    yield from validation.end_violations(patterns)
