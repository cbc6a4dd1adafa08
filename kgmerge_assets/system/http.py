"""HTTP with retries. `requests` loads only when a session is opened."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import requests

# Seconds to connect, and to wait for the next byte.
TIMEOUT = (20.0, 120.0)
# Seconds before the second retry. Each later one waits twice as long.
BACKOFF = 0.5
LONGEST_WAIT = 60
# Rate limiters answer 403 as well as 429.
RETRIED_STATUSES = frozenset({403, 429, *range(500, 600)})


def session(retries: int = 5) -> "requests.Session":
    """A session that retries GET and POST. When retries run out on a bad status, it returns that response."""
    import logging

    import requests
    from requests.adapters import HTTPAdapter
    from urllib3.util import Retry

    # urllib3 logs each retry and request with its query string, which may hold a token.
    for logger in ("urllib3.connectionpool", "urllib3.connection", "urllib3.util.retry"):
        logging.getLogger(logger).setLevel(logging.ERROR)
    retry = Retry(
        total=retries,
        allowed_methods={"GET", "HEAD", "POST"},
        status_forcelist=RETRIED_STATUSES,
        backoff_factor=BACKOFF,
        backoff_max=LONGEST_WAIT,
        retry_after_max=LONGEST_WAIT,
        raise_on_status=False,
    )
    opened = requests.Session()
    for scheme in ("http://", "https://"):
        opened.mount(scheme, HTTPAdapter(max_retries=retry))
    return opened


def is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def cause(error: Exception) -> str:
    """Why a request failed. The exception's own text is never shown, since it quotes the URL."""
    from requests import exceptions
    from urllib3.exceptions import ProtocolError, ReadTimeoutError

    if isinstance(error, exceptions.HTTPError) and error.response is not None:
        return f"the server answered with status {error.response.status_code}"
    causes = {
        exceptions.SSLError: "the server's TLS certificate was refused",
        exceptions.ProxyError: "the proxy could not be reached",
        exceptions.Timeout: "the server took too long to answer",
        exceptions.TooManyRedirects: "the server redirects without end",
        exceptions.ChunkedEncodingError: "the answer broke off",
        ProtocolError: "the answer broke off",
        ReadTimeoutError: "the server stopped answering",
        exceptions.ContentDecodingError: "the answer could not be decompressed",
        exceptions.ConnectionError: "the server could not be reached, or stopped answering",
        ValueError: "the URL or the answer is not valid",
    }
    return next((words for kind, words in causes.items() if isinstance(error, kind)), "the request failed")
