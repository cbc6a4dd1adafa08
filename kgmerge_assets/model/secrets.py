"""Keeping the passwords and tokens of URLs out of everything that is shown or published."""

import os
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, unquote

# A URL is still a secret when it is mistyped, or when a path has folded its two slashes into one.
_SCHEME = r"(?:(?<![a-z0-9+.-])[a-z][a-z0-9+.-]{1,30}:/+|\bhttps?[:;]*[/\\]+|\bhttps?:)"
# A URL ends at a space or a quote, but a password may hold either. A URL within another is matched on its own.
_URL = re.compile(
    rf"({_SCHEME})((?:[^\s/:@]*:(?![\s/]/?[\s/]|\s|\d+[/?\s])[^\n@]{{0,200}}@)?(?:(?!{_SCHEME})[^\s\"<>`])*)", re.I
)
_HOST = r"(?:\[[^\]]*\]|[\w.%*-]*)(?::\d+)?"
_QUALIFIED_HOST = r"(?:[\w.-]+\.[a-z]{2,}|[\d.]{7,}|localhost)(?::\d+)?"
_PARAMETERS = re.compile(r"\?|[&;#](?=[\w.-]+=)")
# Parameters that name a record, as in the address of an article or the stem of an IRI.
_PUBLIC_PARAMETER = re.compile(r"(?i)[^=]*=|(id|acc|db|doi|iri|lang|page|pmid|q|term|title|uri|version)=[^@]*")
_SECRET_KEY = re.compile(r"(?i)passw(or)?d|secret|credential|authorization|(^|[_-])(token|auth)$|(api|access)[_-]?key")
# A key under `prefixes:` whose query ends where an id goes. `explain` needs it whole.
_IRI_STEM = re.compile(r"[^@]*[?&;][\w.-]+=")
_SHORTEST_SECRET = 4
HIDDEN = "***"
VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
# The names of the variables that this process has put into a URL. A library's error may quote their values.
_used_variables: set[str] = set()


def with_variables(url: str) -> str:
    """A URL with each `${NAME}` taken from the environment, only to be requested. Raises KeyError if one is not set."""
    _used_variables.update(VARIABLE.findall(url))
    return VARIABLE.sub(lambda match: os.environ[match[1]], url)


def without_variables(message: str) -> str:
    """A message with `${NAME}` in place of each value that went into a URL."""
    for name in sorted(_used_variables, key=lambda name: -len(os.environ.get(name, ""))):
        if len(value := os.environ.get(name, "")) >= _SHORTEST_SECRET:
            for form in (value, quote(value, safe=""), unquote(value)):
                message = message.replace(form, f"${{{name}}}")
    return message


def without_folders(text: str) -> str:
    """Any text, with each URL in it cut down to its host and file name, since a path may hold a token."""

    def shortened(match: re.Match[str]) -> str:
        # A `file:///` URL has no host.
        host, _, path = (f"/{match[2]}" if match[1].endswith("///") else match[2]).partition("/")
        folders, _, name = path.partition("?")[0].rstrip("/").rpartition("/")
        return f"{match[1].replace('///', '//')}{host}/.../{name}" if folders else match[0]

    return _URL.sub(shortened, without_secrets(text))


def redacted(url: str) -> str:
    """A URL without its user, password, query and fragment."""
    scheme, separator, rest = url.strip().partition("://")
    return scheme + separator + re.split(r"[?#]", _split_user(rest)[1])[0]


def host_of(url: str) -> str:
    """A service's address without its path."""
    return "/".join(redacted(url).split("/")[:3])


def _split_user(rest: str) -> tuple[str, str]:
    """What follows a URL's scheme, as `user:password` and the remainder."""
    authority = re.split(r"[/?#]", rest)[0]
    user, _, host = authority.rpartition("@")
    # A password with an unescaped `/`, `?` or `#` runs on to a later `@`, and its start may look like a host.
    if ":" in authority:
        if not re.fullmatch(_HOST, host):
            pattern = rf".*?@(?={_HOST}(?:[/?#]|$))"
        else:
            pattern = "" if user and re.fullmatch(_QUALIFIED_HOST, host) else rf"[^=]*?@(?={_QUALIFIED_HOST}/)"
        if pattern and (later := re.compile(pattern, re.I | re.S).match(rest, len(authority))):
            return rest[: later.end() - 1], rest[later.end() :]
    return user, rest[len(authority) - len(host) :]


def without_secrets(text: str) -> str:
    """Any text, with each URL in it stripped of its user, its password and all parameters that could be a token."""
    return _URL.sub(lambda match: match[1] + _public_part(match[2]), text)


def _public_part(rest: str) -> str:
    bare = rest.rstrip(".,:;')]}")
    path, *query = _PARAMETERS.split(_split_user(bare)[1], maxsplit=1)
    public = "&".join(filter(_PUBLIC_PARAMETER.fullmatch, re.split("[&;#]", "".join(query))))
    return f"{path}{'?' if public else ''}{public}{rest.removeprefix(bare)}"


def scrubbed(value: Any, *, is_arguments: bool = False) -> Any:
    """JSON-like data with `without_secrets` applied to all its text.

    Under `kwargs`, the arguments of a user's code, the value of a key such as `password` or `api_key` is hidden too.
    """
    if isinstance(value, dict):
        return {
            key if _IRI_STEM.fullmatch(str(key)) else scrubbed(key): HIDDEN
            if is_arguments and _SECRET_KEY.search(str(key))
            else scrubbed(item, is_arguments=is_arguments or key == "kwargs")
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [scrubbed(item, is_arguments=is_arguments) for item in value]
    return without_secrets(value) if isinstance(value, str) else value


def secrets_in(arguments: Any) -> list[str]:
    """The passwords and tokens among a user's arguments, longest first. A library may quote one without its URL."""
    forms = {
        form for secret in _secrets(arguments) for form in (secret, unquote(secret)) if len(form) >= _SHORTEST_SECRET
    }
    return sorted(forms, key=lambda form: (-len(form), form))


def _secrets(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for name, item in value.items() if isinstance(value, dict) else ((key, item) for item in value):
            yield from _secrets(item, str(name))
    elif _SECRET_KEY.search(key):
        yield str(value)
    elif isinstance(value, str):
        for _, rest in _URL.findall(value):
            user, address = _split_user(rest)
            # A parser that stops at an unescaped `/` quotes the first part of a password as the port.
            yield from (password := user.partition(":")[2] or user, *re.split("[/?#@]", password))
            parameters = _PARAMETERS.split(address)[1:]
            yield from (
                parameter.partition("=")[2] or parameter
                for parameter in parameters
                if not _PUBLIC_PARAMETER.fullmatch(parameter)
            )
