"""`training/`: the graph's triples as splits for link prediction, in text and as integers, with a summary."""

import json
import logging
from collections.abc import Callable, Collection, Iterator
from dataclasses import asdict, dataclass
from functools import cache, partial
from threading import Lock
from uuid import uuid4

import numpy as np
import pyarrow as pa

from kgmerge_assets import biolink
from kgmerge_assets.engines.base import Workspace
from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import DataError, UsageError, suggestion
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import ENDS, TRIPLE
from kgmerge_assets.model.spelling import Synonyms
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.rules import splits
from kgmerge_assets.rules.hierarchy.transitive import TooManyPairs, reachable
from kgmerge_assets.rules.hierarchy.triples import matrix_of
from kgmerge_assets.settings.graph_settings import SUBCLASS_OF, ClosureSettings
from kgmerge_assets.settings.release_settings import TrainingSettings
from kgmerge_assets.store.fingerprints import digest
from kgmerge_assets.system import arrays
from kgmerge_assets.system.paths import AnyPath
from kgmerge_assets.write.assembly import Copied, FileContent, JoinedLines
from kgmerge_assets.write.export_format import ExportedGraph, ExportFormat, ReleaseFile, holds_any, quoted

_log = logging.getLogger(__name__)
_FILES = (
    *(f"{name}.tsv" for name in (*splits.SPLITS, "negated", "entities", "relations")),
    *(f"{name}.parquet" for name in splits.SPLITS),
    "summary.json",
)
_IS_A = ("biolink:subclass_of", SUBCLASS_OF)
_LINES_AT_ONCE = 500_000


class TrainingFormat(ExportFormat):
    options: TrainingSettings

    def files(self, graph: ExportedGraph) -> Iterator[ReleaseFile]:
        needs: list[object] = [graph.digest, _hierarchy(graph), self.options.is_inherited]
        if version := self.options.new_since:
            mappings = graph.table("mappings")
            needs += [graph.kept_release(version).digest, mappings and mappings.content, self.prefixes]
        lock = Lock()

        @cache
        def written() -> dict[str, FileContent]:
            with Workspace(self.engine) as space:
                return _Splits(space, graph, self.options).write(graph.scratch / f"training-{uuid4().hex}")

        def content(name: str) -> FileContent:
            # The files are asked for side by side, and all come from one computation.
            with lock:
                return written()[name]

        for name in _FILES:
            yield ReleaseFile(f"training/{name}", digest(needs), partial(content, name))


def _hierarchy(graph: ExportedGraph) -> list[str]:
    """The predicates that are not held out unless they are named."""
    followed = graph.settings.closure.predicates if graph.settings.closure else ()
    return [*_IS_A, "biolink:superclass_of", *(f"biolink:{name}" for name in followed)]


@dataclass(frozen=True)
class _Summary:
    """`summary.json`. It counts triples, except that repeats and negations under `left_out` count edges."""

    edges: int
    entities: int
    relations: int
    held_out_predicates: list[str]
    splits: dict[str, int]
    # Of the triples that have a held-out predicate.
    shares: dict[str, float]
    left_out: dict[str, int]
    # Drawn for `valid` or `test`, but needed in `train`.
    moved_to_train: dict[str, int]
    entailed_test_triples: int
    negated_triples: int
    negated_triples_also_asserted: int


class _Splits:
    """Applies `rules/splits.py` to a graph. Its relations last as long as the workspace."""

    def __init__(self, space: Workspace, graph: ExportedGraph, settings: TrainingSettings) -> None:
        self.space, self.engine, self.graph, self.settings = space, space.engine, graph, settings
        self.statements = space.keep(splits.statements(graph.rows("edges")))
        self.asserted, self.negated = self.statements.where("not negated"), self.statements.where("negated")
        self.relations = space.keep(splits.indexed(self.asserted, "predicate"))
        self.held_out = self._held_out([name for (name,) in self.engine.rows(f"select id from {self.relations}")])
        self.entities = space.keep(splits.indexed(self.asserted, *ENDS))
        known = self._known_pairs(settings.new_since) if settings.new_since else None
        drawn = splits.prioritized(self.asserted, self.entities, self.relations, self.held_out, known, settings.seed)
        self.assigned = space.keep(splits.assigned(space.keep(drawn), settings.valid, settings.test_share))
        self.entailed = space.keep(splits.entailed(self.assigned, self._ancestors()))
        is_dropping = settings.entailed == "drop"
        self.triples = Relation.of(splits.without(self.assigned, self.entailed)) if is_dropping else self.assigned

    def _held_out(self, present: Collection[str]) -> list[str]:
        if not self.settings.predicates:
            return sorted(set(present) - set(_hierarchy(self.graph)))
        named = {name if name in present or ":" in name else f"biolink:{name}" for name in self.settings.predicates}
        for name in sorted(named - set(present)):
            # An edition may leave out the only source of a predicate.
            if not (self.settings.is_inherited or (self.graph.edition and name in biolink.PREDICATES)):
                hint = suggestion(name, present)
                raise UsageError(f"`exports.training.predicates` names '{name}', which no asserted edge has.{hint}")
        return sorted(named.intersection(present))

    def _known_pairs(self, version: str) -> Relation:
        synonyms, mappings = Synonyms.of(self.graph.settings.prefixes), self.graph.table("mappings")
        assert mappings
        today = splits.aliases(Rows(self.asserted.query, TRIPLE), Relation.of(mappings.query), synonyms)
        with self.graph.kept_release(version).tables() as tables:
            edges = Rows(tables["edges"].relation.query, tuple(tables["edges"].columns))
            earlier = splits.aliases(edges, tables["mappings"].relation, synonyms)
            return self.space.keep(splits.known_pairs(edges, earlier, today))

    def _ancestors(self) -> Relation:
        """Each `term` with each other `ancestor`, by the `subclass_of` triples that a model is trained on."""
        steps = self.engine.arrow(f"""
            select s, o from {self.assigned} as t join {self.relations} as r on r.n = t.p
            where split = 'train' and {sql.one_of("r.id", _IS_A)}""")
        ends = np.concatenate([steps[end].to_numpy() for end in ("s", "o")]).astype(np.int64)
        terms, positions = np.unique(ends, return_inverse=True)
        parents = matrix_of(positions[: len(steps)], positions[len(steps) :], (len(terms), len(terms)))
        most = (self.graph.settings.closure or ClosureSettings.model_validate({})).max_rows
        try:
            below, above = reachable(parents, most).nonzero()
        except TooManyPairs:
            raise DataError(
                f"The training splits follow `subclass_of`, whose closure has more than {most:,} rows. "
                "Correct those edges, or raise `closure.max_rows`."
            ) from None
        pairs = pa.table({"term": arrays.numbers(terms[below]), "ancestor": arrays.numbers(terms[above])})
        return self.space.upload(pairs).where("term <> ancestor")

    def write(self, folder: AnyPath) -> dict[str, FileContent]:
        summary = self._summary()
        self._check(summary)
        folder.mkdir()
        files: dict[str, FileContent] = {
            "summary.json": JoinedLines(f"{json.dumps(asdict(summary), indent=1)}\n".encode())
        }

        def add_lines(name: str, query: Query, rows: int) -> None:
            ranges = [(first, first + _LINES_AT_ONCE - 1) for first in range(0, rows + 1, _LINES_AT_ONCE)]
            self.engine.write_lines(query, ranges, folder / name)
            files[name] = JoinedLines(b"", [folder / name])

        lines = self.space.keep(_triple_lines(self.triples, self.entities, self.relations))
        for split in splits.SPLITS:
            chosen, name = f"split = {sql.text(split)}", f"{split}.parquet"
            add_lines(f"{split}.tsv", f"select _row, line from {lines} where {chosen}", sum(summary.splits.values()))
            indexes = f"select s as subject, p as predicate, o as object from {self.triples} as t where {chosen}"
            self.engine.write_parquet(indexes, folder / name)
            files[name] = Copied(folder / name)
        for name, ids in (("entities.tsv", self.entities), ("relations.tsv", self.relations)):
            query = f"select n as _row, {_line('cast(n as text)', _cell('id'))} as line from {ids}"
            add_lines(name, query, self.space.count(ids))
        negated = self.space.keep(f"""
            select cast(row_number() over (order by subject, predicate, object) as bigint) as _row,
                {_line(*map(_cell, TRIPLE))} as line
            from {self.negated} as t""")
        add_lines("negated.tsv", negated.query, summary.negated_triples)
        return files

    def _summary(self) -> _Summary:
        count, rows = self.space.count, self.engine.rows
        sizes = {split: count(self.triples, f"split = {sql.text(split)}") for split in splits.SPLITS}
        edges: dict[bool, int] = dict(rows(f"select negated, sum(edges) from {self.statements} group by 1"))
        asserted, candidates = count(self.assigned), count(self.assigned, "may_hold_out")
        moved = rows(f"select must_train, count(*) from {self.assigned} where drawn <> split group by 1 order by 1")
        contradicted = f"select 1 from {self.asserted} as a join {self.negated} as n using ({sql.names(TRIPLE)})"
        return _Summary(
            edges=sum(edges.values()),
            entities=count(self.entities),
            relations=count(self.relations),
            held_out_predicates=self.held_out,
            splits=sizes,
            shares={split: round(sizes[split] / max(candidates, 1), 4) for split in ("valid", "test")},
            left_out={
                "repeated": edges.get(False, 0) - asserted,
                "negated": edges.get(True, 0),
                "entailed": asserted - sum(sizes.values()),
            },
            moved_to_train=dict(moved),
            entailed_test_triples=count(self.entailed),
            negated_triples=count(self.negated),
            negated_triples_also_asserted=count(Relation.of(contradicted)),
        )

    def _check(self, summary: _Summary) -> None:
        """Refuses splits that are of no use, and warns of those that are far smaller than was asked."""
        settings, count = self.settings, partial(self.space.count, self.assigned)
        candidates, free = count("may_hold_out"), count("may_hold_out and must_train is null")
        if free < candidates * (settings.valid + settings.test_share):
            raise DataError(
                f"The shares under `exports.training` cannot be met: only {free:,} of {candidates:,} triples can be "
                "held out. `train` needs the others, so that it has every node and predicate and shares no pair of "
                "nodes with another split. Lower `valid` and `test`, or name other `predicates`."
            )
        if not summary.splits["test"] and (self.held_out or not settings.is_inherited):
            raise DataError(f"The test set of `exports.training` would be empty: {self._why_no_test(summary, count)}")
        for split, asked in (("valid", settings.valid), ("test", settings.test_share)):
            if (share := summary.shares[split]) < asked / 2:
                message = "training/%s.tsv has a share of %g, not %g. training/summary.json says why."
                _log.warning(message, split, share, asked)

    def _why_no_test(self, summary: _Summary, count: Callable[[str], int]) -> str:
        version = self.settings.new_since
        if not self.held_out:
            return "the graph has no predicate to hold out. Name some under `predicates`."
        if summary.left_out["entailed"]:
            return "all its triples follow from `train`, and `entailed: drop` removes them."
        if not version:
            return "no pair that can be held out was drawn for it. Raise `test`, or change `seed`."
        if new := count("drawn = 'test'"):
            return f"`train` needs all {new:,} triples that are new since version {version}."
        return f"no held-out predicate joins two nodes that version {version} did not join."


def _triple_lines(triples: Relation, entities: Relation, relations: Relation) -> Query:
    """Each triple's `split` and `line`, with a `_row` that sorts them."""
    # Spark numbers rows on the whole cluster only if `_row` leads their order.
    return f"""
        with keyed as (select s as _row, p, o, split from {triples} as t),
        numbered as (
            select cast(row_number() over (order by _row, p, o) as bigint) as position, _row as s, p, o, split
            from keyed),
        cells as (select n, {_cell("id")} as cell from {entities})
        select position as _row, split, {_line("s.cell", "p.cell", "o.cell")} as line from numbered as t
        join cells as s on s.n = t.s
        join (select n, {_cell("id")} as cell from {relations}) as p on p.n = t.p
        join cells as o on o.n = t.o"""


def _cell(value: str) -> str:
    """Quoted where it must be for pandas, through which PyKEEN reads."""
    return sql.case([(holds_any(value, '"\t\r\n'), quoted(value))], value)


def _line(*cells: str) -> str:
    return f"concat_ws(chr(9), {', '.join(cells)}) || chr(10)"
