"""What the readers take and what they return."""

from dataclasses import dataclass, field

from kgmerge_assets.model.attribution import Attribution
from kgmerge_assets.model.schema import Dataset, Kind
from kgmerge_assets.system.paths import AnyPath


@dataclass(frozen=True)
class InputFile:
    """A local file or folder of Parquet parts. `label` is the name users know it by, shown in messages and `_file`."""

    path: AnyPath
    label: str


@dataclass(frozen=True)
class Target:
    """What rows are to become: the nodes or the edges of a source."""

    source: str
    kind: Kind
    # Columns that keep only the first item of a list.
    single_valued: tuple[str, ...] = ()
    # Names such as `p` and `P` that stand together somewhere in the source, and so are two columns in all of it.
    twins: tuple[str, ...] = ()


@dataclass(frozen=True)
class Ingested:
    """Rows in the common KGX schema, and those set aside.

    `rejected` has the text columns `reason` and `content`. `rows_read` is counted while parsing, apart from both.
    `rows_by_file` gives the rows read under each `_file`. `prefixes` is as `prefixes.count` gives it.
    """

    accepted: Dataset
    rejected: Dataset
    rows_read: int
    rows_by_file: dict[str, int]
    prefixes: dict[str, int] = field(default_factory=dict)
    # Each `_file` that is an ontology, with the version and licence that it states.
    ontologies: dict[str, Attribution] = field(default_factory=dict)
    # The tables in archives that were not read, since their names say neither nodes nor edges.
    passed_over: tuple[str, ...] = ()
    # The `Target.twins` that its blocks showed, each set once.
    twins: tuple[tuple[str, ...], ...] = ()


@dataclass(frozen=True)
class MappingSet:
    """An SSSOM file's rows.

    The parts have `_row`, `_file`, the text columns `subject_id`, `predicate_id` and `object_id`, the float
    `confidence`, and four booleans: `negated`, `literal`, `disputed` (by its reviewer) and `irregular` (a side is
    probably not one id). IRIs are contracted by the file's own `curie_map`.
    """

    rows: Dataset
    has_predicates: bool
    curie_map: dict[str, str]
    stated: Attribution
