"""Requests that wait, retry and fail politely. No error names a query, where a key may be."""

import os
import time
from collections.abc import Callable
from importlib.metadata import version
from typing import Any
from urllib.parse import urlsplit

import requests
from urllib3.exceptions import HTTPError, InvalidHeader, ProtocolError
from urllib3.util import Retry

from corpora.errors import PlotrecError

FIRST_PAUSE = 1.0
_TIMEOUT = (4, 70)  # to connect, and to read: a SPARQL query may run for a minute
_ATTEMPTS = 4
_LONGEST_PAUSE = 120.0
_PASSING_STATUSES = {429, 500, 502, 503, 504}


class RequestFailed(PlotrecError):
    """A service could not be reached, or refused. This says nothing about whether a film has a plot."""


class NotThere(RequestFailed):
    """The server says that it has no such file."""


class TryAgain(Exception):
    """Raised while reading a reply that asks for patience, or that is broken."""


def addresses(variable: str, *defaults: str) -> list[str]:
    """Every address is a setting: an environment variable that lists them, separated by spaces or commas."""
    return os.environ.get(variable, "").replace(",", " ").split() or list(defaults)


def open_session(contact: str | None = None) -> requests.Session:
    session = requests.Session()
    operator = f" ({contact})" if contact else ""
    session.headers["User-Agent"] = f"plotrec/{version('plotrec')}{operator} requests/{version('requests')}"
    return session


def shown(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def request[T](
    send: Callable[..., requests.Response], url: str, read: Callable[[requests.Response], T], **options: Any
) -> T:
    """Call `send(url)` and `read` the reply, again if the fault may pass. urllib3's Retry cannot see into a body."""
    for attempt in range(_ATTEMPTS):
        response, pause = None, FIRST_PAUSE * 2**attempt
        try:
            with send(url, timeout=_TIMEOUT, stream=True, **options) as response:
                if response.status_code in _PASSING_STATUSES:
                    raise TryAgain(f"HTTP {response.status_code}")
                return read(response)
        except TryAgain as error:
            cause = str(error)
        except (requests.RequestException, HTTPError) as error:
            cause, may_pass = _describe(error, has_replied=response is not None)
            if not may_pass:
                break
        pause = _pause_asked(response) or pause
        if pause > _LONGEST_PAUSE:
            cause += f", and it asks for a wait of {pause:.0f} s"
            break
        if attempt < _ATTEMPTS - 1:
            time.sleep(pause)
    is_absent = response is not None and response.status_code in (404, 410)
    raise (NotThere if is_absent else RequestFailed)(f"{shown(url)} failed: {cause}.")


def _describe(error: Exception, has_replied: bool) -> tuple[str, bool]:
    """The cause in our own words, since the libraries' hold the whole URL, and whether to try again."""
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"HTTP {error.response.status_code}", False
    if isinstance(error, requests.JSONDecodeError):
        return "the reply is not JSON", True
    if isinstance(error, requests.exceptions.SSLError):
        return "its TLS certificate is not valid", False
    if isinstance(error, requests.ReadTimeout):
        return "it did not answer in time", True
    if has_replied or (error.args and isinstance(error.args[0], ProtocolError)):
        return "the connection was cut", True
    return "it cannot be reached", False


def _pause_asked(response: requests.Response | None) -> float:
    try:
        return 0.0 if response is None else Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    except InvalidHeader:
        return 0.0
