"""Which items a list may hold."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from corpora.cleaning import split_genres
from corpora.errors import InputError, UnknownId, option
from corpora.ids import ABSENT, as_id
from plotrec.core.arrays import Mask, Positions
from plotrec.core.catalogue import Items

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
            allowed &= _named(items, self.include)
        if self.exclude is not None:
            allowed &= ~_named(items, self.exclude)
        return allowed


def within_series_cap(series: Positions, most: int) -> Mask:
    """For rows of series codes, best item first: which items have fewer than `most` better ones of their series."""
    order, places = np.argsort(series, axis=1, kind="stable"), np.arange(series.shape[1])
    is_first = np.diff(np.take_along_axis(series, order, axis=1), axis=1, prepend=-1) != 0
    is_within = np.empty(series.shape, bool)
    np.put_along_axis(is_within, order, places - np.maximum.accumulate(places * is_first, axis=1) < most, axis=1)
    return is_within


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


def _named(items: Items, names: Iterable[object]) -> Mask:
    """A stock list or a block list may hold items that the model has never met. They cannot be listed anyway."""
    texts, mask, unknown = [as_id(name) for name in listed(names)], np.zeros(len(items), bool), []
    for text, item in zip(texts, items.ids.find(texts), strict=True):
        try:
            mask[items.index.find(text, partly=False) if item == ABSENT else item] = True
        except UnknownId:
            unknown.append(text)
    if unknown:
        log.warning("The model does not know %d of the filter's items, such as %r.", len(unknown), unknown[0][:80])
    return mask
