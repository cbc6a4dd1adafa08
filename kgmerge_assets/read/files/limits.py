"""How large an input may be before it is refused. `docs/inputs.md` states the same figures."""

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import LINE_BITS, ROW_BITS

LINE_BYTES = 64 << 20
BLANK_LINES = 10_000_000
# Comments and blank lines above a header.
PREAMBLE_LINES = 20_000
PREAMBLE_BYTES = 4 << 20
COLUMNS = 10_000
# The rows that a sheet uses, times the columns that it uses.
SHEET_CELLS = 30_000_000
NESTING = 100
FILES = 1 << (ROW_BITS - LINE_BITS)
# A file may grow to EXPANSION times its size, plus EXPANSION_FLOOR bytes.
EXPANSION = 500
EXPANSION_FLOOR = 256 << 20
# Archives and compression inside one another, such as a .tsv.gz in a .tar.gz.
LAYERS = 4


def most_bytes(file_size: int) -> int:
    return EXPANSION_FLOOR + EXPANSION * file_size


def check_expansion(size: int, most: int, label: str) -> None:
    if size > most:
        cause = f"expands to over {EXPANSION} times its size, which is the limit"
        raise DataError(f"{label} {cause}. If it really is that large, give it as plain, uncompressed text.")


def check_preamble(lines: int, size: int, label: str) -> None:
    if lines >= PREAMBLE_LINES or size > PREAMBLE_BYTES:
        limit = f"{PREAMBLE_LINES:,} lines or {PREAMBLE_BYTES >> 20} MB"
        raise DataError(f"{label} has no header in its first {limit}, which is the limit. Remove what is above it.")


def check_sheet(cells: int, label: str) -> None:
    if cells > SHEET_CELLS:
        cause = f"has a sheet whose rows and columns span over {SHEET_CELLS:,} cells, which is the limit"
        raise DataError(f"{label} {cause}. Delete any stray cells, or save the sheet as CSV.")


def check_record(size: int, label: str) -> None:
    if size > LINE_BYTES:
        raise DataError(f"{label} has a record over {LINE_BYTES >> 20} MB, which is the limit. Shorten it.")


def check_columns(count: int, label: str) -> None:
    if count > COLUMNS:
        raise DataError(f"{label} has more than {COLUMNS:,} columns, which is the limit. Nest or drop some of them.")
