"""The chance that a user watches an item, whatever they would make of it.

EASE gives it for the most rated items. Every other item borrows from those that it is most like, so memory is linear
in the catalogue, and an item that nobody has rated has a chance from its text.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plotrec.core.arrays import Arrays, Floats, Halves, Positions, compact
from plotrec.core.history import History
from plotrec.core.runtime import Runtime
from plotrec.models.protocols import KnowsNeighbours
from plotrec.ranking.candidates import top_candidates
from plotrec.ranking.query import Query
from plotrec.ranking.rankers import Signals
from plotrec.ranking.signals import popularity
from plotrec.solvers.item_weights import ItemWeights, as_matrix, most_rated

_SHORT_HISTORY = 20  # a newcomer's short history wants a far stronger penalty
_SHORT_COLUMNS = 600
_STAND_INS = 12
_TIE_BREAK = 1e-7
_LOGISTIC = 1.702  # makes the logistic curve follow the normal one


@dataclass(frozen=True)
class InteractionRanker:
    """score = the chance of watching * the chance of a relevant rating"""

    items: Positions
    """The most rated items, most rated first."""
    long: ItemWeights
    short: ItemWeights
    stand_ins: Positions
    """For every item, rows of `items`."""
    shares: Halves
    short_history: int = _SHORT_HISTORY
    unrated_share: float = 0.5
    """Of its stand-ins' chance: they are popular, and it may not become so."""
    page_size: int = 32

    @classmethod
    def fit(
        cls,
        history: History,
        counts: Positions,
        scorer: KnowsNeighbours,
        size: int,
        runtime: Runtime,
    ) -> "InteractionRanker":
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

    def covering(self, counts: Positions, scorer: KnowsNeighbours) -> "InteractionRanker":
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
        shares = weights * (row_of[near] >= 0) * np.where(counts[new] > 0, relative, self.unrated_share)[:, None]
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

    def _of_most_rated(self, query: Query) -> Floats:
        """A newcomer has named a few of the many items that they know. A short history in training is all there is."""
        history, rows = query.history.latest_ratings(), np.arange(len(query))
        chances = self.long.scores(history, rows, self._row_of)
        is_short = (query.users >= query.model.users.trained) & (history.counts <= self.short_history)
        if is_short.any():
            narrow = self.short.scores(history, rows[is_short], self._row_of)
            # Past the short table's columns, the long one's scores are brought to its level.
            level = np.abs(narrow).sum(axis=1) / np.abs(chances[is_short, : narrow.shape[1]]).sum(axis=1).clip(1e-9)
            chances[is_short] *= level[:, None] / 2
            chances[is_short, : narrow.shape[1]] = narrow
        return chances

    def _chances(self, query: Query) -> Floats:
        known, others = self._of_most_rated(query), np.flatnonzero(self.column_of < 0)
        chances, by_item = np.empty((len(query), len(self.column_of)), np.float32), np.ascontiguousarray(known.T)
        chances[:, self.items] = known
        for part in np.array_split(others, 1 + len(others) * len(query) // 2**16):
            chances[:, part] = (self.shares[part, None].astype(np.float32) @ by_item[self.stand_ins[part]])[:, 0].T
        return chances.clip(0) + np.float32(_TIE_BREAK) * (popularity(query)[0] + np.float32(1e-3))

    def candidates(self, query: Query, count: int) -> Positions:
        return top_candidates(query, query.once("chances", lambda: self._chances(query)), count)

    def signals(self, query: Query, candidates: Positions) -> Signals:
        model, pairs = query.model, (np.repeat(query.users, candidates.shape[1]), candidates.ravel())
        threshold = np.float32(model.scale.midpoint_below(model.scale.relevant))
        margin = (model.estimate(*pairs) - threshold) / model.std(*pairs).clip(1e-6)
        return {
            "watching": np.take_along_axis(query.once("chances", lambda: self._chances(query)), candidates, axis=1),
            "liking": 1 / (1 + np.exp(np.float32(-_LOGISTIC) * margin.clip(-30, 30))).reshape(candidates.shape),
        }

    def score(self, signals: Signals) -> Floats:
        return signals["watching"] * signals["liking"]

    def to_arrays(self) -> Arrays:
        return {
            "items": self.items, "long": self.long.to_arrays(), "short": self.short.to_arrays(),
            "stand_ins": self.stand_ins, "shares": self.shares,
            "short_history": self.short_history, "unrated_share": self.unrated_share, "page_size": self.page_size,
        }  # fmt: skip

    @classmethod
    def from_arrays(cls, saved: Arrays) -> "InteractionRanker":
        return cls(
            saved["items"], ItemWeights.from_arrays(saved["long"]), ItemWeights.from_arrays(saved["short"]),
            saved["stand_ins"], saved["shares"],
            saved["short_history"], saved["unrated_share"], saved["page_size"],
        )  # fmt: skip
