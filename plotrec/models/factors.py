"""The scorer of every model that ends in biases and a dot product."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from plotrec.history import History, replacing
from plotrec.models.base import Floats, FoldIn, Positions, Scorer, Times

_PAIRS_AT_ONCE = 512  # gathered rows stay in the cache


@dataclass(frozen=True)
class Vectors:
    """One side of a factorisation. With a `shift`, the factors are non-negative and that is their centre."""

    bias: Floats
    factors: NDArray[np.floating]
    shift: float = 0.0

    @classmethod
    def of(cls, rows: Floats, spread: float, kind: type = np.float32) -> "Vectors":
        """From a solver's matrix, whose column 0 is the bias on ratings of unit spread."""
        return cls(np.float32(spread) * rows[:, 0], rows[:, 1:].astype(kind))

    @cached_property
    def centred(self) -> Floats:
        return np.subtract(self.factors, self.shift, dtype=np.float32)

    def like(self, bias: NDArray[np.floating], centred: NDArray[np.floating]) -> "Vectors":
        factors = (centred + self.shift).clip(0 if self.shift else -np.inf)
        return Vectors(bias.astype(np.float32), factors.astype(self.factors.dtype), self.shift)

    def replacing(self, at: Positions, theirs: "Vectors") -> "Vectors":
        return Vectors(replacing(self.bias, at, theirs.bias), replacing(self.factors, at, theirs.factors), self.shift)


@dataclass(frozen=True)
class Factors(Scorer):
    """prediction = mean + user's bias + item's bias + gain * (user's factors - shift) . (item's factors - shift)"""

    mean: float
    users: Vectors
    items: Vectors
    gain: float = 1.0

    @classmethod
    def from_standardised(
        cls, users: Floats, items: Floats, mean: float, spread: float, kind: type = np.float32
    ) -> "Factors":
        return cls(mean, Vectors.of(users, spread, kind), Vectors.of(items, spread, kind), spread)

    def predict(self, users: Positions, items: Positions, times: Times = None) -> Floats:
        products = np.empty(len(users), np.float32)
        for start in range(0, len(users), _PAIRS_AT_ONCE):
            part = slice(start, start + _PAIRS_AT_ONCE)
            np.vecdot(self.users.centred[users[part]], self.items.centred[items[part]], out=products[part])
        return (
            np.float32(self.gain) * products + self.users.bias[users] + self.items.bias[items] + np.float32(self.mean)
        )

    def score_all(self, users: Positions) -> Floats:
        scores = (np.float32(self.gain) * self.users.centred[users]) @ self.items.centred.T
        scores += self.items.bias
        scores += self.users.bias[users, None] + np.float32(self.mean)
        return scores

    def vectors(self) -> tuple[Floats, Floats]:
        return self.users.centred, self.items.centred

    def fold_in(self, known: History, known_stars: Floats) -> FoldIn:
        from plotrec.models.newcomers import UserPrior

        prior = UserPrior(self, known, known_stars)
        return lambda history, stars: replace(self, users=prior.users(history, stars))
