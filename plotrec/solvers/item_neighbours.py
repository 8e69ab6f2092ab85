"""Each item's nearest few, with weights. Memory and work are linear in the catalogue."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from corpora.ids import ABSENT
from plotrec.core.arrays import Arrays, Floats, Halves, Mask, Positions, compact
from plotrec.core.history import History
from plotrec.solvers.item_weights import is_worth_compiling

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix


@dataclass(frozen=True)
class ItemNeighbours:
    items: Positions
    """A row for each item. Where there are too few, the weights are 0."""
    weights: Halves

    @cached_property
    def _wide(self) -> tuple[NDArray[np.int32], Floats]:
        return self.items.astype(np.int32, copy=False), self.weights.astype(np.float32)

    def sums(self, history: History, weights: Floats, candidates: Positions) -> Floats:
        """(weightings, users, candidates): each candidate's weight as a neighbour, summed over the user's items."""
        if is_worth_compiling(len(history)):
            from plotrec.solvers.sums import sum_neighbours

            return sum_neighbours(
                *self._wide, history.items.astype(np.int32), weights, history.starts, candidates.astype(np.int32)
            )
        sums = np.zeros((len(weights), *candidates.shape), np.float32)
        for user, wanted in enumerate(candidates):
            items, slot_of = history.items[history.span(user)], np.zeros(len(self.items) + 1, np.int32)
            slot_of[wanted] = np.arange(1, len(wanted) + 1)
            cells, slots = np.zeros((len(items), len(wanted) + 1), np.float32), slot_of.take(self.items[items])
            rows, columns = np.nonzero(slots)
            values = self.weights[items[rows], columns]
            cells[rows, slots[rows, columns] * (values > 0)] = values
            sums[:, user] = weights[:, history.span(user)] @ cells[:, 1:]
        return sums

    def as_matrix(self, catalogue_size: int) -> csr_matrix:
        from scipy.sparse import csr_matrix

        (items, weights), starts = self._wide, self.items.shape[1] * np.arange(len(self.items) + 1)
        return csr_matrix((weights.ravel(), items.ravel(), starts), (len(items), catalogue_size))

    def among(self, places: Positions) -> ItemNeighbours:
        """With each neighbour's number in `places`. One whose place is -1 weighs nothing."""
        return ItemNeighbours(compact(places[self.items].clip(0)), self.weights * (places[self.items] >= 0))

    def gathered(self, values: Floats) -> Floats:
        """(users, rows here): the weighted sum of each row's neighbours' `values`, which are (users, items)."""
        if is_worth_compiling(len(values)):
            return (self._matrix @ np.ascontiguousarray(values[:, : self._matrix.shape[1]].T)).T
        return np.array([np.vecdot(row.take(self._positions), self._wide[1]) for row in values])

    def gathered_from(self, history: History, weights: Floats, catalogue_size: int) -> Floats:
        """The same, where the values are the `weights` of the users' entries, and otherwise 0."""
        if not is_worth_compiling(len(history)):
            values = np.zeros((len(history), catalogue_size), np.float32)
            np.add.at(values.reshape(-1), history.owners * catalogue_size + history.items, weights)
            return self.gathered(values)
        from plotrec.solvers.sums import sum_followers

        table = self._transposed
        return sum_followers(
            table.indptr,
            table.indices,
            table.data,
            history.items.astype(np.int32),
            weights,
            history.starts,
            len(self.items),
        )

    @cached_property
    def _matrix(self) -> csr_matrix:
        return self.as_matrix(int(self.items.max(initial=0)) + 1)

    @cached_property
    def _transposed(self) -> csr_matrix:
        return self._matrix.T.tocsr()

    @cached_property
    def _positions(self) -> Positions:
        return self.items.astype(np.intp)

    def best(self, history: History, weights: Floats, is_open: Mask, count: int) -> Positions:
        """For each user, the `count` open items of the highest sums, padded with `ABSENT`."""
        if is_worth_compiling(len(history)):
            from plotrec.solvers.sums import best_neighbours

            return best_neighbours(*self._wide, history.items.astype(np.int32), weights, history.starts, is_open, count)
        best = np.full((len(history), count), ABSENT)
        for user, row in enumerate(best):
            items, totals = history.items[history.span(user)], np.zeros(len(self.items), np.float32)
            np.add.at(
                totals, self.items[items].ravel(), (weights[history.span(user), None] * self.weights[items]).ravel()
            )
            found = ((totals > 0) & is_open[user]).nonzero()[0]
            if len(found) > count:
                found = found[totals[found] >= np.partition(totals[found], -count)[-count]]
            row[: len(found)] = found[np.argsort(-totals[found], kind="stable")[:count]]
        return best

    def to_arrays(self) -> Arrays:
        return {"items": self.items, "weights": self.weights}

    @classmethod
    def from_arrays(cls, saved: Arrays) -> ItemNeighbours:
        return cls(saved["items"], saved["weights"])
