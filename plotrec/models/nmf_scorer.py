"""The fitted default model. It needs numpy alone until it is given a new plot."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from plotrec.arrays import Arrays
from plotrec.history import History
from plotrec.models.base import Floats, Positions, Scorer, Times
from plotrec.models.factors import Factors
from plotrec.models.neighbours import Neighbours
from plotrec.models.time_offsets import TimeOffsets


@dataclass(frozen=True)
class NmfScorer(Scorer):
    factors: Factors
    """The non-negative factorisation, for items with ratings."""
    head: Factors
    """Content alone, with weights of its own for each user, for items without ratings."""
    is_rated: NDArray[np.bool_]
    history: History
    neighbours: Neighbours
    head_neighbours: Neighbours
    user_variance: Floats
    item_variance: Floats
    head_variance: Floats
    time_offsets: TimeOffsets | None
    kernel_names: list[str]
    kernel_shares: Floats
    content: Arrays
    """A flattened `ContentModel`, left so because unpacking it imports scipy."""

    def predict(self, users: Positions, items: Positions, times: Times = None) -> Floats:
        scores, is_rated = np.empty(len(users), np.float32), self.is_rated[items]
        parts = (self.factors, self.neighbours, is_rated), (self.head, self.head_neighbours, ~is_rated)
        for factors, neighbours, chosen in parts:
            who, what = users[chosen], items[chosen]
            correction = neighbours.corrections(self.history, who, self._rows[what], len(self.is_rated))
            scores[chosen] = factors.predict(who, what) + correction
        if self.time_offsets and times is not None:
            scores += self.time_offsets.at(users, items, times)
        return scores

    def score_all(self, users: Positions) -> Floats:
        items = np.arange(len(self.is_rated))
        return np.array([self.predict(np.full(len(items), user), items) for user in users])

    @cached_property
    def _rows(self) -> Positions:
        """Each item's position among the rated items, or among the unrated ones."""
        return np.where(self.is_rated, np.cumsum(self.is_rated), np.cumsum(~self.is_rated)) - 1

    def std(self, users: Positions, items: Positions) -> Floats:
        rated = self.user_variance[users] + self.item_variance[items]
        return np.sqrt(np.where(self.is_rated[items], rated, self.head_variance[users]))

    def kernel_weights(self) -> dict[str, float]:
        return dict(zip(self.kernel_names, self.kernel_shares.tolist(), strict=True))
