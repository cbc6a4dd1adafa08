"""Turning a source's plain tables into KGX: which kinds are transformed, what that depends on, and running it."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import or_
from pathlib import Path
from typing import Any

from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.stage import Needs
from kgmerge_assets.inputs.commands import with_outputs
from kgmerge_assets.inputs.input_files import Input, find_inputs, input_needs, reading
from kgmerge_assets.model.errors import DataError, UsageError, address
from kgmerge_assets.model.schema import KINDS, Kind
from kgmerge_assets.model.secrets import secrets_in
from kgmerge_assets.read.files.block import Ingested, Target
from kgmerge_assets.read.kgx.ingest import ingest_tables
from kgmerge_assets.settings.source_settings import SourceSettings, TransformerSettings, TransformSettings
from kgmerge_assets.system.parallel import all_of
from kgmerge_assets.system.paths import AnyPath, remove
from kgmerge_assets.tables.plain import Parsed, PlainTable, TableInFolder
from kgmerge_assets.transformers.code import Code, overridden_kinds
from kgmerge_assets.transformers.files_read import Reads

_FILES_NAMED = 3


@dataclass(frozen=True)
class Transformer:
    settings: TransformerSettings
    code: Code
    kinds: tuple[Kind, ...]
    files: dict[str, Input]


def transformer_of(build: Build, name: str) -> Transformer | None:
    if (settings := build.project.sources[name].transformer) is None:
        return None

    def load() -> Transformer:
        title = f"Source '{name}', transformer {settings.object}"
        code = Code.of(build.project.root, settings.object, title, secrets_in(_with_addresses(settings.kwargs)))
        files = {}
        for keyword, location in settings.files.items():
            files[keyword], *others = find_inputs(build, [location])
            if others:
                raise UsageError(f"{code.title}: {location.shown} matches several files. Name one.")
        return Transformer(settings, code, overridden_kinds(code), files)

    return build.once(f"transformer of {name}", load)


def _with_addresses(arguments: Any) -> Any:
    """A transformer's arguments, with the environment's values for each `${NAME}` in a URL."""
    if isinstance(arguments, dict):
        return {key: _with_addresses(value) for key, value in arguments.items()}
    if isinstance(arguments, list):
        return list(map(_with_addresses, arguments))
    return address(arguments) if isinstance(arguments, str) and re.match(r"[\w+.-]+://", arguments) else arguments


def other(kind: Kind) -> Kind:
    return "edges" if kind == "nodes" else "nodes"


def _is_queried_by_other(source: SourceSettings, kind: Kind) -> bool:
    """Whether the other kind's query reads this kind's inputs, as `input_nodes` or `input_edges`."""
    steps = source.steps(other(kind))
    return bool(source.inputs(kind) and steps and re.search(rf"(?i)\binput_{kind}\b", steps.sql or ""))


def transformed_kinds(build: Build, name: str) -> dict[Kind, Kind]:
    """The kinds that are made from a plain table, each with the kind whose inputs that table is."""
    source, transformer = with_outputs(build, name), transformer_of(build, name)
    return {
        kind: kind if source.inputs(kind) else other(kind)
        for kind in KINDS
        if source.steps(kind)
        or _is_queried_by_other(source, kind)
        or any(location.table for location in source.inputs(kind))
        or (transformer and kind in transformer.kinds and not source.declines(kind))
    }


def plain_kinds(build: Build, name: str) -> list[Kind]:
    """The kinds whose inputs are read as plain tables."""
    return [kind for kind in KINDS if kind in transformed_kinds(build, name).values()]


def drops_edge_ids(build: Build, name: str) -> bool:
    project = build.project
    return (project.sources[name].edge_ids or project.settings.edge_ids) == "derive"


def target_of(build: Build, name: str, kind: Kind) -> Target:
    provenance = build.project.sources[name].edge_provenance if kind == "edges" else {}
    return Target(
        name,
        kind,
        build.settings.single_valued,
        tuple(provenance.items()),
        drops_edge_ids=drops_edge_ids(build, name),
        only_checked=build.project.only_checked,
    )


def transform_needs(build: Build, name: str) -> Needs:
    source = build.project.sources[name]
    needs: Needs = {f"`transform_{kind}`": source.steps(kind) for kind in KINDS if source.steps(kind)}
    if transformer := transformer_of(build, name):
        settings = transformer.settings
        chosen = [settings.model_dump(exclude={"files"}), list(settings.files), transformed_kinds(build, name)]
        needs["the URLs among its `kwargs`"] = _with_addresses(settings.kwargs)
        needs |= {"the transformer's settings": chosen} | transformer.code.needs()
        needs |= input_needs(list(transformer.files.values()), "its transformer's")
    return needs


def transform(
    build: Build, name: str, kind: Kind, plain: Mapping[Kind, Parsed], raw_folder: AnyPath, folder: AnyPath
) -> tuple[Ingested, Reads]:
    """Run a kind's query, transformer and steps, whichever it has, and store the rows.

    Also returns what else the transformer read, with paths from the project's folder.
    """
    from kgmerge_assets.transformers.finishing import Finish

    source, transformer = with_outputs(build, name), transformer_of(build, name)
    steps, borrowed = source.steps(kind) or TransformSettings.model_construct(), not source.inputs(kind)
    title, made_by = f"Source '{name}', transform_{kind}", "a query"
    work = folder / "work"
    work.mkdir()
    parsed = plain[other(kind) if borrowed else kind]
    queried = [held for held in plain if held != kind and _is_queried_by_other(source, held)]
    others = {f"input_{held}": TableInFolder(plain[held].table, raw_folder) for held in queried}
    inputs = [after_query(build, steps, title, TableInFolder(parsed.table, raw_folder), work, **others)]
    blame, advice = f"Source '{name}'", ""
    reads = Reads()
    if transformer and kind in transformer.kinds:
        # With steps of its own, the entry plainly asks for this kind.
        unasked = borrowed and not source.steps(kind)
        if unasked:
            advice = (
                f" The source has no `{kind}`, so transform_{kind} was given the table of its {other(kind)}."
                f" If it should have no {kind}, write `{kind}: []`."
            )
        outputs = _call(build, transformer, kind, unasked, advice, inputs[0], work)
        inputs = [TableInFolder(table, work) for table, _ in outputs]
        reads = _by_label(build, reduce(or_, (of_batch for _, of_batch in outputs), reads))
        blame, made_by = f"{transformer.code.title}: the output of transform_{kind}", transformer.settings.object
    finish = Finish(source, steps, title, untraced_label(made_by, parsed.files, f"source/{name}"))
    ingest = partial(ingest_tables, target=target_of(build, name, kind), options=source, folder=folder)
    malformed = [TableInFolder(table, raw_folder) for table in (() if borrowed else parsed.malformed)]
    try:
        ingested = build.engine.call(partial(finish.run, ingest, inputs, malformed))
    except DataError as error:
        if str(error).startswith(title):
            raise
        cause = str(error).removeprefix(f"source '{name}'").replace(", or give the source a transformer", "")
        raise DataError(f"{blame}{'' if cause.startswith(' ') else ': '}{cause}{advice}") from None
    remove(work)
    return ingested, reads


def after_query(
    build: Build, steps: TransformSettings, title: str, given: TableInFolder, folder: AnyPath, **others: TableInFolder
) -> TableInFolder:
    from kgmerge_assets.transformers.querying import run_query

    if not steps.sql:
        return given
    task = partial(
        run_query, steps.sql, f"{title}.sql", build.settings.engine.memory_limit, {"input": given} | others, folder
    )
    return TableInFolder(build.engine.call(task), folder)


def _by_label(build: Build, reads: Reads) -> Reads:
    """Paths within the project become relative, so that its cache still holds when its folder is moved."""
    root, cache = Path(os.path.normpath(build.project.root)), build.project.layout.cache
    paths = {Path(path): state for path, state in sorted(reads.files.items())}
    files = {
        str(path.relative_to(root) if path.is_relative_to(root) else path): state
        for path, state in paths.items()
        if not path.is_relative_to(cache)
    }
    return replace(reads, files=files)


def _call(
    build: Build,
    transformer: Transformer,
    kind: Kind,
    borrowed: bool,
    advice: str,
    given: TableInFolder,
    folder: AnyPath,
) -> list[tuple[PlainTable, Reads]]:
    """The method's output: from one task, or from one per stored part if it takes batches."""
    from kgmerge_assets.transformers.method_call import MethodCall

    settings = transformer.settings
    batches = [(part,) for part in given.table.parts] if settings.batch_size else [given.table.parts]
    with reading(build, list(transformer.files.values())) as files:
        paths = {keyword: file.path for keyword, file in zip(transformer.files, files, strict=True)}
        call = MethodCall(
            transformer.code, kind, _with_addresses(settings.kwargs), paths, settings.batch_size, borrowed, advice
        )
        tasks = [partial(call.run, given, parts, folder, f"out{at}") for at, parts in enumerate(batches)]
        return all_of(build.engine.call, tasks, build.engine.cluster_tasks)


def untraced_label(made_by: str, files: Sequence[str], owner: str) -> str:
    """The `_file` of rows that cannot be traced to a line. It ends like a path, as `file_source` is its last name."""
    if len(files) == 1:
        return f"output of {made_by} on {'' if '/' in files[0] else './'}{files[0]}"
    others = f" and {len(files) - _FILES_NAMED} more" if len(files) > _FILES_NAMED else ""
    return f"output of {made_by} on {', '.join(files[:_FILES_NAMED]) or 'no rows'}{others}, in {owner}"
