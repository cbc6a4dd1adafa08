"""Types that all engines share."""

from typing import Any

Row = tuple[Any, ...]
# The first and last `_row` of consecutive rows that fit in memory together.
RowRange = tuple[int, int]
