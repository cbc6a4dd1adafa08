"""`release`: the database, the whole-graph files and the manifest, published together as one version."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import Literal

from kgmerge_assets.graph.attributions import attributions
from kgmerge_assets.graph.final_graph import graph_of
from kgmerge_assets.graph.pruned_graph import dangling_counts
from kgmerge_assets.graph.table_stages import table_files
from kgmerge_assets.incremental.build import Build, unchecked
from kgmerge_assets.incremental.stage import Needs, Recipe, lineage, whole
from kgmerge_assets.inputs.input_files import sweep
from kgmerge_assets.model.errors import DataError, UsageError
from kgmerge_assets.model.metadata import Metadata
from kgmerge_assets.model.schema import KINDS
from kgmerge_assets.project.outputs import project_file_of, require_own_output
from kgmerge_assets.publish.artifacts import derived_files
from kgmerge_assets.publish.editions import about_edition, edition_builds, editions
from kgmerge_assets.publish.exports import exports
from kgmerge_assets.publish.graph_files import GraphFiles, StagedGraph, how_far
from kgmerge_assets.publish.overwriting import require_harmless, versions_in_use
from kgmerge_assets.publish.preview import remove_previews, write_previews
from kgmerge_assets.publish.release_report import refusal, release_report
from kgmerge_assets.publish.release_tables import FURTHER_STAGES, graph_tables
from kgmerge_assets.publish.rollbacks import WithdrawnGraphs, current_metadata, withdrawn_with_same_inputs
from kgmerge_assets.qc.comparison import gate_baseline
from kgmerge_assets.qc.qc_report import ledger
from kgmerge_assets.store.fingerprints import digest
from kgmerge_assets.store.history import Withdrawal
from kgmerge_assets.store.stored_release import StoredRelease
from kgmerge_assets.system.parallel import now_and_then
from kgmerge_assets.system.paths import remove

Outcome = Literal["published", "named", "restored", "unchanged", "withdrawn", "not published"]
# The build's graph is then not the current release.
_HELD_BACK = ("withdrawn", "not published")
_PROGRESS_SECONDS = 2.0


@dataclass(frozen=True)
class PublishedRelease:
    outcome: Outcome
    # The version of the release that was current after the build.
    version: str | None
    # What was staged last, by subfolder.
    graphs: dict[str, StagedGraph] = field(default_factory=dict)
    # The version under which this build's graph was withdrawn.
    withdrawn: str | None = None


def outcome_of(build: Build) -> Outcome:
    """What this build did. If it reused an earlier build's summary, it changed nothing."""
    output = release(build)
    return output.summary.outcome if output.summary.outcome in _HELD_BACK or not output.reused else "unchanged"


def is_held_back(build: Build) -> bool:
    return outcome_of(build) in _HELD_BACK


def release_decides(build: Build) -> bool:
    """Whether a build goes on to `release` although a blocking check failed.

    One that is not to be published writes its report and diff there before it fails. A withdrawn graph is not
    published anyway, so its checks fail nothing.
    """
    return not build.publish or bool(_possible_withdrawals(build))


def what_happened(build: Build) -> str:
    published = release(build).summary
    sentences: dict[Outcome, str] = {
        "published": f"Published version {published.version}.",
        "named": f"Nothing changed. The current release is now version {published.version}.",
        "restored": f"Version {published.version} has this very content, and was made the current release.",
        "unchanged": f"The release is up to date: version {published.version}.",
        "withdrawn": f"Nothing was published: this build has the rows of version {published.withdrawn}, which was "
        f"withdrawn by a rollback. Version {published.version} stays current, with the settings and editions that it "
        "had. Correct the rows, or publish them as they are with --force.",
        "not published": "Nothing was published, as was asked.",
    }
    return sentences[outcome_of(build)]


def _metadata(build: Build, _: str) -> Metadata:
    is_current = build.project.sources and not is_held_back(build)
    dangling = {"dangling_edges": dangling_counts(build)["dangling_edges"]} if is_current else {}
    return {"outcome": what_happened(build), **dangling, **current_metadata(build.history)}


@whole(
    PublishedRelease,
    upstream=[table_files, attributions, release_report, exports, *FURTHER_STAGES, derived_files, editions],
    group="publish",
    enabled=lambda _: True,
    metadata=_metadata,
    tables=graph_tables,
)
def release(build: Build) -> Recipe[PublishedRelease]:
    """The database, the whole-graph files and the manifest, published together as one version."""
    # It may read all stages and settings, since it depends on all: its needs are the digests of what it publishes.
    publication = unchecked(lambda: _Publication(build))
    needs: Needs = {stage: {} for stage in release.inputs}
    needs |= unchecked(publication.needs)
    if build.only_look and not unchecked(lambda: _possible_withdrawals(build)):
        unchecked(publication.require_passing)
    return Recipe(
        lambda _: unchecked(publication.run),
        needs,
        publication.stale_reason,
        on_reuse=lambda published: unchecked(lambda: publication.confirm(published)),
    )


def _possible_withdrawals(build: Build) -> list[Withdrawal]:
    """The withdrawn releases that have as many nodes and edges as this build's graph, and so may be the same."""
    if build.force or not (withdrawn := build.history.withdrawn):
        return []
    size = [0, 0]
    if build.project.sources:
        size = [sum(row.kept for row in ledger(build) if row.kind == kind) for kind in KINDS]
        size[0] += graph_of(build).edges.placeholders.rows
    return [withdrawal for withdrawal in withdrawn if withdrawal.size == size]


def _graphs(build: Build) -> list[GraphFiles]:
    """The project's own graph comes first."""
    graphs = [GraphFiles(build, lineage(release))]
    for edition in edition_builds(build):
        with about_edition(edition.project.edition):
            graphs.append(GraphFiles(edition, lineage(release)))
    return graphs


class _Publication:
    """Decides what to publish, and does it. Only `run` and `confirm` change anything."""

    def __init__(self, build: Build) -> None:
        require_own_output(build.project, build.history, force=build.force)
        self.build, self.history = build, build.history
        self.graphs = _graphs(build)
        self.inputs = self.graphs[0].inputs
        self.content = digest([(graph.build.subfolder, graph.content) for graph in self.graphs])
        self.withdrawn_graphs = WithdrawnGraphs(self.history)
        self._staged: tuple[StoredRelease, dict[str, StagedGraph]] | None = None
        self.last = last.graphs if (last := release.last(build)) else {}

    @cached_property
    def _names(self) -> list[str]:
        return [name for graph in self.graphs for name in graph.names]

    def needs(self) -> Needs:
        return {
            "the exports": [[(file.name, file.digest) for file in graph.artifacts] for graph in self.graphs],
            "the tables": [graph.data_digests for graph in self.graphs],
            "the inputs": self.inputs,
            "the settings": [graph.draft.settings for graph in self.graphs],
        }

    def stale_reason(self, published: PublishedRelease) -> str | None:
        current = self.history.current
        if not self.build.publish:
            return "it is not to be published"
        if published.outcome == "not published":
            return "the last build did not publish it"
        if damage := self.history.damage():
            return damage
        is_still_withdrawn = any(withdrawal.version == published.withdrawn for withdrawal in self.history.withdrawn)
        if not current or published.version != current.version or (published.withdrawn and not is_still_withdrawn):
            return "another version was made current"
        if not published.withdrawn and current.manifest.content_digest != self.content:
            return "the current release was made from other inputs"
        return "it is given a version" if self.build.version else None

    def require_passing(self) -> None:
        for graph in self.graphs if self.build.project.sources else ():
            with about_edition(graph.build.project.edition):
                if error := refusal(graph.build):
                    raise error

    def confirm(self, published: PublishedRelease) -> None:
        """The last build's outcome stands, but a gate's baseline or `keep` may have changed."""
        if not published.withdrawn:
            self.require_passing()
        self._clear_up()
        self._tidy()

    def run(self) -> PublishedRelease:
        build = self.build
        if build.project.sources and not build.publish:
            write_previews([graph.build for graph in self.graphs])
        if build.publish:
            self.history.adopt()
        withdrawn = self._withdrawn_as()
        if not withdrawn:
            self.require_passing()
            # It refuses a version that is taken, which a build that is not to be published must say too.
            self._same_release()
            require_harmless(build, self._names, self.inputs)
        self._clear_up()
        outcome: Outcome = "not published"
        if build.publish:
            outcome = self._hold_back() if withdrawn else self._release()
            self._tidy()
        current = self.history.current
        return PublishedRelease(outcome, current.version if current else None, self.last, withdrawn)

    def _withdrawn_as(self) -> str | None:
        """The version of a withdrawn release that this build would publish again."""
        history, current = self.history, self.history.last_current
        self.withdrawn_graphs.update()
        if self.build.force or (current and current.manifest.content_digest == self.content):
            return None
        possible, draft = _possible_withdrawals(self.build), replace(self.graphs[0].draft, content_digest=self.content)
        if same := next((withdrawal for withdrawal in possible if withdrawal.has_digests_of(draft)), None):
            return same.version
        if version := withdrawn_with_same_inputs(history, draft):
            return version
        if unknown := [withdrawal.version for withdrawal in history.withdrawn if withdrawal.sequence is None]:
            raise DataError(
                f"An earlier kgmerge withdrew version {unknown[0]}, whose files are gone, so nothing tells whether "
                "this is the same graph. Nothing was published. If it is a good one, build once with --force."
            )
        # Those digests change with line numbers and with kgmerge's code, so only the finished tables can tell.
        if any(withdrawal.digests for withdrawal in possible):
            return next((same.version for same in self.withdrawn_graphs.describing(self._stage(None)[0])), None)
        return None

    def _hold_back(self) -> Outcome:
        """Leave the release that was rolled back to in place, and whole."""
        history, current = self.history, self.history.last_current
        history.repair()
        if history.damage() and current and not history.is_whole(current):
            history.repair(self._stage(None)[0])
        self._discard_staged()
        if damage := history.damage():
            if not (current and history.is_whole(current)):
                raise DataError(
                    f"In the current release, {damage}, and no whole copy of it is kept. This build's graph was "
                    "withdrawn, so it cannot take its place. Roll back to another version, or build with --force."
                )
            history.make_current(current)
        return "withdrawn"

    def _release(self) -> Outcome:
        build, history, same = self.build, self.history, self._same_release()
        history.repair()
        if same and build.version in (None, same.version) and history.is_whole(same):
            return self._return_to(same)
        outcome = self._publish(same)
        if build.force:
            history.note(withdrawn=[withdrawal for withdrawal in history.withdrawn if withdrawal.sequence is not None])
        return outcome

    def _same_release(self) -> StoredRelease | None:
        """An existing release with this content, which makes a new one needless."""
        history, version = self.history, self.build.version
        if version and history.is_taken(version):
            existing = next((kept for kept in history.all if kept.version == version), None)
            if not existing or existing.manifest.content_digest != self.content:
                raise UsageError(
                    f"The version {version} exists with other content, and a version never changes. "
                    "Nothing was published. Give this build another one."
                )
            return existing
        # The newest is not the current one if its build was killed just before it could make it so.
        newest = [release for release in history.all[:1] if not history.is_withdrawn(release.version)]
        candidates = [] if self.build.force else [history.last_current, *newest]
        return next((kept for kept in candidates if kept and kept.manifest.content_digest == self.content), None)

    def _return_to(self, same: StoredRelease) -> Outcome:
        history = self.history
        self._discard_staged()
        if self.build.version:
            history.keep_for_good(same)
            same = history.version(same.version)
        is_unchanged = same == history.current and not history.damage()
        if not is_unchanged:
            history.make_current(same)
        return "unchanged" if is_unchanged else "restored"

    def _publish(self, same: StoredRelease | None) -> Outcome:
        """Stage and publish. If a release with the `same` content exists, it is being renamed or needs repair."""
        build, history = self.build, self.history
        renamed = same if same and build.version and build.version != same.version else None
        if renamed:
            self._discard_staged()
        staged, self.last = self._stage(renamed)
        require_harmless(build, list(staged.checksums), self.inputs)
        history.repair(staged)
        if same and not renamed and history.is_whole(same):
            return self._return_to(same)
        if history.is_taken(staged.version):
            raise DataError(f"The kept files of version {staged.version} are damaged. Give this build another version.")
        history.publish(staged)
        return "named" if renamed else "published"

    def _stage(self, renamed: StoredRelease | None) -> tuple[StoredRelease, dict[str, StagedGraph]]:
        """Write the release where no reader looks, unless that has been done already."""
        if not self._staged:
            progress = partial(how_far, self.graphs, self._names)
            with self.history.writing(), now_and_then(lambda: self.build.on_progress(progress()), _PROGRESS_SECONDS):
                self._staged = self._write(renamed)
        return self._staged

    def _discard_staged(self) -> None:
        if self._staged:
            self._staged = None
            remove(self.history.local.staging)
            self.history.local.recover()

    def _write(self, renamed: StoredRelease | None) -> tuple[StoredRelease, dict[str, StagedGraph]]:
        build, history = self.build, self.history
        now, current = datetime.now(UTC).isoformat(timespec="seconds"), history.last_current
        replaced = current.version if current else None
        publication = {
            "version": build.version or history.next_dated(now[:10]),
            "named": bool(build.version),
            "created": renamed.manifest.created if renamed else now,
            "sequence": renamed.manifest.sequence if renamed else history.next_sequence(),
            "previous_version": renamed.manifest.previous_version if renamed else replaced,
        }
        last, staged, manifests = {} if build.force else self.last, {}, []
        main, *of_editions = self.graphs
        # The editions go first, since the project's database may start as a copy of one of theirs.
        for graph in (*of_editions, main):
            subfolder, before = graph.build.subfolder, of_editions if graph is main else ()
            with about_edition(graph.build.project.edition):
                manifest, staged[subfolder] = graph.stage(publication, last.get(subfolder, StagedGraph()), before)
            manifests.append(manifest)
        others = zip(of_editions, manifests[:-1], strict=True)
        outputs = [*manifests[-1].outputs, *(file for graph, own in others for file in graph.stage_as_edition(own))]
        project_file = project_file_of(build.project)
        manifest = replace(manifests[-1], outputs=outputs, content_digest=self.content, project_file=project_file)
        return StoredRelease.of(history.local.staging, manifest), staged

    def _clear_up(self) -> None:
        """Remove what earlier builds left in the cache, and their pages."""
        layout = self.build.project.layout
        layout.blocked_report.unlink(missing_ok=True)
        for graph in self.graphs:
            sweep(graph.build, lineage(release))
        if self.build.publish:
            remove_previews(layout)

    def _tidy(self) -> None:
        self.history.adopt()
        self.history.repair()
        # A withdrawn release must have been read before it is removed.
        self.withdrawn_graphs.update()
        baselines = filter(None, (gate_baseline(graph.build) for graph in self.graphs))
        spared = versions_in_use(self.build, self.inputs) | {baseline.version for baseline in baselines}
        spared.update(filter(None, (graph.build.settings.exports.training.new_since for graph in self.graphs)))
        keep = self.build.settings.releases.keep
        self.history.tidy(None if keep == "all" else keep, spared)
