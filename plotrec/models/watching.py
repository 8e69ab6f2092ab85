"""The chance that a user watches an item, whatever they would make of it.

EASE gives it for the most rated items. Every other item borrows from those that it is most like, so memory is linear
in the catalogue, and an item that nobody has rated has a chance from its text.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from plotrec.history import History, compact
from plotrec.models.base import Floats, KnowsNeighbours, Positions
from plotrec.models.item_weights import ItemWeights, as_matrix, most_rated
from plotrec.runtime import Runtime

_SHORT_HISTORY = 20  # a newcomer's short history wants a far stronger penalty
_SHORT_COLUMNS = 600
_STAND_INS = 12
_UNRATED_SHARE = 0.5  # of its stand-ins' chance: they are popular, and it may not become so


@dataclass(frozen=True)
class Watching:
    items: Positions
    """The most rated items, most rated first."""
    long: ItemWeights
    short: ItemWeights
    stand_ins: Positions
    """For every item, rows of `items`."""
    shares: NDArray[np.float16]

    @classmethod
    def fit(
        cls,
        history: History,
        counts: Positions,
        scorer: KnowsNeighbours,
        size: int,
        runtime: Runtime,
    ) -> "Watching":
        from plotrec.solvers.ease import best_penalties, gram

        items, row_of = most_rated(history, len(counts), size)
        watched, lengths = as_matrix(history, row_of), np.maximum(history.counts, 1)
        # A user's pairs of items grow as the square of their count, so the busiest users are turned down.
        watched.data *= np.repeat((lengths / np.average(lengths, weights=lengths)) ** -0.25, np.diff(watched.indptr))
        shared = gram(watched, runtime.threads)
        long, short = best_penalties(watched, shared, [None, _SHORT_HISTORY // 2], runtime.rng())
        for_short = runtime.beside(ItemWeights.fit, shared, short, _SHORT_COLUMNS)
        nobody = np.zeros((0, _STAND_INS), np.uint16)
        fitted = cls(items, ItemWeights.fit(shared, long), for_short.result(), nobody, nobody.astype(np.float16))
        return fitted.covering(counts, scorer)

    def covering(self, counts: Positions, scorer: KnowsNeighbours) -> "Watching":
        """With stand-ins for the items of `counts` that have none yet."""
        new = np.arange(len(self.stand_ins), len(counts))
        row_of = np.full(len(counts), -1)
        row_of[self.items] = np.arange(len(self.items))
        near, weights = scorer.nearest(new)
        near, weights = np.pad(near, ((0, 0), (0, _STAND_INS))), np.pad(weights, ((0, 0), (0, _STAND_INS)))
        best = np.argsort(-weights, axis=1, kind="stable")[:, :_STAND_INS]
        near, weights = np.take_along_axis(near, best, axis=1), np.take_along_axis(weights, best, axis=1)
        weights /= weights.sum(axis=1, keepdims=True).clip(1e-12)
        # An item that is a tenth as popular as its stand-ins gets a tenth of their chance.
        relative = np.minimum(counts[new] / (weights * counts[near]).sum(axis=1).clip(1), 1)
        shares = weights * (row_of[near] >= 0) * np.where(counts[new] > 0, relative, _UNRATED_SHARE)[:, None]
        stand_ins = compact(np.vstack([self.stand_ins, row_of[near].clip(0)]))
        return replace(self, stand_ins=stand_ins, shares=np.vstack([self.shares, shares.astype(np.float16)]))

    @cached_property
    def column_of(self) -> Positions:
        columns = np.full(len(self.stand_ins), -1)
        columns[self.items] = np.arange(len(self.items))
        return columns

    @cached_property
    def _row_of(self) -> Positions:
        """In a history, a rare item counts as the item that it is most like."""
        closest = np.where(self.shares[:, 0] > 0, self.stand_ins[:, 0].astype(int), -1)
        return np.where(self.column_of >= 0, self.column_of, closest)

    def chances_among(self, items: Positions) -> "Chances":
        return Chances(self, items)

    def of_most_rated(self, history: History, users: Positions, is_new: NDArray[np.bool_]) -> Floats:
        """A newcomer has named a few of the many items that they know. A short history in training is all there is."""
        chances = self.long.scores(history, users, self._row_of)
        is_short = is_new & (history.starts[users + 1] - history.starts[users] <= _SHORT_HISTORY)
        if is_short.any():
            narrow = self.short.scores(history, users[is_short], self._row_of)
            # Past the short table's columns, the long one's scores are brought to its level.
            level = np.abs(narrow).sum(axis=1) / np.abs(chances[is_short, : narrow.shape[1]]).sum(axis=1).clip(1e-9)
            chances[is_short] *= level[:, None] / 2
            chances[is_short, : narrow.shape[1]] = narrow
        return chances


class Chances:
    """Scores one set of items for batch after batch of users. The columns are those of `self.items`."""

    def __init__(self, watching: Watching, items: Positions) -> None:
        columns = watching.column_of[items]
        others = items[columns < 0]
        self._watching, self._columns = watching, np.sort(columns[columns >= 0])
        self._stand_ins = watching.stand_ins[others].astype(np.intp)
        self._shares = watching.shares[others].astype(np.float32)[:, None]
        self.items = np.append(watching.items[self._columns], others)

    def __call__(self, history: History, users: Positions, is_new: NDArray[np.bool_]) -> Floats:
        known = self._watching.of_most_rated(history, users, is_new)
        chances, split = np.empty((len(users), len(self.items)), np.float32), len(self._columns)
        chances[:, :split] = known if split == known.shape[1] else known[:, self._columns]
        if len(users) == 1:
            chances[0, split:] = np.vecdot(known[0].take(self._stand_ins), self._shares[:, 0])
            return chances
        by_item = np.ascontiguousarray(known.T)
        for start in range(0, len(self._shares), 256):
            part = slice(start, start + 256)
            chances[:, split:][:, part] = (self._shares[part] @ by_item[self._stand_ins[part]])[:, 0].T
        return chances
