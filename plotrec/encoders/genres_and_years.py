"""Genres and years as numbers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from plotrec.core.arrays import Arrays, Floats, Reals
from plotrec.core.linalg import principal_axes, unit_rows

KERNELS = ("genres", "year", "genres-x-year")
_MOST_GENRES = 100
_YEAR_KNOTS = 18
_PRODUCT_RANKS = (8, 10)
_YEAR_WIDTH = 1.2
_YEAR_SHARE = 0.4


@dataclass(frozen=True)
class GenresAndYears:
    """Encodes genres and years the same way for the catalogue and for items that come later."""

    genres: list[str]
    year_knots: Floats
    centre: Floats
    genre_axes: Floats
    joint_axes: Floats
    year_width: float
    """Of the bump around each knot, in gaps between knots."""
    year_share: float
    """The year's weight against the genres', in their product."""

    @classmethod
    def fit(cls, items: pd.DataFrame) -> GenresAndYears:
        genres, years = items["genres"].tolist(), items["year"].to_numpy()
        counts = Counter(genre for names in genres for genre in _split(names))
        names = sorted(counts, key=lambda genre: (-counts[genre], genre))[:_MOST_GENRES]
        known = years[~np.isnan(years)]
        first, last = np.quantile(known, [0.002, 0.998]) if len(known) else (0, 0)
        knots = np.linspace(first, last, _YEAR_KNOTS if last > first else 0, dtype=np.float32)
        joint = np.hstack([_genre_rows(names, genres), _YEAR_SHARE * _year_rows(knots, _YEAR_WIDTH, years)])
        centre = np.nan_to_num(joint).sum(axis=0) / np.maximum((~np.isnan(joint)).sum(axis=0), 1)
        centred = np.nan_to_num(joint - centre)
        axes = principal_axes(centred[:, : len(names)], _PRODUCT_RANKS[0]), principal_axes(centred, _PRODUCT_RANKS[1])
        return cls(names, knots, centre.astype(np.float32), *axes, _YEAR_WIDTH, _YEAR_SHARE)

    def blocks(self, items: pd.DataFrame) -> dict[str, Floats]:
        by_genre = _genre_rows(self.genres, items["genres"].tolist())
        by_year = _year_rows(self.year_knots, self.year_width, items["year"].to_numpy())
        joint = np.nan_to_num(np.hstack([by_genre, self.year_share * by_year]) - self.centre)
        # A product of two kernels, each cut to its leading directions: war comedies, or the westerns of an era.
        products = (joint[:, : len(self.genres)] @ self.genre_axes)[:, :, None] * (joint @ self.joint_axes)[:, None]
        return dict(zip(KERNELS, (by_genre, by_year, products.reshape(len(joint), -1)), strict=True))

    def to_arrays(self) -> Arrays:
        return {
            "genres": self.genres, "year_knots": self.year_knots, "centre": self.centre, "genre_axes": self.genre_axes,
            "joint_axes": self.joint_axes, "year_width": self.year_width, "year_share": self.year_share,
        }  # fmt: skip

    @classmethod
    def from_arrays(cls, saved: Arrays) -> GenresAndYears:
        return cls(
            saved["genres"], saved["year_knots"], saved["centre"], saved["genre_axes"],
            saved["joint_axes"], saved["year_width"], saved["year_share"],
        )  # fmt: skip


def _split(genres: str) -> list[str]:
    return genres.casefold().split("|") if genres else []


def _genre_rows(names: list[str], genres: Sequence[str]) -> Floats:
    columns = {name: column for column, name in enumerate(names)}
    codes, distinct = pd.factorize(np.array(genres, object))
    rows = np.zeros((len(distinct), len(names)), np.float32)
    for row, text in zip(rows, distinct, strict=True):
        row[[columns[genre] for genre in _split(text) if genre in columns]] = 1
    return unit_rows(rows, empty=np.nan)[codes]


def _year_rows(knots: Floats, width: float, years: Reals) -> Floats:
    if not len(knots):
        return np.zeros((len(years), 0), np.float32)
    # A release later than any in the catalogue counts as the latest.
    distance = (np.clip(years, knots[0], knots[-1])[:, None] - knots) / (width * (knots[1] - knots[0]))
    return np.exp(-0.5 * np.minimum(distance**2, 60)).astype(np.float32)
