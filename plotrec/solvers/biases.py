"""The mean, plus a bias for each user and item, shrunk as far as the data says."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from corpora.events import Events
from corpora.shares import Shares
from plotrec.core.arrays import Arrays, Floats, Positions, replacing

_ROUNDS = 6
_FIRST_SHRINKAGE = 5.0


@dataclass(frozen=True)
class Biases:
    mean: float
    users: Floats
    items: Floats
    noise: float
    """The standard deviation of what the biases leave unexplained."""
    user_shrinkage: float
    """A user's bias is their residuals' sum over their count plus this."""
    item_shrinkage: float
    audience: int = 64
    """How many users are asked what an unrated item's bias is."""

    @classmethod
    def of_clicks(cls, shape: tuple[int, int]) -> Biases:
        return cls(
            1.0, np.zeros(shape[0], np.float32), np.zeros(shape[1], np.float32), 0.0, _FIRST_SHRINKAGE, _FIRST_SHRINKAGE
        )

    def with_unrated(
        self, items: Positions, predict: Callable[[Positions, Positions], Floats], user_counts: Positions
    ) -> Biases:
        """Give unrated items the bias that a sample of users' predictions implies, for the sake of unknown users."""
        audience = np.random.default_rng(0).choice(len(user_counts), self.audience, p=user_counts / user_counts.sum())
        ratings = predict(np.repeat(audience, len(items)), np.tile(items, self.audience)).reshape(
            self.audience, len(items)
        )
        opinion = ratings.mean(axis=0) - self.users[audience].mean() - self.mean
        return replace(self, items=replacing(self.items, items, opinion))

    def to_arrays(self) -> Arrays:
        return {
            "mean": self.mean, "users": self.users, "items": self.items, "noise": self.noise,
            "user_shrinkage": self.user_shrinkage, "item_shrinkage": self.item_shrinkage, "audience": self.audience,
        }  # fmt: skip

    @classmethod
    def from_arrays(cls, saved: Arrays) -> Biases:
        return cls(
            saved["mean"], saved["users"], saved["items"], saved["noise"],
            saved["user_shrinkage"], saved["item_shrinkage"], saved["audience"],
        )  # fmt: skip


def fit_biases(ratings: Shares[Events], shape: tuple[int, int]) -> Biases:
    """Alternate between the two sides, setting each one's shrinkage by expectation-maximisation."""
    from scipy import sparse

    count, summed = ratings.total(lambda own: np.array([len(own), own.values.sum(dtype=float)]))
    mean, biases, shrinkage = float(summed / count), [np.zeros(size) for size in shape], [_FIRST_SHRINKAGE] * 2

    def tally(own: Events, side: int) -> NDArray[np.float64]:
        owners, centred = (own.users, own.items)[side], own.values - np.float64(mean)
        return np.array([np.bincount(owners, weights, shape[side]) for weights in (None, centred)])

    counts, sums = zip(*(ratings.total(tally, side) for side in (0, 1)), strict=True)
    total = float(ratings.total(lambda own: np.square(own.values - np.float64(mean)).sum()))
    rated = ratings.map(lambda own: sparse.coo_array((np.ones(len(own)), (own.users, own.items)), shape))
    matrices = (rated, rated.map(lambda matrix: matrix.T))
    variance = 0.0
    for _ in range(_ROUNDS):
        for side in (1, 0):
            explained = matrices[side].total(operator.matmul, biases[1 - side])
            biases[side] = (sums[side] - explained) / (counts[side] + shrinkage[side])
        # At the optimum of a ridge problem, the penalised error is this difference.
        variance = max(total - float(biases[0] @ sums[0] + biases[1] @ sums[1]), 0.01 * total) / float(count)
        for side in (0, 1) if variance else ():
            seen = counts[side] > 0
            spread = np.mean(biases[side][seen] ** 2 + variance / (counts[side][seen] + shrinkage[side]))
            shrinkage[side] = float(variance / spread)
    # Popular items are rated higher, so the fit leaves the average rating's item above zero and its user below. With
    # that moved across, either side alone is right on average, as unknown users and unrated items need.
    lift = counts[1] @ biases[1] / count
    biases = [biases[0] + lift * (counts[0] > 0), biases[1] - lift * (counts[1] > 0)]
    return Biases(
        mean, biases[0].astype(np.float32), biases[1].astype(np.float32), variance**0.5, shrinkage[0], shrinkage[1]
    )
