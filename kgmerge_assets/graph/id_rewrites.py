"""Rewriting ids by `id_map`. A stage uses only what concerns its prefixes, so other changes do not rerun it."""

from collections.abc import Collection, Iterable

from kgmerge_assets.graph.mappings.id_map import id_map
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.model import sql
from kgmerge_assets.model.spelling import Spelling
from kgmerge_assets.rules.identifiers import Rewrite


def _spelling(build: Build, prefixes: Iterable[str] | None) -> Spelling:
    spelling = id_map(build).summary.spelling
    return spelling if prefixes is None else spelling.for_prefixes(prefixes)


def rewrite_needs(build: Build, prefixes: Collection[str]) -> dict[str, object]:
    """Narrows `id_map` to what can change ids with these prefixes."""
    pairs = id_map(build).summary.pair_digests
    if build.settings.id_columns:
        return {"id_map": [pairs, _spelling(build, None)]}
    spelling = _spelling(build, prefixes)
    return {"id_map": [[pairs.get(prefix) for prefix in spelling.spelt(prefixes)], spelling]}


def rewrite(build: Build, prefixes: Collection[str] | None = None) -> Rewrite:
    """How to rewrite ids with these prefixes, or any ids."""
    output, spelling = id_map(build), _spelling(build, prefixes)
    if not output.summary.mappings.rows:
        return Rewrite(spelling, None)
    mappings = output.summary.mappings.relation(build.engine, output.folder)
    if prefixes is not None:
        mappings = sql.narrowed(mappings, "object_id", spelling.ranges(prefixes))
    return Rewrite(spelling, mappings)
