"""Item-to-item regression weights among the most rated items, a byte each."""

import sys
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from plotrec.core.arrays import Arrays, Floats, Positions
from plotrec.core.history import History

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix


def is_worth_compiling(users: int) -> bool:
    """A few are done before numba could be imported. One alone always is, so that its list repeats to the last bit."""
    return users >= (2 if "plotrec.solvers.sums" in sys.modules else 64)


@dataclass(frozen=True)
class ItemWeights:
    table: NDArray[np.int8]
    """From each item, as a row, to each of the first items, as a column."""
    scales: Floats
    penalty: float

    @classmethod
    def of(cls, weights: Floats, penalty: float) -> ItemWeights:
        scales = np.abs(weights).max(axis=0).clip(1e-12) / 127
        return cls(np.rint(weights / scales).astype(np.int8, order="C"), scales, penalty)

    def totals(self, starts: NDArray[np.int64], rows: Positions, weights: Floats) -> Floats:
        """(users, columns): the weighted sum of each user's rows. A row of -1 adds nothing."""
        if is_worth_compiling(len(starts) - 1):
            from plotrec.solvers.sums import sum_rows

            sums = sum_rows(self.table, rows.astype(np.int32), weights, starts)
        else:
            sums = np.zeros((len(starts) - 1, self.table.shape[1]), np.float32)
            for user, (start, end) in enumerate(pairwise(starts)):
                used = start + np.flatnonzero((rows[start:end] >= 0) & (weights[start:end] != 0))
                np.einsum("e,ec->c", weights[used], self.table[rows[used]], out=sums[user])
        return np.multiply(sums, self.scales, out=sums)

    def sums(self, starts: NDArray[np.int64], rows: Positions, weights: Floats, columns: Positions) -> Floats:
        """(weightings, users, each user's columns). A column that the table lacks gets 0."""
        is_held = (columns >= 0) & (columns < self.table.shape[1])
        columns = columns * is_held
        if is_worth_compiling(len(starts) - 1):
            from plotrec.solvers.sums import sum_cells

            sums = sum_cells(self.table, rows.astype(np.int32), weights, starts, columns.astype(np.uint32))
        else:
            sums = np.zeros((len(weights), *columns.shape), np.float32)
            for user, (start, end) in enumerate(pairwise(starts)):
                used = start + (rows[start:end] >= 0).nonzero()[0]
                sums[:, user] = weights[:, used] @ self.table.take(
                    rows[used, None] * self.table.shape[1] + columns[user]
                ).astype(np.float32)
        return np.multiply(sums, self.scales[columns] * is_held, out=sums)

    def to_arrays(self) -> Arrays:
        return {"table": self.table, "scales": self.scales, "penalty": self.penalty}

    @classmethod
    def from_arrays(cls, saved: Arrays) -> ItemWeights:
        return cls(saved["table"], saved["scales"], saved["penalty"])


def most_rated(history: History, catalogue_size: int, limit: int) -> tuple[Positions, Positions]:
    """The first `limit` rated items by their count, and each item's place among them, or -1."""
    counts = np.bincount(history.items, minlength=catalogue_size)
    items = np.argsort(-counts, kind="stable")[: max(1, min(limit, np.count_nonzero(counts)))]
    row_of = np.full(catalogue_size, -1, np.int32)
    row_of[items] = np.arange(len(items))
    return items, row_of


def as_matrix(history: History, row_of: Positions) -> csr_matrix:
    """The weights, or ones, of what each user has, with a column for each item that has a row."""
    from scipy.sparse import csr_matrix

    kept = history.where(row_of[history.items] >= 0)
    weights = np.ones(len(kept.items), np.float32) if kept.weights is None else kept.weights.astype(np.float32)
    return csr_matrix((weights, row_of[kept.items], kept.starts), (len(history), row_of.max() + 1))
