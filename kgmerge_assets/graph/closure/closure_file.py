"""Reading a closure that a reasoner made: a subject, a predicate and an object on each line."""

from collections.abc import Sequence

from kgmerge_assets.graph.id_rewrites import rewrite
from kgmerge_assets.graph.table_stages import parse_files
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.inputs import Input, InputRecord, input_records
from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.query import Rows
from kgmerge_assets.rules.endpoints import ENDS, TRIPLE
from kgmerge_assets.settings.closure_settings import RELATIONS
from kgmerge_assets.settings.read_options import ReadOptions
from kgmerge_assets.system.paths import AnyPath, remove
from kgmerge_assets.tables.plain import Relation

# No id, but a word of a header.
_IS_HEADER = " and ".join(f"not contains(coalesce({column}, ':'), ':')" for column in TRIPLE)


def file_triples(
    build: Build, files: Sequence[Input], max_rows: int, folder: AnyPath
) -> tuple[str, tuple[InputRecord, ...]]:
    """Save the files' triples with their ids mapped. Returns their digest, and the files with their row counts."""
    from kgmerge_assets.rules.hierarchy.triples import Triples

    # Under names that no header has, a header is read as a row, and its names can be anything.
    options = ReadOptions(columns=("first column", "second column", "third column"))
    parsed = parse_files(build, files, options, None, folder, "read")
    rows, counts = _without_headers(build, parsed.table.relation(build.engine, folder)), parsed.rows_by_file
    _refuse_gaps(build, rows)
    counts = dict.fromkeys(counts, 0) | dict(
        build.engine.rows(f"select _file, count(*) from ({rows.query}) as t group by _file")
    )
    if sum(counts.values()) > max_rows:
        raise DataError(
            f"{files[0].file.label}: the closure has more than {max_rows:,} rows. Raise `closure.max_rows` to take it."
        )
    names = (
        (sql.one_of("predicate", [name, f"biolink:{name}"]), sql.text(relation)) for name, relation in RELATIONS.items()
    )
    mapped = rewrite(build).of_columns(rows, ENDS).query
    query = f"select subject, {sql.case(names, 'predicate')} as predicate, object from ({mapped}) as t"
    content = Triples.collected(build.engine, query).save(folder)
    for part in parsed.table.parts:
        remove(folder / part)
    return content, input_records(files, counts)


def _without_headers(build: Build, table: Relation) -> Rows:
    cells = {
        name: f"nullif(trim({table.comparable(column)}), '')"
        for name, column in zip(TRIPLE, table.columns, strict=False)
    }
    values = sql.select_list(dict.fromkeys(TRIPLE, sql.NULL_TEXT) | cells)
    rows = Rows(f"select _row, _file, {values} from ({table.query}) as t", TRIPLE)
    first = f"select min(_row) from ({rows.query}) as t group by _file"
    headers = build.engine.rows(
        f"select _row, _file, {sql.names(TRIPLE)} from ({rows.query}) as t where {_IS_HEADER} and _row in ({first})"
    )
    for _, file, *names in headers:
        if any(word in name.lower() for own, name in zip(TRIPLE, names, strict=True) for word in set(TRIPLE) - {own}):
            raise DataError(f"{file}: its columns are {', '.join(names)}. Put them as subject, predicate, object.")
    return rows.where(" and ".join(f"_row <> {row}" for row, *_ in headers) or "true")


def _refuse_gaps(build: Build, rows: Rows) -> None:
    gaps = rows.where(sql.any_of(f"{column} is null" for column in TRIPLE))
    for file, line in build.engine.rows(f"select _file, {sql.LINE} from ({gaps.query}) as t order by _row limit 1"):
        raise DataError(f"{file}, line {line}: a row of a closure needs a subject, a predicate and an object.")
