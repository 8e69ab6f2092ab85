"""Plots from English Wikipedia: an IMDb id, then its article by way of Wikidata, then the plot section."""

import re
import time
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from urllib.parse import quote

import requests

from corpora.errors import InputError
from scrapers import http
from scrapers.films import Answer, Film, Source
from scrapers.wikitext import plot_section

PAUSE = 0.35  # under the limit of 200 requests a minute
PAUSE_AFTER_SLOW_REPLY = 5.0
_SPARQL = ("https://query.wikidata.org/sparql", "https://query-next.wikidata.org/sparql")
_API = "https://en.wikipedia.org/w/api.php"
_IDS_A_QUERY = 200
_TITLES_A_REQUEST = 50
_PASSING_ERRORS = ("maxlag", "ratelimited", "readonly", "internal_api_error")
_QUERY = """PREFIX wdt: <http://www.wikidata.org/prop/direct/>
PREFIX schema: <http://schema.org/>
SELECT ?imdb ?title WHERE {{
  VALUES ?imdb {{ {ids} }}
  ?film wdt:P345 ?imdb .
  ?article schema:about ?film ; schema:isPartOf <https://en.wikipedia.org/> ; schema:name ?title .
}}"""
_REVISIONS = {
    "action": "query",
    "prop": "revisions",
    "rvprop": "ids|timestamp|content",
    "rvslots": "main",
    "redirects": "1",
    "format": "json",
    "formatversion": "2",
    "maxlag": "5",
}


class Wikipedia(Source):
    name = "wikipedia"
    licence = "CC BY-SA 4.0, by the Wikipedia contributors listed in the page's history"
    needs_imdb_ids = True

    def __init__(self, contact: str | None) -> None:
        if not (contact and re.fullmatch(r"(?:[!-~]+@|https?://)[!-~]+", contact)):
            raise InputError("Wikimedia asks who is calling. Give your e-mail address or URL, in ASCII, as --contact.")
        self._session = http.open_session(contact)
        self._endpoints = http.addresses("PLOTREC_SPARQL_URLS", *_SPARQL)
        self._api = http.addresses("PLOTREC_WIKIPEDIA_URL", _API)[0]
        self._next_request = 0.0

    def key(self, film: Film) -> str:
        return film.imdb_id

    def fetch(self, films: Sequence[Film]) -> Iterator[list[tuple[Film, Answer]]]:
        for batch in _batches(films, _IDS_A_QUERY):
            articles = self._articles([film.imdb_id for film in batch])
            title_of = {imdb_id: min(titles) for imdb_id, titles in articles.items() if len(titles) == 1}
            yield [(film, _no_article(articles[film.imdb_id])) for film in batch if film.imdb_id not in title_of]
            for group in _batches([film for film in batch if film.imdb_id in title_of], _TITLES_A_REQUEST):
                answers = self._plots({title_of[film.imdb_id] for film in group})
                yield [(film, answers[title_of[film.imdb_id]]) for film in group]

    def _post(self, url: str, read: Callable[[requests.Response], Any], **options: Any) -> Any:
        time.sleep(max(0.0, self._next_request - time.monotonic()))
        started = time.monotonic()
        reply = http.request(self._session.post, url, read, **options)
        was_slow = time.monotonic() - started > 1
        self._next_request = time.monotonic() + (PAUSE_AFTER_SLOW_REPLY if was_slow else PAUSE)
        return reply

    def _articles(self, imdb_ids: list[str]) -> dict[str, set[str]]:
        """An id may lead to no article, or to several."""
        query = _QUERY.format(ids=" ".join(f'"{imdb_id}"' for imdb_id in imdb_ids))
        headers, failures = {"Accept": "application/sparql-results+json"}, []
        for endpoint in list(self._endpoints):
            try:
                return self._post(endpoint, _read_articles, data={"query": query}, headers=headers)
            except http.RequestFailed as error:
                failures.append(str(error))
                self._endpoints.remove(endpoint)
        raise http.RequestFailed("\n".join(failures))

    def _plots(self, titles: set[str]) -> dict[str, Answer]:
        form = _REVISIONS | {"titles": "|".join(sorted(titles))}
        normalised, redirects, pages = dict[str, str](), dict[str, Any](), dict[str, Any]()
        position: dict[str, str] = {}
        # Each part of a continued reply holds at least one page.
        for _ in range(len(titles) + 1):
            reply = self._post(self._api, _read_query, data=form | position)
            query = reply["query"]
            normalised |= {step["from"]: step["to"] for step in query.get("normalized", ())}
            redirects |= {step["from"]: step for step in query.get("redirects", ())}
            # A page that this part does not serve comes without revisions.
            pages |= {p["title"]: p for p in query.get("pages", ()) if p.get("revisions") or p["title"] not in pages}
            if not (position := reply.get("continue")):
                break
        return {title: self._answer(normalised.get(title, title), redirects, pages) for title in titles}

    def _answer(self, title: str, redirects: dict[str, Any], pages: dict[str, Any]) -> Answer:
        for _ in redirects:
            if title in redirects:
                if "tofragment" in redirects[title]:
                    return Answer("none", note=f"{title} leads into another article")
                title = redirects[title]["to"]
        page = pages.get(title, {})
        if page.get("missing") or page.get("invalid"):
            return Answer("none", note=f"there is no article {title}")
        revision = (page.get("revisions") or [{}])[0]
        article = revision.get("slots", {}).get("main", {}).get("content")
        if article is None:
            return Answer("failed", note=f"{title} was not served")
        if plot := plot_section(article):
            site = http.shown(self._api).removesuffix("api.php")
            return Answer("found", plot, f"{site}index.php?title={quote(title)}&oldid={revision['revid']}", title)
        return Answer("none", note=f"{title} has no plot section")


def _batches(films: Sequence[Film], size: int) -> Iterator[Sequence[Film]]:
    return (films[start : start + size] for start in range(0, len(films), size))


def _no_article(titles: set[str]) -> Answer:
    return Answer("none", note=f"could be {' or '.join(sorted(titles))}" if titles else "Wikidata links no article")


def _read_articles(response: requests.Response) -> dict[str, set[str]]:
    response.raise_for_status()
    articles = defaultdict(set)
    try:
        for row in response.json()["results"]["bindings"]:
            articles[row["imdb"]["value"]].add(unicodedata.normalize("NFC", row["title"]["value"]))
    except (KeyError, TypeError) as error:
        raise http.TryAgain("the reply holds no results") from error
    return articles


def _read_query(response: requests.Response) -> dict[str, Any]:
    """MediaWiki sends its errors, even "slow down", with the status 200."""
    response.raise_for_status()
    match reply := response.json():
        case {"error": {"code": str(code)}} if not code.startswith(_PASSING_ERRORS):
            raise http.RequestFailed(f"{http.shown(response.url)} failed: it answered {code}.")
        case {"error": {"code": code}}:
            raise http.TryAgain(f"it answered {code}")
        case {"query": dict()}:
            return reply
    raise http.TryAgain("the reply holds no pages")
