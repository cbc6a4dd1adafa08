"""DuckDB's functions in Spark's SQL, where the nearest one differs in its treatment of nulls, patterns or types."""

import re
from collections.abc import Callable

from kgmerge_assets.model.sql import SEPARATOR


def _texts(values: tuple[str, ...]) -> str:
    return ", ".join(f"CAST({value} AS STRING)" for value in values)


def _hash(*values: str) -> str:
    """Never negative, and the position of a null counts."""
    marked = values if len(values) == 1 else (f"{value}, ({value}) IS NULL" for value in values)
    return f"shiftrightunsigned(xxhash64({', '.join(marked)}), 1)"


def _to_json(value: str) -> str:
    """Spark writes only containers, so the value is cut out of `{"v":...}`. A null gives `{}`."""
    return f"nullif(trim(TRAILING '}}' FROM substr(to_json(named_struct('v', {value})), 6)), '')"


def _split(text: str, separator: str) -> str:
    return f"split({text}, concat('\\\\Q', {separator}, '\\\\E'), -1)"


def _sum(numbers: str) -> str:
    return f"aggregate({numbers}, CAST(0 AS DOUBLE), (__total, __item) -> __total + __item)"


def _regexp_replace(text: str, pattern: str, replacement: str, options: str) -> str:
    if options != "'g'":
        raise TypeError("Spark replaces every match")
    # Groups are `\1` in DuckDB and `$1` in Spark.
    groups = rf"regexp_replace(replace({replacement}, '$', '\\$'), '\\\\([0-9])', '\\$$1')"
    return f"regexp_replace({text}, {pattern}, {groups})"


def _joined(items: str, function: str, separator: str) -> str:
    if function != "'string_agg'":
        raise TypeError("only texts can be joined")
    return f"nullif(array_join({items}, {separator}), '')"


def _same(name: str) -> Callable[..., str]:
    return lambda *values: f"{name}({', '.join(values)})"


FUNCTIONS: dict[str, Callable[..., str]] = {
    "hash": _hash,
    "collision_safe": lambda value: value,
    "unpack": lambda columns: columns,
    "to_json": _to_json,
    "json_unquoted": lambda text: f"get(from_json(concat('[', {text}, ']'), 'array<string>'), 0)",
    "concat": lambda *values: f"concat_ws('', {_texts(values)})",
    "concat_ws": lambda separator, *values: f"concat_ws({separator}, {_texts(values)})",
    "least": _same("least"),
    "greatest": _same("greatest"),
    "contains": _same("contains"),
    "ends_with": _same("endswith"),
    "instr": _same("instr"),
    "split_part": _same("split_part"),
    "string_split": _split,
    "array_to_string": lambda items, separator: f"array_join({items}, {separator})",
    "list_aggr": _joined,
    "regexp_matches": lambda text, pattern: f"regexp_like({text}, {pattern})",
    "regexp_full_match": lambda text, pattern: f"regexp_like({text}, concat('\\\\A(?:', {pattern}, ')\\\\z'))",
    "regexp_extract": lambda text, pattern, group="0": f"regexp_extract({text}, {pattern}, {group})",
    "regexp_extract_all": lambda text, pattern, group="0": f"regexp_extract_all({text}, {pattern}, {group})",
    "regexp_replace": _regexp_replace,
    # `length` measures text. Nothing in a query's syntax tells the two apart.
    "len": _same("array_size"),
    "array_length": _same("array_size"),
    "without_repeats": lambda listed: f"array_join(array_distinct({_split(listed, SEPARATOR)}), {SEPARATOR})",
    "list_distinct": lambda items: f"array_distinct(array_compact({items}))",
    "list_sort": lambda items: f"array_sort({items})",
    "list_sum": _sum,
    "list_contains": lambda items, item: f"array_contains(array_compact({items}), {item})",
    "list_slice": lambda items, first, last: f"slice({items}, {first}, greatest(({last}) - ({first}) + 1, 0))",
}


def _picked(name: str) -> Callable[[str, str, str], str]:
    """Rows whose value is null do not take part."""
    return lambda only, value, rank: f"{name}({value}, CASE WHEN ({value}) IS NOT NULL THEN {rank} END){only}"


def _list(only: str, value: str) -> str:
    """Spark drops bare nulls, and gives an empty list for no rows."""
    return f"CASE WHEN count(*){only} > 0 THEN (collect_list(named_struct('v', {value})){only}).v END"


def _joined_by_rank(only: str, value: str, rank: str) -> str:
    entry = f"CASE WHEN ({value}) IS NOT NULL THEN named_struct('r', {rank}, 'v', {value}) END"
    return f"nullif(array_join(array_sort(collect_list({entry}){only}).v, {SEPARATOR}), '')"


# Each takes its `filter` clause first.
AGGREGATES: dict[str, Callable[..., str]] = {
    "arg_min": _picked("min_by"),
    "arg_max": _picked("max_by"),
    "list": _list,
    "joined_by_rank": _joined_by_rank,
}

# DuckDB's regular expressions (RE2) as Java's.


_SPACE = r"\t\n\f\r "
_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*\]|\(\?P<|\)\{0,\}|.", re.S)
_OUTSIDE_CLASSES = {
    # Java's `$` also matches before a last line break, and its `.` and `\s` know more kinds of them.
    "$": r"\z",
    ".": r"[^\n]",
    r"\s": f"[{_SPACE}]",
    r"\S": f"[^{_SPACE}]",
    "(?P<": "(?<",
    # See `sql.repeated`.
    "){0,}": ")*+",
}
_INSIDE_CLASSES = {r"\s": _SPACE, "[": r"\[", "&": r"\&"}
_NAMED = {"xdigit": "XDigit", "ascii": "ASCII"}


def java_pattern(pattern: str) -> str:
    flags = "".join(re.findall(r"\(\?([a-zA-Z]+)[:)]", pattern))
    left_alone = {token for flag, token in (("m", "$"), ("s", ".")) if flag in flags}

    def rewritten(match: re.Match[str]) -> str:
        token = match[0]
        if token.startswith("[") and len(token) > 1:
            return "[" + re.sub(r"\[:(\w+):\]|\\.|.", _in_class, token[1:], flags=re.S)
        return token if token in left_alone else _OUTSIDE_CLASSES.get(token, token)

    return ("(?u)" if "i" in flags else "") + _TOKEN.sub(rewritten, pattern)


def _in_class(match: re.Match[str]) -> str:
    if name := match[1]:
        return r"\w" if name == "word" else rf"\p{{{_NAMED.get(name, name.title())}}}"
    return _INSIDE_CLASSES.get(match[0], match[0])
