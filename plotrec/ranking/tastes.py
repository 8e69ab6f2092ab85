"""The factorisation's predicted rating as a signal, from its leading directions.

The user's side is always worked out from the history in hand. So a visitor gets just what a known user would.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plotrec.core.arrays import Arrays, Floats, Halves, Positions
from plotrec.core.history import History
from plotrec.core.linalg import LinearMap, centre_of, principal_axes
from plotrec.core.log import Log
from plotrec.solvers.biases import Biases

_RANK = 15
_STUDIED_RATINGS = 100_000


@dataclass(frozen=True)
class Tastes:
    """In units of `noise`: rating = mean + item's bias + user's row . item's row, with a standard normal user's row."""

    mean: float
    noise: float
    biases: Floats
    rows: Halves
    """The first column, a constant, carries the user's bias."""
    projection: LinearMap
    """From the factorisation's item vectors to `rows`."""

    @classmethod
    def fit(cls, users: Floats, items: Floats, biases: Biases, rated: Log) -> Tastes:
        counts = rated.item_counts(len(items))
        centre, left = centre_of(items, counts), users - centre_of(users, rated.counts)
        powers, axes = np.linalg.eigh(left.T @ (left * (rated.counts / rated.counts.sum())[:, None]))
        roots = np.sqrt(powers.clip(0))
        leading = principal_axes((items - centre) @ (axes * roots) * np.sqrt(counts)[:, None], _RANK)
        # The vectors' product is the fit only up to a scale, which some of the ratings give.
        studied, some = rated.sample(_STUDIED_RATINGS)
        who, what = studied[some.owners], some.items
        products = np.vecdot(left[who], items[what] - centre)
        gain = (
            products
            @ (some.values - biases.mean - biases.users[who] - biases.items[what])
            / (products @ products + 1e-9)
        )
        noise = biases.noise or 1.0
        coefficients = np.pad(gain / noise * (axes * roots) @ leading, ((0, 0), (1, 0)))
        intercept = np.eye(coefficients.shape[1])[0] * biases.user_shrinkage**-0.5
        projection = LinearMap(*(part.astype(np.float32) for part in (centre, coefficients, intercept)))
        return cls(biases.mean, noise, biases.items, np.zeros(0, np.float16), projection).covering(items, biases)

    def covering(self, items: Floats, biases: Biases) -> Tastes:
        return replace(self, biases=biases.items, rows=self.projection(items).astype(np.float16))

    @cached_property
    def _rows(self) -> Floats:
        return self.rows.astype(np.float32)

    def surprises(self, history: History) -> Floats:
        """How far each rating is above the item's usual one; 0 for an event without a rating."""
        gaps = (history.values - self.biases[history.items] - np.float32(self.mean)) / np.float32(self.noise)
        return np.where(np.isnan(gaps), np.float32(0), gaps)

    def users(self, history: History, surprises: Floats) -> Floats:
        design = self._rows[history.items] * ~np.isnan(history.values)[:, None]
        grams = np.array([(part := design[history.span(user)]).T @ part for user in range(len(history))])
        moments = history.totals(design * surprises[:, None])
        return np.linalg.solve(grams + np.eye(design.shape[1], dtype=np.float32), moments[..., None])[..., 0]

    def predict(self, users: Floats, candidates: Positions) -> Floats:
        fit = (self._rows[candidates] @ users[..., None])[..., 0]
        return np.float32(self.mean) + self.biases[candidates] + np.float32(self.noise) * fit

    def to_arrays(self) -> Arrays:
        return {
            "mean": self.mean,
            "noise": self.noise,
            "biases": self.biases,
            "rows": self.rows,
            "projection": self.projection.to_arrays(),
        }

    @classmethod
    def from_arrays(cls, saved: Arrays) -> Tastes:
        return cls(
            saved["mean"], saved["noise"], saved["biases"], saved["rows"], LinearMap.from_arrays(saved["projection"])
        )
