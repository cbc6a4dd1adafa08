"""Keeping the passwords and tokens of URLs out of everything that is shown or published."""

import re
from typing import Any

# A quote or a bracket around a URL is no part of it, but a password may hold one.
_URL = re.compile(r"""(?<![a-z0-9+.-])[a-z][a-z0-9+.-]{0,30}://(?:\S*@)?(?:[^\s'"<>`]|'(?=\w))*""", re.IGNORECASE)
_HOST = re.compile(r"(.*@)?(\[.*\]|[^:@]*)(:[0-9]+)?")
# Query parameters that name a record, as in the address of an article or the stem of an IRI.
_PUBLIC_PARAMETER = re.compile(r"(?i)[^=]*=|(id|acc|db|doi|iri|lang|page|pmid|q|term|title|uri|version)=[^@]*")
_SECRET_KEY = re.compile(r"(?i)passw(or)?d|secret|credential|authorization|(^|[_-])(token|auth)$|(api|access)[_-]?key")


def redacted(url: str) -> str:
    """A URL without its user, password, query and fragment."""
    scheme, separator, rest = url.strip().partition("://")
    return scheme + separator + re.split(r"[?#]", _without_user(rest))[0]


def _without_user(rest: str) -> str:
    authority = re.split(r"[/?#]", rest)[0]
    # A password with an unescaped `/`, `?` or `#` runs to the last `@`. If it starts with digits, it looks like a port.
    has_such_password = not _HOST.fullmatch(authority) or re.match(r"[^.:/@\[]*:.*@[\w-]+[.:][\w.:-]+(/|$)", rest)
    return rest.rpartition("@")[2] if has_such_password else re.sub(r"^[^/?#]*@", "", rest)


def without_secrets(text: str) -> str:
    """Any text, with each URL in it stripped of its user, its password and all parameters that could be a token."""
    return _URL.sub(lambda found: _public_url(found[0]), text) if "://" in text else text


def _public_url(url: str) -> str:
    bare = url.rstrip(".,:;)")
    scheme, separator, rest = bare.partition("://")
    rest, mark, fragment = _without_user(rest).partition("#")
    path, _, query = rest.partition("?")
    query = "&".join(filter(_PUBLIC_PARAMETER.fullmatch, query.split("&")))
    ending = ("" if "=" in fragment else mark + fragment) + url.removeprefix(bare)
    return f"{scheme}{separator}{path}{'?' if query else ''}{query}{ending}"


def scrubbed(value: Any, *, is_arguments: bool = False) -> Any:
    """JSON-like data with `without_secrets` applied to all its text.

    In the arguments of a user's code, the value of a key such as `password` or `api_key` is hidden too.
    """
    if isinstance(value, dict):
        return {
            scrubbed(key): "***"
            if is_arguments and _SECRET_KEY.search(str(key))
            else scrubbed(item, is_arguments=is_arguments or key == "kwargs")
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [scrubbed(item, is_arguments=is_arguments) for item in value]
    return without_secrets(value) if isinstance(value, str) else value
