"""Reads one person's ratings, as Letterboxd, IMDb or Goodreads exports them or as they were typed."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd

from corpora.errors import InputError, UnknownId, worded
from corpora.ids import ABSENT, Ids
from corpora.reading import Reading
from corpora.scale import Scale
from corpora.scale_checks import check_ratings
from corpora.schemas import OWN_RATINGS, header_key
from corpora.tables import Source, Table, check_named_columns, open_table
from corpora.title_index import MAX_QUERY_CHARACTERS, TitleIndex
from corpora.values import refuse

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Site:
    name: str
    columns: tuple[str, ...]
    """Header keys that mark its export."""
    scale: tuple[float, float]
    unrated: float | None = None


_SITES = (
    _Site("Letterboxd", ("letterboxduri",), (0.5, 5)),
    _Site("IMDb", ("const", "yourrating"), (1, 10)),
    _Site("Goodreads", ("bookid", "myrating"), (1, 5), unrated=0),
)
_USUAL_SCALES = ((1, 5), (0.5, 5), (0, 5), (1, 10), (0, 10), (0, 100))
_SHOWN = 3


def read_own_ratings(
    source: Source, reading: Reading, ids: Ids, index: TitleIndex, scale: Scale | None
) -> pd.DataFrame:
    """The rows that can be used, oldest first: item (a position), and any of rating, weight and timestamp.

    Ratings are brought onto `scale`. For a model of clicks, which has none, every row is a click.
    """
    table = open_table(source, OWN_RATINGS.with_reading(reading))
    check_named_columns(reading, [table])
    frame = table.frame
    if not {"item", "title"} & set(frame):
        raise InputError(f"{table.name} has no item or title column. Add a first row that names one of them.")
    if "user" in frame and frame["user"].nunique() > 1:
        raise InputError(f"{table.name} holds several users' ratings. Give one user's, or `add` them to the model.")
    keys = set(map(header_key, table.header))
    site = next((site for site in _SITES if keys.issuperset(site.columns)), None)
    if site and "rating" in frame:
        frame["rating"] = frame["rating"].mask(frame["rating"] == site.unrated)
    items, doubts = _match(table, ids, index)
    is_unrated = frame["rating"].isna().to_numpy() if scale and "rating" in frame else np.zeros(len(frame), bool)
    is_unread = (frame["shelf"] == "to-read").to_numpy() if "shelf" in frame else np.zeros(len(frame), bool)
    is_missing = (items == ABSENT) & ~is_unrated & ~is_unread
    left_out = {
        "not in the catalogue": is_missing & ~doubts,
        "could be several items": is_missing & doubts,
        "not rated": is_unrated | is_unread,
    }
    is_kept = ~np.any(list(left_out.values()), axis=0)
    if not is_kept.all():
        note = _account(table, left_out)
        if not is_kept.any():
            raise UnknownId(f"{note} No row is left to go by.")
        log.warning("%s", note)
    if scale and "rating" in frame:
        frame["rating"] = _onto_scale(
            table, reading.scale or (site.scale if site else None), scale, site.name if site else table.name
        )
    wanted = [name for name in ("rating", "weight", "timestamp") if name in frame and (scale or name != "rating")]
    kept = frame[wanted].assign(item=items)[is_kept]
    return kept.sort_values("timestamp", kind="stable", na_position="first") if "timestamp" in kept else kept


def _match(table: Table, ids: Ids, index: TitleIndex) -> tuple[np.ndarray, np.ndarray]:
    """Each row's item or `ABSENT`, and whether its title fits several.

    A title is never taken for an id. Beside titles, ids count only if most of them lead to the items so titled: an
    export's own ids, or row numbers, would lead to other films.
    """
    frame = table.frame
    texts = frame.reindex(columns=["item", "title", "original title"], fill_value="")
    years = [
        {year for year in row if not np.isnan(year)}
        for row in frame.reindex(columns=["year", "edition year"]).to_numpy(float)
    ]
    by_id, by_title = ids.find(texts["item"]), []
    for (item, title, original), own_years, at in zip(texts.to_numpy(), years, by_id, strict=True):
        names = (
            name
            for name in (title, original, item if at == ABSENT and not (title or item.isdigit()) else "")
            if 0 < len(name) <= MAX_QUERY_CHARACTERS
        )
        by_title.append(next(filter(None, (index.titled(name, own_years) for name in names)), []))
    is_checkable = (by_id != ABSENT) & (texts["title"] != "").to_numpy() & index.has_title(by_id)
    agreeing = sum(
        at in found
        for at, found in zip(by_id[is_checkable], np.array([*by_title, None], object)[:-1][is_checkable], strict=True)
    )
    if 2 * agreeing <= is_checkable.sum() and is_checkable.any():
        log.warning("%s: its ids are not the model's, so the titles are used.", table.name)
        by_id[(texts["title"] != "").to_numpy()] = ABSENT
    items = [
        at if at != ABSENT and (not found or at in found) else found[0] if len(found) == 1 else ABSENT
        for at, found in zip(by_id, by_title, strict=True)
    ]
    return np.array(items, int), np.array([len(found) > 1 for found in by_title], bool)


def _account(table: Table, left_out: dict[str, np.ndarray]) -> str:
    frame = table.frame
    names = frame["title"] if "title" in frame else frame["item"]
    if "year" in frame:
        names = names + frame["year"].map(lambda year: "" if np.isnan(year) else f" ({year:.0f})")
    reasons = (
        f"{rows.sum():,} {reason} "
        f"({', '.join(repr(name[:60]) for name in names[rows][:_SHOWN])}{', ...' * int(rows.sum() > _SHOWN)})"
        for reason, rows in left_out.items()
        if rows.any()
    )
    return (
        f"{table.name}: {sum(rows.sum() for rows in left_out.values()):,} of {len(frame):,} rows left out: "
        f"{'; '.join(reasons)}."
    )


def _onto_scale(table: Table, theirs: tuple[float, float] | None, ours: Scale, origin: str) -> pd.Series:
    """End to end, in proportion. If nothing says what their scale is, ratings that fit ours are taken as they are."""
    ratings, cure = table.frame["rating"], worded("--scale LOW:HIGH", "scale=(low, high)")
    low, high = np.float32(ours.low), np.float32(ours.high)
    if theirs is None and not ((ratings < low) | (ratings > high)).any():
        if ratings.max() <= 5 < 2 * ratings.max() and ours.high >= 10 and ratings.count() > 2:
            log.warning("%s is taken to be on the model's scale, %s. If it is out of 5, give %s.", origin, ours, cure)
        return ratings
    check_ratings(ratings, table.locate, theirs)
    theirs = theirs or _usual_scale(ratings)
    if theirs is None:
        problem = (
            f"the rating {{}} is off the model's scale, which runs from {ours}. "
            f"Correct it, or give your scale as {cure}."
        )
        refuse((ratings < low) | (ratings > high), ratings, table.locate, problem)
    if not theirs or theirs == (ours.low, ours.high):
        return ratings
    log.warning(
        "%s rates from %g to %g. That is brought onto the model's %g to %g.", origin, *theirs, ours.low, ours.high
    )
    return (low + (ratings - theirs[0]) * ((high - low) / (theirs[1] - theirs[0]))).clip(low, high).astype(np.float32)


def _usual_scale(ratings: pd.Series) -> tuple[float, float] | None:
    """One 7 among five stars is a slip. On a larger scale, many ratings are past the next smaller one's top."""
    for low, high in _USUAL_SCALES:
        if low <= ratings.min() and ratings.max() <= high:
            return (
                (low, high) if high == 5 or (ratings > (5 if high == 10 else 10)).sum() >= ratings.count() / 3 else None
            )
    return None
