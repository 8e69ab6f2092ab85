"""Genres, years and user attributes as numbers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float32]

ATTRIBUTE_KERNELS = ("genres", "year", "genres-x-year")
_MOST_GENRES = 100
_YEAR_KNOTS = 18
_PRODUCT_RANKS = (8, 10)
_YEAR_SHARE = 0.4
_MOST_LEVELS = 30
_FEWEST_USERS_A_LEVEL = 10
_NUMBER_BINS = 8


@dataclass(frozen=True)
class ItemAttributes:
    """Encodes genres and years the same way for the catalogue and for items that come later."""

    genres: list[str]
    year_knots: Floats
    centre: Floats
    genre_axes: Floats
    joint_axes: Floats

    @classmethod
    def fit(cls, genres: Sequence[str], years: NDArray[np.floating]) -> "ItemAttributes":
        counts = Counter(genre for names in genres for genre in _split(names))
        names = sorted(counts, key=lambda genre: (-counts[genre], genre))[:_MOST_GENRES]
        known = years[~np.isnan(years)]
        first, last = np.quantile(known, [0.002, 0.998]) if len(known) else (0, 0)
        knots = np.linspace(first, last, _YEAR_KNOTS if last > first else 0, dtype=np.float32)
        joint = np.hstack([_genre_rows(names, genres), _YEAR_SHARE * _year_rows(knots, years)])
        centre = np.nan_to_num(joint).sum(axis=0) / np.maximum((~np.isnan(joint)).sum(axis=0), 1)
        centred = np.nan_to_num(joint - centre)
        axes = principal_axes(centred[:, : len(names)], _PRODUCT_RANKS[0]), principal_axes(centred, _PRODUCT_RANKS[1])
        return cls(names, knots, centre.astype(np.float32), *axes)

    def blocks(self, genres: Sequence[str], years: NDArray[np.floating]) -> dict[str, Floats]:
        by_genre, by_year = _genre_rows(self.genres, genres), _year_rows(self.year_knots, years)
        joint = np.nan_to_num(np.hstack([by_genre, _YEAR_SHARE * by_year]) - self.centre)
        # A product of two kernels, each cut to its leading directions: war comedies, or the westerns of an era.
        products = (joint[:, : len(self.genres)] @ self.genre_axes)[:, :, None] * (joint @ self.joint_axes)[:, None]
        return dict(zip(ATTRIBUTE_KERNELS, (by_genre, by_year, products.reshape(len(joint), -1)), strict=True))


def principal_axes(centred: NDArray[np.floating], rank: int) -> Floats:
    wide = centred.astype(float)
    return np.linalg.eigh(wide.T @ wide)[1][:, ::-1][:, :rank].astype(np.float32)


def unit_rows(rows: NDArray[np.floating]) -> Floats:
    """Rows of length 1. A row of zeros says nothing, and becomes NaN."""
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return (rows / np.where(lengths > 0, lengths, np.nan)).astype(np.float32)


def _split(genres: str) -> list[str]:
    return genres.casefold().split("|") if genres else []


def _genre_rows(names: list[str], genres: Sequence[str]) -> Floats:
    columns = {name: column for column, name in enumerate(names)}
    rows = np.zeros((len(genres), len(names)), np.float32)
    for row, text in zip(rows, genres, strict=True):
        row[[columns[genre] for genre in _split(text) if genre in columns]] = 1
    return unit_rows(rows)


def _year_rows(knots: Floats, years: NDArray[np.floating]) -> Floats:
    if not len(knots):
        return np.zeros((len(years), 0), np.float32)
    # A release later than any in the catalogue counts as the latest.
    distance = (np.clip(years, knots[0], knots[-1])[:, None] - knots) / (1.2 * (knots[1] - knots[0]))
    return np.exp(-0.5 * np.minimum(distance**2, 60)).astype(np.float32)


def user_levels(users: pd.DataFrame) -> dict[str, NDArray[np.intp]]:
    """Each attribute as levels from 1, with 0 for missing and rare values. Numbers of many values are binned."""
    levels = {}
    for name, text in users.items():
        values = text.str.casefold()
        if values.str.contains(",").mean() > 0.5:  # of "town, region, country", few users share the town
            values = values.str.partition(",")[2]
        numbers = pd.to_numeric(values, errors="coerce")
        if name != "zip" and values.nunique() > _MOST_LEVELS and numbers.count() > 0.9 * (values != "").sum():
            values = pd.qcut(numbers.rank(), _NUMBER_BINS, labels=False, duplicates="drop").astype("string").fillna("")
        counts = values[values != ""].value_counts().sort_index().sort_values(ascending=False, kind="stable")
        common = counts[counts >= _FEWEST_USERS_A_LEVEL].index[:_MOST_LEVELS]
        codes = common.get_indexer(values) + 1
        if np.count_nonzero(codes) >= 0.2 * (values != "").sum() > 0:  # not names or postcodes, which few share
            levels[str(name)] = codes
    return levels
