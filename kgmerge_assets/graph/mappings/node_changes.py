"""What `id_map` does to merged nodes apart from rewriting their ids: `labels: prefer`, `strict` and `replaced_by`."""

from kgmerge_assets.graph.mappings.id_map import id_map
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.sql import Query
from kgmerge_assets.rules.identity.lookup_rules import unknown_nodes, with_preferred_labels
from kgmerge_assets.rules.identity.replacements import without_inherited_deprecation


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
