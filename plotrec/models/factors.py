"""The scorer of every model that ends in biases and a dot product."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np

from plotrec.core.arrays import Arrays, Floats, Mask, Positions, Reals, Times, replacing
from plotrec.core.history import History
from plotrec.models.base import Scorer
from plotrec.models.protocols import FoldIn
from plotrec.solvers.fold_in import FoldInPrior, FoldInSettings

_PAIRS_AT_ONCE = 512  # gathered rows stay in the cache
_FOLD_IN = FoldInSettings()


@dataclass(frozen=True)
class Vectors:
    """One side of a factorisation. With a `shift`, the factors are non-negative and that is their centre."""

    bias: Floats
    factors: Reals
    shift: float = 0.0

    @classmethod
    def of(cls, rows: Floats, spread: float, kind: type = np.float32) -> Vectors:
        """From a solver's matrix, whose column 0 is the bias on ratings of unit spread."""
        return cls(np.float32(spread) * rows[:, 0], rows[:, 1:].astype(kind))

    @cached_property
    def centred(self) -> Floats:
        return np.subtract(self.factors, self.shift, dtype=np.float32)

    def rows(self) -> Floats:
        """The bias, and then the centred factors."""
        return np.column_stack([self.bias, self.centred])

    def like(self, bias: Reals, centred: Reals) -> Vectors:
        factors = (centred + self.shift).clip(0 if self.shift else -np.inf)
        return Vectors(bias.astype(np.float32), factors.astype(self.factors.dtype), self.shift)

    def replacing(self, at: Positions, theirs: Vectors) -> Vectors:
        return Vectors(replacing(self.bias, at, theirs.bias), replacing(self.factors, at, theirs.factors), self.shift)

    def where(self, is_kept: Mask) -> Vectors:
        return Vectors(self.bias[is_kept], self.factors[is_kept], self.shift)

    def to_arrays(self) -> Arrays:
        return {"bias": self.bias, "factors": self.factors, "shift": self.shift}

    @classmethod
    def from_arrays(cls, saved: Arrays) -> Vectors:
        return cls(saved["bias"], saved["factors"], saved["shift"])


@dataclass(frozen=True)
class Factors(Scorer):
    """prediction = mean + user's bias + item's bias + gain * (user's factors - shift) . (item's factors - shift)"""

    mean: float
    users: Vectors
    items: Vectors
    gain: float = 1.0
    fold_in_settings: FoldInSettings = _FOLD_IN

    @classmethod
    def from_standardised(
        cls, users: Floats, items: Floats, mean: float, spread: float, kind: type = np.float32
    ) -> Factors:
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

    def user_prior(self, rated: History) -> FoldInPrior:
        return FoldInPrior(self.users.rows(), self.items.rows(), self.mean, self.gain, rated, self.fold_in_settings)

    def item_prior(self, raters: History, content: Floats) -> FoldInPrior:
        """`raters` has a row for each item, with the users who rated it."""
        sides = self.items.rows(), self.users.rows()
        return FoldInPrior(*sides, self.mean, self.gain, raters, self.fold_in_settings, content)

    def with_users(self, prior: FoldInPrior, history: History, ratings: Floats) -> Factors:
        rows = prior.rows(history, ratings)
        return replace(self, users=self.users.like(rows[:, 0], rows[:, 1:]))

    def fold_in(self, known: History, known_ratings: Floats) -> FoldIn:
        prior = self.user_prior(History(known.starts, known.items, known_ratings))
        return lambda history, ratings: self.with_users(prior, history, ratings)

    def to_arrays(self) -> Arrays:
        sides = {"users": self.users.to_arrays(), "items": self.items.to_arrays()}
        return {"mean": self.mean, "gain": self.gain, **sides, "fold_in": asdict(self.fold_in_settings)}

    @classmethod
    def from_arrays(cls, saved: Arrays) -> Factors:
        users, items = (Vectors.from_arrays(saved[side]) for side in ("users", "items"))
        return cls(saved["mean"], users, items, saved["gain"], FoldInSettings(**saved["fold_in"]))
