"""Rewriting ids by `id_map`. A stage uses only what concerns its prefixes, so other changes do not rerun it."""

from collections.abc import Collection, Iterable

from kgmerge_assets.graph.mappings.id_map import id_map
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.spelling import Spelling
from kgmerge_assets.model.sql import Query
from kgmerge_assets.rules.identifiers import Rewrite
from kgmerge_assets.rules.identity.lookup_rules import unknown_nodes, with_preferred_labels
from kgmerge_assets.rules.identity.replacements import (
    without_inherited_deprecation,
)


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


# What `id_map` does to merged nodes apart from rewriting their ids: `labels: prefer`, `strict` and `replaced_by`.


def changed_by_mappings(build: Build, nodes: Rows, unmerged: Rows) -> Rows:
    """`unmerged` has the rows that the nodes were merged from, with their `_former_id`."""
    output = id_map(build)
    if labels := output.summary.preferred_labels:
        nodes = with_preferred_labels(nodes, labels.relation(build.engine, output.folder))
    if replacing := output.summary.replacing:
        nodes = without_inherited_deprecation(nodes, unmerged, replacing.relation(build.engine, output.folder))
    return nodes


def strict_removals(build: Build, nodes: Rows) -> Query | None:
    """A query of the nodes that a `strict` look-up does not know, if the project has such a look-up."""
    output = id_map(build)
    known = output.summary.known
    return unknown_nodes(nodes, known.relation(build.engine, output.folder)) if known else None
