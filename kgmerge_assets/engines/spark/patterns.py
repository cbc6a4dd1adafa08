"""DuckDB's regular expressions (RE2) as Java's."""

import re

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
