"""Writing lines that an engine has made, in the order of their rows."""

from typing import IO

import numpy as np
import pyarrow as pa


def in_row_order(table: pa.Table) -> pa.Array:
    """The `line` column. Sorting row numbers and gathering the lines costs a fraction of sorting the lines in SQL."""
    import pyarrow.compute as pc

    return table["line"].cast(pa.large_string()).take(pc.sort_indices(table["_row"])).combine_chunks()


def write_block(file: IO[bytes], lines: pa.Array) -> int:
    """Write lines that have their line ends, and count them."""
    if len(lines):
        _, offsets, data = lines.buffers()
        file.write(data[: np.frombuffer(offsets, np.int64)[len(lines)]])
    return len(lines)
