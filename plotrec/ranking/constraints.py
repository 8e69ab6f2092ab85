"""Which items a list may hold."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from corpora.cleaning import split_genres
from corpora.errors import InputError, UnknownId, option
from corpora.ids import ABSENT, as_id
from corpora.scale import Scale
from plotrec.core.arrays import Mask, Positions
from plotrec.core.catalogue import Items
from plotrec.core.history import History

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Filter:
    genres: str | Iterable[str] | None = None
    """Any one of these will do."""
    exclude_genres: str | Iterable[str] | None = None
    min_year: int | None = None
    max_year: int | None = None
    include: Iterable[object] | None = None
    """Ids or titles. Nothing else is listed."""
    exclude: Iterable[object] | None = None
    only_new: bool = False
    """Only items that nobody has rated."""

    def allowed(self, items: Items) -> Mask | None:
        """None if every item is."""
        if all(value is None or value is False for value in vars(self).values()):
            return None
        allowed = items.counts == 0 if self.only_new else items.is_listed | (self.include is not None)
        if self.genres:
            allowed &= _of_genres(items, self.genres)
        if self.exclude_genres:
            allowed &= ~_of_genres(items, self.exclude_genres)
        if (self.min_year, self.max_year) != (None, None) and np.isnan(items.years).all():
            raise InputError(f"The model knows no item's year. Train it with {option('items', 'FILE')} that has years.")
        if self.min_year is not None:
            allowed &= items.years >= self.min_year
        if self.max_year is not None:
            allowed &= items.years <= self.max_year
        if self.include is not None:
            allowed &= named_items(items, self.include)
        if self.exclude is not None:
            allowed &= ~named_items(items, self.exclude)
        return allowed


def within_series_cap(series: Positions, most: int) -> Mask:
    """For rows of series codes, best item first: which items have fewer than `most` better ones of their series."""
    order, places = np.argsort(series, axis=1, kind="stable"), np.arange(series.shape[1])
    is_first = np.diff(np.take_along_axis(series, order, axis=1), axis=1, prepend=-1) != 0
    is_within = np.empty(series.shape, bool)
    np.put_along_axis(is_within, order, places - np.maximum.accumulate(places * is_first, axis=1) < most, axis=1)
    return is_within


def genre_quotas(
    items: Items, history: History, ranked: Positions, scale: Scale, enough: int, most: int, least: int
) -> Positions | None:
    """Each row's new order, if anyone's ratings leave no doubt about a genre. No second stage is sure to heed them:
    whoever rates three horror films, however low, mostly goes on to watch another.

    A genre with `enough` ratings, all in the scale's bottom quarter, keeps at most `most` of every ten places. One with
    as many, all liked, that are also most of the history, gets at least `least` of the first ten.
    `history` has each item once.
    """
    is_low, is_high = (
        history.values <= np.float32(scale.low + scale.high - scale.relevant),
        history.values >= np.float32(scale.relevant),
    )
    kinds = np.array([~np.isnan(history.values), is_low & ~is_high, is_high], np.float32)
    has_genre, spans = items.genre_table[history.items].astype(np.float32), map(history.span, range(len(history)))
    total, low, high = np.array([kinds[:, span] @ has_genre[span] for span in spans]).transpose(1, 0, 2)
    shunned, loved = (
        (total >= enough) & (low == total),
        (total >= enough) & (high == total) & (2 * total > history.counts[:, None]),
    )
    if not len(users := np.flatnonzero((shunned | loved).any(axis=1))):
        return None
    orders = np.tile(np.arange(ranked.shape[1]), (len(ranked), 1))
    for user in users:
        order, genres = orders[user, : np.count_nonzero(ranked[user] != ABSENT)], items.genre_table[ranked[user]]
        for genre in sorted(np.flatnonzero(loved[user]), key=lambda genre: -genres[:, genre].sum()):
            turns, others = _turns(is_in := genres[order, genre])
            wished = np.where(turns < least, turns * (10 - least) // least, others)
            order[:] = order[np.argsort(np.where(is_in, np.minimum(others, wished) - 0.5, others - 1), kind="stable")]
        turns, others = _turns(is_in := genres[order][:, shunned[user]].any(axis=1))
        order[:] = order[
            np.argsort(
                np.where(is_in, np.maximum(others, (turns // most + 1) * (10 - most)) - 0.5, others - 1), kind="stable"
            )
        ]
    return orders


def _turns(is_in: Mask) -> tuple[Positions, Positions]:
    """For each place, how many of the genre come before it, and how many others come up to it."""
    return np.cumsum(is_in) - 1, np.cumsum(~is_in)


def listed(value: Any) -> list[Any]:
    """One id, or many."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _of_genres(items: Items, genres: str | Iterable[str]) -> Mask:
    members, mask = (
        {genre.casefold(): found for genre, found in items.genre_members.items()},
        np.zeros(len(items), bool),
    )
    for genre in (genre for text in listed(genres) for genre in split_genres(text)):
        if genre.casefold() not in members:
            raise InputError(f"There is no genre {genre!r}. The genres: {', '.join(items.genre_members) or 'none'}.")
        mask[members[genre.casefold()]] = True
    return mask


def named_items(items: Items, names: Iterable[object], what: str = "filter's items") -> Mask:
    """A stock list or a block list may hold items that the model has never met. They cannot be listed anyway."""
    texts, mask, unknown = [as_id(name) for name in listed(names)], np.zeros(len(items), bool), []
    for text, item in zip(texts, items.ids.find(texts), strict=True):
        try:
            mask[items.index.find(text, partly=False) if item == ABSENT else item] = True
        except UnknownId:
            unknown.append(text)
    if unknown:
        log.warning("The model does not know %d of the %s, such as %r.", len(unknown), what, unknown[0][:80])
    return mask
