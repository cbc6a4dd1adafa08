"""How large an input may be before it is refused. `docs/inputs.md` states the same figures."""

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import LINE_BITS, ROW_BITS

LINE_BYTES = 64 << 20
COLUMNS = 10_000
NESTING = 100
FILES = 1 << (ROW_BITS - LINE_BITS)
# A compressed file may grow to EXPANSION times its size, plus EXPANSION_FLOOR bytes.
EXPANSION = 500
EXPANSION_FLOOR = 256 << 20
# Archives and compression inside one another, such as a .tsv.gz in a .tar.gz.
LAYERS = 4


def check_columns(count: int, label: str) -> None:
    if count > COLUMNS:
        raise DataError(f"{label} has more than {COLUMNS:,} columns, which is the limit. Nest or drop some of them.")
