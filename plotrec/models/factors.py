"""The scorer of every model that ends in biases and a dot product."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from plotrec.models.base import Floats, Positions, Scorer, Times

_PAIRS_AT_ONCE = 512  # gathered rows stay in the cache


@dataclass(frozen=True)
class Factors(Scorer):
    """prediction = mean + user_bias + item_bias + gain * (user_factors - shift) . (item_factors - shift)"""

    mean: float
    user_bias: Floats
    item_bias: Floats
    user_factors: NDArray[np.floating]
    item_factors: NDArray[np.floating]
    shift: float = 0.0
    gain: float = 1.0

    @classmethod
    def from_standardised(
        cls, users: Floats, items: Floats, mean: float, spread: float, kind: type = np.float32
    ) -> "Factors":
        """From a solver's matrices, whose column 0 is the bias."""
        biases = (np.float32(spread) * side[:, 0] for side in (users, items))
        return cls(mean, next(biases), next(biases), users[:, 1:].astype(kind), items[:, 1:].astype(kind), gain=spread)

    @cached_property
    def user_vectors(self) -> Floats:
        return np.subtract(self.user_factors, self.shift, dtype=np.float32)

    @cached_property
    def item_vectors(self) -> Floats:
        return np.subtract(self.item_factors, self.shift, dtype=np.float32) * np.float32(self.gain)

    def predict(self, users: Positions, items: Positions, times: Times = None) -> Floats:
        products = np.empty(len(users), np.float32)
        for start in range(0, len(users), _PAIRS_AT_ONCE):
            part = slice(start, start + _PAIRS_AT_ONCE)
            np.vecdot(self.user_vectors[users[part]], self.item_vectors[items[part]], out=products[part])
        return products + self.user_bias[users] + self.item_bias[items] + np.float32(self.mean)

    def score_all(self, users: Positions) -> Floats:
        scores = self.user_vectors[users] @ self.item_vectors.T
        scores += self.item_bias
        scores += self.user_bias[users, None] + np.float32(self.mean)
        return scores
