"""Corrects a prediction by how the same user's ratings of very similar items differed from their predictions.

A dot product is too smooth to know that a user loves one director or one series. The residuals know.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plotrec.core.arrays import Arrays, Floats, Halves, Mask, Positions, compact, replacing
from plotrec.core.history import History

_CELLS_AT_ONCE = 2**18
_PAIRS_AT_ONCE = 1024


@dataclass(frozen=True)
class Neighbours:
    """correction = strength * sum of weight * residual / (sum of weight + shrinkage), over the neighbours rated"""

    items: Positions
    """A row for each item that is corrected."""
    weights: Halves
    """In units of `shrinkage`."""
    shrinkage: float
    is_trusted: Mask
    """Genres and year alone make misleading neighbours: an unrated item is corrected only if it has a plot."""
    strength: float

    @classmethod
    def of(cls, items: Positions, weights: Floats, is_trusted: Mask, shrinkage: float, strength: float) -> Neighbours:
        empty = cls(compact(items[:0]), weights[:0].astype(np.float16), shrinkage or 1.0, is_trusted[:0], strength)
        return empty.replacing(np.arange(len(items)), items, weights, is_trusted)

    def replacing(self, rows: Positions, items: Positions, weights: Floats, is_trusted: Mask) -> Neighbours:
        """Rows, old or new, may have fewer neighbours than the others."""
        missing = ((0, 0), (0, self.items.shape[1] - items.shape[1]))
        return replace(
            self,
            items=compact(replacing(self.items.astype(np.int32), rows, np.pad(items, missing))),
            weights=replacing(self.weights, rows, np.pad((weights / self.shrinkage).clip(max=1e4), missing)),
            is_trusted=replacing(self.is_trusted, rows, is_trusted),
        )

    def take(self, rows: Positions) -> Neighbours:
        """`ABSENT` gives a row without neighbours."""
        blank = ((0, 1), (0, 0))
        items, weights = np.pad(self.items, blank)[rows], np.pad(self.weights, blank)[rows]
        return replace(self, items=items, weights=weights, is_trusted=np.append(self.is_trusted, False)[rows])

    def corrections(
        self, history: History, residuals: Halves, users: Positions, rows: Positions, catalogue_size: int
    ) -> Floats:
        result = np.zeros(len(users), np.float32)
        order = np.argsort(users, kind="stable")
        is_first = np.diff(users[order], prepend=-1) != 0
        firsts, places = np.flatnonzero(is_first), np.cumsum(is_first) - 1
        distinct, batch = users[order[firsts]], max(1, _CELLS_AT_ONCE // catalogue_size)
        edges = [*firsts[::batch], len(users)]
        for number, first in enumerate(range(0, len(distinct), batch)):
            # A few users' residuals, spread over the whole catalogue so that a neighbour is one look-up.
            owners, entries = history.entries(distinct[first : first + batch])
            table = np.zeros(min(batch, len(distinct)) * catalogue_size, np.float32)
            table[owners * catalogue_size + history.items[entries]] = residuals[entries]
            for start in range(edges[number], edges[number + 1], _PAIRS_AT_ONCE):
                pairs = slice(start, min(start + _PAIRS_AT_ONCE, edges[number + 1]))
                wanted = rows[order[pairs]]
                found = table.take(self.items[wanted] + ((places[pairs] - first) * catalogue_size)[:, None])
                result[order[pairs]] = np.vecdot(self.shares(found, wanted), found)
        return result

    def shares(self, found: Floats, rows: Positions) -> Floats:
        """What each of `found` is multiplied by: the user's residual on a neighbour, or 0 if they did not rate it."""
        weights = self._weights[rows] * (found != 0)
        weights *= np.float32(self.strength) / (weights @ np.ones((weights.shape[1], 1), np.float32) + 1)
        return weights

    def all_corrections(self, rated: Positions, residuals: Halves) -> Floats:
        """`corrections` for one user and every row. Going out from what they rated touches far fewer weights."""
        followers, weights = self._followers
        is_followed = (rated < len(followers)) & (residuals != 0)
        owners, entries = followers.entries(rated[is_followed].astype(int))
        rows, found = followers.items[entries], residuals[is_followed].astype(np.float32)[owners]
        sums = (np.bincount(rows, weights[entries] * value, len(self.items)) for value in (found, 1))
        return (np.float32(self.strength) * next(sums) / (next(sums) + 1)).astype(np.float32)

    @cached_property
    def _followers(self) -> tuple[History, Floats]:
        """For each item, the rows that have it as a neighbour, and with what weight."""
        order = np.argsort(self.items.ravel(), kind="stable")
        rows = order // max(1, self.items.shape[1])
        return History.of(np.bincount(self.items.ravel()), rows), self._weights.ravel()[order]

    @cached_property
    def _weights(self) -> Floats:
        return self.weights.astype(np.float32) * self.is_trusted[:, None]

    def to_arrays(self) -> Arrays:
        tables = {"items": self.items, "weights": self.weights, "is_trusted": self.is_trusted}
        return tables | {"shrinkage": self.shrinkage, "strength": self.strength}

    @classmethod
    def from_arrays(cls, saved: Arrays) -> Neighbours:
        return cls(saved["items"], saved["weights"], saved["shrinkage"], saved["is_trusted"], saved["strength"])
