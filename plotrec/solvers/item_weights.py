"""EASE's item-to-item weights among the most rated items, a byte each."""

from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from plotrec.core.arrays import Arrays, Floats, Positions
from plotrec.core.history import History

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_WORTH_COMPILING = 64  # users; fewer are done before numba could be imported


@dataclass(frozen=True)
class ItemWeights:
    table: NDArray[np.int8]
    """From each item, as a row, to each of the first items, as a column."""
    scales: Floats
    penalty: float

    @classmethod
    def fit(cls, shared: Floats, penalty: float, columns: int | None = None) -> "ItemWeights":
        from plotrec.solvers.ease import ease_weights

        weights = ease_weights(shared, penalty)[:, :columns]
        scales = np.abs(weights).max(axis=0).clip(1e-12) / 127
        return cls(np.rint(weights / scales).astype(np.int8, order="C"), scales, penalty)

    def scores(self, history: History, users: Positions, row_of: Positions) -> Floats:
        """The sum of the rows of each user's items. An item whose row is -1 adds nothing."""
        owners, entries = history.entries(users)
        rows = row_of[history.items[entries]]
        starts = np.searchsorted(owners[rows >= 0], np.arange(len(users) + 1))
        rows = rows[rows >= 0].astype(np.int32)
        if len(users) >= _WORTH_COMPILING:
            from plotrec.solvers.sums import sum_rows

            sums = sum_rows(self.table, rows, starts)
        else:
            sums = np.array(
                [self.table[rows[a:b]].sum(axis=0, dtype=np.int32) for a, b in pairwise(starts)], np.float32
            )
        return np.multiply(sums, self.scales, out=sums)

    def to_arrays(self) -> Arrays:
        return {"table": self.table, "scales": self.scales, "penalty": self.penalty}

    @classmethod
    def from_arrays(cls, saved: Arrays) -> "ItemWeights":
        return cls(saved["table"], saved["scales"], saved["penalty"])


def most_rated(history: History, catalogue_size: int, limit: int) -> tuple[Positions, Positions]:
    """The first `limit` rated items by their count, and each item's place among them, or -1."""
    counts = np.bincount(history.items, minlength=catalogue_size)
    items = np.argsort(-counts, kind="stable")[: max(1, min(limit, np.count_nonzero(counts)))]
    row_of = np.full(catalogue_size, -1, np.int32)
    row_of[items] = np.arange(len(items))
    return items, row_of


def as_matrix(history: History, row_of: Positions) -> "csr_matrix":
    """Ones for what each user rated, with a column for each item that has a row."""
    from scipy.sparse import csr_matrix

    kept = history.where(row_of[history.items] >= 0)
    ones = np.ones(len(kept.items), np.float32)
    return csr_matrix((ones, row_of[kept.items], kept.starts), (len(history), row_of.max() + 1))
