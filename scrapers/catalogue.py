"""The films to find plots for: their titles, the user's corrections, and their IMDb ids."""

import logging
import math
import re
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from corpora import schemas
from corpora.dataset import catalogue_table
from corpora.errors import InputError
from corpora.logs import open_events
from corpora.progress import Progress
from corpora.reading import Reading
from corpora.sources import open_files
from corpora.tables import Source, check_named_columns, name_of, open_table, read_table
from corpora.titles import Name, names_of
from scrapers import movielens
from scrapers.films import Film
from scrapers.http import RequestFailed
from scrapers.imdb_titles import Listed, parse_listed
from scrapers.matching import Matcher

log = logging.getLogger(__name__)

NO_PLOT = "none"
_IMDB_ID = re.compile(r"(?:.*/title/)?(?:tt)?(\d{1,9})(?:\.0|/.*)?")
_LINKED_RELEASES = ("ml-32m", "ml-25m")


def read_films(items: Source, ratings: Source | None, reading: Reading | None = None) -> list[Film]:
    """Most rated first, so that a limited quota goes where it counts."""
    reading = reading or Reading()
    listed = open_table(items, schemas.ITEMS.with_reading(reading))
    events = [] if ratings is None else [open_events(ratings, reading)]
    check_named_columns(reading, [listed, *events])
    table = catalogue_table(listed.frame.astype({"item": object}).set_index("item"), pd.DataFrame())
    count_of = events[0].frame["item"].value_counts().to_dict() if events else {}
    films = [
        Film(item, title, None if math.isnan(year) else int(year), int(count_of.get(item, 0)))
        for item, title, year in zip(table.index, table["title"], table["year"], strict=True)
    ]
    if not films:
        raise InputError(f"{name_of(items, schemas.ITEMS)} holds no items. Add rows of item, title and year.")
    return sorted(films, key=lambda film: (-film.ratings, len(film.item), film.item))


def imdb_id(text: str) -> str:
    """`114709`, `0114709`, `tt0114709` and its URL are one id. Anything else gives ""."""
    found = _IMDB_ID.fullmatch(text)
    return f"tt{int(found[1]):07d}" if found else ""


def corrected(films: Sequence[Film], corrections: Source) -> list[Film]:
    """Each correction is a title as IMDb's list writes it, an IMDb id, or `none` for a film to leave without a plot."""
    name = name_of(corrections, schemas.CORRECTIONS)
    fixes = {
        item: text for item, text in read_table(corrections, schemas.CORRECTIONS)[["item", "imdb"]].to_numpy() if text
    }
    for item in fixes.keys() - {film.item for film in films}:
        raise InputError(f"{name} corrects item {item!r}, which is not among the items. Check the id.")
    for item, text in fixes.items():
        if not (text.casefold() == NO_PLOT or imdb_id(text) or parse_listed(text)):
            raise InputError(
                f"{name}, item {item}: cannot read {text!r}. Write `Crash (2004/I)`, `tt0375679` or `none`."
            )

    def fix(film: Film, text: str) -> Film:
        if imdb_id(text):
            return replace(film, imdb_id=imdb_id(text))
        return replace(film, imdb_title=NO_PLOT if text.casefold() == NO_PLOT else text)

    return [fix(film, fixes.get(film.item, "")) for film in films]


def imdb_ids(films: Sequence[Film], links: Source | None, progress: Progress) -> dict[str, str]:
    """By item. Without `links`, they come from a later MovieLens release."""
    if links is not None:
        return _read_links(links)
    release = next((name for name in _LINKED_RELEASES if movielens.archive_path(name).exists()), None)
    if not release:
        log.info("IMDb ids come from ml-32m, a download of about 240 MB. To do without it, give --links FILE.")
    try:
        archive = movielens.fetch_release(release or _LINKED_RELEASES[0], progress)
    except RequestFailed as error:
        raise RequestFailed(
            f"{error}\nOr give the IMDb ids as --links FILE, with the columns item and imdbId. The links.csv in any "
            "copy of ml-25m, ml-32m or ml-latest will do for MovieLens's own ids."
        ) from error
    with open_files(archive) as found:
        theirs, ids = {film.item: film for film in read_films(found["items"], None)}, _read_links(found["links"])
    # ml-1m and ml-10m share their ids with later releases. ml-100k and users' own files only look as if they did.
    agreeing = sum(bool(_keys(film) & _keys(theirs[film.item])) for film in films if film.item in theirs)
    if agreeing > 0.8 * len(films):
        return ids
    matcher = Matcher(films)
    for film in (film for film in theirs.values() if film.year):
        for name in names_of(film.title):
            matcher.offer(Listed(film.item, name, film.year or 0, True))
    return {film.item: ids.get(found[0], "") for film, found in matcher.decide().items() if len(found) == 1}


def _keys(film: Film) -> set[str]:
    return {Name(name).loose for name in names_of(film.title)}


def _read_links(links: Source) -> dict[str, str]:
    return {item: imdb_id(text) for item, text in read_table(links, schemas.LINKS)[["item", "imdb"]].to_numpy()}
