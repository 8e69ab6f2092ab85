"""The fitted default model. It needs numpy alone until it is given a new plot."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from plotrec.arrays import Arrays
from plotrec.models.base import Floats, Positions, Scorer, Times
from plotrec.models.factors import Factors
from plotrec.models.time_offsets import TimeOffsets


@dataclass(frozen=True)
class NmfScorer(Scorer):
    factors: Factors
    """The non-negative factorisation, for items with ratings."""
    head: Factors
    """Content alone, with weights of its own for each user, for items without ratings."""
    is_rated: NDArray[np.bool_]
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
        for part, rows in ((self.factors, is_rated), (self.head, ~is_rated)):
            scores[rows] = part.predict(users[rows], items[rows])
        if self.time_offsets and times is not None:
            scores += self.time_offsets.at(users, items, times)
        return scores

    def score_all(self, users: Positions) -> Floats:
        return np.where(self.is_rated, self.factors.score_all(users), self.head.score_all(users))

    def std(self, users: Positions, items: Positions) -> Floats:
        rated = self.user_variance[users] + self.item_variance[items]
        return np.sqrt(np.where(self.is_rated[items], rated, self.head_variance[users]))

    def kernel_weights(self) -> dict[str, float]:
        return dict(zip(self.kernel_names, self.kernel_shares.tolist(), strict=True))
