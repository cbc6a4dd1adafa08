"""Numbers in the report's sentences."""

import re


def inflected(count: int, phrase: str) -> str:
    """The phrase with the count in place of `#`, and the fitting form of each `[singular|plural]`."""
    chosen = re.sub(r"\[([^|\]]*)\|([^\]]*)\]", lambda forms: forms[1 if count == 1 else 2], phrase)
    return chosen.replace("#", f"{count:,}")


def amount(count: int, plural: object) -> str:
    """Such as "1 edge" or "1,200 edges"."""
    return f"{count:,} {str(plural).removesuffix('s') if count == 1 else plural}"


def percent(part: int, whole: int) -> str:
    """Rounding never turns a few into none, or most into all."""
    shown = f"{100 * part / max(whole, 1):.1f}".removesuffix(".0")
    if 0 < part < whole:
        shown = {"0": "<0.1", "100": ">99.9"}.get(shown, shown)
    return f"{shown}%"
