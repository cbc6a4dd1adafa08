"""Users' text as HTML that shows it as it is."""

import re

from markupsafe import Markup, escape

# Hebrew, Arabic and their neighbours, and the characters that set a direction.
_RTL = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\u200f\u202a-\u202e\u2066-\u2069"
_RTL_RUN = re.compile(rf"([{_RTL}](?:[{_RTL}\d _.'\"/-]*[{_RTL}\d])?)")


def text(value: object) -> object:
    """Right-to-left words are isolated. Otherwise two of them would swap places around the arrow of "old → new"."""
    if not isinstance(value, str) or isinstance(value, Markup) or value.isascii():
        return value
    parts = enumerate(_RTL_RUN.split(value))
    return Markup("").join(Markup("<bdi>{}</bdi>").format(part) if at % 2 else part for at, part in parts)


def with_code(message: str) -> Markup:
    """Messages are written for the terminal, where the names of settings stand in backticks."""
    return Markup(re.sub(r"`([a-z_.: ]+)`", r"<code>\1</code>", str(escape(text(message)))))
