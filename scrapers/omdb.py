"""Plots from OMDb, with the user's own key. The key travels in the URL, so no URL is ever shown or stored."""

import logging
import os
import re
from collections.abc import Iterator, Sequence

import requests

from corpora.attributes import names_in
from corpora.errors import InputError
from corpora.schemas import CREDITS
from scrapers import http
from scrapers.films import Answer, Film, Source

KEY_VARIABLE = "OMDB_API_KEY"
_API = "https://www.omdbapi.com/"
_CREDIT_KEYS = ("Director", "Writer", "Actors", "Rated")
_MISSES = ("incorrect imdb id", "not found", "error getting data")


def _without_key(record: logging.LogRecord) -> bool:
    record.msg, record.args = re.sub(r"apikey=[^&\s]*", "apikey=...", record.getMessage()), ()
    return True


def _credits(reply: dict[str, object]) -> dict[str, str]:
    """A writer may come with a role in brackets, and so more than once."""
    cells = {column: reply.get(key) for column, key in zip(CREDITS, _CREDIT_KEYS, strict=True)}
    lists = {
        column: names_in(re.sub(r" ?\([^()]*\)", "", cell)) for column, cell in cells.items() if isinstance(cell, str)
    }
    return {column: "|".join(names) for column, names in lists.items() if names}


class Omdb(Source):
    name = "omdb"
    licence = "CC BY-NC 4.0, from the OMDb API (https://www.omdbapi.com)"
    needs_imdb_ids = True

    def __init__(self) -> None:
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not self._key:
            raise InputError(f"OMDb needs a key. Get one at omdbapi.com, and put it in {KEY_VARIABLE}.")
        self._session = http.open_session()
        self._api = http.addresses("PLOTREC_OMDB_URL", _API)[0]
        for logger in ("connectionpool", "connection", "poolmanager", "util.retry"):  # these log whole URLs
            logging.getLogger(f"urllib3.{logger}").addFilter(_without_key)

    def key(self, film: Film) -> str:
        return film.imdb_id

    def fetch(self, films: Sequence[Film]) -> Iterator[list[tuple[Film, Answer]]]:
        for film in films:
            query = {"apikey": self._key, "i": film.imdb_id, "plot": "full"}
            yield [(film, http.request(self._session.get, self._api, self._read, params=query))]

    def _read(self, response: requests.Response) -> Answer:
        if response.status_code == 401:  # a bad key and a spent quota differ only in their words
            if "limit" in response.text.casefold():
                raise http.RequestFailed("OMDb's daily quota is spent. Run this again tomorrow.")
            raise InputError(f"OMDb refused the key. Check {KEY_VARIABLE}, and that the key has been activated.")
        response.raise_for_status()
        try:
            reply = response.json()
        except requests.JSONDecodeError:
            if not response.text.lstrip().startswith("{"):  # an error page, which would come for every film
                raise
            return Answer("failed", note="OMDb's reply for this film is not valid JSON")
        match reply:
            case {"Response": "True", "Plot": str(plot), "Title": str(title)} if plot not in ("", "N/A"):
                return Answer("found", plot, http.shown(self._api), title, _credits(reply))
            case {"Response": "True"}:
                return Answer("none", note="OMDb has no plot", credits=_credits(reply))
            case {"Error": str(error)} if any(miss in error.casefold() for miss in _MISSES):
                return Answer("none", note="OMDb does not know the id")
        return Answer("failed", note="OMDb answered with an error")
