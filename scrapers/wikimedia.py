"""Asks Wikimedia's services as they wish to be asked: by name, one request at a time, and with pauses."""

import re
import time
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import requests

from corpora.errors import InputError
from scrapers import http
from scrapers.films import Film

PAUSE = 0.35  # under the limit of 200 requests a minute
PAUSE_AFTER_SLOW_REPLY = 5.0
_SPARQL = ("https://query.wikidata.org/sparql", "https://query-next.wikidata.org/sparql")


class Wikimedia:
    def __init__(self, contact: str | None) -> None:
        if not (contact and re.fullmatch(r"(?:[!-~]+@|https?://)[!-~]+", contact)):
            raise InputError("Wikimedia asks who is calling. Give your e-mail address or URL, in ASCII, as --contact.")
        self._session = http.open_session(contact)
        self._endpoints = http.addresses("PLOTREC_SPARQL_URLS", *_SPARQL)
        self._next_request = 0.0

    def post(self, url: str, read: Callable[[requests.Response], Any], **options: Any) -> Any:
        time.sleep(max(0.0, self._next_request - time.monotonic()))
        started = time.monotonic()
        reply = http.request(self._session.post, url, read, **options)
        was_slow = time.monotonic() - started > 1
        self._next_request = time.monotonic() + (PAUSE_AFTER_SLOW_REPLY if was_slow else PAUSE)
        return reply

    def select(self, query: str, films: Sequence[Film], *variables: str) -> list[list[str]]:
        """Wikidata's rows of `variables`, with the films' IMDb ids in the place of `{ids}` in the query."""

        def read(response: requests.Response) -> list[list[str]]:
            response.raise_for_status()
            try:
                rows = response.json()["results"]["bindings"]
                return [[unicodedata.normalize("NFC", row[name]["value"]) for name in variables] for row in rows]
            except (KeyError, TypeError) as error:
                raise http.TryAgain("the reply holds no results") from error

        form = {"query": query.format(ids=" ".join(f'"{film.imdb_id}"' for film in films))}
        headers, failures = {"Accept": "application/sparql-results+json"}, []
        for endpoint in list(self._endpoints):
            try:
                return self.post(endpoint, read, data=form, headers=headers)
            except http.RequestFailed as error:
                failures.append(str(error))
                self._endpoints.remove(endpoint)
        raise http.RequestFailed("\n".join(failures))


def batches(films: Sequence[Film], size: int) -> Iterator[Sequence[Film]]:
    return (films[start : start + size] for start in range(0, len(films), size))
