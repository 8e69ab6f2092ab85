"""Plots from English Wikipedia: an IMDb id, then its article by way of Wikidata, then the plot section."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote

import requests

from scrapers import http
from scrapers.films import Answer, Film, Source
from scrapers.wikimedia import Wikimedia, batches
from scrapers.wikitext import plot_section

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
        self._wikimedia = Wikimedia(contact)
        self._api = http.addresses("PLOTREC_WIKIPEDIA_URL", _API)[0]

    def key(self, film: Film) -> str:
        return film.imdb_id

    def fetch(self, films: Sequence[Film]) -> Iterator[list[tuple[Film, Answer]]]:
        for batch in batches(films, _IDS_A_QUERY):
            articles = defaultdict(set)  # an id may lead to no article, or to several
            for imdb_id, title in self._wikimedia.select(_QUERY, batch, "imdb", "title"):
                articles[imdb_id].add(title)
            title_of = {imdb_id: min(titles) for imdb_id, titles in articles.items() if len(titles) == 1}
            yield [(film, _no_article(articles[film.imdb_id])) for film in batch if film.imdb_id not in title_of]
            for group in batches([film for film in batch if film.imdb_id in title_of], _TITLES_A_REQUEST):
                answers = self._plots({title_of[film.imdb_id] for film in group})
                yield [(film, answers[title_of[film.imdb_id]]) for film in group]

    def _plots(self, titles: set[str]) -> dict[str, Answer]:
        form = _REVISIONS | {"titles": "|".join(sorted(titles))}
        normalised, redirects, pages = dict[str, str](), dict[str, Any](), dict[str, Any]()
        position: dict[str, str] = {}
        # Each part of a continued reply holds at least one page.
        for _ in range(len(titles) + 1):
            reply = self._wikimedia.post(self._api, _read_query, data=form | position)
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


def _no_article(titles: set[str]) -> Answer:
    return Answer("none", note=f"could be {' or '.join(sorted(titles))}" if titles else "Wikidata links no article")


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
